import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import { Server, ServerCredentials, type handleUnaryCall } from '@grpc/grpc-js';
import protobuf from 'protobufjs';

// The fields that gpuwarden reads, and some beside them that it has to pass over.
const { root } = protobuf.parse(`
  syntax = "proto3";
  message Devices { string resourceName = 1; repeated string ids = 2; }
  message Container { string name = 1; repeated Devices devices = 2; repeated int64 cpus = 3; }
  message Pod { string name = 1; string namespace = 2; repeated Container containers = 3; }
  message List { repeated Pod pods = 1; }
  message GetAllocatableResources { repeated Devices devices = 1; repeated int64 cpus = 2; }
`);

type Method = 'List' | 'GetAllocatableResources';

/** The kubelet's pod-resources socket, served by a real gRPC library. */
export async function servePodResources(
  socket: string,
  answers: Record<Method, () => object>,
): Promise<Server> {
  const server = new Server();
  for (const [method, answer] of Object.entries(answers)) {
    const reply = root.lookupType(method);
    const handle: handleUnaryCall<unknown, object> = (_, respond) => respond(null, answer());
    server.register(
      `/v1.PodResourcesLister/${method}`,
      handle,
      (message: object) => Buffer.from(reply.encode(reply.fromObject(message)).finish()),
      () => ({}),
      'unary',
    );
  }
  mkdirSync(dirname(socket), { recursive: true });
  await promisify(server.bindAsync.bind(server))(
    `unix:${socket}`,
    ServerCredentials.createInsecure(),
  );
  return server;
}
