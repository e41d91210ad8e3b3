import { createGunzip } from 'node:zlib';

/** Deflate expands up to a thousandfold, so this bounds what is held at once. */
const SLICE_BYTES = 4096;

/** Unpacks a gzip stream of one or more members. What precedes a cut, or a damaged slice, is given first. */
export async function* gunzip(packed: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const stream = createGunzip({ chunkSize: 64 * 1024 });
  const unpacked: Buffer[] = [];
  let failure: Error | undefined;
  let wake = () => {};
  stream.on('data', (chunk: Buffer) => unpacked.push(chunk));
  stream.on('error', (error) => (failure = error));
  stream.on('close', () => wake());

  async function* after(step: (done: () => void) => void): AsyncGenerator<Buffer> {
    // zlib ends by itself at padding after the last member.
    if (!stream.closed) await new Promise<void>((resolve) => step((wake = resolve)));
    yield* unpacked.splice(0);
    if (failure) throw failure;
  }

  try {
    for await (const chunk of packed) {
      for (let start = 0; start < chunk.length; start += SLICE_BYTES) {
        const slice = chunk.subarray(start, start + SLICE_BYTES);
        yield* after((done) => stream.write(slice, () => done()));
      }
    }
    yield* after(() => stream.end());
  } finally {
    stream.destroy();
  }
}
