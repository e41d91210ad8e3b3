import { schemaOf } from '../../model/resources/crds.ts';
import type { ResourceKind } from '../../model/resources/metadata.ts';
import { listSome } from '../../model/text.ts';
import { apiVersionOf, type KubeClient } from './client.ts';

interface Schema {
  properties?: Record<string, Schema>;
  items?: Schema;
  enum?: unknown[];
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
    `the CRD ${resource.plural}.${resource.group} lacks ${listSome(missing)}; ` +
    'run `gpuwarden crds | kubectl apply -f -`, which keeps every object'
  );
}

function missingFields(ours: Schema, served: Schema | undefined, path: string): string[] {
  if (!served) return [path];
  if (ours.items) return missingFields(ours.items, served.items, path);
  const values = (ours.enum ?? []).filter((value) => served.enum?.includes(value) === false);
  const fields = Object.entries(ours.properties ?? {}).flatMap(([name, field]) =>
    missingFields(field, served.properties?.[name], `${path}.${name}`),
  );
  return [...values.map((value) => `${path}=${String(value)}`), ...fields];
}
