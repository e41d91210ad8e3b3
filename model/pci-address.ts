const ADDRESS = /^(?:PCI:)?(?:([0-9a-f]{4,8}):)?([0-9a-f]{2}):([0-9a-f]{2})(?:\.([0-7]))?$/i;

/** Turns any tool's spelling of a PCI address into sysfs's: `0000:3b:00.0`. */
export function canonicalPciAddress(text: string): string | undefined {
  const match = ADDRESS.exec(text.trim());
  if (!match) return undefined;
  const [, domain = '0', bus, device, pciFunction = '0'] = match;
  const shortDomain = parseInt(domain, 16).toString(16).padStart(4, '0');
  return `${shortDomain}:${bus}:${device}.${pciFunction}`.toLowerCase();
}
