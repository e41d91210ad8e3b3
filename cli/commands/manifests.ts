import { admissionPolicies } from '../../model/install/admission-policies.ts';
import { manifestText } from '../../model/install/manifest-text.ts';
import { observeOnlyPolicy } from '../../model/install/observe-only-policy.ts';
import { rbacManifests, type Installation } from '../../model/install/rbac.ts';
import { customResourceDefinitions } from '../../model/resources/crds.ts';
import { ON_DEMAND_DRIVERS } from '../vendor-profiles.ts';

export function printCrds(): void {
  process.stdout.write(manifestText(customResourceDefinitions()));
}

export function printRbac(installation: Installation, withPolicies: boolean): void {
  const policies = withPolicies ? admissionPolicies(installation) : [];
  // First, so that kubectl applies it before the right that it limits.
  const limit = installation.isObserveOnly ? observeOnlyPolicy(installation) : [];
  const rbac = rbacManifests({ ...installation, onDemandDrivers: ON_DEMAND_DRIVERS });
  process.stdout.write(manifestText([...limit, ...rbac, ...policies]));
}
