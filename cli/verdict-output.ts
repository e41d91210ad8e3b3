import { exitCodeFor, type Verdict } from '../checks/verdict.ts';
import { healthOf, remedyOf, type Finding } from '../model/finding.ts';
import { isBroken, type Remedy } from '../model/health.ts';
import { describeHolder } from '../model/resources/gpu-node.ts';

const NEXT_STEP: Record<Exclude<Remedy, 'None'>, string> = {
  Reset: 'stop what runs on it, then run nvidia-smi --gpu-reset -i <its UUID or address>',
  Reboot: 'drain the node and reboot it',
  Replace: 'take it out of service and contact the vendor',
};

export function verdictAsJson({ gpus, findings }: Verdict): string {
  const toJson = ({ check, reason, message, evidence, xid }: Finding) => ({
    check,
    reason,
    message,
    evidence,
    xid,
  });
  const document = {
    gpus: gpus.map((gpu) => ({
      uuid: gpu.uuid ?? null,
      pciAddress: gpu.pciAddress ?? null,
      model: gpu.model ?? null,
      health: gpu.health,
      remedy: gpu.remedy,
      findings: gpu.findings.map(toJson),
      xidCounts: Object.fromEntries(gpu.xidCounts),
      holders: gpu.holders?.map(({ pid, command, kind, podUid }) => ({
        pid,
        command,
        kind,
        podUid,
      })),
    })),
    findings: findings.map(toJson),
  };
  return `${JSON.stringify(document, undefined, 2)}\n`;
}

export function verdictAsText(verdict: Verdict): string {
  const sections = [
    ...verdict.gpus.map(describeGpu),
    describeRest(verdict.findings),
    [conclusion(verdict)],
  ];
  const paragraphs = sections.filter((lines) => lines.length > 0).map((lines) => lines.join('\n'));
  return `${paragraphs.join('\n\n')}\n`;
}

function describeGpu({
  pciAddress,
  uuid,
  model,
  health,
  remedy,
  findings,
  holders = [],
  xidCounts,
}: Verdict['gpus'][number]): string[] {
  const name =
    [pciAddress, uuid, model].filter(Boolean).join('  ') || 'A GPU without address or UUID';
  const describeFinding = ({ reason, message, xid }: Finding) => {
    const count = xidCounts.get(xid ?? -1) ?? 0;
    return `  ${reason}: ${message}${count > 1 ? ` (${count} times)` : ''}`;
  };
  return [
    `${name}: ${health}`,
    ...findings.map(describeFinding),
    ...holders.map((holder) => `  Held by ${describeHolder(holder)}`),
    ...(remedy === 'None' ? [] : [`  Remedy: ${remedy}; ${NEXT_STEP[remedy]}`]),
  ];
}

function describeRest(findings: Finding[]): string[] {
  const remedy = remedyOf(findings);
  const lines = findings.map(({ reason, message }) => `${reason}: ${message}`);
  return remedy === 'None'
    ? lines
    : [...lines, `Remedy for the node: ${remedy}; ${NEXT_STEP[remedy]}`];
}

function conclusion(verdict: Verdict): string {
  const { gpus, findings } = verdict;
  const exitCode = exitCodeFor(verdict);
  if (exitCode === 0) return 'No fault found.';
  if (exitCode === 3)
    return findings.some(({ reason }) => reason === 'NoGpu')
      ? 'There is no GPU to check.'
      : 'Could not tell.';
  const broken = gpus.filter(({ health }) => isBroken(health)).length;
  const parts = [
    broken > 0 ? `${broken} ${broken === 1 ? 'GPU' : 'GPUs'}` : '',
    isBroken(healthOf(findings)) ? 'the node' : '',
  ];
  return `Fault found on ${parts.filter(Boolean).join(', and on ')}.`;
}
