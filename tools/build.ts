import { chmod, rm } from 'node:fs/promises';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { build, type Plugin } from 'esbuild';
import { SCRIPT } from '../exporter/page/script.ts';

const { values: flags } = parseArgs({
  options: {
    // For the image: no lab, and so no demo.
    production: { type: 'boolean', default: false },
  },
});
const hasLab = !flags.production;

// The Kubernetes client does not declare that its generated APIs can be dropped when unused.
const dropUnusedApis: Plugin = {
  name: 'drop-unused-apis',
  setup: (bundler) =>
    bundler.onResolve({ filter: /^\.\.?\/.*\.js$/ }, ({ path, resolveDir }) => {
      const file = resolve(resolveDir, path);
      const isGenerated = file.includes('/@kubernetes/client-node/dist/gen/');
      return isGenerated ? { path: file, sideEffects: false } : undefined;
    }),
};

// The Kubernetes client imports it for requests that we never make, at 3 MiB for each agent.
const dropNodeFetch: Plugin = {
  name: 'drop-node-fetch',
  setup(bundler) {
    const filter = /^node-fetch$/;
    bundler.onResolve({ filter }, ({ path }) => ({ path, namespace: 'empty' }));
    bundler.onLoad({ filter, namespace: 'empty' }, () => ({
      contents: 'export default undefined; export const Headers = undefined;',
    }));
  },
};

// The image has neither the script's sources nor esbuild.
const embedPageScript: Plugin = {
  name: 'embed-page-script',
  setup: (bundler) =>
    bundler.onLoad({ filter: /\/exporter\/page\/script\.ts$/ }, () => ({
      contents: `export const SCRIPT = ${JSON.stringify(SCRIPT)};`,
    })),
};

await rm('dist', { recursive: true, force: true });
await build({
  entryPoints: {
    gpuwarden: 'cli/start.ts',
    'report-thread': 'exporter/page/report-thread.ts',
    ...(hasLab && { 'lab-reaper': 'lab/processes/reaper-main.ts' }),
  },
  define: { HAS_LAB: String(hasLab) },
  outdir: 'dist',
  bundle: true,
  // Each command loads only its own chunks, which keeps the agent small.
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  legalComments: 'linked',
  // Read only when an unexpected error is reported.
  sourcemap: 'external',
  sourcesContent: false,
  // Names are kept, so that a stack trace can be read.
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
  plugins: [dropUnusedApis, dropNodeFetch, embedPageScript],
  logLevel: 'warning',
  // Bundled CommonJS dependencies still call require() for Node's own modules.
  banner: {
    js: "import { createRequire as requireFor } from 'node:module'; const require = requireFor(import.meta.url);",
  },
});
// The lab starts these thousands of times, and one CommonJS file is the quickest to load.
if (hasLab) {
  await build({
    entryPoints: {
      'lab-nvidia-smi': 'lab/hardware/nvidia-smi-main.ts',
      'lab-clock': 'lab/clock/preload.ts',
      'lab-chroot': 'lab/hardware/chroot-main.ts',
      'lab-quick-readings': 'lab/hardware/quick-readings.ts',
    },
    outdir: 'dist',
    outExtension: { '.js': '.cjs' },
    bundle: true,
    platform: 'node',
    target: 'node20.19',
    logLevel: 'warning',
  });
}
await chmod('dist/gpuwarden.js', 0o755);
