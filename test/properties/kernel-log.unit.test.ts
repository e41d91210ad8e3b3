import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { KernelLog, parseKernelRecord } from '../../adapters/host/kernel-log.ts';
import { DriverMessages } from '../../vendors/nvidia/log/driver-messages.ts';
import { LoggedFindings } from '../../checks/log/logged-findings.ts';
import { ANY_START } from '../../vendors/nvidia/saved/driver-lines.ts';
import { parseLogLine } from '../../saved/log-line.ts';
import { LIMITS } from '../../model/limits.ts';
import { POLICY_TABLE } from '../../model/reasons.ts';
import { reasonForXid } from '../../model/xid-catalog.ts';
import { fitReport, storedSize } from '../../agent/fit-report.ts';
import { scratchFolder } from '../support/cli.ts';
import { xidOn } from '../support/made-up-reports.ts';
import { anyText, cutter, damaged, pciAddress, uuid } from './arbitraries.ts';
import { forAll, staysQuick } from './for-all.ts';

const parse = (text) => new DriverMessages().parse(text);
const isHarmless = (reason) => POLICY_TABLE[reason].health === 'Healthy';
const code = fc.oneof(fc.integer({ min: 1, max: 153 }), fc.integer({ min: 155, max: 9999 }));

// Made up.
const MESSAGES = [
  xidOn(0, 79, 'pid=7, name=python, GPU has fallen off the bus.'),
  xidOn(0, 154, 'GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)'),
  xidOn(0, 145, 'RLW_RXPIPE Nonfatal XC0 i0 Link 00'),
  xidOn(0, 94, 'Contained: SM (0x1). RST: No, D-RST: No'),
  'NVRM: GPU 0000:3b:00.0: GPU has fallen off the bus.',
  'NVRM: GPU 0000:3b:00.0: RmInitAdapter failed! (0x22:0x40:762)',
  'NVRM: GPU at PCI:0000:3b:00: GPU-11111110-2222-3333-4444-555555555555',
  'nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 12028, Non-fatal, Link 32 egress error',
];
const LAYOUTS = [
  (text) => `4,812,100000,-;${text}`,
  (text) => `[  812.100000] ${text}`,
  (text) => `<4>[  812.100000] [ T123] ${text}`,
  (text) => `kern  :warn  : [Mon Feb 23 16:24:18 2026] ${text}`,
  (text) => `Feb 23 16:24:18 gpu-7 kernel: [  812.100000] ${text}`,
  (text) => `2026-02-23T16:24:18.000001+00:00 gpu-7 kernel: ${text}`,
  (text) => `Mon 2026-02-23 16:24:18 UTC gpu-7 kernel: ${text}`,
  (text) => `[  812.100000] gpu-7 kernel: ${text}`,
  (text) => JSON.stringify({ _TRANSPORT: 'kernel', MESSAGE: text }),
];
const LINES = LAYOUTS.flatMap((layout) => MESSAGES.map(layout));

test('kmsg records are read back, however the file grows', () => {
  const root = scratchFolder();
  const path = join(root, 'dev/kmsg');
  mkdirSync(join(root, 'dev'));
  const record = fc.record({ priority: fc.nat(191), sequence: fc.nat(), text: fc.string() });
  return forAll(fc.array(record), cutter, async (records, cut) => {
    const lines = records.map(
      ({ priority, sequence, text }) => `${priority},${sequence},5,-;${text}\n SUBSYSTEM=pci\n`,
    );
    writeFileSync(path, '');
    const log = new KernelLog(root);
    const found = [];
    for (const chunk of cut(lines.join(''))) {
      appendFileSync(path, chunk);
      for await (const some of log.backlog()) found.push(...some);
    }
    log.close();
    expect(found).toEqual(
      records.map(({ priority, ...rest }) => ({
        ...rest,
        fromKernel: priority < 8,
        sinceBoot: 0.005,
      })),
    );
  });
});

test('a sequence number that is taken can be stored', () =>
  forAll(fc.bigInt(0n, 10n ** 30n), (sequence) => {
    const record = parseKernelRecord(`4,${sequence},5,-;text`);
    if (record) expect(Number.isSafeInteger(record.sequence)).toBe(true);
  }));

