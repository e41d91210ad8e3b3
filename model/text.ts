/** Makes outside text one bounded line with no control characters. */
export function plainLine(text: string, maxLength = 400): string {
  const line = text.replace(/[\p{Cc}\p{Cf}\s]+/gu, ' ').trim();
  return line.length > maxLength ? `${line.slice(0, maxLength - 1)}…` : line;
}

/** Joins the first few items and counts the rest. */
export function listSome(items: string[], shown = 3): string {
  const listed = items.slice(0, shown).join(', ');
  return items.length > shown ? `${listed} and ${items.length - shown} more` : listed;
}
