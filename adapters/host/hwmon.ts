import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { PartSensor } from '../../model/fans-and-power.ts';
import { LIMITS } from '../../model/limits.ts';
import { plainLine } from '../../model/text.ts';
import { namesIn, readKernelFiles } from './kernel-files.ts';

const LONGEST_LINE = 1000;
const LINE = /^(?:\S*\/)?(hwmon\d{1,4})\/([\w/]+):(.*)$/;
const WANTED_FILE =
  /^(name|pwm\d+|fan\d+_(input|min|alarm|min_alarm|fault|enable|label)|(in|power)\d+_(input|label|min|max|lcrit|crit|cap|((min|lcrit|crit)_)?alarm))$/;
/** Their fans rest when they are cool, and a read can wake them. */
const GPU_CHIP = /^(amdgpu|radeon|nouveau|i915|xe)$/;
const SUPPLY_CHIP = /psu|crps|cffps/;

type Files = Map<string, string>;

/** Collects sensors from lines of `path:value`, as `grep -r .` prints them. */
export class HwmonListing {
  /** Whether a value has been left out for the limit. */
  isOverfull = false;
  readonly #chips = new Map<string, Files>();
  #values = 0;

  /** Returns whether the line is from hwmon. */
  read(line: string): boolean {
    if (line.length > LONGEST_LINE || !line.includes('hwmon')) return false;
    const [, chip, file = '', value = ''] = LINE.exec(line) ?? [];
    if (!chip) return false;
    if (!WANTED_FILE.test(file)) return true;
    this.isOverfull = ++this.#values > LIMITS.sensors;
    if (this.isOverfull) return true;
    const files = this.#chips.get(chip) ?? new Map<string, string>();
    this.#chips.set(chip, files.set(file, plainLine(value, 32)));
    return true;
  }

  sensors(): PartSensor[] {
    return [...this.#chips].flatMap(([chip, files]) => sensorsOf(chip, files));
  }
}

function sensorsOf(chip: string, files: Files): PartSensor[] {
  const driver = files.get('name') ?? '';
  if (GPU_CHIP.test(driver)) return [];
  const channels = (kind: RegExp) => [
    ...new Set([...files.keys()].flatMap((file) => kind.exec(file)?.[1] ?? [])),
  ];
  const fans = channels(/^(fan\d+)_/);
  // A board's voltage regulators speak PMBus too, but have no fan.
  const isSupply =
    SUPPLY_CHIP.test(driver) || (files.get('in1_label') === 'vin' && fans.length > 0);
  const nameOf = (channel: string) => {
    const words = [driver, files.get(`${channel}_label`)].filter(Boolean).join(' ');
    return `${chip}/${channel}${words && ` (${words})`}`;
  };
  const part = isSupply ? 'supply' : 'fan';
  return [...fans, ...(isSupply ? channels(/^((?:in|power)\d+)_/) : [])].flatMap((channel) => {
    const read = (attribute: string) => numberIn(files.get(`${channel}_${attribute}`));
    const isOff = files.get(channel.replace('fan', 'pwm')) === '0';
    const sensor = fans.includes(channel) ? fan(read, { isSupply, isOff }) : rail(read, channel);
    if (!sensor) return [];
    return { name: nameOf(channel), part, state: sensor.problem ? 'failed' : 'ok', ...sensor };
  });
}

type Read = (attribute: string) => number | undefined;
type Reading = Pick<PartSensor, 'problem' | 'rpm' | 'watts'>;

/** Nothing for an empty header, or a fan that has been told to rest. */
function fan(read: Read, { isSupply = false, isOff = false }): Reading | undefined {
  const [rpm, min] = [read('input'), read('min')];
  const alarm = read('alarm') ?? read('min_alarm');
  if (read('enable') === 0 && !rpm) return undefined;
  if (read('fault') === 1) return { rpm, problem: 'reports a fault' };
  if (rpm === undefined || (rpm === 0 && isOff)) return undefined;
  // Without a limit, an alarm at 0 RPM is how an empty header reads.
  const isSlow =
    min === undefined ? alarm === 1 && (rpm > 0 || isSupply) : rpm < min && alarm !== 0;
  if (isSlow) return { rpm, problem: rpm === 0 ? 'stopped' : 'too slow' };
  return rpm > 0 ? { rpm } : undefined;
}

function rail(read: Read, channel: string): Reading {
  // Limits of 0 were never set, and every reading is past them.
  const hasLimit = (...names: string[]) => {
    const limits = names.flatMap((name) => read(name) ?? []);
    return limits.length === 0 || limits.some((limit) => limit !== 0);
  };
  const hasAlarm =
    ['min', 'lcrit', 'crit'].some((limit) => read(`${limit}_alarm`) === 1 && hasLimit(limit)) ||
    (read('alarm') === 1 && hasLimit('min', 'max', 'lcrit', 'crit', 'cap'));
  const microwatts = channel.startsWith('power') ? read('input') : undefined;
  return {
    problem: hasAlarm ? 'alarm' : undefined,
    watts: microwatts === undefined ? undefined : microwatts / 1e6,
  };
}

function numberIn(text = ''): number | undefined {
  return /^-?\d+$/.test(text) ? Number(text) : undefined;
}

/** Empty on a host whose chips show no fan and no supply. Can block on a stuck I²C bus. */
export async function readHwmonSensors(hostRoot: string): Promise<PartSensor[]> {
  const folder = join(hostRoot, 'sys/class/hwmon');
  const wanted: string[] = [];
  for (const chip of namesIn(folder)) {
    // The kernel has the name at hand, and does not ask the chip.
    const driver = (await readFile(join(folder, chip, 'name'), 'utf8').catch(() => '')).trim();
    if (GPU_CHIP.test(driver)) continue;
    const files = namesIn(join(folder, chip)).filter((file) => WANTED_FILE.test(file));
    if (SUPPLY_CHIP.test(driver) || files.some((file) => file.startsWith('fan')))
      wanted.push(...files.map((file) => `${chip}/${file}`));
  }
  const listing = new HwmonListing();
  for (const line of await readKernelFiles(folder, wanted)) listing.read(line);
  return listing.sensors();
}
