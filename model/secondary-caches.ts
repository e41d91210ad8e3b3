/**
 * The controller's caches, by their names in its metrics, that only one part of its work waits for.
 * Holds, rules and evictions wait for all the others.
 */
export const SECONDARY_CACHES = [
  'events',
  'other-rules',
  'activechecks',
  'jobs',
  'pods',
  'agentpools',
  'daemonsets',
  'gpuincidents',
  'cleared-incidents',
  'unbound-pods',
];
