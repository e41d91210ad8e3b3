const ON_BASEBOARD = /SXM|HBM3|\b(H200|G?B[23]00)\b/i;
/** Cards whose links need a bridge, parts with some links disabled, and GPUs that often stand alone. */
const PARTLY_LINKED = /PCIe|NVL\b|[AH]800|GH200/i;
const LINKS_BY_MODEL: [RegExp, number][] = [
  [/V100/, 6],
  [/A100/, 12],
  [/H100|H200?\b|B[23]00/, 18],
];

/** Whether every link of this model is wired, so that one that is down is a fault. */
export function isFullyLinked(model: string): boolean {
  return ON_BASEBOARD.test(model) && !PARTLY_LINKED.test(model);
}

/** How many links such a model has. Nothing for any other. */
export function linksOfModel(model: string): number | undefined {
  if (!isFullyLinked(model)) return undefined;
  return LINKS_BY_MODEL.find(([name]) => name.test(model))?.[1];
}
