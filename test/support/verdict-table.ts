// Made up. Each row is what a host of two GPUs shows, with the reasons on the first GPU and the node.
// The second GPU is always well.
const GPU = '0000:3b:00.0';
const xid = (code, text = 'Ch 00000008') => `NVRM: Xid (PCI:0000:3b:00): ${code}, ${text}`;
const action = (number, name) =>
  xid(154, `GPU recovery action changed from 0x0 (None) to 0x${number} (${name})`);
const registers = (...values) =>
  xid(
    74,
    `NVLink: fatal error detected on link 6(${[...values, 0, 0, 0, 0, 0, 0, 0]
      .slice(0, 7)
      .map((value) => `0x${value.toString(16)}`)
      .join(', ')})`,
  );
const causedBy = (code) =>
  xid(45, `pid=7, name=python3, Ch 00000001 caused by previous Xid ${code}`);
const linkDown = (info) =>
  xid(149, `NETIR_LINK_EVT Fatal XC0 i0 Link 08 (${info} 0x00000000 0x00000000)`);
const sxid = (code, text) => `nvidia-nvswitch0: SXid (PCI:0000:05:00.0): ${code}, ${text}`;
const aer = (severity) => [
  `pcieport 0000:3a:01.1: PCIe Bus Error: severity=Uncorrectable (${severity}), type=Transaction Layer`,
  `nvidia ${GPU}: AER: can't recover (no error_detected callback)`,
  'pcieport 0000:3a:01.1: AER: device recovery failed',
];
const LOADING = 'NVRM: loading NVIDIA UNIX Open Kernel Module for x86_64  590.48.01';
const INIT_FAILED = `NVRM: GPU ${GPU}: RmInitAdapter failed! (0x24:0x1c:1447)`;
const RESET_ASSERTION =
  'NVRM: GPU0 nvAssertOkFailedNoLog: Assertion failed: Reset required [NV_ERR_RESET_REQUIRED] (0x00000062) returned from status @ kernel_channel.c:2827';
const HIDDEN = { hidden: 'yes' };
const MANAGER_START =
  'INFO Fabric Manager version 590.48.01 is running with the following configuration options';
const MANAGER_ABORT =
  "ERROR detected number of NVSwitches don't match with any supported system topology, aborting fabric manager";
const MANAGER_UP =
  'INFO Successfully configured all the available NVSwitches to route GPU NVLink traffic.';

