import fc from 'fast-check';
import { expect, test } from 'vitest';
import { FabricError } from '../../adapters/fabric/fabric.ts';
import { parseSpecs } from '../../adapters/fabric/fsas/cluster-manager-replies.ts';
import { parseMachine } from '../../adapters/fabric/fsas/fabric-manager-replies.ts';
import { requestToken } from '../../adapters/fabric/fsas/tokens.ts';
import { Inventory, nodesSchema } from '../../adapters/fabric/nec/inventory.ts';
import { progressOfJob } from '../../adapters/fabric/nec/jobs.ts';
import { blockSchema, reasonIn } from '../../adapters/fabric/redfish/schemas.ts';
import { RedfishSession } from '../../adapters/fabric/redfish/session.ts';
import { healthFromStatus, parseReply, refusal } from '../../adapters/fabric/replies.ts';
import { jsonOrNothing } from '../../adapters/http.ts';
import { LIMITS } from '../../model/limits.ts';
import { uuidOf } from '../support/made-up-reports.ts';
import { anyText, damaged, misshapen, uuid, word } from './arbitraries.ts';
import { expectQuick, forAll } from './for-all.ts';

const replyOf = (text, more = {}) => ({
  status: 200,
  headers: {},
  text,
  json: jsonOrNothing(text),
  wasChange: false,
  ...more,
});
const answering = (bodyFor) => ({
  request: async ({ path }) => replyOf(JSON.stringify(bodyFor(path))),
});

const STATUS_DIGITS = { OK: '0', Warning: '1', Critical: '2' };
const fsasStatus = (health) => ({ res_op_status: STATUS_DIGITS[health] });

// Made up, in the shape of each fabric's reply on one machine.
const FABRICS = {
  FM: {
    write(gpus) {
      const resources = gpus.map(({ id, serial, health }) => ({
        ...{ res_uuid: id, res_type: 'gpu', res_serial_num: serial },
        ...fsasStatus(health),
      }));
      return { data: { machines: [{ resources }] } };
    },
    read: (reply) => parseMachine(reply, 'machine').gpus,
  },
  CM: {
    write(gpus) {
      const devices = gpus.map(({ id, serial, health }) => ({
        device_id: serial,
        status: 'ADD_COMPLETE',
        detail: { res_uuid: id, ...fsasStatus(health) },
      }));
      const spec = { spec_uuid: 'spec', type: 'gpu', device_count: gpus.length, devices };
      return { data: { cluster: { machine: { resspecs: [spec] } } } };
    },
    read: (reply) =>
      parseSpecs(reply, 'machine').flatMap(({ devices }) => devices.map(({ gpu }) => gpu)),
  },
  NEC: {
    write(gpus) {
      const resources = gpus.map(({ id, health }) => ({
        device: { deviceID: id, type: 'GPU', status: { state: 'Enabled', health } },
      }));
      return { nodes: [{ id: 'machine', resources }] };
    },
    read(reply) {
      const [node] = parseReply(nodesSchema, reply, 'nodes').nodes;
      return new Inventory(node, node.resources ?? []).gpus;
    },
  },
};

test.each(Object.keys(FABRICS))("%s: a machine's GPUs are read back", (kind) => {
  const { write, read } = FABRICS[kind];
  const health = fc.constantFrom(...Object.keys(STATUS_DIGITS));
  const gpus = fc.uniqueArray(fc.record({ id: word, serial: uuid, health }), {
    selector: ({ id }) => id,
  });
  return forAll(gpus, (given) =>
    expect(read(replyOf(JSON.stringify(write(given))))).toMatchObject(
      given.map(({ id, health }) => ({ id, health })),
    ),
  );
});

const HEALTHY = [{ id: 'a', serial: uuidOf(0), health: 'OK' }];
const BLOCK = {
  ResourceBlockType: ['Processor'],
  Status: { State: 'Enabled', Health: 'OK' },
  CompositionStatus: { CompositionState: 'Composed' },
  Processors: [{ '@odata.id': '/redfish/v1/gpu' }],
};
const REDFISH = {
  write: () => BLOCK,
  read(reply) {
    const { Status } = parseReply(blockSchema, reply, 'block');
    return [healthFromStatus(Status?.State, Status?.Health)];
  },
};

