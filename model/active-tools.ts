/** What a check asks for beyond the Pod Security level `restricted`, in a container's words. */
export interface SecurityContext {
  runAsNonRoot?: boolean;
  runAsUser?: number;
  runAsGroup?: number;
  capabilities?: { add?: string[] };
}

/** What a ready definition fills in. Where the tool's makers publish no image, there is none. */
export interface ToolDefinition {
  scope: 'Gpu' | 'Node';
  image?: string;
  command?: string[];
  args?: string[];
  fewestGpus?: number;
  securityContext?: SecurityContext;
}

/** A server and its client on one adapter, for each adapter in turn. */
function loopbackTest(program: string): ToolDefinition {
  const run = `${program} --report_gbits -F -d "$device"`;
  const script = [
    'for device in ${IB_DEVICES:-mlx5_0}; do',
    `  ${run} > /dev/null &`,
    '  sleep "${IB_SERVER_WAIT:-3}"',
    `  ${run} localhost || exit`,
    '  wait',
    'done',
  ];
  // An added capability has no effect for any other user than root.
  const securityContext = { runAsNonRoot: false, capabilities: { add: ['IPC_LOCK'] } };
  return { scope: 'Node', command: ['sh', '-c', script.join('\n')], securityContext };
}

const DEFINITIONS = {
  'dcgmi-diag': {
    scope: 'Gpu',
    image: 'nvcr.io/nvidia/cloud-native/dcgm:4.4.2-1-ubuntu22.04',
    command: ['sh', '-c', 'nv-hostengine && exec dcgmi diag -j -r "${DCGM_LEVEL:-2}"'],
    // The host engine expects to be root.
    securityContext: { runAsNonRoot: false },
  },
  'gpu-fryer': { scope: 'Gpu', image: 'ghcr.io/huggingface/gpu-fryer:1.1.0', args: ['60'] },
  'cuda-samples': { scope: 'Gpu', image: 'nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0' },
  nvbandwidth: {
    scope: 'Gpu',
    command: ['nvbandwidth', '-t', 'host_to_device_memcpy_ce', 'device_to_host_memcpy_ce'],
  },
  'nccl-all-reduce': {
    scope: 'Node',
    command: ['all_reduce_perf', '-b', '512M', '-e', '8G', '-f', '2', '-g', '$(GPU_COUNT)'],
    fewestGpus: 2,
  },
  'ib-write-bw': loopbackTest('ib_write_bw'),
  'ib-write-lat': loopbackTest('ib_write_lat'),
} satisfies Record<string, ToolDefinition>;

export type Tool = keyof typeof DEFINITIONS;
export const TOOLS = Object.keys(DEFINITIONS) as [Tool, ...Tool[]];

export function definitionOf(tool: Tool | undefined): ToolDefinition {
  return tool ? DEFINITIONS[tool] : { scope: 'Gpu' };
}
