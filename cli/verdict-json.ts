import type { Verdict } from '../checks/verdict.ts';
import type { Finding } from '../model/finding.ts';
import { plainNextStep, type Place } from '../model/next-step.ts';
import { asJson } from './json-text.ts';
import { portsAsJson } from './verdict-ports.ts';

function findingAsJson(finding: Finding, place?: Place) {
  const { check, reason, message, evidence, xid, part, customCheck } = finding;
  return {
    check,
    reason,
    message,
    evidence,
    xid,
    part,
    customCheck,
    nextStep: plainNextStep(finding, place),
  };
}

export function verdictAsJson(verdict: Verdict): string {
  const { gpus, findings, rdma, notObserved, inputs } = verdict;
  const document = {
    gpus: gpus.map((gpu) => ({
      uuid: gpu.uuid ?? null,
      pciAddress: gpu.pciAddress ?? null,
      model: gpu.model ?? null,
      vendor: gpu.vendor,
      health: gpu.health,
      remedy: gpu.remedy,
      findings: gpu.findings.map((finding) => findingAsJson(finding, gpu)),
      xidCounts: Object.fromEntries(gpu.xidCounts),
      nvlinks: gpu.nvlinks,
      holders: gpu.holders?.map(({ pid, command, kind, podUid }) => ({
        pid,
        command,
        kind,
        podUid,
      })),
    })),
    findings: findings.map((finding) => findingAsJson(finding, { vendor: verdict.vendor })),
    infinibandPorts: portsAsJson(rdma?.infinibandPorts),
    rocePorts: portsAsJson(rdma?.rocePorts),
    notObserved: notObserved?.length ? notObserved : undefined,
    sensors: verdict.sensors,
    bmcEvents: verdict.bmcEvents?.length ? verdict.bmcEvents : undefined,
    inputs,
  };
  return `${asJson(document)}\n`;
}
