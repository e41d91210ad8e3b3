import { expect, onTestFinished } from 'vitest';

export const PASS = { exitCode: 0, output: 'all is well\n' };
export const FAIL = { exitCode: 1, output: 'sums are wrong\n' };

/**
 * An ActiveCheck with an image of its own, for the nodes of one test. `behave` gets the run and
 * its number. Without one, each run waits until the test ends it.
 */
export async function addCheck(cluster, spec = {}, behave = undefined) {
  const name = spec.name ?? cluster.uniqueName('check');
  const image = `example.com/${name}`;
  const runs = [];
  cluster.lab.kubelet.runtime.images.set(image, (run) => {
    const ending = new Promise((end) => runs.push({ ...run, end }));
    return behave ? behave(run, runs.length) : ending;
  });
  await cluster.lab.apply({
    apiVersion: 'gpuwarden.dev/v1alpha1',
    kind: 'ActiveCheck',
    metadata: { name },
    spec: { image, ...spec, name: undefined },
  });
  onTestFinished(() => cluster.delete('checks', name));

  const status = async () => (await cluster.get('checks', name)).status;
  const own = async (kind) =>
    (await cluster.list(kind)).filter(
      ({ metadata }) => metadata.labels?.['gpuwarden.dev/active-check'] === name,
    );
  return {
    name,
    image,
    runs,
    status,
    own,
    tested: () => runs.flatMap(({ uuids }) => uuids),
    expectStatus: (expected) => expect.poll(status).toMatchObject(expected),
    expectRuns: (count) => expect.poll(() => runs.length).toBe(count),
    change: (spec) => cluster.patch('checks', name, { spec }),
    runNow: () =>
      cluster.patch('checks', name, {
        metadata: { annotations: { 'gpuwarden.dev/run-now': String(Math.random()) } },
      }),
  };
}
