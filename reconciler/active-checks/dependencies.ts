import type { ActiveCheck } from '../../model/resources/active-check.ts';

export interface Refusal {
  reason: string;
  message: string;
}

type Lookup = (name: string) => ActiveCheck | undefined;

export function findDependencyProblem(check: ActiveCheck, find: Lookup): Refusal | undefined {
  const { name } = check.metadata;
  const cycle = pathTo(name, [name], find, new Set());
  if (cycle)
    return { reason: 'DependencyCycle', message: `dependsOn has a cycle: ${cycle.join(' → ')}` };
  const missing = check.spec.dependsOn?.find((other) => !find(other));
  if (missing === undefined) return undefined;
  return { reason: 'DependencyMissing', message: `it depends on ${missing}, which does not exist` };
}

function pathTo(
  goal: string,
  path: string[],
  find: Lookup,
  seen: Set<string>,
): string[] | undefined {
  for (const next of find(path.at(-1) ?? '')?.spec.dependsOn ?? []) {
    if (next === goal) return [...path, next];
    if (seen.has(next)) continue;
    const found = pathTo(goal, [...path, next], find, seen.add(next));
    if (found) return found;
  }
  return undefined;
}
