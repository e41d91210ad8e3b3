import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { execa } from 'execa';
import { onTestFinished } from 'vitest';
import { NODE_24 } from '../../lab/packages.ts';
import { provide } from '../../lab/programs.ts';
import { scratchFile } from '../support/cli.ts';

export const SEED = Number(process.env.GPUWARDEN_SEED || 1);

const V8_FLAGS = ['--min-semi-space-size=32', '--single-threaded-gc'];

const pathOf = (file) => fileURLToPath(new URL(`../../${file}`, import.meta.url));

let node;
let unchanged;

/** Bundles the model with the product's source, broken by a mutation if given, and runs search.ts. */
export async function runModel(task, mutation?) {
  const code = await (mutation ? bundle([await mutating(mutation)]) : (unchanged ??= bundle([])));
  node ??= fastestNode();
  const model = execa(await node, [...V8_FLAGS, scratchFile(code, 'model.cjs')], {
    input: JSON.stringify(task),
    extendEnv: false,
  });
  onTestFinished(() => void model.kill());
  return JSON.parse((await model).stdout);
}

async function bundle(plugins) {
  const { outputFiles } = await build({
    entryPoints: [pathOf('test/model-based/search.ts')],
    bundle: true,
    platform: 'node',
    write: false,
    // node-cron asks where it is as it loads.
    define: { 'import.meta.url': JSON.stringify(import.meta.url) },
    logLevel: 'silent',
    plugins,
  });
  return outputFiles[0].contents;
}

/** Node 24 plays the same histories as Node 20, and faster. */
async function fastestNode() {
  if (parseInt(process.versions.node) >= 24) return process.execPath;
  return provide(NODE_24, { env: process.env, say: console.log }).then(
    ({ node }) => node,
    () => process.execPath,
  );
}

async function mutating({ file, text, replacement }) {
  const parts = (await readFile(pathOf(file), 'utf8')).split(text);
  if (parts.length !== 2)
    throw new Error(`${file} has to have this text once, or its mutation needs an update: ${text}`);
  const mutant = { contents: parts.join(replacement), loader: 'ts' };
  return {
    name: 'mutation',
    setup: ({ onLoad }) => onLoad({ filter: new RegExp(`/${file}$`) }, () => mutant),
  };
}