test.each(Object.entries({ ...FABRICS, Redfish: REDFISH }))(
  '%s: a bad reply invents no critical GPU, and leaves a change unclear',
  (_, { write, read }) => {
    const good = write(HEALTHY);
    const texts = fc.oneof(misshapen(good).map(JSON.stringify), damaged([JSON.stringify(good)]));
    return forAll(texts, fc.boolean(), (text, wasChange) => {
      fc.pre(!text.includes('"res_op_status":"2'));
      let gpus;
      try {
        gpus = read(replyOf(text, { wasChange }));
      } catch (error) {
        expect(error).toBeInstanceOf(FabricError);
        expect(error.message).toMatch(/^cannot read [^\n]{1,500}$/);
        return expect(error).toEqual(
          new FabricError(wasChange ? 'Unclear' : 'NotSent', error.message),
        );
      }
      expect(gpus.map(({ health }) => health)).not.toContain('Critical');
    });
  },
);

test('a reply with a million flaws is refused quickly', () => {
  const text = JSON.stringify({ data: { machines: Array(1e6).fill(0) } });
  const read = () => expect(() => parseMachine(replyOf(text), 'a')).toThrow('of another shape');
  return expectQuick(read, text);
});

test('a refusal is one short line, whatever its body', () => {
  const error = { error: { code: 'a', '@Message.ExtendedInfo': [{ MessageId: 'Base.1.Busy' }] } };
  const body = fc.oneof(anyText, misshapen(error).map(JSON.stringify), damaged(['<h1>Down</h1>']));
  return forAll(body, fc.integer({ min: 300, max: 599 }), (text, status) => {
    const reply = replyOf(text, { status });
    expect(refusal(reply, reasonIn(reply.json)).message).toMatch(
      new RegExp(`^the fabric manager answered HTTP ${status}: [^\n]{0,400}$`),
    );
  });
});

test("only the word COMPLETED ends a job of NEC's well", () =>
  forAll(fc.oneof(anyText, fc.mixedCase(fc.constantFrom('completed', 'failed'))), (status) =>
    expect(progressOfJob({ applyID: 'a', status }) === undefined).toBe(/^completed$/i.test(status)),
  ));

function grantFrom(body) {
  const credentials = async () => ({ realm: 'lab' });
  return requestToken(
    answering(() => body),
    credentials,
    { info() {} },
  );
}

const tokenWith = (claims) => `a.${Buffer.from(JSON.stringify(claims)).toString('base64url')}.b`;

test('a token is renewed shortly before the time that it names', () =>
  forAll(fc.integer({ min: 1e9, max: 2e9 }), async (exp) => {
    const token = tokenWith({ exp });
    expect(await grantFrom({ access_token: token })).toEqual({ token, renewAt: (exp - 30) * 1000 });
  }));

test('any token with any lifetime is taken, with a time to renew it', () => {
  const seconds = fc.double({ noNaN: true, noDefaultInfinity: true });
  const token = fc.oneof(
    fc.string({ minLength: 1 }),
    seconds.map((exp) => tokenWith({ exp })),
  );
  return forAll(token, seconds, async (access_token, expires_in) => {
    const { renewAt } = await grantFrom({ access_token, expires_in });
    expect(Number.isFinite(renewAt)).toBe(true);
  });
});

test('a Redfish collection is the same however it is paged, and must end', async () => {
  const membersOf = (pageAt) => new RedfishSession(answering(pageAt)).members('/0');
  const page = (names, next) => ({
    Members: names.map((name) => ({ '@odata.id': `/${name}` })),
    'Members@odata.nextLink': next,
  });
  await forAll(fc.array(fc.array(word, { minLength: 1 }), { minLength: 1 }), async (pages) => {
    const pageAt = (path) => {
      const place = Number(path.slice(1));
      return page(pages[place], pages[place + 1] && `/${place + 1}`);
    };
    expect(await membersOf(pageAt)).toEqual(pages.flat().map((name) => `/${name}`));
  });
  await expect(membersOf(() => page(['a'], '/0'))).rejects.toThrow(`${LIMITS.fabricPages} pages`);
});
