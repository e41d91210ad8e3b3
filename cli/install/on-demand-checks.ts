// What attach on demand needs. Nobody who does without it sees these.
import {
  BINDING_GATE_FIX,
  BINDING_GATE_OFF,
  keepsBindingConditions,
} from '../../adapters/kube/binding-gate.ts';
import { listIfServed } from '../../adapters/kube/list-if-served.ts';
import { readMode } from '../../adapters/kube/mode-lease.ts';
import { missingPermissions } from '../../adapters/kube/preflight.ts';
import { userOf } from '../../model/install/admission-policies.ts';
import { CONTROLLER_ACCOUNT } from '../../model/install/rbac.ts';
import { offerPermissions, WITHDRAW_PERMISSIONS } from '../../model/permissions.ts';
import { hasFinished, PODS } from '../../model/resources/core.ts';
import { RESOURCE_SLICES } from '../../model/resources/dra.ts';
import { objectKey } from '../../model/resources/metadata.ts';
import { isOffer } from '../../model/resources/pool-offer.ts';
import { enforcesAnywhere } from '../../model/settings/node-overrides.ts';
import { listSome } from '../../model/text.ts';
import { ON_DEMAND_DRIVERS } from '../vendor-profiles.ts';
import { fail, ok, warn, type Check, type Diagnosis, type DoctorContext } from './diagnosis.ts';
import { grantFix } from './install-checks.ts';

/** By the labels that CoHDI's chart and their own manifests give their pods. */
const COHDI_PARTS = {
  scaler: 'app.kubernetes.io/name=dynamic-device-scaler',
  'DRA driver': 'app in (composable-dra-driver, cdi-dra)',
};

const CHECKS = {
  'binding-gate': checkBindingGate,
  'offer-rights': checkOfferRights,
  cohdi: checkCohdiStopped,
};

/** None unless these settings have `onDemand`, or the last controller to act has said that it has. */
export async function onDemandChecks(context: DoctorContext): Promise<Record<string, Check>> {
  const mode = await modeOnDemand(context);
  if (!mode) return {};
  if (mode === 'enforce') return CHECKS;
  return Object.fromEntries(Object.entries(CHECKS).map(([name, run]) => [name, asWarning(run)]));
}

async function modeOnDemand({ client, settings }: DoctorContext) {
  if (settings.onDemand.length > 0) return enforcesAnywhere(settings) ? 'enforce' : 'observe';
  const mode = await readMode(client);
  if (mode.name === 'unknown' || !mode.attachesOnDemand) return undefined;
  return mode.overridden ? 'enforce' : mode.name;
}

/** Observe mode offers nothing, so these only stand in the way of a later switch. */
function asWarning(run: Check): Check {
  return async (context) => {
    const diagnosis = await run(context);
    return diagnosis.result === 'fail' ? warn(diagnosis.message, diagnosis.fix ?? '') : diagnosis;
  };
}

async function checkBindingGate({ client }: DoctorContext): Promise<Diagnosis> {
  for (const driver of ON_DEMAND_DRIVERS) {
    if (!(await keepsBindingConditions(client, driver)))
      return fail(`${BINDING_GATE_OFF}, so nothing is attached on demand`, BINDING_GATE_FIX);
  }
  return ok(
    "the API server keeps binding conditions. A dry run cannot see the scheduler's gates, so check DRADeviceBindingConditions there yourself",
  );
}

async function checkOfferRights({ client, namespace }: DoctorContext): Promise<Diagnosis> {
  const user = userOf(namespace, CONTROLLER_ACCOUNT);
  const permissions = [...WITHDRAW_PERMISSIONS, ...offerPermissions(ON_DEMAND_DRIVERS)];
  const missing = await missingPermissions(client, permissions, namespace, user);
  if (missing.length > 0) return fail(`${user}: ${listSome(missing, 2)}`, grantFix(namespace));
  return ok('the controller has the rights to attach on demand, those of Kubernetes 1.36 too');
}

async function checkCohdiStopped({ client }: DoctorContext): Promise<Diagnosis> {
  const problems: string[] = [];
  for (const [part, labelSelector] of Object.entries(COHDI_PARTS)) {
    const pods = (await client.list(PODS, { labelSelector })).filter((pod) => !hasFinished(pod));
    const names = pods.map(({ metadata }) => objectKey(metadata));
    if (names.length > 0) problems.push(`CoHDI's ${part} runs as ${listSome(names)}`);
  }
  for (const driver of ON_DEMAND_DRIVERS) {
    const fieldSelector = `spec.driver=${driver}`;
    const names = (await listIfServed(client, RESOURCE_SLICES, { fieldSelector }))
      .filter((slice) => !slice.spec.nodeName && !isOffer(slice))
      .map(({ metadata }) => metadata.name);
    if (names.length > 0)
      problems.push(`a pool is offered by the ResourceSlice ${listSome(names)}`);
  }
  if (problems.length === 0)
    return ok("CoHDI's scaler and DRA driver do not run, and nothing else offers a pool");
  return fail(
    problems.join('; '),
    'scale their Deployments to 0, and then delete such slices; docs/guides/from-cohdi.md has the commands',
  );
}
