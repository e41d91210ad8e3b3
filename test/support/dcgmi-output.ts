// Made-up runs of `dcgmi diag`, in each layout that it prints. A run is a list of tests, each
// [section, name, ...one result for each GPU]. A result is a status, or [status, ...errors], and an
// error is [id, severity, category, text].

const BORDER = `+${'-'.repeat(27)}+${'-'.repeat(48)}+`;
const row = (label, text) => `| ${label.padEnd(25)} | ${text.padEnd(46)} |`;
const heading = (section) => `+${`-----  ${section}  `.padEnd(27, '-')}+${'-'.repeat(48)}+`;
const wrapped = (label, text) =>
  text.match(/.{1,45}/g).map((piece, place) => row(place === 0 ? label : '', piece));

const resultsOf = (given) =>
  given
    .map((result) => [result].flat())
    .map(([status, ...errors], gpu) => ({ status, errors, gpu }));
const summaryOf = (results) =>
  ['Fail', 'Warn', 'Pass', 'Skip'].find((some) => results.some(({ status }) => status === some));

const tableOf = (version, rowsOf) => (tests) =>
  [
    'Successfully ran diagnostic for group.',
    BORDER,
    row('Diagnostic', 'Result'),
    BORDER.replaceAll('-', '='),
    ...(version ? [`|${heading('Metadata').slice(1, -1)}|`, row('DCGM Version', version)] : []),
    ...tests.flatMap(([section, name, ...results], place) => [
      ...(section === tests[place - 1]?.[0] ? [] : [heading(section)]),
      ...rowsOf(name, resultsOf(results), section),
    ]),
    `${BORDER}\n`,
  ].join('\n');

const groupedRows = (namesGpu) => (name, results, section) => {
  const notes = (label) =>
    results.flatMap(({ gpu, errors }) =>
      errors.flatMap(([, , , text]) => wrapped(label, namesGpu ? `GPU ${gpu} ${text}` : text)),
    );
  if (section === 'Deployment') return [row(name, summaryOf(results)), ...notes('Error')];
  const groups = ['Pass', 'Fail', 'Warn', 'Skip'].flatMap((status) => {
    const ids = results.filter((result) => result.status === status).map(({ gpu }) => gpu);
    if (ids.length === results.length) return `${status} - All`;
    return ids.length > 0 ? `${status} - GPU${ids.length > 1 ? 's' : ''}: ${ids.join(', ')}` : [];
  });
  return [...groups.map((text, place) => row(place === 0 ? name : '', text)), ...notes('Warning')];
};

const entityRows = (name, results) => [
  row(name, summaryOf(results)),
  ...results.flatMap(({ gpu, status, errors }) => [
    row('', `GPU${gpu}: ${status}`),
    ...errors.flatMap(([, , , text]) => wrapped(`Warning: GPU${gpu}`, text)),
  ]),
];

const jsonOf = (key, testOf) => (tests) => {
  const test_categories = tests.map(([category, name, ...results]) => ({
    category,
    tests: [{ name, ...testOf(resultsOf(results), category) }],
  }));
  return `${JSON.stringify({ [key]: { test_categories } }, null, '\t')}\n`;
};

const numbered = (errors, key = 'warning') =>
  errors.map(([error_id, error_severity, error_category, text]) => ({
    error_category,
    error_id,
    error_severity,
    [key]: text,
  }));

export const TABLES = {
  'table of DCGM 2': tableOf(undefined, groupedRows(false)),
  'table of DCGM 3': tableOf('3.3.5', groupedRows(true)),
  'table of DCGM 4': tableOf('4.4.2', entityRows),
};

export const LAYOUTS = {
  ...TABLES,
  'JSON of DCGM 2': jsonOf('DCGM GPU Diagnostic', (results) => ({
    results: results.map(({ gpu, status, errors }) => ({
      gpu_ids: `${gpu}`,
      status,
      warnings: errors.map(([, , , text]) => text),
    })),
  })),
  'JSON of DCGM 3': jsonOf('DCGM GPU Diagnostic', (results, section) => ({
    results: results.map(({ gpu, status, errors }) => ({
      gpu_id: `${gpu}`,
      status,
      warnings: numbered(errors, section === 'Deployment' ? 'warnings' : 'warning'),
    })),
  })),
  'JSON of DCGM 4': jsonOf('DCGM Diagnostic', (results) => ({
    results: results.map(({ gpu, status, errors }) => ({
      entity_group: 'GPU',
      entity_id: gpu,
      status,
      warnings: numbered(errors),
    })),
    test_summary: { status: summaryOf(results) },
  })),
};
