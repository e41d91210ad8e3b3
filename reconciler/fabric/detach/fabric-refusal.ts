import type { FabricMachine } from '../../../adapters/fabric/fabric.ts';
import type { ComposableResource } from '../../../model/resources/composability.ts';
import { describeBusy } from '../machines/fabric-access.ts';
import type { ResourceRun, Step } from '../machines/resource-run.ts';
import { records } from '../takeover/recorded-devices.ts';

const UNDECIDED_STEPS: Step[] = ['TakeOver', 'WaitForReplacement', 'WaitForFabric'];

/** Why the fabric would not take the GPU back. Asked first, while the GPU can still be used. */
export function whyFabricWouldRefuse(run: ResourceRun, machine: FabricMachine): string | undefined {
  const device = run.deviceOn(machine);
  if (!device) return undefined;
  const siblings = run.siblings();
  // A change of our own ends by itself.
  const isOurs = siblings.some(({ status }) => status?.operation?.call);
  if (machine.busyWith && !isOurs) return describeBusy(machine);

  const minimum = machine.minimums?.find(({ devices }) => devices.includes(device.id));
  if (!minimum) return undefined;
  const leaving = machine.gpus
    .filter((gpu) => siblings.some((sibling) => isBeingDetached(sibling) && records(sibling, gpu)))
    .map(({ id }) => id);
  const left = minimum.devices.filter((id) => id !== device.id && !leaving.includes(id));
  if (left.length >= minimum.count) return undefined;
  return `the machine has to keep at least ${minimum.count} GPUs of model ${minimum.model}; lower that minimum on the fabric`;
}

function isBeingDetached({ status }: ComposableResource): boolean {
  const step = status?.operation?.step;
  return status?.state === 'Detaching' && step !== undefined && !UNDECIDED_STEPS.includes(step);
}
