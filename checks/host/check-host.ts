import { dated } from '../../model/finding.ts';
import type { HostSettings } from '../../model/settings/definitions.ts';
import { verdictOn, type Verdict } from '../verdict.ts';
import { visibilityFinding } from '../visibility.ts';
import { HostChecks } from './host-checks.ts';

/** Runs every passive check once. */
export async function checkHost(settings: HostSettings): Promise<Verdict> {
  const host = new HostChecks(settings, { isFirstSight: false, lossGraceMs: 0 });
  await host.readInventory();
  // Only nvidia-smi can find a GPU where sysfs and procfs are hidden, and the log needs it found.
  if (host.inventory.all().length === 0) await host.readSmi();
  if (host.inventory.all().length === 0) {
    const message = 'No NVIDIA GPU was found on this host, by sysfs, procfs or nvidia-smi';
    return verdictOn([], dated([visibilityFinding('NoGpu', message)], [], Date.now()));
  }
  await host.kernelLog.catchUp({ toTheVeryEnd: true });
  host.kernelLog.close();
  await host.readSmi();
  await host.holders.scanAll();

  const { gpus, findings } = host.report();
  const evidence = gpus.map((gpu) => ({
    ...gpu,
    xidCounts: host.inventory.at(gpu.pciAddress)?.logged.xidCounts ?? new Map<number, number>(),
  }));
  return verdictOn(evidence, findings);
}
