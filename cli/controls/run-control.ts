import type { KubeClient } from '../../adapters/kube/client.ts';
import { isConflict } from '../../adapters/kube/errors.ts';
import { plainLine } from '../../model/text.ts';
import { clientFor, type ClusterChoice } from '../connect.ts';

export * from './drain.ts';
export * from './run-check.ts';
export * from './silence-and-pause.ts';
export * from './undrain.ts';

const MAX_ATTEMPTS = 5;

/** Makes a change and prints what it did. It starts over if an object changes under it. */
export async function runControl(
  choice: ClusterChoice,
  change: (client: KubeClient) => Promise<string[]>,
): Promise<void> {
  const client = clientFor(choice);
  for (let attempt = 1; ; attempt++) {
    try {
      for (const line of await change(client)) process.stdout.write(`${plainLine(line, 1000)}\n`);
      return;
    } catch (error) {
      if (!isConflict(error) || attempt === MAX_ATTEMPTS) throw error;
    }
  }
}
