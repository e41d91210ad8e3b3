// In next steps and runbooks a command stands between backticks, with capitals where a name belongs.

/** Each is a placeholder when written in capitals. */
export const PLACEHOLDERS = [
  'node',
  'uuid',
  'address',
  'part',
  'resource',
  'check',
  'reason',
] as const;

export type Placeholder = (typeof PLACEHOLDERS)[number];
export type Names = Partial<Record<Placeholder, string>>;

const CODE = /`[^`]+`/g;
const PLACEHOLDER = new RegExp(`(?<=[ /])(${PLACEHOLDERS.join('|').toUpperCase()})(?=[ \`])`, 'g');

/** Names come from outside, and someone will paste the command into a shell. */
export const isPlainName = (name: string) => /^\w[\w.:-]{0,252}$/.test(name);

export function placeholdersIn(text: string): Placeholder[] {
  const words: string[] = text.match(CODE)?.join('').match(PLACEHOLDER) ?? [];
  return PLACEHOLDERS.filter((name) => words.includes(name.toUpperCase()));
}

/** A placeholder stays if its name is not known, or is not plain. */
export function withNames(text: string, names: Names): string {
  return text.replace(CODE, (code) =>
    code.replace(PLACEHOLDER, (word) => {
      const name = names[word.toLowerCase() as Placeholder];
      return name && isPlainName(name) ? name : word;
    }),
  );
}
