import { killRunningGroups } from '../../adapters/host/process-group.ts';
import { within } from '../../adapters/timing.ts';
import { evaluateOnce } from '../../checks/evaluate.ts';
import { gpuCount } from '../../checks/node/gpu-count.ts';
import { countLinks } from '../../model/readings.ts';
import type { GpuVendor } from '../../vendors/gpu-vendor.ts';
import { clock } from '../../model/clock.ts';
import { messageOf } from '../../model/errors.ts';
import { plainLine } from '../../model/text.ts';
import { dated } from '../../model/finding.ts';
import type { CheckSettings } from '../../model/settings/definitions.ts';
import type { NodeIdentity } from '../../model/settings/node-filter.ts';
import { verdictOn, type Verdict } from '../../checks/verdict.ts';
import { visibilityFinding } from '../../checks/visibility.ts';
import { HostChecks } from './host-checks.ts';
import type { SourceReader } from './source-reader.ts';

const ENDING_SIGNALS = ['SIGINT', 'SIGTERM'] as const;
/** A person is waiting, so a slow source gets no more than this many `probeTimeout`s. */
const SOURCE_TIMEOUTS = 2;

// One look cannot wait for anything to last, or see anything grow.
const ONE_LOOK = {
  lossGrace: 0,
  degradedGrace: 0,
  bootGrace: 0,
  errorWindow: 0,
  linkCheckInterval: 0,
  pcieErrorLimit: Infinity,
  driverUpgradeTimeout: Infinity,
  pausableUnits: [],
};

/** Runs every passive check once. */
export async function checkHost(
  vendor: GpuVendor,
  settings: CheckSettings,
  node: NodeIdentity,
): Promise<Verdict> {
  const host = new HostChecks(vendor, { ...settings, ...ONE_LOOK }, { isFirstSight: false });
  host.setNode(node);
  await host.readInventory();
  // Only the tool can find a GPU where sysfs and procfs are hidden, and the log needs it found.
  if (host.inventory.all().length === 0) await host.readTool();
  if (host.inventory.all().length === 0) {
    const message = `No ${vendor.names.vendor} GPU was found on this host, by sysfs, procfs or ${vendor.names.tool}`;
    const absence = [
      ...evaluateOnce([gpuCount], { gpuCount: { known: 0, isFinal: true } }, settings),
      visibilityFinding('NoGpu', message),
    ];
    return verdictOn([], dated(absence, [], clock.now()));
  }
  await host.kernelLog.catchUp({ toTheVeryEnd: true });
  host.kernelLog.close();
  await host.readTool();
  const waitMs = SOURCE_TIMEOUTS * settings.probeTimeout;
  const ofServer = Promise.all(host.sources.map((reader) => whyUnobserved(reader, waitMs)));
  await endingChildrenOnSignal(host, async () => {
    await Promise.all([host.readLinks(), host.holders.scanAll()]);
    await Promise.all([...host.custom.startDue(), ofServer]);
  });

  const { gpus, findings, vendor: named } = host.report();
  const { bmcSensors = [], hwmonSensors = [] } = host.snapshot().node;
  const sensors = [...bmcSensors, ...hwmonSensors];
  const evidence = gpus.map((gpu) => {
    const slot = host.inventory.at(gpu.pciAddress);
    const links = slot?.checks.joinedWith(slot.readings).nvlinks;
    return {
      ...gpu,
      vendor: named,
      xidCounts: slot?.logged.xidCounts ?? new Map<number, number>(),
      nvlinks: links && countLinks(links),
    };
  });
  return {
    ...verdictOn(evidence, [...findings, ...host.kernelLog.unrecognised.all()]),
    vendor: named,
    rdma: host.snapshot().node.rdma,
    sensors: sensors.length > 0 ? sensors : undefined,
    notObserved: (await ofServer).flat(),
  };
}

/** Reads it. Nothing if it has given a reading. */
async function whyUnobserved(reader: SourceReader, waitMs: number): Promise<string[]> {
  const { shows } = reader.source;
  try {
    if ((await within(waitMs, reader.read())) !== true) return [`${shows} (no answer in time)`];
    return reader.isObserved ? [] : [shows];
  } catch (error) {
    return [`${shows} (${plainLine(messageOf(error))})`];
  }
}

/** Custom checks and ipmitool have process groups of their own, which Ctrl-C does not reach. */
async function endingChildrenOnSignal(
  { custom }: HostChecks,
  work: () => Promise<void>,
): Promise<void> {
  const endAll = (signal: NodeJS.Signals) => {
    void custom.interrupt();
    killRunningGroups();
    process.kill(process.pid, signal);
  };
  for (const signal of ENDING_SIGNALS) process.once(signal, endAll);
  await work();
  for (const signal of ENDING_SIGNALS) process.off(signal, endAll);
}
