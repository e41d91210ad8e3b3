import type { z } from 'zod';
import { plainLine } from '../../../model/text.ts';
import { FabricError, type FabricDevice } from '../fabric.ts';
import { healthFromStatus } from '../replies.ts';
import { blockSchema, processorSchema } from './schemas.ts';
import type { Fetched, RedfishSession } from './session.ts';

const COMPOSED = ['Composed', 'ComposedAndAvailable'];

export type Block = Fetched<z.infer<typeof blockSchema>> & {
  gpu?: z.infer<typeof processorSchema>;
};

export async function readBlock(session: RedfishSession, uri: string): Promise<Block> {
  const block = await tryReadBlock(session, uri);
  if (block instanceof FabricError) throw block;
  return block;
}

/** Only a block that is one GPU and nothing more counts as a GPU: its removal must take nothing else. */
export async function tryReadBlock(
  session: RedfishSession,
  uri: string,
): Promise<Block | FabricError> {
  const block = await session.tryGet(blockSchema, uri);
  if (block instanceof FabricError) return block;
  const [only, ...more] = block.Processors ?? [];
  const isProcessor = block.ResourceBlockType.every((type) => type === 'Processor');
  if (!isProcessor || !only || more.length > 0) return block;
  const processor = await session.tryGet(processorSchema, only);
  if (processor instanceof FabricError) return processor;
  return processor.ProcessorType === 'GPU' ? { ...block, gpu: processor } : block;
}

export function isComposing({ CompositionStatus }: Block): boolean {
  return CompositionStatus.CompositionState === 'Composing';
}

export function isFree(block: Block): boolean {
  const { CompositionState, Reserved } = block.CompositionStatus;
  return CompositionState === 'Unused' && !Reserved && healthOf(block).health === 'OK';
}

/** Blocks that name no zone are taken to fit anywhere. */
export function sharesZone(block: Block, others: Block[]): boolean {
  const zones = block.Links?.Zones ?? [];
  const zoned = others.map(({ Links }) => Links?.Zones ?? []).filter(({ length }) => length > 0);
  return (
    zones.length === 0 ||
    zoned.length === 0 ||
    zones.some((zone) => zoned.every((theirs) => theirs.includes(zone)))
  );
}

/** A GPU block that the system lists. */
export function toDevice(block: Block, system: string): FabricDevice {
  const device = { id: block.uri, model: block.gpu?.Model ?? undefined };
  const state = block.CompositionStatus.CompositionState ?? '';
  const remark = plainLine(`CompositionState is "${state}"`);
  if (isComposing(block)) return { ...device, health: 'Changing', remark };
  if (state === 'Failed') return { ...device, health: 'AddFailed', remark };

  const verdict = healthOf(block);
  if (verdict.health === 'Critical') return { ...device, ...verdict };
  if (!COMPOSED.includes(state)) return { ...device, health: 'Unknown', remark };
  // A service that only stores what it is sent shows the link on one side alone.
  if (block.Links?.ComputerSystems?.includes(system) === false)
    return { ...device, health: 'Unknown', remark: 'the block does not link back to the system' };
  return { ...device, ...verdict };
}

/** The worse of what the block and its processor say. */
function healthOf({ Status, gpu }: Block): Pick<FabricDevice, 'health' | 'remark'> {
  const verdicts = [Status, gpu?.Status].flatMap((status) =>
    status ? [healthFromStatus(status.State ?? 'Enabled', status.Health ?? 'OK')] : [],
  );
  return (
    verdicts.find(({ health }) => health === 'Critical') ??
    verdicts.find(({ health }) => health !== 'OK') ?? { health: 'OK' }
  );
}
