import { join } from 'node:path';
import { execa } from 'execa';
import type { PartSensor } from '../../../model/fans-and-power.ts';
import { LIMITS } from '../../../model/limits.ts';
import { plainLine } from '../../../model/text.ts';
import { TIMED_OUT, within } from '../../timing.ts';
import { killAtExit, killGroup } from '../process-group.ts';
import { exists, findProgram, TOO_MUCH_OUTPUT } from '../programs.ts';
import { partSensorsIn } from './part-sensors.ts';
import { parseSensorRow } from './sensor-rows.ts';

/** Those that ipmitool tries. */
const DEVICES = ['dev/ipmi0', 'dev/ipmi/0', 'dev/ipmidev/0'];

/** Empty on a host without a BMC or without ipmitool. It returns only once its process has gone. */
export async function readBmcSensors(hostRoot: string, timeoutMs: number): Promise<PartSensor[]> {
  if (!DEVICES.some((device) => exists(join(hostRoot, device)))) return [];
  const [program, ...prefix] = findProgram(hostRoot, 'ipmitool') ?? ['ipmitool'];
  // Only this listing gives a supply's state in words.
  const child = execa(program, [...prefix, 'sdr', 'elist'], {
    detached: true,
    reject: false,
    stdin: 'ignore',
    maxBuffer: LIMITS.toolOutputSize,
  });
  killAtExit(child.pid, child);
  const result = await within(timeoutMs, child);
  if (result === TIMED_OUT) {
    killGroup(child.pid);
    // One that is stuck in the kernel outlives the signal, and must not get a second beside it.
    await child;
    throw new Error(`ipmitool did not return within ${timeoutMs / 1000}s`);
  }
  if (result.code === 'ENOENT' && program === 'ipmitool') return [];
  if (result.isMaxBuffer) throw new Error(`ipmitool ${TOO_MUCH_OUTPUT}`);
  if (result.exitCode === undefined)
    throw new Error(`${program} could not run: ${result.code ?? result.signal}`);

  // It exits with 1 if any one sensor fails, so its rows decide.
  const rows = result.stdout
    .split('\n', LIMITS.sensors)
    .flatMap((line) => parseSensorRow(line) ?? []);
  // A BMC that is restarting lists its sensors without readings. That is no recovery.
  if (!rows.some(({ hasReading }) => hasReading))
    throw new Error(`ipmitool read no sensor: ${plainLine(result.stderr) || 'none has a reading'}`);
  return partSensorsIn(rows);
}
