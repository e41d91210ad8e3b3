// The browser's script, with its library. tools/build.ts replaces this file with its result.
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';

export const SCRIPT = buildSync({
  entryPoints: [fileURLToPath(new URL('browser/main.ts', import.meta.url))],
  bundle: true,
  minify: true,
  target: 'es2022',
  write: false,
})
  .outputFiles.map(({ text }) => text)
  .join('');
