import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { Worker } from 'node:worker_threads';
import { build } from 'esbuild';

export const SEED = Number(process.env.GPUWARDEN_SEED || 1);

const pathOf = (file) => fileURLToPath(new URL(`../../${file}`, import.meta.url));

/** Bundles the model with the product's source, broken by a mutation if given, and runs search.ts. */
export async function runModel(task, mutation?) {
  const { outputFiles } = await build({
    entryPoints: [pathOf('test/model-based/search.ts')],
    bundle: true,
    platform: 'node',
    write: false,
    // node-cron asks where it is as it loads.
    define: { 'import.meta.url': JSON.stringify(import.meta.url) },
    logLevel: 'silent',
    plugins: mutation ? [await mutating(mutation)] : [],
  });
  const worker = new Worker(outputFiles[0].text, {
    eval: true,
    workerData: task,
    resourceLimits: { maxYoungGenerationSizeMb: 128 },
  });
  try {
    const [outcome] = await once(worker, 'message');
    return outcome;
  } finally {
    await worker.terminate();
  }
}

async function mutating({ file, text, replacement }) {
  const parts = (await readFile(pathOf(file), 'utf8')).split(text);
  if (parts.length !== 2)
    throw new Error(`${file} has to have this text once, or its mutation needs an update: ${text}`);
  const mutant = { contents: parts.join(replacement), loader: 'ts' };
  return {
    name: 'mutation',
    setup: ({ onLoad }) =>
      onLoad({ filter: /\.ts$/ }, ({ path }) => (path === pathOf(file) ? mutant : undefined)),
  };
}
