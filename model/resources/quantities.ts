import * as z from 'zod';

// A count such as `cpu: 2` is a number in YAML.
const quantities = z.record(z.string(), z.any().meta({ 'x-kubernetes-int-or-string': true }));

export const resourcesSchema = z.object({
  requests: quantities.optional(),
  limits: quantities.optional(),
});
