// Made up, in the shapes that nvidia-smi and nvidia-bug-report.sh print.
export const uuidOf = (index) => `GPU-1111111${index}-2222-3333-4444-555555555555`;
const busOf = (index) => (0x3b + index).toString(16);
export const addressOf = (index) => `0000:${busOf(index)}:00.0`;
const busId = (index) => `0000${addressOf(index).toUpperCase()}`;

export const xidOn = (index, code, text = 'Ch 00000008') =>
  `NVRM: Xid (PCI:0000:${busOf(index)}:00): ${code}, ${text}`;
export const dmesg = (...messages) =>
  messages.map((message, line) => `[  ${100 + line}.000001] ${message}\n`).join('');

const HEALTHY = {
  action: 'None',
  migPending: 'Disabled',
  width: '16x',
  thermal: 'Not Active',
  parity: '0',
  lifetime: '7',
  threshold: 'No',
  pending: 'No',
  failure: 'No',
  temperature: '41 C',
  fabric: 'Completed',
  process: 'python3',
};

function textOf(changes, index) {
  const gpu = { ...HEALTHY, ...changes };
  return `GPU ${busId(index)}
    Product Name                          : NVIDIA H100 80GB HBM3
    MIG Mode
        Current                           : Disabled
        Pending                           : ${gpu.migPending}
    GPU UUID                              : ${uuidOf(index)}
    GPU Recovery Action                   : ${gpu.action}
    PCI
        GPU Link Info
            Link Width
                Max                       : 16x
                Current                   : ${gpu.width}
    Clocks Event Reasons
        HW Slowdown                       : ${gpu.thermal}
            HW Thermal Slowdown           : ${gpu.thermal}
    Clocks Event Reasons Counters
        HW Thermal Slowdown               : 0 us
    ECC Mode
        Current                           : Enabled
        Pending                           : Enabled
    ECC Errors
        Volatile
            SRAM Uncorrectable Parity     : ${gpu.parity}
            DRAM Uncorrectable            : 0
        Aggregate
            SRAM Uncorrectable Parity     : ${gpu.lifetime}
            DRAM Uncorrectable            : ${gpu.lifetime}
            SRAM Threshold Exceeded       : ${gpu.threshold}
    Remapped Rows
        Uncorrectable Error               : 3
        Pending                           : ${gpu.pending}
        Remapping Failure Occurred        : ${gpu.failure}
    Temperature
        GPU Current Temp                  : ${gpu.temperature}
        GPU Max Operating Temp            : 87 C
    Fabric
        State                             : ${gpu.fabric}
        Status                            : Success
    Processes
        Process ID                        : 7
            Name                          : ${gpu.process}
`;
}

function xmlOf(changes, index) {
  const gpu = { ...HEALTHY, ...changes };
  return `	<gpu id="${busId(index)}">
		<product_name>NVIDIA H100 80GB HBM3</product_name>
		<mig_mode><current_mig>Disabled</current_mig><pending_mig>${gpu.migPending}</pending_mig></mig_mode>
		<uuid>${uuidOf(index)}</uuid>
		<gpu_recovery_action>${gpu.action}</gpu_recovery_action>
		<link_widths><current_link_width>${gpu.width}</current_link_width></link_widths>
		<clocks_throttle_reasons>
			<clocks_throttle_reason_hw_thermal_slowdown>${gpu.thermal}</clocks_throttle_reason_hw_thermal_slowdown>
		</clocks_throttle_reasons>
		<ecc_errors>
			<volatile><sram_uncorrectable_parity>${gpu.parity}</sram_uncorrectable_parity></volatile>
			<aggregate>
				<sram_uncorrectable_parity>${gpu.lifetime}</sram_uncorrectable_parity>
				<sram_threshold_exceeded>${gpu.threshold}</sram_threshold_exceeded>
			</aggregate>
		</ecc_errors>
		<remapped_rows>
			<remapped_row_pending>${gpu.pending}</remapped_row_pending>
			<remapped_row_failure>${gpu.failure}</remapped_row_failure>
		</remapped_rows>
		<temperature>
			<gpu_temp>${gpu.temperature}</gpu_temp>
			<gpu_temp_max_gpu_threshold>87 C</gpu_temp_max_gpu_threshold>
		</temperature>
		<fabric><state>${gpu.fabric}</state><status>Success</status></fabric>
		<processes><process_info><process_name>${gpu.process}</process_name></process_info></processes>
	</gpu>
`;
}

/** `nvidia-smi -q`, with one GPU for each set of changes. */
export const queryText = (...gpus) => `
==============NVSMI LOG==============

Driver Version                            : 590.48.01
Attached GPUs                             : ${gpus.length}
${gpus.map(textOf).join('\n')}`;

export const queryXml = (...gpus) => `<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v13.dtd">
<nvidia_smi_log>
	<attached_gpus>${gpus.length}</attached_gpus>
${gpus.map(xmlOf).join('')}</nvidia_smi_log>
`;

/** `nvidia-smi nvlink -s` for the first GPU, with a 1 for each link that is up. */
export function nvlinkStatus(model, links) {
  const lines = [...links].map(
    (state, link) => `\t Link ${link}: ${state === '1' ? '25 GB/s' : '<inactive>'}`,
  );
  const allDown = 'NVML: Unable to retrieve NVLink information as all links are inActive';
  return `GPU 0: ${model} (UUID: ${uuidOf(0)})\n${links.includes('1') ? lines.join('\n') : allDown}\n`;
}

/** The parts of a bug report, each of which the script compresses by itself. */
export function bugReportParts({ lastBoot = [], thisBoot = [], smi }) {
  const journal = (messages) =>
    ['NVRM: loading NVIDIA UNIX x86_64 Kernel Module  590.48.01', ...messages]
      .map((message) => `Feb 23 16:24:18 gpu-7 kernel: ${message}\n`)
      .join('');
  const parts = [
    'Start of NVIDIA bug report log file.  Please include this file.\n',
    '*** /var/log/Xorg.0.log\n[    23.456] (II) NVIDIA dlloader X Driver\nname,uuid\na,b,c,d\n',
    `Scanning kernel log files for NVIDIA kernel messages:

  /var/log/kern.log:
${journal(lastBoot)}${journal(thisBoot)}
  journalctl -b -0:
${journal(thisBoot)}
  journalctl -b -1:
${journal(lastBoot)}`,
    `dmesg:\n\n${dmesg('Linux version 6.8.0', ...thisBoot)}`,
    `/usr/bin/nvidia-smi --query\n${smi}`,
    'End of NVIDIA bug report log file.\n',
  ];
  return parts.map((part) => `${'_'.repeat(44)}\n\n${part}\n`);
}
