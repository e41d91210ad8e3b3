// RBAC cannot allow a label on a Node without allowing a cordon.
import {
  HEALTH_CONDITION,
  HEALTH_LABEL,
  LEMON_LABEL,
  NODES,
  OWN_MESSAGE_PREFIX,
} from '../resources/core.ts';
import { DEVICE_TAINT_RULES } from '../resources/dra.ts';
import { manifestsOf, userOf } from './admission-policies.ts';
import { CONTROLLER_ACCOUNT, type Installation } from './rbac.ts';

const { group, plural } = DEVICE_TAINT_RULES;

/** An enforcing controller does not start without this right. */
const MAY_ENFORCE = `authorizer.group('${group}').resource('${plural}').check('create').allowed()`;

/** Whether a map of the Node is as it was, apart from the keys for which `mayChange` holds. */
function isUnchanged(path: string, mayChange: string): string {
  const [now, before] = ['object', 'oldObject'].map((node) => `dyn(${node}.${path}.orValue({}))`);
  return (
    `${now}.all(key, ${mayChange} || key in ${before} && ${now}[key] == ${before}[key]) && ` +
    `${before}.all(key, ${mayChange} || key in ${now})`
  );
}

/** It stops applying once the account gets its full rights, so it never blocks a later cordon. */
export function observeOnlyPolicy({ namespace }: Installation) {
  const isHealth = `c.type == '${HEALTH_CONDITION}'`;
  const isFromEnforcing = `c.?message.orValue('').startsWith('${OWN_MESSAGE_PREFIX}')`;
  return manifestsOf('gpuwarden-observe-only', {
    user: userOf(namespace, CONTROLLER_ACCOUNT),
    when: `!${MAY_ENFORCE}`,
    kinds: [NODES],
    variables: [
      { name: 'now', expression: 'object.?status.?conditions.orValue([])' },
      { name: 'before', expression: 'oldObject.?status.?conditions.orValue([])' },
    ],
    validations: [
      [isUnchanged('?spec', 'false'), 'an observe-only account may not cordon or taint a Node'],
      [
        isUnchanged('metadata.?labels', `key in ['${HEALTH_LABEL}', '${LEMON_LABEL}']`),
        `an observe-only account may write only the labels ${HEALTH_LABEL} and ${LEMON_LABEL}`,
      ],
      [
        isUnchanged('metadata.?annotations', `key.startsWith('${LEMON_LABEL}')`),
        `an observe-only account may write only annotations that start with ${LEMON_LABEL}`,
      ],
      [
        ['ownerReferences', 'finalizers']
          .map((list) => `object.metadata.?${list} == oldObject.metadata.?${list}`)
          .join(' && '),
        "an observe-only account may not change a Node's owners or finalizers",
      ],
      [
        `${isUnchanged('?status', "key == 'conditions'")} && ` +
          `variables.now.all(c, ${isHealth} || c in variables.before) && ` +
          `variables.before.all(c, ${isHealth} || ${isFromEnforcing} || c in variables.now)`,
        `in a Node's status, an observe-only account may write only the condition ${HEALTH_CONDITION}`,
      ],
    ],
  });
}
