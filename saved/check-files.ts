import { LineSplitter } from '../adapters/text/lines.ts';
import { BadContent } from '../adapters/text/file-bytes.ts';
import { readText } from '../adapters/text/text-file.ts';
import { observe } from '../model/finding.ts';
import { LIMITS, limitText } from '../model/limits.ts';
import type { Expectations } from '../model/settings/definitions.ts';
import { plainLine } from '../model/text.ts';
import type { Verdict } from '../checks/verdict.ts';
import { BMC_EVENT_LOG } from './bmc-event-log.ts';
import { LSPCI } from './format-reader.ts';
import { SavedEvidence, TooManyGpus } from './saved-evidence.ts';
import { KERNEL_LOG, SavedFile, SWITCH_MANAGER_LOG } from './saved-file.ts';
import type { SavedFormats } from './saved-formats.ts';

/** Judges saved logs and reports, told apart by content and joined by GPU. */
export async function checkFiles(
  paths: string[],
  vendor: SavedFormats,
  expectations: Expectations = {},
): Promise<Verdict> {
  const evidence = new SavedEvidence(expectations, vendor);
  const files: { name: string; file: SavedFile }[] = [];
  for (const path of paths) {
    const name = path === '-' ? 'standard input' : plainLine(path, 200);
    const file = new SavedFile(evidence, vendor);
    await readInto(file, path);
    files.push({ name, file });
  }

  const isLog = ({ formats }: SavedFile) =>
    formats.includes(KERNEL_LOG) || formats.includes(SWITCH_MANAGER_LOG);
  const saysNothing = evidence.isEmpty && !files.some(({ file }) => isLog(file));
  const bmcEvents = [...evidence.bmcEvents.values()];
  const hasOpenEvent = bmcEvents.some((event) => !event.isDeasserted && !event.isRedundancyBack);
  const problems = files.flatMap(({ name, file }) => {
    if (file.formats.length === 0) file.problem(vendor.nothingKnown);
    if (saysNothing && file.formats.includes(LSPCI))
      file.problem('lspci shows which GPUs are there, and not how they are');
    const isEventLog = file.formats.includes(BMC_EVENT_LOG);
    if (saysNothing && isEventLog && hasOpenEvent)
      file.problem('it does not show that each event has ended; add ipmitool sdr elist');
    if (saysNothing && !isEventLog) file.problem('it names no GPU');
    const { firstProblem } = file;
    return firstProblem ? [observe('input', 'UnrecognisedInput', `${name}: ${firstProblem}`)] : [];
  });
  const inputs = files.map(({ name, file }) => ({ name, formats: file.formats }));
  const listings = Object.values(evidence.sensors);
  const sensors = listings.length > 0 ? listings.flat() : undefined;
  return { ...evidence.verdict(problems), sensors, bmcEvents, inputs };
}

async function readInto(file: SavedFile, path: string): Promise<void> {
  const splitter = new LineSplitter(LIMITS.savedLineSize);
  // What was read before a problem still counts.
  const tolerating = async (step: () => Promise<void> | void) => {
    try {
      await step();
    } catch (error) {
      if (error instanceof BadContent) file.problem(error.problem);
      else if (error instanceof TooManyGpus)
        file.problem(`it names more than ${LIMITS.savedGpus} GPUs`);
      else throw error;
    }
  };
  await tolerating(async () => {
    for await (const text of readText(path)) {
      // A log has runs of zero bytes after a crash, and after a rotation that truncates it.
      const whole = text.includes('\0') ? text.replace(/\0+/g, '') : text;
      for (const line of splitter.push(whole)) file.read(line);
    }
  });
  if (splitter.hasCut)
    file.problem(`a line is longer than the limit of ${limitText('savedLineSize')}`);
  await tolerating(() => {
    for (const line of splitter.end()) file.read(line);
    file.end();
  });
}
