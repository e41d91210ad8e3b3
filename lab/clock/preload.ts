// Loaded into a process before its own code. It shifts Date by the milliseconds in a file.
import { readFileSync } from 'node:fs';

const POLL_MS = 100;
const shiftFile = process.env.LAB_CLOCK_FILE ?? '';
const readShift = () => Number(readFileSync(shiftFile, 'utf8'));

// The process's children keep the true time.
delete process.env.NODE_OPTIONS;

let shiftMs = readShift();
setInterval(() => (shiftMs = readShift()), POLL_MS).unref();

const trueNow = Date.now;
Date.now = () => trueNow() + shiftMs;
globalThis.Date = new Proxy(Date, {
  construct: (TrueDate, args, subclass) =>
    Reflect.construct(TrueDate, args.length > 0 ? args : [Date.now()], subclass) as Date,
});
