// A report that etcd refuses would leave the whole node Unknown, with its faults unseen.
import { worstFirst, type Finding } from '../model/finding.ts';
import { LIMITS, limitText } from '../model/limits.ts';
import type { NodeReport } from '../model/resources/gpu-node.ts';
import { plainLine } from '../model/text.ts';

const SHORT_MESSAGE_LENGTH = 40;
const NOTE = ` (the report is cut to its limit of ${limitText('reportSize')})`;

/** The report itself if it fits. Else it loses texts first, and then repeats of a reason. */
export function fitReport(report: NodeReport): NodeReport {
  if (storedSize(report) <= LIMITS.reportSize) return report;
  const terse = shortened(report, (findings) => findings);
  return storedSize(terse) <= LIMITS.reportSize ? terse : shortened(report, onePerReason);
}

/** In bytes. The API server writes each of `<`, `>` and `&` as six. */
export function storedSize(value: object): number {
  const json = JSON.stringify(value);
  const escaped = json.length - json.replace(/[<>&]+/g, '').length;
  return Buffer.byteLength(json) + 5 * escaped;
}

function shortened(report: NodeReport, choose: (findings: Finding[]) => Finding[]): NodeReport {
  const cut = (findings: Finding[]) =>
    worstFirst(choose(findings)).map((finding, place) => ({
      ...finding,
      message:
        plainLine(finding.message.replace(NOTE, ''), SHORT_MESSAGE_LENGTH) + (place ? '' : NOTE),
      evidence: undefined,
    }));
  return {
    ...report,
    findings: cut(report.findings),
    gpus: report.gpus.map((gpu) => ({
      ...gpu,
      findings: cut(gpu.findings),
      evidence: gpu.evidence && {
        ...gpu.evidence,
        kernelLines: gpu.evidence.kernelLines.slice(0, 1),
      },
    })),
  };
}

/** The latest of each, since history and what a person has acknowledged count for less. */
function onePerReason(findings: Finding[]): Finding[] {
  const seenAt = ({ lastSeen, since }: Finding) => Date.parse(lastSeen ?? since);
  const weakestFirst = findings.toSorted(
    (a, b) => Number(!a.historic) - Number(!b.historic) || seenAt(a) - seenAt(b),
  );
  return [...new Map(weakestFirst.map((finding) => [finding.reason, finding])).values()];
}
