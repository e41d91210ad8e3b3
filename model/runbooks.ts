/** Text between backticks is code. */
export interface Runbook {
  meaning: string;
  impact: string;
  diagnosis: string;
  mitigation: string;
}

const EXPLAIN_NODE = "Open the alert's `status_url`, or run `gpuwarden explain NODE`.";
const EXPLAIN_RESOURCE = "Open the alert's `status_url`, or run `gpuwarden explain RESOURCE`.";

/** One for each alert. The status page serves them, and the manual has them too. */
export const RUNBOOKS = {
  GpuwardenGpuLost: {
    meaning: 'A GPU no longer answers on its bus, or is gone from its node.',
    impact:
      "Its pods are evicted, unless the mode, a switch or a brake holds that back. The node's other GPUs keep running.",
    diagnosis: `${EXPLAIN_NODE} It has the kernel's line, the pods that were evicted, the serial, and any swap or reboot under way.`,
    mitigation:
      'Reboot the node once its other work allows; its condition `GpuRebootRequired` asks for that. If the GPU stays away, check its seating, riser and power. A fabric GPU is swapped without you, if the pool has another.',
  },
  GpuwardenNodeNeedsReboot: {
    meaning:
      'A reset has failed or cannot succeed on this host, the driver asks for a reboot, or an NVSwitch has failed.',
    impact: 'One GPU, or all of the node, stay out of service until then.',
    diagnosis: `${EXPLAIN_NODE} The Node's condition \`GpuRebootRequired\` says what blocks a reset, and the cure. With \`--reboot-command\`, a Reboot operation names what blocks the drain.`,
    mitigation:
      'Remove what blocks the drain, or drain and reboot the node yourself. The holds end once the GPUs read well.',
  },
  GpuwardenGpusMissing: {
    meaning:
      'A node shows fewer GPUs than `--expected-gpus`, and gpuwarden has never seen the others.',
    impact: 'The node has less capacity, and work that needs all its GPUs cannot run there.',
    diagnosis:
      'On the node, compare `lspci -d 10de:` with `nvidia-smi -L`, and read the kernel log from the boot.',
    mitigation:
      'Have the missing GPU reseated or replaced. If the node is built that way, give it its own `expectedGpus` in `nodeOverrides`.',
  },
  GpuwardenFaultNotHeld: {
    meaning:
      'A node or one of its GPUs has a fault that the default policy only observes, such as a failed NVSwitch manager or a vGPU without a licence.',
    impact: 'Pods still get its GPUs, and may fail or run slowly there.',
    diagnosis: `${EXPLAIN_NODE} The finding has the driver's own words, and the next step.`,
    mitigation:
      'Follow that step. To keep pods away meanwhile, run `gpuwarden drain NODE`. To hold such GPUs in future, give the reason an action in the `policy` setting.',
  },
  GpuwardenGpuHeldTooLong: {
    meaning: 'A finding has kept a GPU out of service for hours, and no other alert says why.',
    impact: 'The GPU is wasted, and counts against the budget for further faults.',
    diagnosis: `${EXPLAIN_NODE} Each hold says what would release it, and a reset names the pod or process that it waits for.`,
    mitigation:
      'Do what the hold asks. To overrule it, run `gpuwarden undrain UUID`; while parts are on order, `gpuwarden silence UUID --for 7d`.',
  },
  GpuwardenDrainBlocked: {
    meaning: 'A pod that should leave a held GPU is still there.',
    impact: 'It runs on a GPU that is faulty or due for maintenance, and the repair waits for it.',
    diagnosis: `${EXPLAIN_NODE} The Evict operation names the pod and the cause: a PodDisruptionBudget, a toleration, \`gpuwarden.dev/finish-within\`, or a pod that does not end.`,
    mitigation:
      "Ask the pod's owner to move it, or delete it. One that stays Terminating on a lost GPU goes only with a reboot.",
  },
  GpuwardenRepeatOffender: {
    meaning: 'A GPU has had too many hardware faults within `--repeat-window`.',
    impact: 'It stays out of service on any node, and is not reset, until a person releases it.',
    diagnosis:
      "Open the alert's `status_url`, or run `gpuwarden explain UUID`. With `-o json` it has the serial, VBIOS, counters and kernel lines of each incident.",
    mitigation:
      'Return the GPU to its vendor with that evidence. If the cause lay elsewhere, run `gpuwarden undrain UUID`.',
  },
  GpuwardenBrakeBiting: {
    meaning: 'More GPUs are failing than the budget or the eviction rate lets gpuwarden act on.',
    impact: 'Faulty GPUs stay schedulable, or keep their pods.',
    diagnosis:
      'Open the status page, or run `gpuwarden status`. One reason on many nodes points to a common cause, such as a driver, cooling or a custom check, and not to the GPUs.',
    mitigation:
      'For a common cause, mend it, and meanwhile run `gpuwarden silence --reason REASON --for 4h`. For real faults, repair held GPUs, or raise `--budget-gpus` or `--eviction-nodes`.',
  },
  GpuwardenTaintsNotEnforced: {
    meaning: 'A GPU is held, yet pods can still get it.',
    impact: 'New work can land on a bad GPU.',
    diagnosis:
      "The label `cause` says why. `NoDeviceName`: no plugin has ever offered the GPU. `NotWritten`: the API server refuses the rule or cordon, and the controller's log has its answer. `Ignored`: a later claim was given the GPU despite its rule, so the scheduler's feature gate is off.",
    mitigation:
      "Start the node's plugin, mend the permission or admission policy, or set `DRADeviceTaints` on the scheduler. Until then, `--cordoning all` takes whole nodes out.",
  },
  GpuwardenPodStuck: {
    meaning:
      "The kubelet has long failed to prepare a pod's GPU, and gpuwarden has not removed the pod.",
    impact: 'The pod stays Pending, and keeps its GPU from others.',
    diagnosis: `${EXPLAIN_NODE} The finding has the error. The label \`cause\` blames the \`Driver\`, the \`Claim\` or the \`Device\`. An error that explains nothing counts as the driver's, or as the claim's if that has a configuration.`,
    mitigation:
      "Mend NVIDIA's DRA plugin on the node, or have the pod's owner mend the claim. If the plugin does not know the device's name, delete the pod. For `Device`, see what defers the hold, or delete the pod.",
  },
  GpuwardenStaleEviction: {
    meaning:
      'Kubernetes has evicted a pod for a NoExecute taint that no rule or slice has any more. Version 1.34 can do that after a restart of the API server.',
    impact:
      'The GPU is well, but each new pod on it would end at once. It is tainted, unless the mode, a switch or a brake holds that back.',
    diagnosis:
      'Run `gpuwarden explain UUID`, which names the pod. Such a pod ends with the reason `DeletionByDeviceTaintManager`.',
    mitigation:
      'Restart kube-controller-manager, then run `gpuwarden undrain UUID`. On a managed control plane, ask the provider for the restart. `--evict-by-rule=false` keeps it from happening again.',
  },
  GpuwardenPluginRestartWaiting: {
    meaning: "A GPU has been repaired, but NVIDIA's plugin still marks it and cannot be restarted.",
    impact: 'The GPU, and perhaps others of the node, get no pods.',
    diagnosis: `${EXPLAIN_NODE} The PluginRestart operation says what it waits for.`,
    mitigation: "Mend that, or delete the plugin's pod on the node yourself.",
  },
  GpuwardenDetachStuck: {
    meaning: 'A detach has gone on for too long. The label `step` says where it waits.',
    impact: 'The GPU gets no new work, and is not back in the pool.',
    diagnosis: `${EXPLAIN_RESOURCE} It names the blocker: the claim or pod at \`WaitForClaims\`, the process and its pid at \`WaitForHolders\`, or the answer of the host's tool or the fabric.`,
    mitigation:
      'Let the work finish or set `force_detach: true` on the request, or stop the process. For a dead node, power it off. The detach goes on by itself.',
  },
  GpuwardenAttachStuck: {
    meaning: 'An attach has gone on for too long. The label `step` says where it waits.',
    impact: 'The request lacks a GPU, so its pods may be Pending.',
    diagnosis: `${EXPLAIN_RESOURCE} It has the fabric's answer at \`AttachOnFabric\`, the driver's state at \`WaitForHost\`, the finding at \`Check\` and the plugin's state at \`Publish\`.`,
    mitigation:
      'Mend what it names; the attach is retried by itself. To give up, lower the size of the request.',
  },
  GpuwardenFabricManagerDown: {
    meaning: 'The fabric manager does not answer, or refuses the credentials.',
    impact: 'No attach, detach or swap starts. Attached GPUs and their work are not affected.',
    diagnosis:
      "The controller's log has the error, under `the fabric manager is unreachable`. In `gpuwarden_fabric_request_errors_total`, `NoReply` is the network or TLS, and a `Refused` login is the credentials.",
    mitigation:
      'Restore the service or the route to it, or correct the Secret `credentials` or the CA bundle. The controller needs no restart.',
  },
  GpuwardenPoolEmpty: {
    meaning: 'An attach or a swap waits, since the pool has no good GPU of its model.',
    impact: 'A request stays short of GPUs, and a bad GPU stays attached until it can be replaced.',
    diagnosis:
      'Open the status page, or run `gpuwarden status`. The Attach operations say whether the pool is empty, or has only GPUs that are known to be bad.',
    mitigation:
      'Add GPUs to the pool, shrink another request, or release a repaired GPU with `gpuwarden undrain UUID`.',
  },
  GpuwardenOrphanDevice: {
    meaning: "The fabric lists a GPU on a node's machine that no ComposableResource records.",
    impact: 'It is missing from the pool, and no request will give it back.',
    diagnosis: `${EXPLAIN_NODE} Find out who attached it.`,
    mitigation:
      'Detach it on the fabric once it is idle, or set `--orphans detach`. If it is meant to be there, silence the node.',
  },
  GpuwardenActiveCheckFailing: {
    meaning:
      'GPUs fail an ActiveCheck (`fail`), its tool cannot run (`error`), or the check itself is `refused`.',
    impact:
      'With the reaction `Comment`, a failing GPU still gets work. With the other two, nothing is being tested.',
    diagnosis:
      'Run `kubectl describe activecheck CHECK`. It has the GPUs, the end of their output, and why a check is refused.',
    mitigation:
      'For `fail`, run `gpuwarden drain UUID` and have the GPU inspected. Otherwise mend the spec or the image. Then run `gpuwarden run CHECK`.',
  },
  GpuwardenActiveCheckOverdue: {
    meaning: 'GPUs are due for an ActiveCheck, and none of its runs has ended for a day.',
    impact: 'Faults that only the test would find go unseen.',
    diagnosis: 'Run `kubectl get activecheck CHECK -o wide`, which says what the GPUs wait for.',
    mitigation:
      'For `InUse`, wait or free a GPU. For `NodeClosed`, add the taint to `toleratedTaints`. For `Dependency`, mend the other check.',
  },
  GpuwardenAgentSilent: {
    meaning: "A node's agent has stopped renewing its Lease.",
    impact:
      'Faults there go unseen, and its resets, attaches and detaches wait. Nothing is taken out or put back.',
    diagnosis: "Run `kubectl get node NODE`. If the node is up, read its agent's log.",
    mitigation:
      'Bring the node or the agent back. For a node that has gone for good, delete the Node.',
  },
  GpuwardenAgentBlind: {
    meaning:
      'An agent runs, but cannot read a GPU, the kernel log, the PCI bus or the kubelet, or a driver upgrade has overrun. A finding that only another release knows counts too.',
    impact: 'Faults there can go unseen, and held GPUs are not put back.',
    diagnosis: `${EXPLAIN_NODE} Each finding has its error and the next step.`,
    mitigation:
      'Give the agent the access that it lacks, or mend the driver. An nvidia-smi that stays hung needs a reboot.',
  },
  GpuwardenPausedTooLong: {
    meaning: 'A GpuPause has been in force for hours.',
    impact: 'No fault is acted on, and no attach or detach starts, in the whole fleet.',
    diagnosis:
      'Run `kubectl get gpupauses` for its comment, and `gpuwarden status` for what has piled up.',
    mitigation:
      'Run `gpuwarden resume`. To leave out only some nodes or reasons, silence those first.',
  },
  GpuwardenObjectUnreadable: {
    meaning:
      'A stored object does not have the shape that this release expects, as after a rollback.',
    impact:
      'Nothing is done for that object. A GPU keeps its rules and its cordon, and gets no new hold. Other GPUs are looked after as usual.',
    diagnosis: "`gpuwarden status` and the controller's log name the field that is wrong.",
    mitigation:
      "Go back to the release that wrote it, or correct the field with `kubectl edit`, adding `--subresource=status` for a status. Deleting a Gpu also works, but forgets the GPU's holds.",
  },
  GpuwardenCacheStale: {
    meaning: 'The leader cannot keep up one watch that only part of its work needs.',
    impact:
      'Without `events`, stuck pods go unseen, and without `other-rules`, stale evictions. Without `activechecks`, `jobs` or `pods`, no active check runs; repaired GPUs also wait for the first, and resets and detaches for the second. Without `agentpools` or `daemonsets`, pools are not updated.',
    diagnosis: "The controller's log has the watch's error.",
    mitigation:
      'Restore its right to list and watch that kind. If a list of Events times out, find what writes so many.',
  },
  GpuwardenNoLeader: {
    meaning:
      'No controller reports on the fleet, or the one that leads cannot watch the API server.',
    impact:
      'No fault is acted on, no hold ends, and most other alerts cannot fire. Taints and cordons stay as they are.',
    diagnosis:
      "Check that Prometheus scrapes the controller, and read the controller's log. `gpuwarden_cache_fresh` says which watch has failed.",
    mitigation:
      'Start the controller, or restore its access to the API server. After an upgrade, apply `gpuwarden crds` and `gpuwarden rbac` again.',
  },
} satisfies Record<string, Runbook>;

export type AlertName = keyof typeof RUNBOOKS;
