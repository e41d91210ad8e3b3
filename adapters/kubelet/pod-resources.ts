// The kubelet's gRPC service v1.PodResourcesLister. Its two calls need no gRPC library in each agent.
import { connect } from 'node:http2';
import { connect as connectSocket } from 'node:net';
import { BinaryReader, WireType } from '@bufbuild/protobuf/wire';
import { LIMITS, limitText } from '../../model/limits.ts';
import { isPluginResource } from '../../model/resources/core.ts';

const FRAME_HEADER_BYTES = 5;

const FIELD = {
  list: { pods: 1 },
  allocatable: { devices: 1 },
  pod: { name: 1, namespace: 2, containers: 3 },
  container: { devices: 2 },
  devices: { resourceName: 1, ids: 2 },
};

export interface PodDevices {
  namespace: string;
  name: string;
  /** As NVIDIA's device plugin names them. */
  ids: string[];
}

/** Says whether these devices of a resource are GPUs. */
export type GpuTest = (resource: string, ids: string[]) => boolean;

export async function listPodDevices(
  socket: string,
  timeoutMs: number,
  areGpus?: GpuTest,
): Promise<PodDevices[]> {
  return decodePodDevices(await call(socket, 'List', timeoutMs), areGpus);
}

export function decodePodDevices(reply: Uint8Array, areGpus?: GpuTest): PodDevices[] {
  return valuesOf(reply, FIELD.list.pods).map((pod) => ({
    namespace: textsOf(pod, FIELD.pod.namespace)[0] ?? '',
    name: textsOf(pod, FIELD.pod.name)[0] ?? '',
    ids: valuesOf(pod, FIELD.pod.containers)
      .flatMap((container) => valuesOf(container, FIELD.container.devices))
      .flatMap((devices) => gpuIdsOf(devices, areGpus)),
  }));
}

export async function listAllocatable(
  socket: string,
  timeoutMs: number,
  areGpus?: GpuTest,
): Promise<string[]> {
  const reply = await call(socket, 'GetAllocatableResources', timeoutMs);
  return valuesOf(reply, FIELD.allocatable.devices).flatMap((devices) =>
    gpuIdsOf(devices, areGpus),
  );
}

function gpuIdsOf(devices: Uint8Array, areGpus: GpuTest = isPluginResource): string[] {
  const [resource = ''] = textsOf(devices, FIELD.devices.resourceName);
  const ids = textsOf(devices, FIELD.devices.ids);
  return areGpus(resource, ids) ? ids : [];
}

function textsOf(message: Uint8Array, field: number): string[] {
  return valuesOf(message, field).map((bytes) => Buffer.from(bytes).toString());
}

function valuesOf(message: Uint8Array, field: number): Uint8Array[] {
  const reader = new BinaryReader(message);
  const values: Uint8Array[] = [];
  while (reader.pos < reader.len) {
    const [number, type] = reader.tag();
    if (number === field && type === WireType.LengthDelimited) values.push(reader.bytes());
    else reader.skip(type, number);
  }
  return values;
}

/** A connection for each call, since a kubelet that restarts replaces its socket. */
async function call(socket: string, method: string, timeoutMs: number): Promise<Uint8Array> {
  const session = connect('http://localhost', { createConnection: () => connectSocket(socket) });
  // The stream gets the same error.
  session.on('error', () => undefined);
  const timer = setTimeout(
    () => session.destroy(new Error(`no answer within ${timeoutMs / 1000}s`)),
    timeoutMs,
  );
  try {
    const stream = session.request({
      ':method': 'POST',
      ':path': `/v1.PodResourcesLister/${method}`,
      'content-type': 'application/grpc',
      te: 'trailers',
    });
    // A refusal has its status among the headers, and an answer among the trailers.
    const outcome: Record<string, unknown> = {};
    for (const event of ['response', 'trailers'])
      stream.on(event, (headers: object) => Object.assign(outcome, headers));
    stream.end(Buffer.alloc(FRAME_HEADER_BYTES));

    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (size > LIMITS.kubeletReplySize)
        throw new Error(`the answer is larger than the limit of ${limitText('kubeletReplySize')}`);
      chunks.push(chunk);
    }
    const { 'grpc-status': status = 'missing', 'grpc-message': message = '' } = outcome;
    if (status !== '0') throw new Error(`gRPC status ${String(status)} ${String(message)}`);
    return Buffer.concat(chunks).subarray(FRAME_HEADER_BYTES);
  } finally {
    clearTimeout(timer);
    session.destroy();
  }
}
