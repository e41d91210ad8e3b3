import { customResourceDefinitions, schemaOf } from '../../model/resources/crds.ts';
import { crdName, CRDS, type ResourceKind } from '../../model/resources/metadata.ts';
import { listSome } from '../../model/text.ts';
import { pause } from '../timing.ts';
import { apiVersionOf, type KubeClient } from './client.ts';

const PUBLISH_POLL_MS = 500;
const PUBLISH_POLLS = 40;

interface Schema {
  properties?: Record<string, Schema>;
  items?: Schema;
  enum?: unknown[];
  'x-kubernetes-preserve-unknown-fields'?: boolean;
  'x-kubernetes-group-version-kind'?: { kind: string }[];
}

interface Document {
  components?: { schemas?: Record<string, Schema> };
}

/**
 * Says so if an installed CRD would refuse what we write, as CoHDI's own or an earlier release's
 * would. It reads the OpenAPI document, which needs no permission.
 */
export async function findOutdatedCrds(
  client: KubeClient,
  resources: ResourceKind[],
): Promise<string[]> {
  const problems: string[] = [];
  for (const apiVersion of new Set(resources.map((resource) => apiVersionOf(resource)))) {
    const call = { method: 'GET', path: `/openapi/v3/apis/${apiVersion}` } as const;
    const document = (await client.transport.json(call).catch(() => undefined)) as
      Document | undefined;
    const ofGroup = resources.filter((resource) => apiVersionOf(resource) === apiVersion);
    problems.push(...ofGroup.flatMap((resource) => describeOutdated(resource, document) ?? []));
  }
  return problems;
}

/** Upgrades a CRD that lacks fields, and never downgrades one. A failure is left for the start to report. */
export async function renewCrd(client: KubeClient, resource: ResourceKind): Promise<void> {
  const isOutdated = async () => (await findOutdatedCrds(client, [resource])).length > 0;
  const crd = customResourceDefinitions().find(
    ({ metadata }) => metadata.name === crdName(resource),
  );
  if (!crd || !(await isOutdated())) return;
  if (!(await client.apply(CRDS, crd).catch(() => undefined))) return;
  for (let poll = 0; poll < PUBLISH_POLLS && (await isOutdated()); poll++)
    await pause(PUBLISH_POLL_MS);
}

function describeOutdated(
  resource: ResourceKind,
  document: Document | undefined,
): string | undefined {
  const served = Object.values(document?.components?.schemas ?? {}).find((schema) =>
    schema['x-kubernetes-group-version-kind']?.some(({ kind }) => kind === resource.kind),
  );
  const ours = schemaOf(resource);
  const missing = ours && served ? missingFields(ours, served, '') : [];
  if (missing.length === 0) return undefined;
  return (
    `the CRD ${crdName(resource)} lacks ${listSome(missing)}; ` +
    'run `gpuwarden crds | kubectl apply -f -`, which keeps every object'
  );
}

function missingFields(ours: Schema, served: Schema | undefined, path: string): string[] {
  if (!served) return [path];
  const isOpen = (schema: Schema) => schema['x-kubernetes-preserve-unknown-fields'];
  if (isOpen(ours) && !isOpen(served)) return [`the newer forms of ${path}`];
  if (ours.items) return missingFields(ours.items, served.items, path);
  const values = (ours.enum ?? []).filter((value) => served.enum?.includes(value) === false);
  const isClosed = served.enum !== undefined && ours.enum === undefined;
  const fields = Object.entries(ours.properties ?? {}).flatMap(([name, field]) =>
    missingFields(field, served.properties?.[name], `${path}.${name}`),
  );
  const refused = isClosed ? ['any value'] : values;
  return [...refused.map((value) => `${path}=${String(value)}`), ...fields];
}
