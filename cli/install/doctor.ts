import { pino } from 'pino';
import { ownNamespace } from '../../adapters/kube/cluster-access.ts';
import { hasStatus } from '../../adapters/kube/errors.ts';
import { messageOf } from '../../model/errors.ts';
import type { ControllerSettings } from '../../model/settings/definitions.ts';
import { clientFor } from '../connect.ts';
import { asJson } from '../json-text.ts';
import { safe } from '../terminal.ts';
import {
  checkApiServer,
  checkDeviceTaints,
  checkEvictionByRule,
  checkFabric,
  checkGpuDriver,
} from './cluster-checks.ts';
import { fail, warn, type Check, type Diagnosis, type DoctorContext } from './diagnosis.ts';
import {
  checkAgents,
  checkController,
  checkCrds,
  checkPermissions,
  checkPolicies,
} from './install-checks.ts';
import { onDemandChecks } from './on-demand-checks.ts';

const CHECKS = {
  'device-taints': checkDeviceTaints,
  eviction: checkEvictionByRule,
  'gpu-driver': checkGpuDriver,
  crds: checkCrds,
  permissions: checkPermissions,
  admission: checkPolicies,
  controller: checkController,
  agents: checkAgents,
  fabric: checkFabric,
};

/** Returns the exit code. */
export async function doctor(
  settings: ControllerSettings,
  { context, output }: { context?: string; output?: string },
): Promise<number> {
  const shared: DoctorContext = {
    client: clientFor({ kubeconfig: settings.kubeconfig, context }),
    settings,
    namespace: settings.namespace ?? ownNamespace(),
    log: pino({ enabled: false }),
  };
  const checks: (Diagnosis & { check: string })[] = [];
  const hasFailed = () => checks.some(({ result }) => result === 'fail');
  async function runAll(named: Record<string, Check>): Promise<void> {
    for (const [check, run] of Object.entries(named)) {
      const diagnosis = await run(shared).catch(explainFailure);
      checks.push({ check, ...diagnosis });
      if (output !== 'json') print(check, diagnosis);
    }
  }
  await runAll({ 'api-server': checkApiServer });
  if (!hasFailed()) await runAll({ ...CHECKS, ...(await onDemandChecks(shared)) });
  if (output === 'json') process.stdout.write(`${asJson({ checks })}\n`);
  return hasFailed() ? 1 : 0;
}

function explainFailure(error: unknown): Diagnosis {
  if (hasStatus(error, 403))
    return warn(`not checked: ${error.message}`, "run this with an administrator's kubeconfig");
  return fail(messageOf(error), 'correct that, and run this again');
}

function print(check: string, { result, message, fix }: Diagnosis): void {
  const line = (mark: string, name: string, text: string) =>
    process.stdout.write(`${mark.padEnd(6)}${name.padEnd(15)}${safe(text)}\n`);
  line(result.toUpperCase(), check, message);
  if (fix) line('', '', `Fix: ${fix}`);
}
