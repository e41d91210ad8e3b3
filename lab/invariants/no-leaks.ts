import { MANAGED_BY_LABEL } from '../../model/resources/metadata.ts';
import { cardOf, type Invariant } from './snapshot.ts';

export const NO_LEAKS: Invariant = {
  title: 'A request settles on exactly the devices asked for',

  *onAction(action, snapshot) {
    if (action.kind !== 'FabricCall') return;
    const isIntended = snapshot.resources.some(
      ({ spec, status }) =>
        spec.target_node === action.node && status?.operation?.call?.kind === action.call,
    );
    if (!isIntended) yield `${action.call} on ${action.node} was called without a stored intent`;
    if (action.call === 'Detach' && cardOf(snapshot, action.uuid)?.origin === 'Foreign')
      yield `${action.uuid} was detached, though someone else had attached it`;
  },

  *atRest({ settings, cards, requests, resources }) {
    if (settings.mode === 'observe') return;
    for (const { uuid, node, origin } of cards) {
      const records = resources.filter(
        ({ spec, status }) => status?.device_id === uuid && spec.target_node === node,
      );
      if (origin === 'Fabric' && node && records.length !== 1)
        yield `${uuid} is attached to ${node}, and ${records.length} resources record it`;
    }
    for (const { metadata, spec, status } of resources) {
      const card = cards.find(({ uuid }) => uuid === status?.device_id);
      if (status?.state !== 'Online' || card?.node !== spec.target_node)
        yield `${metadata.name} has no GPU in service: ${status?.operation?.message ?? status?.state}`;
      if (
        !requests.some((request) => request.metadata.name === metadata.labels?.[MANAGED_BY_LABEL])
      )
        yield `${metadata.name} has outlived its request`;
    }
    for (const { metadata, spec } of requests) {
      const { length } = resources.filter(
        (resource) => resource.metadata.labels?.[MANAGED_BY_LABEL] === metadata.name,
      );
      if (length !== spec?.resource.size)
        yield `${metadata.name} asks for ${spec?.resource.size} GPUs and has ${length}`;
    }
  },
};
