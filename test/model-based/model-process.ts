// The model replaces its process's time and HTTP, so it runs as a bundle in a process of its own.
import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { execa } from 'execa';
import { NODE_24 } from '../../lab/packages.ts';
import { provide } from '../../lab/programs.ts';

const V8_FLAGS = ['--min-semi-space-size=32', '--single-threaded-gc'];

const pathOf = (file) => fileURLToPath(new URL(`../../${file}`, import.meta.url));

let node;

/** search.ts with the product's source, broken by a mutation if given. */
export async function bundleModel(mutation = []) {
  const mutations = [mutation].flat();
  const files = [...new Set(mutations.map(({ file }) => file))];
  const { outputFiles } = await build({
    entryPoints: [pathOf('test/model-based/search.ts')],
    bundle: true,
    platform: 'node',
    write: false,
    // node-cron asks where it is as it loads.
    define: { 'import.meta.url': JSON.stringify(import.meta.url) },
    logLevel: 'silent',
    plugins: await Promise.all(files.map((file) => mutating(file, mutations))),
  });
  return outputFiles[0].contents;
}

/** Resolves with the outcome of the task. */
export async function runBundle(file, task, { signal, onProgress = undefined }) {
  node ??= fastestNode();
  const model = execa(await node, [...V8_FLAGS, file], {
    input: JSON.stringify(task),
    extendEnv: false,
    cancelSignal: signal,
    buffer: { stdout: false },
  });
  let outcome;
  for await (const line of model) {
    const message = JSON.parse(line);
    if (message.progress) onProgress?.(message.progress);
    else outcome = message;
  }
  return outcome;
}

/** Node 24 plays the same histories as Node 20, and faster. */
async function fastestNode() {
  if (parseInt(process.versions.node) >= 24) return process.execPath;
  return provide(NODE_24, { env: process.env, say: console.log }).then(
    ({ node }) => node,
    () => process.execPath,
  );
}

async function mutating(file, mutations) {
  let contents = await readFile(pathOf(file), 'utf8');
  for (const { text, replacement } of mutations.filter((one) => one.file === file)) {
    const parts = contents.split(text);
    if (parts.length !== 2)
      throw new Error(
        `${file} has to have this text once, or its mutation needs an update: ${text}`,
      );
    contents = parts.join(replacement);
  }
  return {
    name: 'mutation',
    setup: ({ onLoad }) =>
      onLoad({ filter: new RegExp(`/${file}$`) }, () => ({ contents, loader: 'ts' })),
  };
}
