import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import { Server, ServerCredentials, type handleUnaryCall } from '@grpc/grpc-js';
import type { Type } from 'protobufjs';

export interface GrpcMethod {
  path: string;
  request?: Type;
  reply: Type;
  answer: (request: object) => object;
}

export async function serveGrpc(socket: string, methods: GrpcMethod[]): Promise<Server> {
  const server = new Server();
  for (const { path, request, reply, answer } of methods) {
    const handle: handleUnaryCall<object, object> = (call, respond) =>
      respond(null, answer(call.request));
    server.register(
      path,
      handle,
      (message: object) => Buffer.from(reply.encode(reply.fromObject(message)).finish()),
      (bytes): object => request?.decode(bytes) ?? {},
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
