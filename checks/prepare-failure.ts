// Whose fault it is when the kubelet cannot have a claim's devices prepared. It says so only in prose.
import { allocatedDevices, NVIDIA_DRIVER, type ResourceClaim } from '../model/resources/dra.ts';

/** Anything else is the kubelet failing to reach a driver, or to read a claim. */
const DRIVER_ANSWER =
  /NodePrepareResources failed for (?:Resource)?Claim (?:[^\s/]+\/)?([^\s:/]+): (.*)/is;

const DEVICE_FAULT =
  /GPU is lost|GPU_IS_LOST|fallen off|requires reset|RESET_REQUIRED|not allocatable|no such device\b|unknown error|ERROR_UNKNOWN|device handle/i;
const BAD_CONFIGURATION =
  /opaque|decod|unmarshal|normaliz|validating|cannot apply|unknown field|(invalid|unsupported|bad|malformed)[^:]{0,500}(config|param)|feature ?gate|not supported/i;
const DRIVER_TROUBLE =
  /checkpoint|\block\b|deadline exceeded|context canceled|shutting down|connection refused|rpc error|driver not loaded|version mismatch|read-only file|no space left|permission denied/i;

export type Blame =
  | { cause: 'Driver' | 'Claim'; error: string }
  /** `isCertain`: the error says that the device is broken, and is not merely unexplained. */
  | { cause: 'Device'; error: string; claim: ResourceClaim; isCertain: boolean };

/** Nothing if it is about another driver's devices. */
export function blameFor(message: string, claims: ResourceClaim[]): Blame | undefined {
  const [, name, error] = DRIVER_ANSWER.exec(message) ?? [];
  if (!error) return { cause: 'Driver', error: message };
  const claim = claims.find(({ metadata }) => metadata.name === name);
  const drivers = claim ? allocatedDevices(claim).map(({ driver }) => driver) : [];
  if (!claim || !drivers.includes(NVIDIA_DRIVER)) return undefined;

  // These errors can quote a claim's own text, so they are ruled out first.
  if (BAD_CONFIGURATION.test(error)) return { cause: 'Claim', error };
  if (DRIVER_TROUBLE.test(error)) return { cause: 'Driver', error };
  const isCertain = DEVICE_FAULT.test(error);
  const isPlain =
    !claim.status?.allocation?.devices?.config?.length &&
    drivers.every((driver) => driver === NVIDIA_DRIVER);
  return isCertain || isPlain
    ? { cause: 'Device', error, claim, isCertain }
    : { cause: 'Claim', error };
}
