// Follows every change of the rules and Nodes, so that even a moment's gap shows.
import { onTestFinished } from 'vitest';
import { Informer } from '../../adapters/kube/informer.ts';
import { NODES } from '../../model/resources/core.ts';
import { DEVICE_TAINT_RULES } from '../../model/resources/dra.ts';

/** Gives a function that tells each time a GPU has gone out of service, or come back. */
export function logService({ client, context }) {
  const stopping = new AbortController();
  onTestFinished(() => stopping.abort());
  const [rules, nodes] = [DEVICE_TAINT_RULES, NODES].map(
    (kind) => new Informer(client, kind, context.log),
  );
  const logs = new Map();
  const note = (name, isOut) => {
    const log = logs.get(name) ?? [];
    const state = isOut ? 'out' : 'in';
    if (state !== (log.at(-1) ?? 'in')) logs.set(name, [...log, state]);
  };
  const gpuOf = ({ metadata }) => metadata.labels['gpuwarden.dev/gpu'];
  rules.onChange((rule, previous) => {
    const name = gpuOf(rule ?? previous);
    note(name, rules.all().map(gpuOf).includes(name));
  });
  nodes.onChange((node) => node && note(node.metadata.name, node.spec.unschedulable));
  for (const informer of [rules, nodes]) void informer.run(stopping.signal);

  /** Takes UUIDs and node names by what the test calls them. What it leaves out keeps its own name. */
  return (names) => {
    const called = new Map(Object.entries(names).map(([key, id]) => [id.toLowerCase(), key]));
    return Object.fromEntries([...logs].map(([id, log]) => [called.get(id) ?? id, log.join(' ')]));
  };
}
