import { writeFile } from 'node:fs/promises';
import { DASHBOARD_FILES } from '../dashboards/generated-files.ts';
import { CHART_FILES } from './chart-files.ts';
import { REFERENCE_DOCS } from './reference-docs.ts';

for (const [path, text] of Object.entries({
  ...REFERENCE_DOCS,
  ...DASHBOARD_FILES,
  ...CHART_FILES,
}))
  await writeFile(path, text);
