// Next steps that several topics share.
export const RESET = 'Stop what runs on the GPU, then run `nvidia-smi --gpu-reset -i UUID`.';
export const RESET_WHEN_IDLE =
  'Let running work finish, then run `nvidia-smi --gpu-reset -i UUID`.';
export const REBOOT = 'Drain the node and reboot it.';
export const RETURN =
  'Take the GPU out of service, run `nvidia-bug-report.sh`, and send the report to the vendor.';
export const COOLING =
  'Check fans, airflow and inlet temperature. If many GPUs have this at once, check the chassis.';
export const NOTHING = 'No action is needed.';
