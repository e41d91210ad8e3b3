import { finding, gpuCheck } from '../check.ts';

/** Within `errorWindow`. Each deferred error costs a page, and one bad cell is corrected again and again. */
const CORRECTED_LIMIT = 1000;
const DEFERRED_LIMIT = 10;

export const errorCounts = gpuCheck({
  name: 'error-counts',
  reads: "The growth of the error counts of an AMD GPU's blocks, and of its xGMI links",
  needs: ['errorCounts'],
  reasons: ['UncorrectableError', 'CorrectedErrorsGrowing', 'XgmiErrors'],
  counters: ({ errorCounts: { corrected, deferred, correctedOnLinks } }) => ({
    corrected,
    deferred,
    correctedOnLinks,
  }),
  evaluate({ errorCounts: { hasNewUncorrected } }, { growth }) {
    const { corrected = 0, deferred = 0, correctedOnLinks = 0 } = growth;
    const many = `The GPU has lately had ${CORRECTED_LIMIT} corrected or ${DEFERRED_LIMIT} deferred errors, or more`;
    return [
      hasNewUncorrected &&
        finding('UncorrectableError', 'Its count of uncorrectable errors has grown'),
      (corrected >= CORRECTED_LIMIT || deferred >= DEFERRED_LIMIT) &&
        finding('CorrectedErrorsGrowing', many),
      correctedOnLinks > 0 && finding('XgmiErrors', 'Its xGMI links have had errors lately'),
    ].filter((found) => found !== false);
  },
});
