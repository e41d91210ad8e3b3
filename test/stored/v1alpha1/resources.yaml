# Made up: written by gpuwarden for simulated GPUs.
apiVersion: gpuwarden.dev/v1alpha1
kind: Gpu
metadata:
  name: gpu-91f3c209-2fc9-4c63-a321-8fcc7f4c9045
status:
  action: ForceEvict
  checks:
    - checkUid: 97cfb9d7-1eeb-4740-a494-f567059dd9a5
      endedAt: '2026-12-25T16:28:24.944Z'
      job: burn-in-29a36378df
      message: 'exit code 0: all is well'
      name: burn-in
      result: pass
      startedAt: '2026-12-25T16:28:23.801Z'
  deferred: []
  devices:
    - device: gpu-0
      driver: gpu.nvidia.com
      pool: node-1
  evicted:
    - at: '2026-12-25T16:28:25.742Z'
      pod: default/pod-3
      reason: FellOffBus
  evidence:
    - kernelLines:
        - "2026-12-25T16:28:25.367Z NVRM: Xid (PCI:0000:3b:00): 79,
          pid='<unknown>', name=<unknown>, GPU has fallen off the bus."
      node: node-1
      pciAddress: 0000:3b:00.0
      readAt: '2026-12-25T16:28:24.664Z'
      readings:
        driver_version: 590.48.01
        ecc.errors.corrected.aggregate.total: '0'
        ecc.errors.corrected.volatile.total: '0'
        ecc.errors.uncorrected.aggregate.sram.thresholdExceeded: 'No'
        ecc.errors.uncorrected.aggregate.total: '0'
        ecc.errors.uncorrected.volatile.total: '0'
        gpu_recovery_action: None
        remapped_rows.correctable: '0'
        remapped_rows.failure: 'No'
        remapped_rows.pending: 'No'
        remapped_rows.uncorrectable: '0'
        serial: '1650000000001'
        vbios_version: 96.00.74.00.01
      since: '2026-12-25T16:28:25.368Z'
  faultTimes:
    - '2026-12-25T16:28:25.393Z'
  findings:
    - check: kernel-log
      evidence: "NVRM: Xid (PCI:0000:3b:00): 79, pid='<unknown>', name=<unknown>, GPU
        has fallen off the bus."
      lastSeen: '2026-12-25T16:28:25.367Z'
      message: 'Xid 79: GPU has fallen off the bus.'
      reason: FellOffBus
      since: '2026-12-25T16:28:25.367Z'
      xid: 79
  health: Lost
  history:
    - at: '2026-12-25T16:28:25.398Z'
      event: FellOffBus
      message: 'Xid 79: GPU has fallen off the bus.'
    - at: '2026-12-25T16:28:25.398Z'
      event: Held
      message: 'ForceEvict for FellOffBus: Xid 79: GPU has fallen off the bus.'
    - at: '2026-12-25T16:28:25.398Z'
      event: Evicting
      message: Evicting default/pod-3
  holds:
    - action: ForceEvict
      budget: Hardware
      message: 'Xid 79: GPU has fallen off the bus.'
      owner: Check
      reason: FellOffBus
      remedy: Reboot
      since: '2026-12-25T16:28:25.393Z'
  isolation:
    mode: DeviceTaint
  lastEvictionAt: '2026-12-25T16:28:25.393Z'
  minor: 0
  model: NVIDIA H100 PCIe
  node: node-1
  outage:
    reason: FellOffBus
    since: '2026-12-25T16:28:25.393Z'
  pciAddress: 0000:3b:00.0
  pods: []
  reason: FellOffBus
  rebootRequest:
    bootId: 7b795e6c-08b1-41b1-8dde-8c33718779ac
    message: 'Xid 79: GPU has fallen off the bus.'
    reason: FellOffBus
    since: '2026-12-25T16:28:25.393Z'
    state: Open
  remedy: Reboot
  uuid: GPU-91f3c209-2fc9-4c63-a321-8fcc7f4c9045
---
apiVersion: gpuwarden.dev/v1alpha1
kind: Gpu
metadata:
  name: gpu-a27cf8e0-02bc-45c7-bf9c-0bc2e0cab364
