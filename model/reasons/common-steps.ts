// Next steps that several topics share.
export const RESET =
  'Stop what runs on the GPU, then run nvidia-smi --gpu-reset -i with its UUID or address.';
export const RESET_WHEN_IDLE =
  'Let running work finish, then run nvidia-smi --gpu-reset -i with its UUID or address.';
export const REBOOT = 'Drain the node and reboot it.';
export const RESEAT = `${REBOOT} If the GPU stays away, check its seating, riser and power cables.`;
export const RETURN =
  'Take the GPU out of service, run nvidia-bug-report.sh, and send the report to the vendor.';
export const PCIE_PATH =
  'When the node is next down, check the seating, riser and cable of the GPU.';
export const COOLING =
  'Check fans, airflow and inlet temperature. On many GPUs at once, suspect the chassis.';
export const PORT = "Check the port's cable, transceiver and switch port.";
export const NOTHING = 'Nothing needs doing.';
