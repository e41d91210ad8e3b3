// Every input here is made up, in the shapes that the real tools print.
import { describe, expect, test } from 'vitest';
import { check, gpuwarden, reasonsOf, scratchFile, scratchFolder } from '../support/cli.ts';
import { judge } from '../support/judge.ts';
import { dmesg as log } from '../support/made-up-reports.ts';

const UUID = 'GPU-11111111-2222-3333-4444-555555555555';
const OTHER_UUID = 'GPU-99999999-2222-3333-4444-555555555555';
const xid = (code, text = 'Ch 00000008') => `NVRM: Xid (PCI:0000:3b:00): ${code}, ${text}`;

const HEALTHY = {
  uuid: UUID,
  'pci.bus_id': '00000000:3B:00.0',
  gpu_recovery_action: 'None',
  'ecc.errors.uncorrected.volatile.total': '0',
  'remapped_rows.pending': 'No',
  'temperature.gpu': '41',
};
function table(cells, delimiter = ', ') {
  const row = { ...HEALTHY, ...cells };
  return `${Object.keys(row).join(delimiter)}\n${Object.values(row).join(delimiter)}\n`;
}

describe('kernel logs', () => {
  test.each([
    [xid(31, 'pid=7, name=python, MMU Fault'), 'Healthy', 'None'],
    [xid(45, 'pid=7, Ch 1 caused by previous Xid 48'), 'Faulty', 'Reset'],
    [xid(999), 'Healthy', 'None'],
    [xid(94, 'Contained: SM (0x1). RST: No, D-RST: No'), 'Healthy', 'None'],
    [xid(94, 'Contained: SM (0x1). RST: No, D-RST: Yes'), 'Faulty', 'Reset'],
    [xid(95, 'Uncontained: LTC TAG (0x2, 0x1). RST: Yes, D-RST: No'), 'Faulty', 'Reset'],
    [xid(64), 'Faulty', 'Replace'],
    [xid(145, 'RLW_CTRL Nonfatal XC0 i0 Link 00 (0x1 0x2)'), 'Healthy', 'None'],
    [xid(145, 'RLW_CTRL Fatal   XC0 i0 Link 00 (0x1 0x2)'), 'Faulty', 'Reset'],
    [
      xid(154, 'GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)'),
      'Faulty',
      'Reset',
    ],
    [
      xid(154, 'GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)'),
      'Faulty',
      'Reboot',
    ],
    ['NVRM: Xid (0000:3b:00): 48, Channel 00000001', 'Faulty', 'Reset'],
    ['NVRM: Xid (PCI:0000:3b:00 GPU-I:05 GPU-CI:00): 48, pid=7, name=a, b', 'Faulty', 'Reset'],
    ['NVRM: GPU 0000:3b:00.0: GPU has fallen off the bus.', 'Lost', 'Reboot'],
    ['NVRM: GPU at 0000:3b:00.0 has fallen off the bus.', 'Lost', 'Reboot'],
    ['NVRM: GPU 0000:3b:00.0: RmInitAdapter failed! (0x62:0x40:1860)', 'Faulty', 'Reboot'],
    [xid(13, 'pid=7, name=a): 79, Fatal, Ch 1'), 'Healthy', 'None'],
    [xid(94, 'pid=7, name= RST: Yes, Ch 00000008'), 'Healthy', 'None'],
    [xid(145, 'pid=7, name=Fatal, RLW_CTRL Nonfatal XC0 i0'), 'Healthy', 'None'],
  ])('%s is %s, remedy %s', async (message, health, remedy) => {
    expect((await judge(log(message))).gpus).toMatchObject([
      { pciAddress: '0000:3b:00.0', health, remedy },
    ]);
  });

  test.each([
    '4,812,206764307,-;',
    '[6781741.548779] ',
    '<4>[   12.000001] [ T1234] ',
    '[Sun Feb 23 16:24:18 2025] ',
    '[  +0.000012] ',
    'kern  :warn  : 2025-01-21T02:21:33,498559+00:00 ',
    'Feb 23 16:24:18 gpu-7 kernel: ',
    'Feb  3 16:24:18 gpu-7 kernel: [  812.100000] ',
    '2025-02-23T16:24:18+0000 gpu-7 kernel: ',
    '[  812.100000] gpu-7 kernel: ',
    'Feb 23 16:24:18 kernel: ',
    '2025-02-23T16:24:18Z gpu-7 ',
    '[So Feb 23 16:24:18 2025] ',
    'Sun 2025-02-23 16:24:18 UTC gpu-7 kernel: ',
    '1740327858.123456 gpu-7 kernel: ',
    '    MESSAGE=',
    '/var/log/kern.log:812: ',
    '',
  ])('a line behind "%s" is read', async (prefix) => {
    expect((await judge(prefix + xid(48))).gpus).toMatchObject([{ health: 'Faulty' }]);
  });

  test('a message that only quotes an Xid line is not one', async () => {
    const quoted =
      log(`audit: comm="${xid(79)}"`) + `Feb 23 16:24:18 gpu-7 trainer[9]: ${xid(79)}\n`;
    expect(await judge(quoted)).toMatchObject({ exitCode: 0, gpus: [] });
  });

  test("journalctl's JSON is read, and only the kernel's entries in it", async () => {
    const entry = (MESSAGE, _TRANSPORT) => `${JSON.stringify({ _TRANSPORT, MESSAGE })}\n`;
    const reboot = xid(
      154,
      'GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)',
    );
    for (const content of [
      entry(xid(79), 'stdout') + entry(reboot, 'kernel'),
      JSON.stringify({ MESSAGE: reboot, PRIORITY: '4' }, undefined, '\t').replaceAll('": ', '" : '),
    ]) {
      expect((await judge(content)).gpus.map(reasonsOf)).toEqual([['RebootRequired']]);
    }
  });

  test.each([
    [
      'nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 12028, Non-fatal, Link 32 egress',
      0,
      'NvSwitchNotice',
    ],
    ['nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 12028, Fatal, Link 32 egress', 1, 'NvSwitchFatal'],
    ['NVRM: API mismatch: the client has the version 570.1, but', 0, 'LibraryMismatch'],
  ])('%s is about the node', async (message, exitCode, reason) => {
    expect(await judge(log(message))).toMatchObject({ exitCode, gpus: [], findings: [{ reason }] });
  });

  test('a loss at probe time is read across its lines', async () => {
    const lines = [
      'NVRM: The NVIDIA GPU 0000:3b:00.0',
      'NVRM: (PCI ID: 10de:26b5) installed in this system has',
      'NVRM: fallen off the bus and is not responding to commands.',
    ];
    for (const content of [log(...lines), `4,1,1,-;${lines.join('\\x0a')}`]) {
      expect((await judge(content)).gpus).toMatchObject([
        { pciAddress: '0000:3b:00.0', health: 'Lost' },
      ]);
    }
  });

  test('a harmless Xid does not undo a fatal one, but the driver saying None does', async () => {
    expect((await judge(log(xid(48), xid(13)))).gpus[0].health).toBe('Faulty');
    const recovery = xid(
      154,
      'GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)',
    );
    expect((await judge(log(xid(48), recovery))).gpus[0].health).toBe('Healthy');
  });

  test("a GPU does not inherit the fault of the slot's earlier GPU", async () => {
    const named = (uuid) => `NVRM: GPU at PCI:0000:3b:00: ${uuid}`;
    expect((await judge(log(named(UUID), xid(48), named(OTHER_UUID), xid(13)))).gpus).toMatchObject(
      [
        { uuid: UUID, health: 'Faulty' },
        { uuid: OTHER_UUID, health: 'Healthy' },
      ],
    );
  });

  test('GPUs that differ only by PCI domain stay apart', async () => {
    const content = log('NVRM: Xid (PCI:0001:00:00): 48, a', 'NVRM: Xid (PCI:000b:00:00): 13, b');
    expect((await judge(content)).gpus).toMatchObject([
      { pciAddress: '0001:00:00.0', health: 'Faulty' },
      { pciAddress: '000b:00:00.0', health: 'Healthy' },
    ]);
  });

  test('an Xid line that is cut short is not taken for health', async () => {
    const { exitCode, findings } = await judge(
      log(xid(13)) + '[  9.0] NVRM: Xid (PCI:0000:3b:00): 4',
    );
    expect(exitCode).toBe(3);
    expect(findings[0].message).toMatch(/cut short/);
  });
});

