export interface Description {
  /** Without the `gpuwarden_` prefix. A name that ends in `_total` is a counter. */
  name: string;
  help: string;
  labels?: string[];
  /** Only a histogram has them. */
  buckets?: number[];
}

export function fullName({ name }: { name: string }): string {
  return `gpuwarden_${name}`;
}

/** As prom-client takes them. */
export function optionsFor(description: Description) {
  const { help, labels = [] } = description;
  return { name: fullName(description), help, labelNames: labels };
}
