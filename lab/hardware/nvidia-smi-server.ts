// Node takes ten times as long to start as bash does, and agents run nvidia-smi many times a second.
// So the lab answers plain queries itself. Changes and misbehaviour still get a process of their own.
import { rmSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { createInterface } from 'node:readline';
import { LOOPBACK } from '../processes/ports.ts';
import type { HostTree } from './host-tree.ts';
import { answer } from './nvidia-smi-commands.ts';

const PORT_FILE = 'smi/port';
const QUERY = /^(--query-|--help-query-gpu|-L|-q|nvlink)/;

/** Installs the host's nvidia-smi, which runs `program` for whatever the lab does not answer. */
export function installNvidiaSmi(tree: HostTree, program: string): string {
  const launcher = `#!/usr/bin/env bash
if { read -r port < ${quoted(tree.path(PORT_FILE))} && exec 3<> "/dev/tcp/${LOOPBACK}/$port"; } 2> /dev/null; then
  echo "$*" >&3
  read -r code <&3 && { read -r -N 10000000 output <&3; printf %s "$output"; exit "$code"; }
fi
exec node ${quoted(program)} "$@" 3>&-
`;
  tree.write('smi/nvidia-smi', launcher, 0o755);
  return tree.path('smi/nvidia-smi');
}

/** Returns what stops it. */
export function answerQueries(tree: HostTree): () => void {
  const server = createServer((socket) => {
    createInterface(socket)
      .on('error', () => undefined)
      .once('line', (line) => socket.end(replyTo(tree, line.split(' '))));
  });
  server.unref().listen(0, LOOPBACK, () => {
    tree.write(PORT_FILE, `${(server.address() as AddressInfo).port}\n`);
  });
  return () => {
    rmSync(tree.path(PORT_FILE), { force: true });
    server.close();
  };
}

function replyTo(tree: HostTree, args: string[]): string {
  const { hang, failure, stallAfter } = tree.behaviour;
  const isPlain = !hang && !failure && !stallAfter && !tree.read('sys/bus/pci/rescan');
  if (!isPlain || !QUERY.test(args[0] ?? '')) return '';
  tree.recordSmiCall(args);
  const { exitCode, output } = answer(tree, args);
  return `${exitCode}\n${output}\n`;
}

function quoted(path: string): string {
  return `'${path.replaceAll("'", `'\\''`)}'`;
}
