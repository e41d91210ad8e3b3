import { finding, gpuCheck } from '../check.ts';

export const badPages = gpuCheck({
  name: 'bad-pages',
  group: 'memory',
  reads: "Whether an AMD GPU's bad memory pages have been retired",
  needs: ['badPages'],
  reasons: ['BadPagePending', 'BadPageNotRetired'],
  // A new one is pending for a moment.
  mustLast: 'state',
  evaluate: ({ badPages: { pending, failed } }) =>
    [
      failed > 0 && finding('BadPageNotRetired', 'A bad memory page could not be retired'),
      pending > 0 && finding('BadPagePending', 'A bad memory page waits to be retired'),
    ].filter((found) => found !== false),
});