status:
  action: Taint
  checks:
    - checkUid: 97cfb9d7-1eeb-4740-a494-f567059dd9a5
      endedAt: '2026-12-25T16:28:24.925Z'
      job: burn-in-3f104579f4
      message: 'exit code 0: all is well'
      name: burn-in
      result: pass
      startedAt: '2026-12-25T16:28:23.833Z'
  deferred: []
  devices:
    - device: gpu-1
      driver: gpu.nvidia.com
      pool: node-1
  fabricDevice: 89c720dd-4208-4ba1-aeba-91bb81360423
  faultTimes: []
  findings: []
  health: Healthy
  history:
    - at: '2026-12-25T16:28:22.871Z'
      event: Held
      message: 'Taint for Attaching: ComposableResource
        gpu-ef0ab12c-fad8-49b2-814b-578ac58a7757 is attaching it'
    - at: '2026-12-25T16:28:23.660Z'
      event: Undrained
      message: The hold for Attaching has ended; the GPU is in service
    - at: '2026-12-25T16:28:25.914Z'
      event: Held
      message: 'Taint for Detaching: ComposableResource
        gpu-ef0ab12c-fad8-49b2-814b-578ac58a7757 is detaching it'
  holds:
    - action: Taint
      message: ComposableResource gpu-ef0ab12c-fad8-49b2-814b-578ac58a7757 is
        detaching it
      owner: Detach
      reason: Detaching
      remedy: None
      since: '2026-12-25T16:28:25.913Z'
  isolation:
    mode: DeviceTaint
  minor: 1
  model: NVIDIA H100 PCIe
  node: node-1
  outage:
    reason: Detaching
    since: '2026-12-25T16:28:25.913Z'
  pciAddress: 0000:3f:00.0
  pods: []
  reason: Detaching
  remedy: None
  uuid: GPU-a27cf8e0-02bc-45c7-bf9c-0bc2e0cab364
---
apiVersion: gpuwarden.dev/v1alpha1
kind: GpuNode
metadata:
  name: node-1
spec:
  order:
    action: Rescan
    bootId: 7b795e6c-08b1-41b1-8dde-8c33718779ac
    expiresAt: '2026-12-25T16:29:22.931Z'
    id: rescan-gpu-a27cf8e0-02bc-45c7-bf9c-0bc2e0cab364-1798216102557-0
    uuid: GPU-a27cf8e0-02bc-45c7-bf9c-0bc2e0cab364
status:
  bootId: 7b795e6c-08b1-41b1-8dde-8c33718779ac
  bootSeenAt: '2026-12-25T16:28:19.708Z'
  findings: []
  gpus:
    - bestLinks:
        pcieGeneration: 5
        pcieWidth: 16
      evidence:
        kernelLines:
          - "2026-12-25T16:28:25.367Z NVRM: Xid (PCI:0000:3b:00): 79,
            pid='<unknown>', name=<unknown>, GPU has fallen off the bus."
        readAt: '2026-12-25T16:28:24.664Z'
        readings:
          driver_version: 590.48.01
          ecc.errors.corrected.aggregate.total: '0'
          ecc.errors.corrected.volatile.total: '0'
          ecc.errors.uncorrected.aggregate.sram.thresholdExceeded: 'No'
          ecc.errors.uncorrected.aggregate.total: '0'
          ecc.errors.uncorrected.volatile.total: '0'
          gpu_recovery_action: None
          remapped_rows.correctable: '0'
          remapped_rows.failure: 'No'
          remapped_rows.pending: 'No'
          remapped_rows.uncorrectable: '0'
          serial: '1650000000001'
          vbios_version: 96.00.74.00.01
        since: '2026-12-25T16:28:25.368Z'
      findings:
        - check: kernel-log
          evidence: "NVRM: Xid (PCI:0000:3b:00): 79, pid='<unknown>', name=<unknown>, GPU
            has fallen off the bus."
          lastSeen: '2026-12-25T16:28:25.367Z'
          message: 'Xid 79: GPU has fallen off the bus.'
          reason: FellOffBus
          since: '2026-12-25T16:28:25.367Z'
          xid: 79
      holders: []
      minor: 0
      model: NVIDIA H100 PCIe
      pciAddress: 0000:3b:00.0
      presence: OnBus
      uuid: GPU-91f3c209-2fc9-4c63-a321-8fcc7f4c9045
    - bestLinks:
        pcieGeneration: 5
        pcieWidth: 16
      findings: []
      holders:
        - command: notebook
          kind: Workload
          pid: 15194
          since: '2026-12-25T16:28:25.830Z'
      minor: 1
      model: NVIDIA H100 PCIe
      pciAddress: 0000:3f:00.0
      presence: OnBus
      uuid: GPU-a27cf8e0-02bc-45c7-bf9c-0bc2e0cab364
  kernelLog:
    sequence: 1
  orderResults:
    - at: '2026-12-25T16:28:23.292Z'
      id: rescan-gpu-a27cf8e0-02bc-45c7-bf9c-0bc2e0cab364-1798216102557-0
      message: Rescanned the PCI bus
      state: Succeeded
---
apiVersion: gpuwarden.dev/v1alpha1
kind: ActiveCheck
metadata:
  name: burn-in
