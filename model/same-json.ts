type Members = Record<string, unknown>;

/** Whether two values would be stored alike: key order and `undefined` members do not count. */
export function sameJson(left: unknown, right: unknown): boolean {
  if ((left ?? null) === (right ?? null)) return true;
  if (!isComposite(left) || !isComposite(right)) return false;
  if (!Array.isArray(left)) return !Array.isArray(right) && sameMembers(left, right);
  return (
    Array.isArray(right) &&
    left.length === right.length &&
    left.every((item, index) => sameJson(item, right[index]))
  );
}

function isComposite(value: unknown): value is Members {
  return typeof value === 'object' && value !== null;
}

// The controller compares each GPU's status in each pass, so this copies nothing.
function sameMembers(left: Members, right: Members): boolean {
  let unmatched = 0;
  for (const key in left) {
    if (left[key] === undefined) continue;
    if (right[key] === undefined || !sameJson(left[key], right[key])) return false;
    unmatched++;
  }
  for (const key in right) if (right[key] !== undefined) unmatched--;
  return unmatched === 0;
}
