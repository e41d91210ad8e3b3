// What gpuwarden needs of the cluster, whether or not it is installed.
import { NotServedError } from '../../adapters/kube/errors.ts';
import { listIfServed } from '../../adapters/kube/list-if-served.ts';
import { ADVICE, TaintSupport } from '../../adapters/kube/taint-support.ts';
import { newFabricTraffic } from '../../model/totals.ts';
import { messageOf } from '../../model/errors.ts';
import { NODES, offersPluginGpus } from '../../model/resources/core.ts';
import { DEVICE_TAINT_RULES, RESOURCE_SLICES } from '../../model/resources/dra.ts';
import { GPU_NODES } from '../../model/resources/gpu-node.ts';
import { listSome } from '../../model/text.ts';
import { fabricSetUp } from '../fabric.ts';
import { VENDOR_PROFILES } from '../vendor-profiles.ts';
import { fail, ok, warn, type Diagnosis, type DoctorContext } from './diagnosis.ts';

const EVICTS_FOR_GONE_RULES = /^v1\.3[34]\./;

async function versionOf({ client }: DoctorContext): Promise<string> {
  const reply = await client.transport.json({ method: 'GET', path: '/version' });
  return (reply as { gitVersion: string }).gitVersion;
}

export async function checkApiServer(context: DoctorContext): Promise<Diagnosis> {
  try {
    return ok(`Kubernetes ${await versionOf(context)} answers`);
  } catch (error) {
    return fail(messageOf(error), 'check that `kubectl version` works with the same kubeconfig');
  }
}

export async function checkDeviceTaints({ client, log }: DoctorContext): Promise<Diagnosis> {
  let version: string;
  try {
    version = await client.discover(DEVICE_TAINT_RULES);
  } catch (error) {
    if (!(error instanceof NotServedError)) throw error;
    return warn(
      'DeviceTaintRules are not served, so a bad GPU cordons its whole node',
      'before 1.37, set the gates and the --runtime-config that docs/reference/requirements.md lists for your version',
    );
  }
  const support = new TaintSupport(client, log);
  await support.probe(true);
  if (support.problem) {
    const [message = '', fix = ''] = ADVICE[support.problem].split('; ');
    return warn(message, fix);
  }
  if (!support.areGatesKnown) {
    return warn(
      `DeviceTaintRules are served as ${version}, but the feature gates cannot be read`,
      "run this with permission to get the API server's /metrics, or check the gates by hand",
    );
  }
  return ok(`DeviceTaintRules are served as ${version}, and the API server's gates are on`);
}

export async function checkEvictionByRule(context: DoctorContext): Promise<Diagnosis> {
  if (!context.settings.evictByRule) return ok('with these settings no rule is NoExecute');
  const version = await versionOf(context);
  if (!EVICTS_FOR_GONE_RULES.test(version))
    return ok(`Kubernetes ${version} is not known to evict for a rule that is gone`);
  try {
    await context.client.discover(DEVICE_TAINT_RULES);
  } catch (error) {
    if (!(error instanceof NotServedError)) throw error;
    return ok('DeviceTaintRules are not served, so none evicts');
  }
  return warn(
    `after a restart of its API server, Kubernetes ${version} can keep evicting pods for a NoExecute rule that is gone`,
    'run the controller with --evict-by-rule=false, or restart kube-controller-manager when GpuwardenStaleEviction fires',
  );
}

export async function findGpuNodes({ client }: DoctorContext) {
  const reports = await listIfServed(client, GPU_NODES);
  const known = new Map(
    reports.map(({ metadata, status }) => [metadata.name, status?.podResources]),
  );
  const isAnyVendors = (name: string) =>
    VENDOR_PROFILES.some(({ isPluginResource }) => isPluginResource(name));
  const plugged = (await client.list(NODES)).filter((node) =>
    offersPluginGpus(node, known.get(node.metadata.name), isAnyVendors),
  );
  const byDriver = new Map<string, string[]>();
  for (const { draDriver } of VENDOR_PROFILES) {
    const fieldSelector = `spec.driver=${draDriver}`;
    const slices = await listIfServed(client, RESOURCE_SLICES, { fieldSelector });
    const nodes = new Set(slices.flatMap(({ spec }) => spec.nodeName ?? []));
    if (nodes.size > 0) byDriver.set(draDriver, [...nodes]);
  }
  return {
    byDriver,
    withSlices: [...byDriver.values()].flat(),
    withPlugin: plugged.map(({ metadata }) => metadata.name),
  };
}

export async function checkGpuDriver(context: DoctorContext): Promise<Diagnosis> {
  const { byDriver, withPlugin } = await findGpuNodes(context);
  if (withPlugin.length > 0) {
    return warn(
      `a device plugin hands out the GPUs of ${listSome(withPlugin)}, so a bad GPU there cordons its node`,
      "to take out single GPUs, use the vendor's DRA driver",
    );
  }
  const found = [...byDriver].map(
    ([driver, nodes]) => `${driver} has ResourceSlices for ${listSome(nodes)}`,
  );
  if (found.length > 0) return ok(found.join('; '));
  const drivers = VENDOR_PROFILES.map(({ draDriver }) => draDriver).join(' or ');
  return warn(
    `no node has ResourceSlices of ${drivers}, or GPUs from a device plugin`,
    "install the vendor's DRA driver with its GPU plugin on, and read that pod's log",
  );
}

export async function checkFabric({
  client,
  settings,
  namespace,
  log,
}: DoctorContext): Promise<Diagnosis> {
  const guardChange = () => {
    throw new Error('doctor changes nothing');
  };
  const fabric = fabricSetUp(settings)?.connect({
    client,
    namespace,
    log,
    guardChange,
    traffic: newFabricTraffic(),
  });
  if (!fabric)
    return ok("these settings name no fabric; to use the controller's, run doctor in its pod");
  try {
    await fabric.probe();
    return ok('the fabric manager answers, and accepts the login');
  } catch (error) {
    return fail(
      messageOf(error),
      `check the fabric's address, --fabric-ca-file and the Secret ${namespace}/${settings.fabricSecret}`,
    );
  } finally {
    await fabric.close?.();
  }
}