spec:
  failExitCodes:
    - 1
  failedRunsHistoryLimit: 16
  image: example.com/burn-in
  maxConcurrentRuns: 4
  reaction: Comment
  runAfterCreation: true
  runAfterRepair: false
  schedule: 0 3 * * *
  startTimeout: 10m
  successfulRunsHistoryLimit: 3
  suspend: false
  timeZone: UTC
  timeout: 30m
  toleratedTaints:
    - nvidia.com/gpu
status:
  conditions:
    - lastTransitionTime: '2026-12-25T16:28:23.862Z'
      message: No GPU is waiting
      observedGeneration: 1
      reason: Active
      status: 'True'
      type: Ready
  errors: 0
  failed: 0
  lastRunAt: '2026-12-25T16:28:24.944Z'
  nextRunAt: '2026-12-26T03:00:00.000Z'
  passed: 2
  round:
    since: '2026-12-25T16:28:23.747Z'
    trigger: Creation
  running: 0
  schedule: 0 3 * * * UTC
  unsupported: 0
  waiting: 0
---
apiVersion: gpuwarden.dev/v1alpha1
kind: AgentPool
metadata:
  name: default
spec:
  maxUnavailable: 25%
  nodeSelector:
    kubernetes.io/hostname: node-1
  resources:
    limits:
      memory: 1Gi
  settings:
    expectedGpus: 8
  tolerations:
    - key: gpu
      operator: Exists
status:
  conditions:
    - lastTransitionTime: '2026-12-25T16:28:26.225Z'
      message: 1 of 1 agents are ready, and 1 up to date
      observedGeneration: 1
      reason: Ready
      status: 'True'
      type: Ready
  daemonSet: gpuwarden/gpuwarden-agent-default
  desired: 1
  image: example.com/gpuwarden:0.1.0
  ready: 1
  updated: 1
---
apiVersion: gpuwarden.dev/v1alpha1
kind: GpuSilence
metadata:
  name: parts-on-order
spec:
  comment: Parts on order
  node: node-9
  reason: RemapPending
  until: '2099-01-01T00:00:00Z'
---
apiVersion: gpuwarden.dev/v1alpha1
kind: GpuPause
metadata:
  name: fleet
spec:
  comment: Firmware week
  until: '2099-01-01T00:00:00Z'
---
apiVersion: cro.hpsys.ibm.ie.com/v1alpha1
kind: ComposabilityRequest
metadata:
  name: request-2
  finalizers:
    - com.ie.ibm.hpsys/finalizer
spec:
  resource:
    allocation_policy: samenode
    model: H100-PCIe
    size: 0
    target_node: node-1
    type: gpu
status:
  conditions:
    - lastTransitionTime: '2026-12-25T16:28:22.404Z'
      message: no older request asks for the same
      observedGeneration: 2
      reason: NoConflict
      status: 'False'
      type: Conflict
    - lastTransitionTime: '2026-12-25T16:28:25.813Z'
      message: '0 of 0 online, 1 detaching; gpu-ef0ab12c-fad8-49b2-814b-578ac58a7757:
        WaitForHolders: /dev/nvidia1 is held by process 15194 (notebook)'
      observedGeneration: 2
      reason: Detaching
      status: 'False'
      type: Ready
  error: 'gpu-ef0ab12c-fad8-49b2-814b-578ac58a7757: WaitForHolders: /dev/nvidia1
    is held by process 15194 (notebook)'
  resources: {}
  scalarResource:
    allocation_policy: samenode
    model: H100-PCIe
    size: 0
    target_node: node-1
    type: gpu
  state: Running
---
apiVersion: cro.hpsys.ibm.ie.com/v1alpha1
kind: ComposableResource
metadata:
  name: gpu-ef0ab12c-fad8-49b2-814b-578ac58a7757
  labels:
    app.kubernetes.io/managed-by: request-2
  finalizers:
    - com.ie.ibm.hpsys/finalizer
spec:
  model: H100-PCIe
  target_node: node-1
  type: gpu
status:
  cdi_device_id: 89c720dd-4208-4ba1-aeba-91bb81360423
  conditions:
    - lastTransitionTime: '2026-12-25T16:28:22.848Z'
      message: The fabric manager reports the device as healthy
      reason: OK
      status: 'True'
      type: FabricHealthy
    - lastTransitionTime: '2026-12-25T16:28:25.847Z'
      message: /dev/nvidia1 is held by process 15194 (notebook)
      reason: WaitForHolders
      status: 'False'
      type: Ready
  device_id: GPU-a27cf8e0-02bc-45c7-bf9c-0bc2e0cab364
  error: 'WaitForHolders: /dev/nvidia1 is held by process 15194 (notebook)'
  machine: 329e76ca-ede9-4de0-81b5-e1b6ddb62b03
  operation:
    message: /dev/nvidia1 is held by process 15194 (notebook)
    startedAt: '2026-12-25T16:28:25.847Z'
    step: WaitForHolders
    stepStartedAt: '2026-12-25T16:28:25.942Z'
  state: Detaching
