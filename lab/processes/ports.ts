import { randomInt } from 'node:crypto';
import { createServer, type Server } from 'node:net';

export const LOOPBACK = '127.0.0.1';

// Below the range from which the kernel gives ports to outgoing connections.
const FIRST_PORT = 20_000;
const BLOCK_SIZE = 200;
const BLOCKS = 60;

/** Loopback ports for one lab. It listens on its block's first port, which keeps other labs out. */
export class Ports {
  readonly #claim: Server;
  readonly #last: number;
  #next: number;

  static async claim(): Promise<Ports> {
    const offset = randomInt(BLOCKS);
    for (let block = 0; block < BLOCKS; block++) {
      const first = FIRST_PORT + ((offset + block) % BLOCKS) * BLOCK_SIZE;
      const claim = await tryToListen(first);
      if (claim) return new Ports(claim, first);
    }
    throw new Error(`no free block of ports from ${FIRST_PORT} on`);
  }

  private constructor(claim: Server, first: number) {
    this.#claim = claim;
    this.#next = first + 1;
    this.#last = first + BLOCK_SIZE - 1;
  }

  async take(): Promise<number> {
    while (this.#next <= this.#last) {
      const port = this.#next++;
      const probe = await tryToListen(port);
      if (!probe) continue;
      await new Promise((resolve) => probe.close(resolve));
      return port;
    }
    throw new Error('the lab has run out of ports');
  }

  release(): void {
    this.#claim.close();
  }
}

function tryToListen(port: number): Promise<Server | undefined> {
  return new Promise((resolve) => {
    const server = createServer((socket) => socket.destroy());
    server.once('error', () => resolve(undefined));
    server.listen(port, LOOPBACK, () => resolve(server));
  });
}
