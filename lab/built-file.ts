import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** A program of the build. This file runs from dist/ in the demo, and from lab/ in tests. */
export function builtFile(name: 'gpuwarden' | 'lab-nvidia-smi' | 'lab-reaper'): string {
  const path = join(dirname(fileURLToPath(import.meta.url)), '..', 'dist', `${name}.js`);
  if (!existsSync(path)) throw new Error(`${path} is missing; run \`npm run build\``);
  return path;
}
