import { randomBytes } from 'node:crypto';
import express, { type Express, type Request, type Response } from 'express';
import * as z from 'zod';
import { LOOPBACK } from '../processes/ports.ts';
import { FABRIC_MODEL, healthWord, type PooledGpu } from './pool.ts';
import { FabricSimulator, type Change, type NodeIdentity } from './simulator.ts';

const BASE = '/cdim/api/v1';

const procedureSchema = z.strictObject({
  operationID: z.int(),
  operation: z.enum(['connect', 'disconnect']),
  dependencies: z.array(z.int()),
  sourceDeviceID: z.string().optional(),
  destinationDeviceID: z.string().optional(),
  targetCPUID: z.string().optional(),
  targetDeviceID: z.string().optional(),
});
const requestSchema = z.object({ procedures: z.tuple([procedureSchema]) });

interface Job {
  applyID: string;
  status: string;
  procedures: object[];
}

/** Simulates NEC's CDIM: plain HTTP, no UUIDs, and one job at a time in the whole installation. */
export class CdimSimulator extends FabricSimulator {
  /** NEC's product has fabric adapters. Open-source CDIM links a device to a CPU. */
  hasAdapters = true;
  /** For this long after a job, the inventory still shows the device where it was. */
  inventoryLagMs = 0;
  /** Newest first. */
  readonly jobs: Job[] = [];
  readonly #lagging = new Map<PooledGpu, { machine: string | undefined; until: number }>();

  get variables(): Record<string, string> {
    const [configuration, layout] = this.site.ports;
    return {
      CDI_PROVIDER_TYPE: 'NEC',
      NEC_CDIM_IP: LOOPBACK,
      CONFIGURATION_MANAGER_PORT: String(configuration),
      LAYOUT_APPLY_PORT: String(layout),
      NEC_PROVISIONAL_GPU_UUID: '00000000-0000-4000-8000-000000000000',
    };
  }

  identityOf(_node: string, machine: string): NodeIdentity {
    return { providerID: machine.toUpperCase() };
  }

  protected override get usesTls(): boolean {
    return false;
  }

  protected services(): Express[] {
    const configuration = express();
    configuration.get(`${BASE}/resources`, (_, response) =>
      response.json({ resources: this.#resources() }),
    );
    configuration.get(`${BASE}/nodes`, (_, response) => {
      const resources = this.#resources();
      const nodes = [...this.pool.machines.keys()].map((id) => ({
        id,
        resources: resources.filter(({ nodeIDs }) => nodeIDs.includes(id)),
      }));
      response.json({ count: nodes.length, nodes });
    });

    const layout = express();
    layout.post(`${BASE}/layout-apply`, (request, response) => this.#apply(request, response));
    layout.get(`${BASE}/layout-apply`, ({ query }, response) => {
      const applyResults = this.jobs
        .slice(0, Number(query.limit ?? 20))
        .map((job) => (query.fields === 'procedures' ? job : { ...job, procedures: undefined }));
      response.json({ count: applyResults.length, totalCount: this.jobs.length, applyResults });
    });
    layout.get(`${BASE}/layout-apply/:id`, (request, response) => {
      const job = this.jobs.find(({ applyID }) => applyID === request.params.id);
      response.status(job ? 200 : 404).json(job ?? { code: 'E40020', message: 'no such job' });
    });
    return [configuration, layout];
  }

  async #apply(request: Request, response: Response): Promise<void> {
    const procedure = requestSchema.safeParse(request.body).data?.procedures[0];
    const [hostSide, deviceId] = this.hasAdapters
      ? [procedure?.sourceDeviceID, procedure?.destinationDeviceID]
      : [procedure?.targetCPUID, procedure?.targetDeviceID];
    const machine = [...this.pool.machines.keys()].find(
      (id) => hostSide === `${this.hasAdapters ? 'io' : 'cpu'}-${id}`,
    );
    const gpu = this.pool.gpus.find(({ id }) => id === deviceId);
    const refuse = (status: number, code: string, message: string) =>
      void response.status(status).json({ code, message });
    if (!procedure || !machine || !gpu) return refuse(400, 'E40001', 'invalid procedure');
    if (this.jobs[0]?.status === 'SUSPENDED')
      return refuse(409, 'E40027', 'a suspended job exists');
    if (this.working.size > 0) return refuse(409, 'E40010', 'another job is running');

    const change: Change = {
      kind: procedure.operation === 'connect' ? 'attach' : 'detach',
      machine,
    };
    const exchange = this.receive(change, response);
    if (!exchange) return;
    const job = {
      applyID: randomBytes(5).toString('hex'),
      status: 'IN_PROGRESS',
      procedures: [procedure],
    };
    this.jobs.unshift(job);
    exchange.reply(202, { applyID: job.applyID });
    await this.work(change, () => {
      job.status = !exchange.isDoomed && this.#move(gpu, change) ? 'COMPLETED' : 'FAILED';
    });
  }

  #move(gpu: PooledGpu, { kind, machine }: Change): boolean {
    this.#lagging.set(gpu, {
      machine: gpu.machine,
      until: performance.now() + this.inventoryLagMs,
    });
    if (kind === 'attach') return this.pool.attach(machine, gpu) !== undefined;
    if (gpu.machine !== machine) return false;
    this.pool.detach(gpu);
    return true;
  }

  #resources() {
    const hosts = [...this.pool.machines.keys()].flatMap((machine) => {
      const powerState = this.pool.poweredOff.has(machine) ? 'Off' : 'On';
      const cpu = resource(machine, { deviceID: `cpu-${machine}`, type: 'CPU', powerState });
      return this.hasAdapters ? [cpu, ...adaptersOf(machine)] : [cpu];
    });
    const gpus = this.pool.gpus.map((gpu) => {
      const lag = this.#lagging.get(gpu);
      const machine = lag && performance.now() < lag.until ? lag.machine : gpu.machine;
      const status = { state: 'Enabled', health: healthWord(gpu) };
      const links = machine && this.hasAdapters ? [linkToIoAdapter(machine)] : [];
      return resource(machine, {
        deviceID: gpu.id,
        type: 'GPU',
        model: FABRIC_MODEL,
        status,
        links,
      });
    });
    return [...hosts, ...gpus];
  }
}

function resource(machine: string | undefined, device: object) {
  return {
    detected: true,
    nodeIDs: machine ? [machine] : [],
    device: { attribute: {}, ...device },
  };
}

function linkToIoAdapter(machine: string) {
  return { type: 'destinationFabricAdapter', deviceID: `io-${machine}` };
}

function adaptersOf(machine: string) {
  const role = (status: string) => ({ deviceSpecificInformation: { status } });
  return [
    resource(machine, {
      deviceID: `host-${machine}`,
      type: 'sourceFabricAdapter',
      attribute: role('eesv'),
      links: [linkToIoAdapter(machine)],
    }),
    resource(undefined, {
      deviceID: `io-${machine}`,
      type: 'destinationFabricAdapter',
      attribute: role('eeio'),
    }),
  ];
}
