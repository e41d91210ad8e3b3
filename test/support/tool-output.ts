// Made up, in the layout of each tool's output.

const dcgmResult = (status, extra) => ({
  entity_group: 'GPU',
  entity_group_id: 1,
  entity_id: 0,
  status,
  ...extra,
});

export const dcgmWarning = (warning, category) => ({
  warnings: [{ warning, error_id: 1, error_category: category, error_severity: 2 }],
});

/** DCGM 4. Each test is [category, name, status, further fields]. */
export function dcgmReport(tests, extra = {}) {
  const test_categories = tests.map(([category, name, status, fields]) => ({
    category,
    tests: [{ name, results: [dcgmResult(status, fields)], test_summary: { status } }],
  }));
  const report = {
    'DCGM Diagnostic': { test_categories, ...extra },
    metadata: { version: '4.4.2' },
  };
  return JSON.stringify(report, null, '\t');
}

export const DCGM_PASS = dcgmReport([
  ['Deployment', 'software', 'Pass'],
  ['Hardware', 'memory', 'Pass'],
]);
export const DCGM_FAIL = dcgmReport([
  ['Deployment', 'software', 'Pass'],
  ['Hardware', 'memory', 'Fail', dcgmWarning('A {made-up} memory mismatch', 10)],
]);

export const fryer = (gigaflops, complaint) =>
  [
    `GPU #0: Using 72000 MB out of 80000 MB`,
    `GPU #0: ${gigaflops} Gflops/s (min: 1.00, max: 2.00, dev: 3.00)`,
    '         Throttling HW: false, Thermal SW: false, Thermal HW: false',
    complaint
      ? `Some GPUs are not healthy. Reasons:\n  - GPU 0 - ${complaint}`
      : 'All GPUs seem healthy',
    'Freeing GPUs...',
  ].join('\n');

export const nvbandwidth = (toDevice, toHost) =>
  `Running host_to_device_memcpy_ce.\n 0     ${toDevice}\n\nSUM host_to_device_memcpy_ce ${toDevice}\n` +
  `COEFFICIENT_OF_VARIATION host_to_device_memcpy_ce 0.01\n\nSUM device_to_host_memcpy_ce ${toHost}\n`;

export const nccl = (bandwidth, wrong = 0) =>
  `# Out of bounds values : ${wrong} ${wrong ? 'FAILED' : 'OK'}\n# Avg bus bandwidth    : ${bandwidth} \n#\n`;

export const ibBandwidth = (average, unit = 'Gb/sec') =>
  ` Mtu             : 4096[B]\n #bytes     #iterations    BW peak[${unit}]    BW average[${unit}]   MsgRate[Mpps]\n` +
  ` 65536      5000             399.00             ${average} \t\t   0.700000\n`;

export const ibLatency = (typical) =>
  ' #bytes #iterations    t_min[usec]    t_max[usec]  t_typical[usec]    t_avg[usec]\n' +
  `Conflicting CPU frequency values detected: 1500.0 != 3100.0\n 2       1000          1.00           9.00         ${typical}     \t  1.5\n`;
