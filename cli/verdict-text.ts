import { KERNEL_LOG } from '../saved/saved-file.ts';
import { SERVER_LOG } from '../checks/log/server/events.ts';
import { exitCodeFor, type Verdict } from '../checks/verdict.ts';
import { healthOf, remedyOf, worstFirst, type Finding } from '../model/finding.ts';
import { isBroken } from '../model/health.ts';
import { meaningOf, plainNextStep, type Place } from '../model/next-step.ts';
import { POLICY_TABLE } from '../model/reasons.ts';
import { describeHolder } from '../model/resources/gpu-node.ts';
import { XID_MEANINGS } from '../model/xid-catalog.ts';
import { describeFansAndPower } from './fans-and-power-text.ts';
import { describePorts } from './verdict-ports.ts';

const indent = (lines: string[]) => lines.map((line) => `  ${line}`);

export function verdictAsText(verdict: Verdict): string {
  const sections = [
    ...verdict.gpus.map(describeGpu),
    describePorts(verdict),
    describeFansAndPower(verdict),
    describeFindings(verdict.findings, 'Remedy for the node', undefined, {
      vendor: verdict.vendor,
    }),
    describeInputs(verdict),
    verdict.notObserved?.length ? [`Not observed: ${verdict.notObserved.join('; ')}`] : [],
    [conclusion(verdict)],
  ];
  const paragraphs = sections.filter((lines) => lines.length > 0).map((lines) => lines.join('\n'));
  return `${paragraphs.join('\n\n')}\n`;
}

function describeGpu(gpu: Verdict['gpus'][number]): string[] {
  const { pciAddress, uuid, model, health, findings, holders = [], nvlinks, xidCounts } = gpu;
  const name =
    [pciAddress, uuid, model].filter(Boolean).join('  ') || 'A GPU without address or UUID';
  return [
    `${name}: ${health}`,
    ...indent([
      ...(nvlinks?.active ? [`${nvlinks.active} NVLinks are up`] : []),
      ...holders.map((holder) => `Held by ${describeHolder(holder)}`),
      ...describeFindings(findings, 'Remedy', xidCounts, gpu),
    ]),
  ];
}

function describeFindings(
  findings: Finding[],
  remedyTitle: string,
  xidCounts?: ReadonlyMap<number, number>,
  place?: Place,
): string[] {
  const lines = worstFirst(findings).flatMap(({ check, reason, message, evidence, xid = -1 }) => {
    const count = xidCounts?.get(xid) ?? 0;
    const ofCode = XID_MEANINGS[xid] && `Xid ${xid} is ${XID_MEANINGS[xid]}.`;
    // Only a line of the log needs putting into other words.
    const meaning =
      check === 'kernel-log' && evidence ? [ofCode ?? meaningOf({ reason }, place)] : [];
    if (check === SERVER_LOG && evidence) meaning.push(`Logged: ${evidence}`);
    return [`${reason}: ${message}${count > 1 ? ` (${count} times)` : ''}`, ...indent(meaning)];
  });
  const remedy = remedyOf(findings);
  return [
    ...lines,
    ...(remedy === 'None' ? [] : [`${remedyTitle}: ${remedy}`]),
    ...nextSteps(findings, place).map((step) => `Next: ${step}`),
  ];
}

/** A stronger remedy makes a weaker one pointless, and what is harmless can wait for the rest. */
function nextSteps(findings: Finding[], place?: Place): string[] {
  const strongest = remedyOf(findings);
  const problems = worstFirst(findings).filter((finding) => healthOf([finding]) !== 'Healthy');
  const forRemedy = problems.filter(({ reason }) => POLICY_TABLE[reason].remedy === strongest);
  const mostUrgent = forRemedy.find(({ reason }) => POLICY_TABLE[reason].action === 'ForceEvict');
  const relevant = [
    ...(strongest === 'None' ? [] : [mostUrgent ?? forRemedy[0]]),
    ...(problems.length > 0 ? problems : findings).filter(
      ({ reason }) => POLICY_TABLE[reason].remedy === 'None',
    ),
  ];
  return [
    ...new Set(relevant.flatMap((finding) => (finding ? plainNextStep(finding, place) : []))),
  ];
}

/** "No fault found" is only worth as much as what was looked at. */
function describeInputs({ inputs = [], vendor }: Verdict): string[] {
  const read = inputs.filter(({ formats }) => formats.length > 0);
  if (read.length === 0) return [];
  const has = (pattern: RegExp) =>
    read.some(({ formats }) => formats.some((format) => pattern.test(format)));
  const forState = vendor ? 'run gpuwarden check on the host' : 'add the output of nvidia-smi -q';
  const gaps = [
    !read.some(({ formats }) => formats.includes(KERNEL_LOG)) && 'Xids (add the output of dmesg)',
    !has(/ -q|--query-gpu/) && `the GPUs' present state (${forState})`,
  ].filter(Boolean);
  return [
    ...read.map(({ name, formats }) => `Read ${name}: ${formats.join(', ')}`),
    ...(gaps.length > 0 ? [`Not looked at: ${gaps.join('; ')}`] : []),
  ];
}

function conclusion(verdict: Verdict): string {
  const { gpus, findings } = verdict;
  const exitCode = exitCodeFor(verdict);
  const isDegraded = healthOf([...findings, ...gpus.flatMap((gpu) => gpu.findings)]) === 'Degraded';
  if (exitCode === 0)
    return isDegraded ? 'No fault found, but something is degraded.' : 'No fault found.';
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