test('an Xid line gives its address and code in every layout of a log', () =>
  forAll(pciAddress, code, fc.constantFrom(...LAYOUTS), (address, xid, layout) => {
    const line = layout(`NVRM: Xid (PCI:${address.slice(0, -2)}): ${xid}, Ch 00000008`);
    expect(parse(parseLogLine(line, ANY_START).message)).toMatchObject({
      pciAddress: address,
      finding: { xid, reason: reasonForXid(xid) },
    });
  }));

test('the line that names a GPU gives its address and UUID', () =>
  forAll(pciAddress, uuid, (address, name) => {
    const event = parse(`NVRM: GPU at PCI:${address.slice(0, -2)}: ${name}`);
    expect(event).toEqual({ kind: 'identity', pciAddress: address, uuid: name });
  }));

test("no process's name turns an application's Xid into a fault", () => {
  const name = fc.oneof(fc.string(), damaged(MESSAGES), fc.constantFrom(...MESSAGES));
  return forAll(name, fc.constantFrom(13, 31, 43, 94), (given, xid) => {
    const event = parse(xidOn(0, xid, `pid=7, name=${given}, RST: No, D-RST: No`));
    if (event)
      expect(event.finding).toMatchObject({
        xid,
        reason: xid === 94 ? 'ContainedError' : 'ApplicationXid',
      });
  });
});

test('a damaged line gives nothing, or a short finding from a line of the driver', () =>
  forAll(fc.oneof(damaged(LINES), anyText), (line) => {
    const finding = parse(parseLogLine(line, ANY_START)?.message ?? line)?.finding?.describe();
    if (!finding) return;
    expect(line).toMatch(/NVRM|nvswitch/);
    expect(finding.message.length + finding.evidence.length).toBeLessThanOrEqual(600);
  }));

test('long lines take no long time', () =>
  staysQuick(LINES, (line) =>
    parse(parseLogLine(line, ANY_START)?.message ?? line)?.finding?.describe(),
  ));

function loggedFrom(codes, text = 'Ch 00000008') {
  const logged = new LoggedFindings();
  for (const [time, xid] of codes.entries()) logged.apply(parse(xidOn(0, xid, text)), time, false);
  return logged;
}

test('any number of codes leaves every fault, and the latest harmless ones', () =>
  forAll(fc.array(code, { maxLength: 400, size: 'max' }), (codes) => {
    const logged = loggedFrom(codes);
    const latestFirst = [...new Set(codes.toReversed())];
    const harmless = latestFirst.filter((xid) => isHarmless(reasonForXid(xid)));
    const faults = latestFirst.filter((xid) => !harmless.includes(xid));
    expect(new Set(logged.all().map(({ xid }) => xid))).toEqual(
      new Set([...faults, ...harmless.slice(0, LIMITS.harmlessFindings)]),
    );
    expect(faults.filter((xid) => !logged.xidCounts.has(xid))).toEqual([]);
  }));

const everyCode = Array.from({ length: 153 }, (_, place) => place + 1);
// The API server stores this character as six bytes.
const WORDY_FINDINGS = loggedFrom(everyCode, '<'.repeat(400)).all();

function expectToFit(length, findings) {
  const reasonsOf = ({ gpus }) => gpus.map((gpu) => new Set(gpu.findings.map((one) => one.reason)));
  const report = { findings: [], gpus: Array.from({ length }, () => ({ findings })) };
  const fitted = fitReport(report);
  expect(storedSize(fitted)).toBeLessThanOrEqual(LIMITS.reportSize);
  expect(reasonsOf(fitted)).toEqual(reasonsOf(report));
  if (fitted !== report) expect(fitted.gpus[0].findings[0].message).toContain('limit of 1 MiB');
}

test('a report always fits, with every reason that each GPU has', async () => {
  await forAll(fc.nat(10), fc.shuffledSubarray(WORDY_FINDINGS), expectToFit);
  expectToFit(128, WORDY_FINDINGS);
});
