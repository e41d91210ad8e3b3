import { stringify } from 'yaml';
import { rbacManifests } from '../../model/permissions.ts';
import { customResourceDefinitions } from '../../model/resources/crds.ts';

function print(objects: object[]): void {
  // kubectl reads YAML 1.1, in which a bare `True` or `on` is not a string.
  const documents = objects.map((object) =>
    stringify(object, { aliasDuplicateObjects: false, version: '1.1' }),
  );
  process.stdout.write(documents.join('---\n'));
}

export function printCrds(): void {
  print(customResourceDefinitions());
}

export function printRbac(namespace: string): void {
  print(rbacManifests(namespace));
}
