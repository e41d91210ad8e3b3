import { stringify } from 'yaml';

export function manifestText(objects: object[]): string {
  // kubectl reads YAML 1.1, in which a bare `True` or `on` is not a string.
  const documents = objects.map((object) =>
    stringify(object, { aliasDuplicateObjects: false, version: '1.1' }),
  );
  return documents.join('---\n');
}
