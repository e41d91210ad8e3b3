// What an agent's report keeps of the node's InfiniBand and RoCE, so that it outlasts the agent.
import * as z from 'zod';
import { openEnum } from '../open-enum.ts';

const portShape = {
  name: z.string().describe('As device/port.'),
  pciAddress: z.string().optional(),
  gigabits: z.int().describe('Its best rate in Gb/s.'),
};

const rocePortSchema = z.object({
  ...portShape,
  hadGid: z.boolean().optional().describe('Whether it has had a RoCE v2 GID.'),
});

const adapterSchema = z.object({
  pciAddress: z.string(),
  name: z.string().describe('Its RDMA device, when it was last in use.'),
  linkLayer: openEnum(['InfiniBand', 'Ethernet']),
  pcieWidth: z.int().optional().describe('Its best in this boot.'),
  pcieGeneration: z.int().optional().describe('Its best in this boot.'),
});

export const knownNetworkSchema = z.object({
  infinibandPorts: z
    .array(z.object(portShape))
    .optional()
    .describe('Those seen active in this boot.'),
  rocePorts: z.array(rocePortSchema).optional().describe('Those seen in use in this boot.'),
  networkAdapters: z
    .array(adapterSchema)
    .optional()
    .describe('InfiniBand and RoCE adapters that have been in use. A lost one outlasts a reboot.'),
});

export type KnownAdapter = z.infer<typeof adapterSchema>;
export type KnownNetwork = z.infer<typeof knownNetworkSchema>;
