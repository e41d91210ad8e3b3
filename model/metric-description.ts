export interface Description {
  /** Without its prefix. A name that ends in `_total` is a counter. */
  name: string;
  /** Only for a metric that stands in for another exporter's. */
  prefix?: string;
  type?: 'gauge' | 'counter';
  help: string;
  labels?: string[];
  /** Only a histogram has them. */
  buckets?: number[];
}

export function fullName({
  prefix = 'gpuwarden_',
  name,
}: Pick<Description, 'prefix' | 'name'>): string {
  return `${prefix}${name}`;
}

/** As prom-client takes them. */
export function optionsFor(description: Description) {
  const { help, labels = [] } = description;
  return { name: fullName(description), help, labelNames: labels };
}
