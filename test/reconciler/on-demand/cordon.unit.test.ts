import { afterEach, expect, test, vi } from 'vitest';
import { CORDON_ANNOTATION } from '../../../model/resources/core.ts';
import { CONTROLLER_SETTINGS } from '../../../model/settings/definitions.ts';
import { resolveSettings } from '../../../model/settings/resolve.ts';
import { isoTime, MINUTE } from '../../../model/time.ts';
import { hasBriefCordon } from '../../../reconciler/on-demand/gather/nodes.ts';
import { MadeUpView } from '../made-up-view.ts';
import { MadeUpNode, NODE, START } from '../policy/made-up-node.ts';

const settings = resolveSettings(CONTROLLER_SETTINGS, {});
const since = isoTime(START);
const CORDONED = {
  metadata: { name: NODE, annotations: { [CORDON_ANNOTATION]: since } },
  spec: { unschedulable: true },
};
const hold = (owner, reason) => ({ owner, reason, action: 'Taint', remedy: 'None', since });
const HOLDS = {
  Attach: hold('Attach', 'Attaching'),
  Detach: hold('Detach', 'Detaching'),
  Acceptance: hold('Check', 'Acceptance'),
  Person: hold('Person', 'Maintenance'),
};
const AT_GATE = {
  ...new MadeUpNode(1).status(),
  holds: [HOLDS.Acceptance],
  acceptance: { cause: 'Requested', since, checks: [{ name: 'made-up', checkUid: 'made-up' }] },
};

function ended(result, minutes, checkUid = 'made-up') {
  const at = isoTime(START + minutes * MINUTE);
  const failure = result === 'fail' ? { lastSeen: at } : undefined;
  return { checks: [{ checkUid, result, failure, startedAt: at, endedAt: at }] };
}

afterEach(() => vi.useRealTimers());

test.each([
  ['has just come', 0, {}, true],
  ['has waited for 29 minutes', 29, {}, true],
  ['has waited for 31 minutes', 31, {}, false],
  ['has lately passed another check', 31, ended('pass', 20, 'another'), true],
  ['has had one error', 1, ended('error', 1), true],
  ['has only had errors', 31, ended('error', 30), false],
  ['has failed', 1, ended('fail', 1), false],
  ['is lost', 0, { health: 'Lost' }, false],
  ['has no check that can test it', 0, { acceptance: { cause: 'Requested', checks: [] } }, false],
])('whether a pod waits behind a cordon, if a GPU at the gate %s', (_, minutes, status, waits) => {
  vi.setSystemTime(START + minutes * MINUTE);
  const view = new MadeUpView();
  view.storeGpu({ ...AT_GATE, ...status });
  expect(hasBriefCordon({ view, settings }, CORDONED)).toBe(waits);
});

test.each([
  ['Attach', 29, 'no pod', true],
  ['Attach', 31, 'no pod', false],
  ['Attach', 0, 'a pod', true],
  ['Detach', 29, 'no pod', true],
  ['Detach', 31, 'no pod', false],
  ['Detach', 0, 'a pod', false],
  ['Acceptance', 0, 'a pod', false],
  ['Person', 0, 'no pod', false],
])('the same for a hold of %s, %i minutes old, on a GPU with %s', (kind, minutes, pod, waits) => {
  vi.setSystemTime(START + minutes * MINUTE);
  const view = new MadeUpView();
  view.storeGpu({ ...AT_GATE, holds: [HOLDS[kind]] });
  const allocation = { devices: { results: [{ ...AT_GATE.devices[0], request: 'gpu' }] } };
  const reservedFor = [{ resource: 'pods', name: 'made-up', uid: 'made-up' }];
  if (pod === 'a pod')
    view.store(view.claims, 'made-up', { spec: {}, status: { allocation, reservedFor } });
  expect(hasBriefCordon({ view, settings }, CORDONED)).toBe(waits);
});
