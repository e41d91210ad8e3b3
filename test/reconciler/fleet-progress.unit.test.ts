import fc from 'fast-check';
import { expect, test } from 'vitest';
import { gpuName } from '../../model/gpu-uuid.ts';
import { activeCheckSpecSchema } from '../../model/resources/active-check.ts';
import { CONTROLLER_SETTINGS } from '../../model/settings/definitions.ts';
import { resolveSettings } from '../../model/settings/resolve.ts';
import { isoTime } from '../../model/time.ts';
import { afterStarting } from '../../reconciler/active-checks/check-progress.ts';
import { Demand } from '../../reconciler/active-checks/demand.ts';
import { FleetProgress } from '../../reconciler/active-checks/fleet-progress.ts';
import { NVIDIA_PROFILE } from '../../vendors/nvidia/profile.ts';
import { MadeUpView } from './made-up-view.ts';
import { MadeUpNode, START, uuidOf } from './policy/made-up-node.ts';

const HEALTHY = new MadeUpNode(1).status();
const DEFAULTS = resolveSettings(CONTROLLER_SETTINGS, {});
const NODES = [0, 1, 2];

/** Node n has one GPU, which is due for the check. */
class Fleet {
  view = new MadeUpView();
  context = { view: this.view, settings: { ...DEFAULTS, activeCheckIdleTime: 0 } };
  kept = new FleetProgress(this.context);
  subject = {
    ...{ demand: new Demand(this.view), isRefused: false, targets: new Map() },
    check: this.view.store(this.view.activeChecks, 'made-up', {
      spec: activeCheckSpecSchema.parse({ image: 'made-up' }),
      status: { round: { since: isoTime(START), trigger: 'Creation' } },
    }),
  };

  constructor() {
    for (const index of NODES) {
      const { view } = this;
      const pool = { name: `node-${index}`, generation: 1, resourceSliceCount: 1 };
      const devices = [{ name: 'gpu-0', gpuUuid: uuidOf(index) }];
      const spec = { driver: NVIDIA_PROFILE.draDriver, nodeName: pool.name, pool, devices };
      view.store(view.slices.of(NVIDIA_PROFILE).informer, pool.name, { spec });
      this.change('uncordon', index);
      this.change('addGpu', index);
    }
  }

  change(kind, index) {
    CHANGES[kind](this.view, `node-${index}`, uuidOf(index));
    this.kept.noteChange(`node-${index}`);
  }

  progress() {
    return this.kept.of(this.subject);
  }
}

const gpuOn = (node, uuid) => {
  const devices = [{ ...HEALTHY.devices[0], pool: node }];
  return { ...HEALTHY, node, uuid, devices };
};

const CHANGES = {
  nothing() {},
  cordon: (view, node) => view.storeNode(node, { unschedulable: true }),
  uncordon: (view, node) => view.storeNode(node),
  addGpu: (view, node, uuid) => view.storeGpu(gpuOn(node, uuid)),
  removeGpu: (view, _, uuid) => view.gpus.set(gpuName(uuid), undefined),
  retireGpu: (view, node, uuid) =>
    view.storeGpu({ ...gpuOn(node, uuid), retiredAt: isoTime(START) }),
  pass(view, node, uuid) {
    const at = isoTime(START);
    const result = { name: 'made-up', checkUid: 'made-up', result: 'pass' };
    view.storeGpu({ ...gpuOn(node, uuid), checks: [{ ...result, startedAt: at, endedAt: at }] });
  },
};

test('what is kept of a check is what a fresh look at the fleet gives, after any changes', () => {
  const change = fc.tuple(fc.constantFrom(...Object.keys(CHANGES)), fc.constantFrom(...NODES));
  // The order among equals depends on when a node was first seen.
  const comparable = ({ ready, ...rest }) => ({ ...rest, ready: new Set(ready.flat()) });
  fc.assert(
    fc.property(fc.array(fc.array(change, { maxLength: 3 })), (passes) => {
      const fleet = new Fleet();
      for (const changes of passes) {
        for (const [kind, index] of changes) fleet.change(kind, index);
        const fresh = new FleetProgress(fleet.context).of(fleet.subject);
        expect(comparable(fleet.progress())).toEqual(comparable(fresh));
      }
    }),
  );
});

test('the fleet is summed again only if a change matters to the check', () => {
  const fleet = new Fleet();
  const first = fleet.progress();
  expect(first.readyGpus).toBe(3);
  fleet.change('uncordon', 0);
  fleet.kept.noteChange('node-without-gpus');
  expect(fleet.progress()).toBe(first);

  fleet.change('cordon', 0);
  fleet.change('pass', 1);
  expect(fleet.progress()).toMatchObject({
    ...{ readyGpus: 1, counts: { passed: 1 } },
    waitingFor: { NodeClosed: 1 },
  });
});

test('a run that is no longer ready leaves the queue, though no change was noted', () => {
  const fleet = new Fleet();
  const [first, second] = fleet.progress().ready;
  CHANGES.cordon(fleet.view, first[0].node);
  const isStillReady = (gpus) => fleet.kept.isStillReady(fleet.subject, gpus);
  expect([first, second].map(isStillReady)).toEqual([false, true]);
  expect(fleet.progress().readyGpus).toBe(2);
});

test('runs that start are counted as running, and what is kept stays as it was', () => {
  const fleet = new Fleet();
  const [, , third] = fleet.progress().ready;
  const after = afterStarting(fleet.progress(), 2);
  expect(after).toMatchObject({ counts: { running: 2 }, ready: [third], readyGpus: 1 });
  expect(fleet.progress()).toMatchObject({ counts: { running: 0 }, readyGpus: 3 });
});
