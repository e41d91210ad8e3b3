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
import { fail, warn, type Diagnosis, type DoctorContext } from './diagnosis.ts';
import {
  checkAgents,
  checkController,
  checkCrds,
  checkPermissions,
  checkPolicies,
} from './install-checks.ts';

const CHECKS = {
  'api-server': checkApiServer,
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
  for (const [check, run] of Object.entries(CHECKS)) {
    const diagnosis = await run(shared).catch(explainFailure);
    checks.push({ check, ...diagnosis });
    if (output !== 'json') print(check, diagnosis);
    if (run === checkApiServer && diagnosis.result === 'fail') break;
  }
  if (output === 'json') process.stdout.write(`${asJson({ checks })}\n`);
  return checks.some(({ result }) => result === 'fail') ? 1 : 0;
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
