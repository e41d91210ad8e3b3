import { pino } from 'pino';
import { newFabricTraffic } from '../../model/totals.ts';
import { fabricSetUp } from '../../cli/fabric.ts';
import { FABRIC_MODEL } from '../../lab/fabrics/pool.ts';
import { waitFor } from '../../lab/wait-for.ts';
import { NODES } from '../../model/resources/core.ts';
import { CONTROLLER_SETTINGS } from '../../model/settings/definitions.ts';
import { resolveSettings } from '../../model/settings/resolve.ts';

/** A simulated fabric with one machine, and the client that the controller would make for it. */
export async function fabricClient(
  cluster,
  kind,
  { prepare = () => {}, variables = {}, guardChange = () => {} } = {},
) {
  const { lab } = cluster;
  const server = await lab.useFabric(kind);
  server.changeTimeMs = 0;
  server.pool.add(4);
  const { name, machine: hardware } = await cluster.addNode({ gpus: 0, agent: false });
  prepare(server);

  const lines = [];
  const log = pino({}, { write: (line) => lines.push(line) });
  const settings = resolveSettings(CONTROLLER_SETTINGS, {
    variables: { ...server.variables, ...variables },
  });
  const traffic = newFabricTraffic();
  const fabric = fabricSetUp(settings).connect({
    client: lab.client,
    namespace: 'gpuwarden',
    log,
    guardChange,
    traffic,
  });
  const node = await lab.client.get(NODES, { name });
  const machine = ['Redfish', 'Sunfish'].includes(kind)
    ? `/redfish/v1/Systems/${hardware}`
    : hardware;

  const attach = async () => {
    const [offer] = await fabric.offers(machine, FABRIC_MODEL, await fabric.readMachine(machine));
    return { ...offer, ...(await fabric.attach(machine, FABRIC_MODEL, offer)) };
  };
  return {
    server,
    fabric,
    node,
    hardware,
    machine,
    lines,
    attach,
    /** Waits until the machine is idle with this many GPUs, and returns them. */
    settled: (count) =>
      waitFor(`${count} GPUs`, async () => {
        const { busyWith, gpus } = await fabric.readMachine(machine);
        return !busyWith && gpus.length === count && gpus;
      }),
  };
}
