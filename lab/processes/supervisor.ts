import { spawn, type ChildProcess, type SpawnOptions } from 'node:child_process';
import { closeSync, mkdirSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { builtFile } from '../built-file.ts';
import { HopelessError, waitFor } from '../wait-for.ts';
import { killGroup } from './kill-group.ts';

const PASSED_VARIABLES = ['PATH', 'LANG', 'TZ', 'LD_LIBRARY_PATH', 'GOMAXPROCS'];

/** Nothing else of the user's reaches the lab: not their kubeconfig, and not their gpuwarden settings. */
const passedVariables = () =>
  Object.fromEntries(PASSED_VARIABLES.map((variable) => [variable, process.env[variable]]));

export interface StartOptions {
  env?: Record<string, string>;
  /** Open files that the process inherits. */
  holding?: number[];
  argv0?: string;
}

/** One process of the lab, in a process group of its own. */
export class LabProcess {
  readonly name: string;
  readonly pid: number;
  readonly logFile: string;
  /** Resolves with the exit code, or null after a signal. */
  readonly exited: Promise<number | null>;
  hasExited = false;
  readonly #child: ChildProcess;

  constructor(name: string, child: ChildProcess & { pid: number }, logFile: string) {
    this.name = name;
    this.#child = child;
    this.pid = child.pid;
    this.logFile = logFile;
    this.exited = new Promise((resolve) => {
      child.once('exit', (code) => {
        this.hasExited = true;
        killGroup(this.pid);
        resolve(code);
      });
    });
  }

  output(): string {
    return readFileSync(this.logFile, 'utf8');
  }

  signal(name: NodeJS.Signals): void {
    // Unlike process.kill, it takes a child that has ended and not yet been reported.
    this.#child.kill(name);
  }

  stop(name: NodeJS.Signals = 'SIGKILL'): Promise<number | null> {
    this.signal(name);
    return this.exited;
  }

  /** Waits for a sign of life, and fails with the end of the log if the process dies first. */
  async until(what: string, probe: () => unknown, signal?: AbortSignal): Promise<void> {
    const whileAlive = () => {
      if (!this.hasExited) return probe();
      throw new HopelessError(
        `${this.name} ended early:\n${this.output().split('\n').slice(-8).join('\n')}`,
      );
    };
    await waitFor(`${this.name} ${what}`, whileAlive, { signal, timeoutMs: 120_000 });
  }
}

/** Starts the lab's processes, and sees to it that none of them outlives the lab. */
export class Supervisor {
  readonly logFolder: string;
  readonly #folder: string;
  readonly #reaper: ChildProcess;
  readonly #reaped: Promise<unknown>;
  readonly #running = new Set<LabProcess>();
  readonly #startCounts = new Map<string, number>();
  #isStopping = false;

  /** The folder is deleted at the end. */
  constructor(folder: string) {
    this.#folder = folder;
    this.logFolder = join(folder, 'logs');
    mkdirSync(this.logFolder);
    this.#reaper = spawn(process.execPath, [builtFile('lab-reaper'), folder], {
      detached: true,
      env: passedVariables(),
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    this.#reaper.stdin?.on('error', () => undefined);
    this.#reaped = new Promise((resolve) => this.#reaper.once('exit', resolve));
  }

  start(
    name: string,
    program: string,
    args: string[],
    { env, holding = [], argv0 }: StartOptions = {},
  ): LabProcess {
    if (this.#isStopping) throw new Error('the lab is stopping');
    const count = (this.#startCounts.get(name) ?? 0) + 1;
    this.#startCounts.set(name, count);
    const logFile = join(this.logFolder, count === 1 ? `${name}.log` : `${name}.${count}.log`);
    const log = openSync(logFile, 'a');
    const options: SpawnOptions = {
      argv0,
      cwd: this.#folder,
      detached: true,
      // Go's programs are short of processors here, and not of memory.
      env: { ...passedVariables(), HOME: this.#folder, GOGC: '300', ...env },
      stdio: ['pipe', log, log, ...holding],
    };
    const child = spawn(program, args, options).on('error', () => undefined);
    closeSync(log);
    if (child.pid === undefined) throw new Error(`cannot start ${program}`);

    const started = new LabProcess(name, child as ChildProcess & { pid: number }, logFile);
    this.#running.add(started);
    this.#reaper.stdin?.write(`+${started.pid}\n`);
    void started.exited.then(() => {
      this.#running.delete(started);
      this.#reaper.stdin?.write(`-${started.pid}\n`);
    });
    return started;
  }

  async stopAll(): Promise<void> {
    this.#isStopping = true;
    await Promise.all([...this.#running].map((running) => running.stop()));
    this.#reaper.stdin?.end();
    await this.#reaped;
  }
}