describe('--query-gpu CSV', () => {
  test.each([
    [{}, 'Healthy', []],
    [{ gpu_recovery_action: 'Reset' }, 'Faulty', ['ResetRequired']],
    [{ gpu_recovery_action: 'Drain P2P' }, 'Faulty', ['DrainP2P']],
    [{ gpu_recovery_action: 'Drain and Reset' }, 'Faulty', ['DrainAndReset']],
    [{ gpu_recovery_action: 'Node Reboot' }, 'Faulty', ['RebootRequired']],
    [{ gpu_recovery_action: '[N/A]', 'remapped_rows.pending': 'N/A' }, 'Healthy', []],
    [{ 'reset_status.reset_required': 'Yes' }, 'Faulty', ['ResetRequired']],
    [
      { 'reset_status.reset_required': '[Requested functionality has been deprecated]' },
      'Healthy',
      [],
    ],
    [{ 'remapped_rows.pending': 'Yes' }, 'Faulty', ['RemapPending']],
    [{ 'remapped_rows.failure': '1' }, 'Faulty', ['RemapFailure']],
    [
      { 'remapped_rows.uncorrectable': '4', 'ecc.errors.uncorrected.aggregate.total': '9' },
      'Healthy',
      [],
    ],
    [{ 'ecc.errors.uncorrected.volatile.total': '2' }, 'Faulty', ['UncorrectableEcc']],
    [
      { 'ecc.errors.uncorrected.aggregate.sram.thresholdExceeded': 'Yes' },
      'Faulty',
      ['SramThresholdExceeded'],
    ],
    [{ 'temperature.gpu': '[GPU requires reset]' }, 'Faulty', ['ResetRequired']],
    [{ 'temperature.gpu': '[GPU is lost]' }, 'Lost', ['FellOffBus']],
    [{ 'fan.speed [%]': '[Unknown Error]' }, 'Healthy', []],
    [
      {
        'temperature.gpu': '[Unknown Error]',
        pstate: '[Unknown Error]',
        'power.draw': '[Unknown Error]',
      },
      'Unknown',
      ['ReadingIncomplete'],
    ],
    [{ 'clocks_throttle_reasons.active': '0x0000000000000117' }, 'Healthy', []],
    [{ 'clocks_throttle_reasons.active': '0x0000000000000088' }, 'Degraded', ['ClockSlowdown']],
    [{ 'clocks_event_reasons.active': '0x0000000000000068' }, 'Degraded', ['ThermalSlowdown']],
    [{ 'clocks_event_reasons.hw_slowdown': 'Active' }, 'Degraded', ['ClockSlowdown']],
    [{ 'temperature.gpu.tlimit': '1' }, 'Healthy', []],
    [{ 'temperature.gpu.tlimit': '-2' }, 'Degraded', ['HighTemperature']],
    [
      {
        'pcie.link.gen.current': '1',
        'pcie.link.gen.max': '5',
        'pcie.link.width.current': '8',
        'pcie.link.width.max': '16',
      },
      'Healthy',
      [],
    ],
    [
      { 'fabric.state': 'Completed', 'fabric.status': 'Insufficient Resources' },
      'Faulty',
      ['NvLinkFabricDown'],
    ],
    [
      { 'fabric.state': 'Completed', 'fabric.status': '[Unknown Error]' },
      'Faulty',
      ['NvLinkFabricDown'],
    ],
    [{ 'fabric.state': 'Not Supported', 'fabric.status': 'N/A' }, 'Healthy', []],
    [{ 'fabric.health.summary': 'Unhealthy' }, 'Faulty', ['NvLinkFabricDown']],
    [{ 'fabric.health.summary': 'Limited Capacity' }, 'Degraded', ['NvLinkFabricDegraded']],
    [{ 'inforom.checksum_validation': 'invalid' }, 'Faulty', ['InforomCorrupt']],
    [{ 'ecc.errors.corrected.volatile.total': '900000' }, 'Healthy', []],
    [{ 'ecc.errors.corrected.volatile.total': '50000000' }, 'Degraded', ['MemoryWear']],
    [
      { 'retired_pages.sbe': '40', 'retired_pages.double_bit.count': '22' },
      'Degraded',
      ['MemoryWear'],
    ],
    [{ gpu_recovery_action: '[Unknown Error]' }, 'Unknown', ['ReadingIncomplete']],
    [{ 'remapped_rows.pending': '[Insufficient Permissions]' }, 'Unknown', ['ReadingIncomplete']],
  ])('%j is %s', async (cells, health, reasons) => {
    const [gpu] = (await judge(table(cells))).gpus;
    expect([gpu.uuid, gpu.pciAddress, gpu.health, reasonsOf(gpu)]).toEqual([
      UUID,
      '0000:3b:00.0',
      health,
      reasons,
    ]);
  });

  const faulty = table({ 'remapped_rows.pending': 'Yes' });
  test.each([
    ['CRLF', faulty.replaceAll('\n', '\r\n')],
    ['a byte-order mark', `\ufeff${faulty}`],
    ['UTF-16', Buffer.from(`\ufeff${faulty}`, 'utf16le')],
    ['big-endian UTF-16', Buffer.from(`\ufeff${faulty}`, 'utf16le').swap16()],
    [
      'prompts around it',
      `$ nvidia-smi --query-gpu=uuid,pci.bus_id --format=csv\n${faulty}\nroot@gpu-7:~# `,
    ],
    ['semicolons', table({ 'remapped_rows.pending': 'Yes' }, ';')],
    ['quoted cells', faulty.replace(/[^,\n ][^,\n]*/g, '"$&"').replaceAll(', ', ',')],
    [
      'headers retyped as words',
      faulty.replace(/.*/, (header) => header.replace(/[._]/g, ' ').toUpperCase()),
    ],
    ['repeated samples', faulty + table({})],
  ])('is read the same with %s', async (_, content) => {
    expect(await judge(content)).toMatchObject({
      exitCode: 1,
      findings: [],
      gpus: [{ uuid: UUID, health: 'Faulty' }],
    });
  });

  test('a lost GPU among the rows blames only itself', async () => {
    const content = `${table({})}Unable to determine the device handle for GPU1: 0000:4B:00.0: Unknown Error\n`;
    expect((await judge(content)).gpus).toMatchObject([
      { health: 'Healthy' },
      { pciAddress: '0000:4b:00.0', health: 'Lost' },
    ]);
  });

  test('columns that say nothing of health do not make a GPU healthy', async () => {
    expect(await judge(`uuid, memory.used [MiB]\n${UUID}, 4 MiB\n`)).toMatchObject({
      exitCode: 3,
      gpus: [{ health: 'Unknown' }],
    });
  });

  test('a row that is cut short is named', async () => {
    const { exitCode, findings } = await judge(table({}).slice(0, -9));
    expect(exitCode).toBe(3);
    expect(findings[0].message).toMatch(/4 cells where the header has 6/);
  });

  test('a log and a table are joined by address', async () => {
    expect((await judge(log(xid(48)), table({}))).gpus).toMatchObject([
      { uuid: UUID, health: 'Faulty' },
    ]);
  });
});

