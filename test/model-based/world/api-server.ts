// As much of the Kubernetes API as the controller uses. It serves this model and no other test.
import { changesRequest } from '../../../lab/invariants/on-demand.ts';
import { deleted, merged } from './store.ts';

const PATH =
  /^\/(?:api|apis\/[^/]+)\/v[^/]+(?:\/namespaces\/[^/]+(?=\/))?(?:\/([^/]+))?(?:\/([^/]+))?(?:\/([^/]+))?$/;
const DISCOVERED = ['resourceslices', 'resourceclaims', 'devicetaintrules', 'deviceclasses'];
const ACTION_KINDS = {
  gpus: 'Gpu',
  gpunodes: 'GpuNode',
  devicetaintrules: 'Rule',
  nodes: 'Node',
  composableresources: 'Resource',
};

const ok = (body) => ({ status: 200, body });
const refusal = (status, message, name) => ({ status, body: { message, details: { name } } });

export function parseCall(method, url, body) {
  const [, plural, name, subresource] = PATH.exec(url.pathname) ?? [];
  const query = url.search ? Object.fromEntries(url.searchParams) : {};
  return { method, path: url.pathname, plural, name, subresource, query, body };
}

export function answer(world, call, author) {
  const { store } = world;
  const { method, path, plural, name, body } = call;
  if (path === '/version') return ok({ gitVersion: 'v1.34.3' });
  if (!plural) return ok({ resources: DISCOVERED.map((name) => ({ name })) });
  if (method === 'GET' && !name) {
    const items = store.all(plural).filter(selectorOf(call.query));
    return ok({ items, metadata: { resourceVersion: `${store.version}` } });
  }
  if (plural === 'events') {
    world.judge.note(`Event ${body.reason}`);
    world.claimingPods.noteEvent(body);
    return ok(merged(store.born(body), { metadata: { resourceVersion: '1' } }));
  }
  if (plural === 'priorityclasses') return ok(store.apply(plural, name, body));
  if (plural === 'resourceslices' && call.query.dryRun) return ok(body);
  if (call.subresource === 'log') return ok('made-up output');

  const before = store.get(plural, name ?? body.metadata.name);
  if (!name && before) return refusal(409, 'already exists', before.metadata.name);
  if (name && !before) return refusal(404, 'not found', name);
  if (method === 'GET') return ok(before);
  if (before && !meetsPreconditions(before, body)) {
    world.judge.note('conflict');
    // Only luck has kept this write from landing.
    if (ACTION_KINDS[plural] && (author.hasLostElection || author.hasStaleCache))
      world.judge.action({ kind: ACTION_KINDS[plural], before, after: before, author });
    return refusal(409, 'the object has been modified', name);
  }
  if (plural === 'pods' && method !== 'PATCH') {
    if (!call.query.dryRun) world.removePod(before, author);
    return ok(before);
  }

  const after = name ? changed(before, call) : store.born(body);
  if (ACTION_KINDS[plural])
    world.judge.action({ kind: ACTION_KINDS[plural], before, after, author });
  if (plural === 'composabilityrequests' && changesRequest({ before, after }))
    world.judge.action({ kind: 'Request', before, after, author });
  return ok(store.commit(plural, before, after));
}

function meetsPreconditions({ metadata }, body) {
  const { uid, resourceVersion } = {
    ...body.metadata,
    ...body.preconditions,
    ...body.deleteOptions?.preconditions,
  };
  return (
    (uid ?? metadata.uid) === metadata.uid &&
    (resourceVersion ?? metadata.resourceVersion) === metadata.resourceVersion
  );
}

function changed(before, { method, plural, subresource, body }) {
  if (method === 'DELETE') return deleted(before);
  if (method === 'PUT' && subresource) return { ...before, status: body.status };
  if (method === 'PUT') return { ...body, metadata: { ...before.metadata, ...body.metadata } };
  if (subresource && plural !== 'resourceclaims')
    return withConditions(merged(before, { metadata: body.metadata }), body.status);
  const after = merged(before, body);
  return after.metadata.deletionTimestamp ? deleted(after) : after;
}

function withConditions(object, { conditions = [] } = {}) {
  const others = (object.status?.conditions ?? []).filter(
    (known) => !conditions.some(({ type }) => type === known.type),
  );
  const given = conditions.filter(({ $patch }) => $patch !== 'delete');
  return merged(object, { status: { conditions: [...others, ...given] } });
}

export function selectorOf({ labelSelector, fieldSelector }) {
  const terms = labelSelector?.split(/,(?![^(]*\))/).map(labelTerm) ?? [];
  const fields = fieldSelector?.split(',').map((term) => term.split('=')) ?? [];
  return (object) => {
    const valueAt = (path) => path.split('.').reduce((inner, key) => inner?.[key], object);
    return (
      terms.every((matches) => matches(object.metadata.labels)) &&
      fields.every(([path, wanted]) => (valueAt(path) ?? '') === wanted)
    );
  };
}

/** Knows `key`, `!key`, `key=value`, `key!=value`, `key in (a,b)` and `key notin (a,b)`. */
function labelTerm(term) {
  const [key, ...values] = term.split(/^!|!?=| (?:not)?in \(|,|\)/).filter(Boolean);
  const isNegated = term.includes('!') || term.includes(' notin ');
  return (labels = {}) =>
    (values.length > 0 ? values.includes(labels[key]) : key in labels) !== isNegated;
}
