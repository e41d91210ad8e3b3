import fc from 'fast-check';
import protobuf from 'protobufjs';
import { expect, test } from 'vitest';
import { decodePodDevices } from '../../adapters/kubelet/pod-resources.ts';
import { DAY } from '../../model/time.ts';
import { advanceTiming } from '../../reconciler/active-checks/schedule.ts';
import { upgradedImage } from '../../reconciler/agent-pools/image.ts';
import { meetsOtherSpec } from '../../reconciler/fabric/requests/eligible-nodes.ts';
import { anyText, damaged, uuid, word } from './arbitraries.ts';
import { expectQuick, forAll, staysQuick } from './for-all.ts';

const List = protobuf
  .parse(
    `syntax = "proto3";
    message Devices { string resourceName = 1; repeated string ids = 2; }
    message Container { string name = 1; repeated Devices devices = 2; repeated int64 cpus = 3; }
    message Pod { string name = 1; string namespace = 2; repeated Container containers = 3; fixed64 later = 9; }
    message List { repeated Pod pods = 1; }`,
  )
  .root.lookupType('List');

const few = (arbitrary) => fc.array(arbitrary, { maxLength: 3 });
const resourceName = fc.constantFrom('nvidia.com/gpu', 'example.com/nic');
const devices = few(fc.record({ resourceName, ids: few(uuid) }));
const containers = few(fc.record({ name: word, devices, cpus: few(fc.nat()) }));
const pods = few(fc.record({ name: word, namespace: word, containers, later: fc.nat() }));

test("each pod's GPUs are read from what a protobuf library wrote", () =>
  forAll(pods, (given) => {
    const expected = given.map(({ name, namespace, containers }) => {
      const all = containers.flatMap((container) => container.devices);
      const gpus = all.filter((some) => some.resourceName === 'nvidia.com/gpu');
      return { name, namespace, ids: gpus.flatMap(({ ids }) => ids) };
    });
    expect(decodePodDevices(List.encode({ pods: given }).finish())).toEqual(expected);
  }));

test('a list that is cut inside a pod is an error, and frees none of its GPUs', () =>
  forAll(pods, fc.nat(), (given, position) => {
    fc.pre(given.length > 0);
    const bytes = List.encode({ pods: given.slice(0, 1) }).finish();
    const cut = bytes.subarray(0, 1 + (position % (bytes.length - 1)));
    expect(() => decodePodDevices(cut)).toThrow();
  }));

const hasMemory = (capacity, memory) =>
  meetsOtherSpec({ status: { capacity: { memory: capacity } } }, { other_spec: { memory } });

test("a quantity is worth its amount times its suffix's", () => {
  const scales = { '': 1, k: 1e3, G: 1e9, Ki: 2 ** 10, Ti: 2 ** 40, e3: 1e3, E3: 1e3, 'e+6': 1e6 };
  return forAll(fc.nat(4096), fc.constantFrom(...Object.keys(scales)), (amount, suffix) => {
    const bytes = amount * scales[suffix];
    expect(hasMemory(amount + suffix, bytes)).toBe(true);
    expect(hasMemory(amount + suffix, bytes + 1)).toBe(false);
  });
});

test('what is no quantity meets no minimum', () =>
  forAll(anyText, (text) => expect(hasMemory(`x${text}`, 1)).toBe(false)));

test("only an older release's tag is raised, and never a registry's port", () =>
  forAll(word, fc.nat(20), fc.constantFrom('', 'v'), (name, minor, prefix) => {
    const image = (version) => `example.com:5000/${name}:${prefix}0.${version}.0`;
    expect(upgradedImage(image(minor), '0.10.0')).toBe(image(Math.max(minor, 10)));
    const pinned = `${image(minor)}@sha256:0.1.0`;
    expect(upgradedImage(pinned, '0.10.0')).toBe(pinned);
  }));

const timingOf = (schedule) =>
  advanceTiming({ metadata: {}, spec: { schedule, timeZone: 'UTC' } }, Date.now());

test('a schedule gives its time on the first day that either of its day fields names', () => {
  const fields = fc.tuple(fc.nat(59), fc.nat(23), fc.integer({ min: 1, max: 28 }), fc.nat(6));
  return forAll(fields, ([minute, hour, day, weekday]) => {
    const before = Date.now();
    const next = new Date(timingOf(`${minute} ${hour} ${day} * ${weekday}`).nextRunAt);
    const isNamed = (time) => time.getUTCDate() === day || time.getUTCDay() === weekday;
    expect([next.getUTCMinutes(), next.getUTCHours(), isNamed(next)]).toEqual([minute, hour, true]);
    expect(next.getTime()).toBeGreaterThanOrEqual(before);
    for (let time = next.getTime() - DAY; time > Date.now(); time -= DAY)
      expect(isNamed(new Date(time))).toBe(false);
  });
});

const SCHEDULES = ['0-30/5 2,14 * jan-jun mon', '@daily', '0 0 1 * *'];

test('a damaged schedule gives a time or a short problem', () =>
  forAll(damaged(SCHEDULES).filter(Boolean), (schedule) => {
    const { nextRunAt, problem } = timingOf(schedule);
    if (nextRunAt) expect(Date.parse(nextRunAt)).not.toBeNaN();
    else expect(problem).toMatch(/^the schedule .{1,600}$/);
  }));

test('long values and wide ranges take no long time', async () => {
  await staysQuick([...SCHEDULES, '1.5e3Ki', 'example.com/a:v0.1.0'], (text) => [
    timingOf(text),
    hasMemory(text, 1),
    upgradedImage(text, '0.2.0'),
  ]);
  await expectQuick(timingOf, '0-999999999 * * * *');
});
