import { execa } from 'execa';
import { parseAllDocuments } from 'yaml';
import { HELM } from '../../lab/packages.ts';
import { provide } from '../../lab/programs.ts';

export const CHART = 'charts/gpuwarden';

const { helm: program } = await provide(HELM, { env: process.env, say: console.log });
export const HELM_PROGRAM = process.env.GPUWARDEN_TEST_HELM ?? program;

/** Without a lab, it has no cluster. */
export function helm(args, lab = undefined) {
  const env = {
    KUBECONFIG: lab?.cluster.kubeconfig ?? '/dev/null',
    KUBECACHEDIR: lab && `${lab.context.folder}/helm-cache`,
  };
  return execa(HELM_PROGRAM, [...args, '--namespace=gpuwarden'], {
    env,
  });
}

export const objectsIn = (text) =>
  parseAllDocuments(text, { version: '1.1' })
    .map((document) => document.toJS())
    .filter(Boolean);

export async function render(...args) {
  return objectsIn((await helm(['template', 'gpuwarden', CHART, ...args])).stdout);
}

const { stdout: version } = await helm(['version', '--short']);
export const TAKE_OVER = [
  '--take-ownership',
  ...(version.startsWith('v3') ? [] : ['--force-conflicts']),
];
