import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const FILES = {
  gpuwarden: 'gpuwarden.js',
  'lab-reaper': 'lab-reaper.js',
  'lab-clock': 'lab-clock.cjs',
  'lab-chroot': 'lab-chroot.cjs',
  'lab-nvidia-smi': 'lab-nvidia-smi.cjs',
  'lab-quick-readings': 'lab-quick-readings.cjs',
};

export type Bundle = keyof typeof FILES;

/** A program of the build. This file runs from dist/ in the demo, and from lab/ in tests. */
export function builtFile(name: Bundle): string {
  const path = join(dirname(fileURLToPath(import.meta.url)), '..', 'dist', FILES[name]);
  if (!existsSync(path)) throw new Error(`${path} is missing; run \`npm run build\``);
  return path;
}
