import type { Server } from '@grpc/grpc-js';
import protobuf from 'protobufjs';
import { serveGrpc } from './grpc-server.ts';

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
export function servePodResources(
  socket: string,
  answers: Record<Method, () => object>,
): Promise<Server> {
  const methods = Object.entries(answers).map(([method, answer]) => ({
    path: `/v1.PodResourcesLister/${method}`,
    reply: root.lookupType(method),
    answer,
  }));
  return serveGrpc(socket, methods);
}
