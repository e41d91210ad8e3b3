import fc from 'fast-check';

export const anyText = fc.oneof(fc.string({ size: 'medium' }), fc.string({ unit: 'binary' }));
export const word = fc.stringMatching(/^[a-z][a-z0-9]{0,9}$/);
export const uuid = fc.uuid().map((digits) => `GPU-${digits}`);

const hex = (max, width) => fc.nat(max).map((value) => value.toString(16).padStart(width, '0'));
/** As sysfs spells that of a GPU. */
export const pciAddress = fc
  .tuple(hex(0xffff, 4), hex(0xff, 2), hex(0x1f, 2))
  .map((parts) => `${parts.join(':')}.0`);

/** The pieces of a string or a buffer, cut anywhere. */
export const cutter = fc.array(fc.noBias(fc.nat())).map((positions) => (whole) => {
  const cuts = positions.map((position) => position % (whole.length + 1)).sort((a, b) => a - b);
  return [0, ...cuts].map((start, place) => whole.slice(start, cuts[place]));
});

const edit = fc.record({
  position: fc.noBias(fc.nat()),
  removed: fc.nat(20),
  inserted: fc.oneof(fc.constantFrom('', '\n', ' ', '.', ',', '"', '<', '}'), anyText),
});

/** One of the texts, with a few parts lost or overwritten. */
export const damaged = (texts, edits = edit) =>
  fc
    .tuple(fc.constantFrom(...texts), fc.array(edits, { minLength: 1, maxLength: 4 }))
    .map(([text, changes]) => changes.reduce(edited, text));

/** Damage that can turn no number into another, and so leaves no true sign of a fault. */
export const smudged = (texts) =>
  damaged(
    texts,
    edit.map((change) => ({ ...change, inserted: '\ufffd' })),
  );

function edited(text, { position, removed, inserted }) {
  const place = position % (text.length + 1);
  return text.slice(0, place) + inserted + text.slice(place + removed);
}

/** The value, with any one of its parts replaced by other JSON. */
export function misshapen(value) {
  if (typeof value !== 'object' || value === null) return fc.jsonValue({ maxDepth: 2 });
  const withOnePart = Object.entries(value).map(([key, part]) =>
    misshapen(part).map((other) => Object.assign(structuredClone(value), { [key]: other })),
  );
  const deeper = withOnePart.map((arbitrary) => ({ arbitrary, weight: 4 }));
  return fc.oneof({ arbitrary: fc.jsonValue({ maxDepth: 2 }), weight: 1 }, ...deeper);
}