export const VERDICTS = [
  ['a reset under a new name', { log: [action(1, 'PF FLR')] }, ['ResetRequired']],
  [
    'a reboot under a name yet to come',
    { log: [action(7, 'Whatever (Cold)')] },
    ['RebootRequired'],
    ['NodeRebootRequired'],
  ],
  ['a bus reset', { readings: { gpu_recovery_action: 'Bus Reset' } }, ['ResetRequired']],
  ['an IMEX recovery', { log: [action(5, 'Recover IMEX Domain')] }, ['UnknownRecoveryAction']],
  ['Drain P2P', { readings: { gpu_recovery_action: 'Drain P2P' } }, ['DrainP2P']],
  ['a lone Xid 48', { log: [xid(48)] }, ['FatalXid']],
  [
    'Xid 48 with 63, and again for each channel',
    { log: [xid(48), xid(63), xid(48)], readings: { 'remapped_rows.pending': 'Yes' } },
    ['DrainAndReset', 'RemapPending'],
  ],
  ['Xid 48 with 64', { log: [xid(48), xid(64)] }, ['DrainAndReset', 'RemapFailure']],
  [
    'a contained error',
    { log: [xid(94, 'Contained: SM (0x1). RST: No, D-RST: No')] },
    ['ContainedError'],
  ],
  ['a context switch timeout', { log: [xid(109)] }, ['DrainAndReset']],
  ['an error of a video encoder', { log: [xid(142)] }, ['XidWarning']],
  ['a fatal C2C error', { log: [xid(173)] }, ['DrainAndReset']],
  [
    'NVLink bits that can be ignored',
    { log: [registers(2 ** 30 + 1), registers(0, 0, 0, 0, 2 ** 20)] },
    ['XidNotice'],
  ],
  ['one of them beside another', { log: [registers(2 ** 23 + 2 ** 8)] }, ['FatalXid']],
  ['one of them in another register', { log: [registers(0, 0, 1)] }, ['FatalXid']],
  ['a link that went down', { log: [linkDown('0x004505c6')] }, ['FatalXid']],
  ['a link that its host took down', { log: [linkDown('0x028001c6')] }, ['XidWarning']],
  ['clean-up after a lost line', { log: [causedBy(119)] }, ['FatalXid']],
  ['clean-up after a crash', { log: [causedBy(31)] }, ['ApplicationXid']],
  [
    'clean-up after a line that says Nonfatal',
    { log: [xid(145, 'RLW_RXPIPE Nonfatal XC0'), causedBy(145)] },
    ['XidNotice'],
  ],
  ['a fatal PCIe error', { log: aer('Fatal') }, ['PcieFatalError']],
  ['a non-fatal one', { log: aer('Non-Fatal') }, ['PcieRecoveryFailed']],
  [
    'a corrected one',
    { log: [`nvidia ${GPU}: PCIe Bus Error: severity=Corrected, type=Physical Layer`] },
    [],
  ],
  [
    'a fatal one of another device',
    { log: aer('Fatal').map((line) => line.replace(`nvidia ${GPU}`, 'nvme 0000:51:00.0')) },
    [],
  ],
  [
    'a GPU that does not wake',
    {
      log: [`nvidia ${GPU}: can't change power state from D3hot to D0 (config space inaccessible)`],
    },
    ['WakeFailed'],
  ],
  ['one that is slow to', { log: [`nvidia ${GPU}: not ready 1023ms after FLR; waiting`] }, []],
  [
    'a power cable',
    {
      log: [
        `NVRM: GPU ${GPU}: GPU does not have the necessary power cables connected.`,
        INIT_FAILED,
      ],
      readings: HIDDEN,
    },
    ['ServiceRequired'],
  ],
  [
    'the wrong module',
    {
      log: [
        `NVRM: The NVIDIA GPU ${GPU} (PCI ID: 10de:2c3a)\nNVRM: installed in this system requires use of the NVIDIA open kernel modules.`,
        INIT_FAILED,
      ],
      readings: HIDDEN,
    },
    ['WrongKernelModule'],
  ],
  [
    'a BAR without an address',
    {
      log: [
        `NVRM: This PCI I/O region assigned to your NVIDIA device is invalid:\nNVRM: BAR1 is 0M @ 0x0 (PCI:${GPU})`,
        `nvidia: probe of ${GPU} failed with error -1`,
        'NVRM: The NVIDIA probe routine failed for 1 device(s).',
        LOADING,
      ],
      readings: HIDDEN,
    },
    ['BarUnassigned'],
  ],
  ['a GPU that nvidia-smi leaves out', { readings: HIDDEN }, ['NotVisible']],
  [
    "a virtual function's probe",
    {
      log: [
        'NVRM: Aborting probe for VF 0000:3b:00.4 since PF is not bound to nvidia driver.',
        'nvidia: probe of 0000:3b:00.4 failed with error -1',
      ],
    },
    [],
  ],
  [
    'other GPUs that are passed through',
    { log: ['NVRM: The NVIDIA probe routine was not called for 2 device(s).', LOADING] },
    [],
  ],
  [
    "UVM's fatal error",
    {
      log: [
        'NVRM: nvGpuOpsReportFatalError: uvm encountered global fatal error 0x60, requiring os reboot to recover.',
      ],
    },
    [],
    ['NodeRebootRequired'],
  ],
  [
    'NVLink discovery',
    {
      log: ["NVRM: knvlinkDiscoverPostRxDetLinks_GH100: Getting peer1's postRxDetLinkMask failed!"],
    },
    [],
    ['NvLinkDiscoveryFailed'],
  ],
  ['a reset that no GPU is named for', { log: [RESET_ASSERTION] }, [], ['UnnamedGpuFault']],
  ['the same after its Xid', { log: [xid(120), RESET_ASSERTION] }, ['FatalXid']],
  [
    'a switch that shuts down',
    { log: [sxid(10006, 'TSENSE OVERT Threshold reached. Shutting Down')] },
    [],
    ['NvSwitchFatal'],
  ],
  [
    'a switch whose controller halts',
    { log: [sxid(26006, 'SOE HALTED')] },
    [],
    ['NvSwitchControllerFailed'],
  ],
  ['a hot switch', { log: [sxid(10004, 'Thermal Slowdown Engaged')] }, [], ['NvSwitchHot']],
  [
    'one that has cooled',
    { log: [sxid(10004, 'Thermal Slowdown Engaged'), sxid(10005, 'Thermal slowdown Disengaged')] },
    [],
  ],
  [
    'a manager that aborts',
    { manager: [MANAGER_START, MANAGER_ABORT] },
    [],
    ['NvSwitchManagerFailed'],
  ],
  [
    'one that then starts',
    { manager: [MANAGER_START, MANAGER_ABORT, MANAGER_START, MANAGER_UP] },
    [],
  ],
  [
    'multicast that fails',
    {
      manager: [
        MANAGER_START,
        MANAGER_UP,
        'ERROR failed to find the GPU handle 73 in the multicast team request setup 22.',
      ],
    },
    [],
    ['NvLinkMulticastFailed'],
  ],
  [
    'a fabric status other than success',
    { readings: { 'fabric.state': 'Completed', 'fabric.status': 'Unknown Error' } },
    ['NvLinkFabricDown'],
  ],
  [
    'a fabric that is not joined',
    { readings: { 'fabric.state': 'In Progress' }, fabricMode: 0 },
    ['NvLinkFabricDown'],
  ],
  [
    'the same until its partition is activated',
    { readings: { 'fabric.state': 'In Progress', nvlinks: '0000' }, fabricMode: 1 },
    ['NvLinkDown'],
  ],
  [
    'no NVLink beside a GPU with all',
    { readings: { nvlinks: '0000' } },
    ['AllNvLinksDown', 'NvLinkDown'],
  ],
  ['one NVLink down', { readings: { nvlinks: '1101' } }, ['NvLinkDown']],
  [
    'a vGPU without a licence',
    { readings: { 'License Status': 'Unlicensed (Restricted)' } },
    ['VgpuUnlicensed'],
  ],
  ['one with', { readings: { 'License Status': 'Licensed (Expiry: 2027-1-1 0:0:0 GMT)' } }, []],
  [
    'a channel repair',
    { log: [xid(160)], readings: { 'Channel Repair Pending': 'Yes' } },
    ['RemapPending'],
  ],
  ['a TPC repair', { readings: { 'TPC Repair Pending': 'Yes' } }, ['RemapPending']],
  ['memory beyond repair', { readings: { 'Unrepairable Memory': 'Yes' } }, ['ServiceRequired']],
  [
    'a bad infoROM checksum',
    { readings: { 'inforom.checksum_validation': 'invalid' } },
    ['InforomCorrupt'],
  ],
  [
    'an A100 at its limit',
    { readings: { 'temperature.gpu': '85', 'GPU Max Operating Temp': '85 C' } },
    ['HighTemperature'],
  ],
  ['one below it', { readings: { 'temperature.gpu': '84', 'GPU Max Operating Temp': '85 C' } }, []],
  [
    'three sensors that fail',
    {
      readings: {
        'fan.speed': '[Unknown Error]',
        pstate: '[Unknown Error]',
        'power.draw': '[Unknown Error]',
      },
    },
    ['ReadingIncomplete'],
  ],
];
