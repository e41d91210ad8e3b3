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

/**
 * Says so if the installed CRD would refuse what we write, as CoHDI's own or an earlier release's
 * would. It reads the OpenAPI document, which needs no permission.
 */
export async function findOutdatedCrd(
  client: KubeClient,
  resource: ResourceKind,
): Promise<string | undefined> {
  const path = `/openapi/v3/apis/${apiVersionOf(resource)}`;
  const document = (await client.transport.json({ method: 'GET', path }).catch(() => undefined)) as
    { components?: { schemas?: Record<string, Schema> } } | undefined;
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
