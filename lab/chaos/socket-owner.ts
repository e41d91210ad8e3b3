import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import type { Socket } from 'node:net';

const COLUMNS = { local: 1, remote: 2, inode: 9 };

/** Whether this process has the other end of a connection on loopback. */
export function isPeerOf(pid: number, { localPort = 0, remotePort = 0 }: Socket): boolean {
  const hasPort = (address = '', port: number) => parseInt(address.slice(-4), 16) === port;
  const inode = readFileSync('/proc/net/tcp', 'utf8')
    .split('\n')
    .map((line) => line.trim().split(/\s+/))
    .find(
      (row) => hasPort(row[COLUMNS.local], remotePort) && hasPort(row[COLUMNS.remote], localPort),
    )?.[COLUMNS.inode];
  const folder = `/proc/${pid}/fd`;
  return unlessGone(() => readdirSync(folder))?.some(isIt) ?? false;

  function isIt(descriptor: string): boolean {
    return unlessGone(() => readlinkSync(`${folder}/${descriptor}`)) === `socket:[${inode}]`;
  }
}

/** A process can end, or close a file, at any time. */
function unlessGone<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
