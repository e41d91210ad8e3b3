import { statSync } from 'node:fs';
import { open, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { pack } from 'tar-stream';
import { clock } from '../../model/clock.ts';
import { attempt, codeOf, messageOf, UsageError } from '../../model/errors.ts';
import { isoTime } from '../../model/time.ts';
import { clientFor, type ClusterChoice } from '../connect.ts';
import { safe } from '../terminal.ts';
import { bugReportLines, bundleFiles, LEFT_OUT } from './files.ts';
import { readGpuRecord } from './read-record.ts';
import { forVendor } from './vendor-record.ts';

export async function bundle(text: string, output: string, choice: ClusterChoice): Promise<void> {
  const record = forVendor(await readGpuRecord(clientFor(choice), text));
  const at = isoTime(clock.now());
  const { uuid, serial = 'not known' } = record.identity;
  const name = `${uuid.replace(/[^\w-]/g, '_').slice(0, 12)}-${at.replace(/[-:]|\.\d+/g, '')}`;
  const isFolder = output.endsWith('/') || attempt(() => statSync(output).isDirectory());
  const path = isFolder ? join(output, `${name}.tar.gz`) : output;
  const files = bundleFiles(record, at);
  await writeNew(path, await archiveOf(name, files));

  for (const gap of record.gaps) process.stderr.write(`gpuwarden: ${safe(gap)}\n`);
  const lines = [
    `Wrote ${path}`,
    `GPU: ${uuid}. Serial: ${serial}. Incidents: ${record.incidents.length}.`,
    `Files: ${Object.keys(files).join(', ')}`,
    ...bugReportLines(record).map((line) => `Bug report, not in the archive: ${line}`),
    LEFT_OUT,
  ];
  process.stdout.write(`${lines.map(safe).join('\n')}\n`);
}

async function archiveOf(folder: string, files: Record<string, string>): Promise<Buffer> {
  const archive = pack();
  for (const [name, text] of Object.entries(files))
    archive.entry({ name: `${folder}/${name}` }, text);
  archive.finalize();
  const chunks: Uint8Array[] = [];
  for await (const chunk of archive) chunks.push(chunk as Uint8Array);
  return gzipSync(Buffer.concat(chunks));
}

async function writeNew(path: string, content: Buffer): Promise<void> {
  const refuse = (error: unknown) => {
    const cause = codeOf(error) === 'EEXIST' ? 'it exists already' : messageOf(error);
    return new UsageError(safe(`cannot write ${path}: ${cause}; give another path with --output`));
  };
  const file = await open(path, 'wx').catch((error) => Promise.reject(refuse(error)));
  try {
    await file.writeFile(content);
  } catch (error) {
    await rm(path, { force: true });
    throw refuse(error);
  } finally {
    await file.close();
  }
}
