import { admissionPolicies } from '../../model/install/admission-policies.ts';
import { manifestText } from '../../model/install/manifest-text.ts';
import { rbacManifests, type Installation } from '../../model/install/rbac.ts';
import { customResourceDefinitions } from '../../model/resources/crds.ts';

export function printCrds(): void {
  process.stdout.write(manifestText(customResourceDefinitions()));
}

export function printRbac(installation: Installation, withPolicies: boolean): void {
  const policies = withPolicies ? admissionPolicies(installation) : [];
  process.stdout.write(manifestText([...rbacManifests(installation), ...policies]));
}
