import { existsSync } from 'node:fs';

const FOLDERS = ['/usr/sbin', '/usr/bin', '/sbin', '/bin'];

export const pathOf = (program) => FOLDERS.map((folder) => `${folder}/${program}`).find(existsSync);

/** For `skipIf`: whether a test needs what only `.ci/run` provides. It says so, or fails under CI. */
export function lacks(programs, { root = false } = {}) {
  const missing = programs.filter((program) => !pathOf(program));
  if (root && process.getuid() !== 0) missing.push('root');
  if (missing.length === 0) return false;
  const message = `some tests need ${missing.join(', ')}; .ci/run provides that`;
  if (process.env.GPUWARDEN_TEST_EVERYTHING) throw new Error(message);
  console.warn(`Skipping: ${message}`);
  return true;
}
