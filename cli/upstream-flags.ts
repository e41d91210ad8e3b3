// Flags of CoHDI's operator that mean nothing here. They are accepted, so that its arguments still work.
import { Option, type Command } from 'commander';

const OPTIONS = [
  '--metrics-secure [switch]',
  '--enable-http2 [switch]',
  '--zap-devel [switch]',
  '--zap-encoder <name>',
  '--zap-log-level <level>',
  '--zap-stacktrace-level <level>',
  '--zap-time-encoding <name>',
].map((flags) => new Option(flags).hideHelp());

export function acceptUpstreamFlags(command: Command): Command {
  for (const option of OPTIONS) command.addOption(option);
  return command;
}

export function upstreamFlagsIn(flags: Record<string, unknown>): string[] {
  const given = OPTIONS.filter((option) => flags[option.attributeName()] !== undefined);
  return given.map((option) => `--${option.name()}`);
}
