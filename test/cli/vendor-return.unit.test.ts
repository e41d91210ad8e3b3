import { expect, test } from 'vitest';
import { bundleFiles } from '../../cli/bundle/files.ts';
import { forVendor } from '../../cli/bundle/vendor-record.ts';
import { serialOf } from '../../cli/controls/target.ts';
import { madeUpIncident } from '../../lab/made-up-incidents.ts';
import { describeMode, fleetModeOf } from '../../model/fleet-mode.ts';
import { plainFolder } from '../../model/settings/value-types.ts';
import { SmiRow } from '../../vendors/nvidia/smi/row.ts';

const uuid = 'GPU-abcdef12-0000-4000-8000-000000000000';
const at = '2026-01-01T00:00:00.000Z';
const filesOf = (record) =>
  bundleFiles(forVendor({ uuid, status: undefined, incidents: [], gaps: [], ...record }), at);

test('no pod, namespace, owner, user or comment is in a bundle, and the hardware is', () => {
  const incident = { name: 'one', ...madeUpIncident({ node: 'n', uuid }, Date.parse(at)) };
  incident.interventions = [{ at, action: 'Drain', by: 'alice', comment: 'for bob' }];
  incident.steps.push(
    ...[
      ['Held', 'Drain for Maintenance: for bob'],
      ['LeftoverProcess', "process 7 (carol's notebook)"],
      ['EvictionBlocked', 'the budget of dave'],
      ['FromALaterRelease', 'erin'],
      ['ResetFailed', '/dev/nvidia0 is held by process 7 (dcgm, pod team/x-1), as is team/other'],
    ].map(([event, message]) => ({ at, event, message })),
  );
  const all = Object.values(filesOf({ incidents: [incident] })).join();
  expect(all).not.toMatch(/team|train|alice|bob|carol|dave|erin/);
  for (const kept of ['Drain for Maintenance', '/dev/nvidia0 is held', incident.kernelLines[0]])
    expect(all).toContain(kept);
});

test('what an earlier release stored is bundled, with its serial and no control codes', () => {
  const readings = { serial: '1650000000009', 'remapped_rows.failure': 'Yes' };
  const evidence = { since: at, node: 'n', pciAddress: '0000:18:00.0', readings };
  const status = {
    ...{ uuid, node: 'n', retiredAt: at, findings: [] },
    evidence: [{ ...evidence, kernelLines: [`${at} Xid 64\u001b[2J`] }],
    history: [{ at, event: 'Retired', message: 'The GPU has left n' }],
  };
  const files = filesOf({ status });
  expect(serialOf(status)).toBe('1650000000009');
  expect(JSON.parse(files['counters.json'])).toEqual([{ at, node: 'n', readings }]);
  expect(files['kernel-lines.txt']).toBe(`${at} Xid 64 [2J\n`);
  expect(files['summary.txt']).toMatch(/0000:18:00.0[^]*failure +Yes[^]*The GPU has left n/);
});

test.each(['[N/A]', 'N/A', '[Unknown Error]', '[GPU is lost]', 'ERR!', '0000000000000', ''])(
  '"%s" is no serial number',
  (cell) => expect(new SmiRow(['serial'], [cell]).serial).toBeUndefined(),
);

test.each(['logs', '/a b', '/a/../..', '/a/*', '/'])('%s is no folder for bug reports', (path) =>
  expect(plainFolder.schema.safeParse(path).success).toBe(false),
);

test('the mode names the nodes that overrides give the other one', () => {
  const nodes = [...'edcba'].map((name) => ({ name }));
  const nodeOverrides = [
    { nodeNames: ['c'], settings: { mode: 'observe' } },
    { nodeSelector: () => true, settings: { mode: 'enforce' } },
  ];
  expect(describeMode(fleetModeOf({ mode: 'observe', nodeOverrides }, () => nodes))).toBe(
    'The mode is observe, but enforce on a, b, d and 1 more, where faults are acted on.',
  );
  expect(fleetModeOf({ mode: 'observe', nodeOverrides }, () => [])).toEqual({ name: 'observe' });
});
