/** JSON itself lets DEL, the C1 controls and the marks that reverse text through. */
export function asJson(value: unknown): string {
  const escape = (character: string) =>
    character
      .split('')
      .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
      .join('');
  return JSON.stringify(value, null, 2).replace(/[\u007f-\u009f\p{Cf}]/gu, escape);
}
