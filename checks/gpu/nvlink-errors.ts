import type { LinkErrorKind, LinkErrors } from '../../model/readings.ts';
import { listSome } from '../../model/text.ts';
import { finding, gpuCheck, type Numbers } from '../check.ts';

/** A good link sends a damaged packet again now and then. Any other error is one too many. */
const RESENT_LIMIT = 1000;
const RESENT: LinkErrorKind[] = ['crc', 'replay'];

function countersOf(errors: LinkErrors): Numbers {
  return Object.fromEntries(
    Object.entries(errors).flatMap(([link, counts]) =>
      Object.entries(counts).map(([kind, count]) => [`${link} ${kind}`, count]),
    ),
  );
}

/** Such as `3 (crc, replay) and 7 (recovery)`. Empty if no count is over its limit. */
function linksOverLimit(counts: Numbers): string {
  const kindsByLink = new Map<string, string[]>();
  for (const [name, count = 0] of Object.entries(counts)) {
    const [link = '', kind = ''] = name.split(' ');
    const limit = RESENT.some((resent) => resent === kind) ? RESENT_LIMIT : 1;
    if (count >= limit) kindsByLink.set(link, [...(kindsByLink.get(link) ?? []), kind]);
  }
  return listSome([...kindsByLink].map(([link, kinds]) => `${link} (${kinds.join(', ')})`));
}

export const nvlinkErrors = gpuCheck({
  name: 'nvlink-errors',
  group: 'nvlink',
  reads: "The growth of each NVLink's error counters",
  needs: ['nvlinkErrors'],
  reasons: ['NvLinkErrors', 'NvLinkEarlierErrors'],
  counters: ({ nvlinkErrors }) => countersOf(nvlinkErrors),
  evaluate({ nvlinkErrors }, { growth, settings }) {
    const growing = linksOverLimit(growth);
    if (growing) return [finding('NvLinkErrors', `Errors are growing on NVLink ${growing}`)];
    // An agent will see them grow. A single look can only point to them.
    const earlier = settings.errorWindow ? '' : linksOverLimit(countersOf(nvlinkErrors));
    const message = `Errors have been counted since the last reset on NVLink ${earlier}`;
    return earlier ? [finding('NvLinkEarlierErrors', message)] : [];
  },
});
