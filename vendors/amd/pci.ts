// AMD's GPUs on the PCI bus. Every agent loads this file, to learn whose GPUs its host has.
import { existsSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { readFromMemory } from '../../adapters/host/kernel-files.ts';
import type { PciLayout } from '../../adapters/host/pci-bus.ts';
import { attempt } from '../../model/errors.ts';

export const AMD_PCI_ID = '0x1002';

/** By device id, virtual functions included. */
const INSTINCTS = {
  MI100: ['738c', '738e'],
  MI210: ['740f', '7410'],
  MI250: ['7408', '740c'],
  MI300A: ['74a0'],
  MI300X: ['74a1', '74a9', '74b5', '74bd'],
  MI308X: ['74a2', '74a8', '74b6', '74bc'],
  MI325X: ['74a5', '74b9'],
  MI350X: ['75a0', '75b0'],
  MI355X: ['75a3', '75b3'],
  MI350P: ['75a8', '75b8'],
};

export function instinctModelOf(folder: string): string | undefined {
  const id = readFromMemory(join(folder, 'device'))?.slice(2) ?? '';
  const [model] = Object.entries(INSTINCTS).find(([, ids]) => ids.includes(id)) ?? [];
  return model && `AMD Instinct ${model}`;
}

/** The ids of cards since Vega. A virtual machine hides the switch that also marks a card. */
const CARD_ID = /^0x(66a|68[67]|7[345])/;

/** The upstream ports of an MI200 and an MI300 have the vendor id of AMD's processors. */
const UPSTREAM_PORTS = ['0x1022:0x14c7', '0x1022:0x1500'];

function isOwnBridge(folder: string): boolean {
  const [vendor, device] = ['vendor', 'device'].map((file) => readFromMemory(join(folder, file)));
  return vendor === AMD_PCI_ID || UPSTREAM_PORTS.includes(`${vendor}:${device}`);
}

/** A card has a PCIe switch of its own. Graphics inside a CPU has none. */
function topmostOwnBridge(folder: string): string | undefined {
  let topmost: string | undefined;
  let above = dirname(attempt(() => realpathSync(folder)) ?? folder);
  while (isOwnBridge(above)) {
    topmost = above;
    above = dirname(above);
  }
  return topmost;
}

export const AMD_PCI_LAYOUT: PciLayout = {
  isGpu(deviceClass, folder) {
    // A host's virtual functions are parts of a GPU that it has already.
    if (existsSync(join(folder, 'physfn'))) return false;
    if (deviceClass.startsWith('0x12')) return true;
    if (!deviceClass.startsWith('0x03')) return false;
    const id = readFromMemory(join(folder, 'device')) ?? '';
    return CARD_ID.test(id) || topmostOwnBridge(folder) !== undefined;
  },
  linkFolder: (folder) => topmostOwnBridge(folder) ?? folder,
};
