import { writeFile } from 'node:fs/promises';
import { REFERENCE_DOCS } from './reference-docs.ts';

for (const [path, text] of Object.entries(REFERENCE_DOCS)) await writeFile(path, text);
