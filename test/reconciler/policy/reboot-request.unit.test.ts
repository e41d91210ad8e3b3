import { expect, test } from 'vitest';
import { MadeUpNode, xid } from './made-up-node.ts';

const LOSS = xid(79, 'FellOffBus');

test.each([
  ['a lost GPU', LOSS, {}, 'FellOffBus'],
  ['a fault that a reset repairs', xid(48), {}, undefined],
  ['a lost GPU in observe mode', LOSS, { flags: { mode: 'observe' } }, undefined],
  ['a lost GPU during a pause', LOSS, { facts: { isPaused: true } }, undefined],
])('the reason of the reboot for %s', (_, fault, changes, reason) => {
  const node = Object.assign(new MadeUpNode(1), changes);
  node.gpu().findings = [fault];
  node.plan();
  expect(node.status().rebootRequest?.reason).toBe(reason);
});

test('a loss past the budget asks for no reboot', () => {
  const node = new MadeUpNode(1);
  node.fleet.held.Hardware = 8;
  node.gpu().findings = [LOSS];
  node.plan();
  expect(node.status()).toMatchObject({ action: 'Taint', rebootRequest: undefined });
});

test('a failed reset asks for one reboot, and for no second if the fault stays', () => {
  const node = new MadeUpNode(1);
  node.gpu().findings = [xid(48)];
  node.plan();
  node.status().repair = { step: 'Failed', bootId: 'boot', message: 'made up' };
  node.plan();
  expect(node.status()).toMatchObject({
    remedy: 'Reboot',
    rebootRequest: { state: 'Open', reason: 'ResetFailed' },
  });

  node.facts.gpuNode = { status: { bootId: 'next', gpus: [node.gpu()], findings: [] } };
  node.plan();
  expect(node.status()).toMatchObject({ repair: undefined, rebootRequest: { state: 'Rebooted' } });
});
