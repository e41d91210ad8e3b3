// The code between a fault's report and its rule. It is loaded first, so as to be compiled ahead.
import { compileSchemaOf } from '../adapters/kube/parse-object.ts';
import { GPU_NODES } from '../model/resources/gpu-node.ts';
import './node/reconcile-node.ts';

compileSchemaOf(GPU_NODES);