describe('the command', () => {
  test('prints the documented JSON, also from standard input', async () => {
    const { exitCode, gpus, findings } = await check(['-'], {
      input: log(xid(48, 'double bit error')),
    });
    expect([exitCode, findings]).toEqual([1, []]);
    expect(gpus).toMatchObject([
      {
        uuid: null,
        pciAddress: '0000:3b:00.0',
        health: 'Faulty',
        remedy: 'Reset',
        findings: [
          { check: 'kernel-log', reason: 'FatalXid', message: 'Xid 48: double bit error' },
        ],
      },
    ]);
  });

  test('keeps escape sequences in a log off the terminal', async () => {
    const { stdout } = await gpuwarden([
      'check',
      scratchFile(log(xid(48, 'a\u001b]0;title\u0007b'))),
    ]);
    expect(stdout).toMatch(/Faulty[^]*Remedy: Reset/);
    expect(stdout.replaceAll('\n', '')).not.toMatch(/\p{Cc}/u);
  });

  test.each([
    ['empty', ''],
    ['prose', 'Dear all,\nthe GPU is fine.\n'],
    ['binary', Buffer.from([0x1f, 0x8b, 8, 0, 200, 201])],
  ])('cannot tell from an %s file', async (_, content) => {
    expect(await check([scratchFile(content)])).toMatchObject({
      exitCode: 3,
      findings: [{ reason: 'UnrecognisedInput' }],
    });
  });

  test('exit codes rank an unreadable file over a fault, and a fault over doubt', async () => {
    const [fault, prose] = [scratchFile(log(xid(48))), scratchFile('hello')];
    expect(await check([fault, '/no/such/file'])).toMatchObject({
      exitCode: 2,
      stderr: 'gpuwarden: cannot read /no/such/file: no such file',
    });
    expect(await check([scratchFolder()])).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining('it is a folder'),
    });
    expect((await check([prose, fault])).exitCode).toBe(1);
  });
});
