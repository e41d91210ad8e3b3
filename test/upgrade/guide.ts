// Runs the commands of docs/guides/upgrade.md as they are printed there.
import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { builtFile } from '../../lab/built-file.ts';
import { scratchFolder } from '../support/cli.ts';
import { HELM_PROGRAM } from '../support/helm.ts';

const GUIDE = readFileSync('docs/guides/upgrade.md', 'utf8');

/** The numbered steps of a section's first block of commands. */
export function stepsUnder(heading) {
  const [, block] = new RegExp(`^## ${heading}$[^]*?^\`\`\`sh\n([^]*?)^\`\`\``, 'm').exec(GUIDE);
  return block.split(/^(?=# \d\. )/m);
}

/** An operator's shell on the lab's cluster. */
export function shellOn({ cluster, context }) {
  const cwd = scratchFolder();
  const programs = {
    helm: HELM_PROGRAM,
    kubectl: context.programs.kubectl,
    gpuwarden: builtFile('gpuwarden'),
  };
  for (const [name, path] of Object.entries(programs)) symlinkSync(path, join(cwd, name));
  const env = { PATH: `${cwd}:${process.env.PATH}`, KUBECONFIG: cluster.kubeconfig, HOME: cwd };
  return (script, variables = {}) =>
    execa('bash', ['-euc', script], { cwd, env: { ...env, ...variables } });
}
