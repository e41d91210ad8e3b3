import { chmod, rm } from 'node:fs/promises';
import { build } from 'esbuild';

await rm('dist', { recursive: true, force: true });
await build({
  entryPoints: {
    gpuwarden: 'cli/main.ts',
    'lab-nvidia-smi': 'lab/hardware/nvidia-smi-main.ts',
    'lab-chroot': 'lab/hardware/chroot-main.ts',
    'lab-reaper': 'lab/processes/reaper-main.ts',
  },
  outdir: 'dist',
  bundle: true,
  // Each command loads only its own chunks, which keeps the agent small.
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  legalComments: 'linked',
  logLevel: 'warning',
  // Bundled CommonJS dependencies still call require() for Node's own modules.
  banner: {
    js: "import { createRequire as requireFor } from 'node:module'; const require = requireFor(import.meta.url);",
  },
});
await chmod('dist/gpuwarden.js', 0o755);
