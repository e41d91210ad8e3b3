import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export type Bundle = 'gpuwarden' | 'lab-chroot' | 'lab-nvidia-smi' | 'lab-reaper';

/** A program of the build. This file runs from dist/ in the demo, and from lab/ in tests. */
export function builtFile(name: Bundle): string {
  const path = join(dirname(fileURLToPath(import.meta.url)), '..', 'dist', `${name}.js`);
  if (!existsSync(path)) throw new Error(`${path} is missing; run \`npm run build\``);
  return path;
}
