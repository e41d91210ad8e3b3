/** Text between backticks is code, and may have placeholders. */
export interface Runbook {
  meaning: string;
  impact: string;
  diagnosis: string;
  mitigation: string;
}

const EXPLAIN_NODE = "Open the alert's `status_url`, or run `gpuwarden explain NODE`.";
const EXPLAIN_RESOURCE = "Open the alert's `status_url`, or run `gpuwarden explain RESOURCE`.";
const WITHOUT_CLUSTER = 'Without Kubernetes, run `gpuwarden check` on the node.';
const FOLLOW_NEXT_STEP =
  'Follow that step. To keep pods away meanwhile, run `gpuwarden drain NODE --reason repair`. To stop this alert while you wait for parts, run `gpuwarden silence NODE --reason REASON --for 7d`.';

/** One for each alert. The status page serves them, and the manual has them too. */
export const RUNBOOKS = {
  GpuwardenGpuLost: {
    meaning: 'A GPU no longer answers on its bus, or is gone from its node.',
    impact:
      "Its pods are evicted, unless observe mode, a setting or a brake prevents that. The node's other GPUs keep running.",
    diagnosis: `${EXPLAIN_NODE} It shows the kernel log line, the evicted pods, the serial number, and any swap or reboot in progress.`,
    mitigation:
      'Reboot the node when its other work can be stopped. The Node has the condition `GpuRebootRequired` until then. If the GPU is still missing, check its seating, riser and power. A fabric GPU is replaced automatically, if the pool has a free one.',
  },
  GpuwardenNodeNeedsReboot: {
    meaning:
      'A reset has failed or cannot succeed on this host, or a fault needs a reboot: for example, the driver hangs or asks for one, or an NVSwitch has failed.',
    impact: 'One GPU, or all GPUs of the node, are out of service until the node reboots.',
    diagnosis: `${EXPLAIN_NODE} The Node's condition \`GpuRebootRequired\` says what blocks a reset, and how to fix that. With \`--reboot-command\`, a Reboot operation names what blocks the drain.`,
    mitigation:
      "Remove what blocks the drain, or drain and reboot the node yourself. The holds end when the GPUs' readings are good again.",
  },
  GpuwardenGpusMissing: {
    meaning:
      'A node shows fewer GPUs than `--expected-gpus`, and gpuwarden has never seen the others.',
    impact: 'The node has less capacity, and work that needs all its GPUs cannot run there.',
    diagnosis:
      'On the node, compare `lspci -d 10de:` with `nvidia-smi -L`, or for AMD `lspci -d 1002:` with `gpuwarden check`. Then read the kernel log from the boot.',
    mitigation:
      'Have the missing GPU reseated or replaced. If the node is built that way, give it its own `expectedGpus` in `nodeOverrides`.',
  },
  GpuwardenFaultNotHeld: {
    meaning:
      'A node or one of its GPUs has a fault that is only observed, such as a dead disk or a failed NVSwitch manager. In observe mode, that is any fault.',
    impact: 'Pods still get its GPUs, and may fail or run slowly there.',
    diagnosis: `${EXPLAIN_NODE} The finding shows the driver's message, and the next step.`,
    mitigation:
      'Follow that step. To keep pods away meanwhile, run `gpuwarden drain NODE --reason repair`. To hold such GPUs in future, give the reason an action in the `policy` setting.',
  },
  GpuwardenCommonCause: {
    meaning:
      'Three or more nodes got the same finding within half an hour. They probably share a cause, such as a rack, a switch or a rollout.',
    impact:
      'Work on these nodes may be slow or fail, and more nodes may follow. They have no alert of their own for this finding.',
    diagnosis:
      'Run `gpuwarden status`, or query `gpuwarden:common_cause:nodes`, to list the nodes. Look for what they share. Just after an install or an upgrade, old findings that are unrelated also begin together.',
    mitigation:
      'Fix the shared cause: cooling, power, the switch, or the last change. To keep pods away meanwhile, run `gpuwarden drain NODE --reason repair` for each node.',
  },
  GpuwardenGpuNeedsReplacing: {
    meaning:
      'A GPU has a fault that no reset or reboot repairs, such as worn-out memory or a missing power cable.',
    impact:
      'The GPU is out of service until a person acts, unless observe mode or the policy leaves it in.',
    diagnosis:
      "Open the alert's `status_url`, or run `gpuwarden explain UUID`. It shows the next step, and the serial number and evidence for the vendor.",
    mitigation:
      'Have the GPU repaired or replaced. `gpuwarden bundle UUID` packs its record for the vendor. After a repair, run `gpuwarden undrain UUID`. To stop this alert while you wait for parts, run `gpuwarden silence UUID --for 7d`.',
  },
  GpuwardenGpuDegraded: {
    meaning:
      'One or more GPUs of a node work worse than they should, for example with NVLinks down, a power brake or too much heat.',
    impact: 'Pods still get these GPUs. One slow GPU slows down its whole job.',
    diagnosis: `${EXPLAIN_NODE} The finding names the GPU and the next step. ${WITHOUT_CLUSTER}`,
    mitigation: FOLLOW_NEXT_STEP,
  },
  GpuwardenNodeDegraded: {
    meaning:
      'A part of the server works worse than it should, or has no spare left: for example a fan, a power supply or a network port.',
    impact: "Pods still get the node's GPUs. They may run slowly, or stop if another part fails.",
    diagnosis: `${EXPLAIN_NODE} The finding names the part and the next step. ${WITHOUT_CLUSTER}`,
    mitigation: FOLLOW_NEXT_STEP,
  },
  GpuwardenNodeHeld: {
    meaning:
      'A finding that gpuwarden cannot repair holds a whole node. It is about the server or, under the training profile, about one of its GPUs.',
    impact: 'No new pod gets a GPU of this node.',
    diagnosis: `${EXPLAIN_NODE} The finding names the part and the next step. ${WITHOUT_CLUSTER}`,
    mitigation:
      'Follow that step. The hold ends with the finding, and under the training profile after the recovery time. To use the node as it is, run `gpuwarden undrain NODE`. For a finding on one GPU, run `gpuwarden undrain UUID`.',
  },
  GpuwardenCheckFailing: {
    meaning:
      "One of an agent's checks cannot run: its source, such as the BMC, hangs or fails. A source that the host does not have is no failure.",
    impact:
      'What that check looks for is not detected, and its earlier findings stay as they are. The other checks go on.',
    diagnosis: "`gpuwarden_check_success == 0` names the check. The agent's log has the error.",
    mitigation:
      'Repair the source, or give the agent the access that it lacks. A BMC that hangs often needs a restart: `ipmitool mc reset cold`.',
  },
  GpuwardenGpuHeldTooLong: {
    meaning:
      'A finding has kept a GPU out of service for more than 6 hours, and no other alert covers it.',
    impact:
      'The GPU does no work. It also uses part of the budget, which limits how many GPUs can be held.',
    diagnosis: `${EXPLAIN_NODE} Each hold says what would release it, and a reset names the pod or process that it waits for.`,
    mitigation:
      'Do what would release the hold. To put the GPU back anyway, run `gpuwarden undrain UUID`. To stop this alert while you wait for parts, run `gpuwarden silence UUID --for 7d`.',
  },
  GpuwardenLemon: {
    meaning:
      'A node, or one of its GPUs, has had several separate hardware faults in a short time. It may read well now.',
    impact:
      'It is much likelier than others to fail again. It stays in service, and only jobs that avoid the label `gpuwarden.dev/lemon` keep off it.',
    diagnosis: `${EXPLAIN_NODE} It lists the faults, and says when the label ends by itself. Look for a part that they share.`,
    mitigation:
      'Have the node or the GPU inspected. After a repair, run the `kubectl label` command that `gpuwarden explain NODE` shows, which removes the label and ends this alert.',
  },
  GpuwardenDrainBlocked: {
    meaning: 'A pod that should leave a held GPU has stayed for more than 30 minutes.',
    impact: 'It runs on a GPU that is faulty or due for maintenance, and the repair waits for it.',
    diagnosis: `${EXPLAIN_NODE} The Evict operation names the pod and the cause: a PodDisruptionBudget, a toleration, \`gpuwarden.dev/finish-within\`, or a pod that does not end.`,
    mitigation:
      "Ask the pod's owner to move it, or delete it. If a pod stays Terminating on a lost GPU, reboot the node.",
  },
  GpuwardenRepeatOffender: {
    meaning: 'A GPU has had too many hardware faults within `--repeat-window`.',
    impact: 'It stays out of service on any node, and is not reset, until a person releases it.',
    diagnosis:
      "Open the alert's `status_url`, or run `gpuwarden explain UUID`. It lists the incidents.",
    mitigation:
      'Return the GPU to its vendor, with the archive from `gpuwarden bundle UUID`. If the GPU was not the cause, run `gpuwarden undrain UUID`.',
  },
  GpuwardenBrakeBiting: {
    meaning:
      'More GPUs or nodes are failing than a budget or the eviction rate lets gpuwarden act on.',
    impact:
      'Faulty GPUs stay schedulable, or keep their pods. Under the training profile, slow nodes still take new work.',
    diagnosis:
      'Open the status page, or run `gpuwarden status`. If many nodes show the same reason, look for a common cause, such as a switch, the driver, the cooling or a custom check.',
    mitigation:
      'For a common cause, fix it. Until it is fixed, run `gpuwarden silence --reason REASON --for 4h`. For real faults, repair held GPUs, or raise `--budget-gpus`, `--budget-nodes` or `--eviction-nodes`.',
  },
  GpuwardenTaintsNotEnforced: {
    meaning: 'A GPU is held, but pods can still be scheduled on it.',
    impact: 'New work can land on a bad GPU.',
    diagnosis:
      "The label `cause` says why. `NoDeviceName`: no plugin has ever offered the GPU. `NotWritten`: the API server refuses the rule or cordon, and the controller's log has its answer. `Ignored`: a later claim was given the GPU despite its rule, so the scheduler's feature gate is off.",
    mitigation:
      "Start the node's plugin, fix the permission or admission policy, or set `DRADeviceTaints` on the scheduler. Until then, `--cordoning all` takes whole nodes out.",
  },
  GpuwardenPodStuck: {
    meaning:
      "The kubelet keeps failing to prepare a pod's GPU, and gpuwarden has not removed the pod.",
    impact: 'The pod stays Pending, and no other pod can use its GPU.',
    diagnosis: `${EXPLAIN_NODE} The finding has the error. The label \`cause\` is \`Driver\`, \`Claim\` or \`Device\`. An unclear error counts as \`Claim\` if the claim has a configuration, and otherwise as \`Driver\`.`,
    mitigation:
      "For `Driver`, fix the DRA plugin on the node. For `Claim`, ask the pod's owner to fix the claim. If the plugin does not know the device's name, delete the pod. For `Device`, find out why the hold is deferred, or delete the pod.",
  },
  GpuwardenStaleEviction: {
    meaning:
      'Kubernetes has evicted a pod for a NoExecute taint that no rule or slice has any more. Version 1.34 can do that after a restart of the API server.',
    impact:
      'The GPU is healthy, but each new pod on it would be evicted at once. It is tainted, unless observe mode, a setting or a brake prevents that.',
    diagnosis:
      'Run `gpuwarden explain UUID`, which names the pod. Such a pod ends with the reason `DeletionByDeviceTaintManager`.',
    mitigation:
      'Restart kube-controller-manager, then run `gpuwarden undrain UUID`. On a managed control plane, ask the provider for the restart. `--evict-by-rule=false` keeps it from happening again.',
  },
  GpuwardenPluginRestartWaiting: {
    meaning:
      "A GPU was repaired more than 30 minutes ago, but the vendor's plugin still reports it as unhealthy, and gpuwarden cannot restart the plugin.",
    impact: 'The GPU, and perhaps others of the node, get no pods.',
    diagnosis: `${EXPLAIN_NODE} The PluginRestart operation says what it waits for.`,
    mitigation: "Fix that, or delete the plugin's pod on the node yourself.",
  },
  GpuwardenDetachStuck: {
    meaning: 'A detach has taken more than 15 minutes. The label `step` says where it waits.',
    impact: 'The GPU gets no new work, and is not back in the pool.',
    diagnosis: `${EXPLAIN_RESOURCE} It names the blocker: the claim or pod at \`WaitForClaims\`, the process and its pid at \`WaitForHolders\`, or the answer of the host's tool or the fabric.`,
    mitigation:
      'Let the work finish or set `force_detach: true` on the request, or stop the process. For a dead node, power it off. The detach then continues automatically.',
  },
  GpuwardenAttachStuck: {
    meaning: 'An attach has taken more than 15 minutes. The label `step` says where it waits.',
    impact: 'The request lacks a GPU, so its pods may be Pending.',
    diagnosis: `${EXPLAIN_RESOURCE} It has the fabric's answer at \`AttachOnFabric\`, the driver's state at \`WaitForHost\`, the finding at \`Check\` and the plugin's state at \`Publish\`.`,
    mitigation:
      'Fix the problem that it shows. The attach is retried automatically. To give up, lower the size of the request.',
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
    meaning:
      'An attach or a swap has waited for more than 5 minutes, because the pool has no good GPU of its model.',
    impact: 'A request stays short of GPUs, and a bad GPU stays attached until it can be replaced.',
    diagnosis:
      'Open the status page, or run `gpuwarden status`. The Attach operations say whether the pool is empty, or has only GPUs that are known to be bad.',
    mitigation:
      'Add GPUs to the pool, shrink another request, or release a repaired GPU with `gpuwarden undrain UUID`.',
  },
  GpuwardenOrphanDevice: {
    meaning:
      "For more than 30 minutes, the fabric has listed a GPU on a node's machine that no ComposableResource records.",
    impact: 'It is missing from the pool, and no request will give it back.',
    diagnosis: `${EXPLAIN_NODE} Find out who attached it.`,
    mitigation:
      'Detach it on the fabric once it is idle, or set `--orphans detach`. If it is meant to be there, silence the node.',
  },
  GpuwardenPodWaitsForGpu: {
    meaning:
      "A pod has waited for 15 minutes for a GPU from the fabric's pool, and none can come. The label `cause` says why.",
    impact: 'The pod stays Pending. It is served by itself once the cause is gone.',
    diagnosis:
      "Run `gpuwarden explain` with a pod that the alert names, or read that pod's Events. They have the pool's count, what keeps each node from taking a GPU, or the error of the attach.",
    mitigation:
      "For `PoolEmpty`, add GPUs to the pool, shrink a request, or undrain a GPU that is repaired. For `NoRoom`, bring a node back or raise `maxPerNode`. For `AttachFailed` and `FabricDown`, fix the error. For `ClaimNotMet`, make the model's `attributes` and `capacity` those of the real GPU, or have the claim changed. If pods are meant to queue for the pool, drop `PoolEmpty` and `NoRoom` in Alertmanager.",
  },
  GpuwardenOnDemandStopped: {
    meaning:
      "`onDemand` is set, but the cluster has no binding conditions (`GateOff`), or CoHDI's operator or its offer is still there (`CohdiActive`).",
    impact: 'gpuwarden attaches no GPU for a pending pod. Faults are handled as usual.',
    diagnosis:
      "Run `gpuwarden doctor`. The controller's log has the cause too, under `no GPU is offered on demand`.",
    mitigation:
      "For `GateOff`, set `DRADeviceBindingConditions` on the API server and the scheduler. For `CohdiActive`, stop CoHDI's operator, scaler and DRA driver, and delete the driver's ResourceSlices. The controller needs no restart.",
  },
  GpuwardenActiveCheckFailing: {
    meaning:
      'GPUs fail an ActiveCheck (`fail`), its tool cannot run (`error`), or the check itself is `refused`.',
    impact:
      'With the reaction `Comment`, a failing GPU still gets work. With `error` or `refused`, nothing is tested.',
    diagnosis:
      'Run `kubectl describe activecheck CHECK`. It has the GPUs, the end of their output, and why a check is refused.',
    mitigation:
      'For `fail`, run `gpuwarden drain UUID --reason repair` and have the GPU inspected. Otherwise fix the spec or the image. Then run `gpuwarden run CHECK`.',
  },
  GpuwardenActiveCheckOverdue: {
    meaning: 'GPUs are due for an ActiveCheck, and none of its runs has ended for a day.',
    impact: 'Faults that only this test can find are not detected.',
    diagnosis: 'Run `kubectl get activecheck CHECK -o wide`, which says what the GPUs wait for.',
    mitigation:
      'For `InUse`, wait or free a GPU. For `NodeClosed`, add the taint to `toleratedTaints`. For `Dependency`, fix the check that it depends on.',
  },
  GpuwardenAcceptanceStuck: {
    meaning:
      'A GPU has had checks to pass for 2 hours and none is running, or it has been held for them for 2 days. Or a Node has had the start-up taint for 2 hours.',
    impact: 'Those GPUs take no work. Under the training profile, their whole node takes none.',
    diagnosis: `${EXPLAIN_NODE} It says which check has failed, or what each waits for.`,
    mitigation:
      'After a fail, repair the node and run `gpuwarden undrain NODE --after-check`. After errors, fix the image or the spec. For a queue, raise `maxConcurrentRuns`. For the start-up taint, get the driver and the agent running. To skip the checks, run `gpuwarden undrain NODE`.',
  },
  GpuwardenAgentSilent: {
    meaning: "A node's agent has stopped renewing its Lease.",
    impact:
      'Faults on the node are not detected, and its resets, attaches and detaches wait. No GPU is taken out of service or put back.',
    diagnosis: "Run `kubectl get node NODE`. If the node is up, read its agent's log.",
    mitigation:
      'Bring the node or the agent back. If the node was removed permanently, delete its Node object.',
  },
  GpuwardenAgentBlind: {
    meaning:
      'An agent runs, but cannot read a GPU, the kernel log, the PCI bus or the kubelet, or a driver upgrade is taking too long. The alert also fires for a finding that this release does not know.',
    impact: 'Faults on the node may not be detected, and held GPUs are not put back.',
    diagnosis: `${EXPLAIN_NODE} Each finding has its error and the next step.`,
    mitigation:
      'Give the agent the access that it lacks, or fix the driver. If nvidia-smi or a read of sysfs keeps hanging, reboot the node.',
  },
  GpuwardenPausedTooLong: {
    meaning: 'A GpuPause has been active for more than 4 hours.',
    impact: 'No fault is acted on, and no attach or detach starts, in the whole fleet.',
    diagnosis:
      'Run `kubectl get gpupauses` for its comment, and `gpuwarden status` for the actions that are waiting.',
    mitigation:
      'Run `gpuwarden resume`. If some nodes or reasons should still get no action, run `gpuwarden silence` for them first.',
  },
  GpuwardenObjectUnreadable: {
    meaning:
      'A stored object does not have the shape that this release expects, as after a rollback.',
    impact:
      'Nothing is done for that object. A GPU keeps its rules and its cordon, and gets no new hold. An agent does not start while its GpuNode cannot be read. Other GPUs are handled as usual.',
    diagnosis: "`gpuwarden status` and the controller's log name the field that is wrong.",
    mitigation:
      "Go back to the release that wrote it, or correct the field with `kubectl edit`, adding `--subresource=status` for a status. Deleting a Gpu also works, but forgets the GPU's holds.",
  },
  GpuwardenCacheStale: {
    meaning:
      "One of the leader's watches on the API server is failing. Only part of its work needs that watch.",
    impact:
      'The label `resource` names the watch. `events`: stuck pods are not detected. `other-rules`: stale evictions are not detected. `pods`: no active check runs. `activechecks`: no active check runs, and repaired GPUs wait. `jobs`: no active check runs, and resets and detaches wait. `agentpools` or `daemonsets`: agent pools are not updated. `gpuincidents`: incidents may not be recorded, and owners of pods get no Events. `cleared-incidents`: the labels of lemons are not updated. `unbound-pods`: no GPU is offered on demand.',
    diagnosis: "The controller's log has the watch's error.",
    mitigation:
      'Give the controller permission to list and watch that kind, and install its CRD if `gpuwarden doctor` misses it. If listing Events times out, find out what creates so many Events.',
  },
  GpuwardenNoLeader: {
    meaning:
      'No controller reports on the fleet, or the one that leads cannot watch the API server.',
    impact:
      'No fault is acted on, no hold ends, and most other alerts cannot fire. Taints and cordons stay as they are.',
    diagnosis:
      "Check that Prometheus scrapes the controller, and read the controller's log. `gpuwarden_cache_fresh` says which watch has failed.",
    mitigation:
      'Start the controller, or restore its access to the API server. After an upgrade without Helm, apply `gpuwarden crds` and `gpuwarden rbac` again.',
  },
} satisfies Record<string, Runbook>;

export type AlertName = keyof typeof RUNBOOKS;
