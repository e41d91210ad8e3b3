# Made up: written for simulated GPUs by a release that kept no evidence and had no cordons.
apiVersion: gpuwarden.dev/v1alpha1
kind: Gpu
metadata:
  name: gpu-776091ed-5a41-4d84-9270-cc1ec35a85ef
status:
  action: Taint
  deferred: []
  devices:
    - device: gpu-1
      driver: gpu.nvidia.com
      pool: node-1
  fabricDevice: 915123e5-641d-44eb-bd72-19c9f2efe61e
  faultTimes: []
  findings: []
  health: Healthy
  history:
    - at: '2026-12-25T16:34:32.434Z'
      event: Held
      message: 'Taint for Attaching: ComposableResource
        gpu-588ed6d1-d7cf-4429-be69-8138b5002d51 is attaching it'
    - at: '2026-12-25T16:34:33.195Z'
      event: Undrained
      message: The hold for Attaching has ended; the GPU is in service
    - at: '2026-12-25T16:34:34.015Z'
      event: Held
      message: 'Taint for Detaching: ComposableResource
        gpu-588ed6d1-d7cf-4429-be69-8138b5002d51 is detaching it'
  holds:
    - action: Taint
      message: ComposableResource gpu-588ed6d1-d7cf-4429-be69-8138b5002d51 is
        detaching it
      owner: Detach
      reason: Detaching
      remedy: None
      since: '2026-12-25T16:34:34.014Z'
  minor: 1
  model: NVIDIA H100 PCIe
  node: node-1
  pciAddress: 0000:3f:00.0
  pods: []
  reason: Detaching
  remedy: None
  uuid: GPU-776091ed-5a41-4d84-9270-cc1ec35a85ef
---
apiVersion: gpuwarden.dev/v1alpha1
kind: Gpu
metadata:
  name: gpu-7faf78a6-9591-46ce-8b6d-e22da68fd4ac
status:
  action: ForceEvict
  deferred: []
  devices:
    - device: gpu-0
      driver: gpu.nvidia.com
      pool: node-1
  faultTimes:
    - '2026-12-25T16:34:33.519Z'
  findings:
    - check: kernel-log
      evidence: "NVRM: Xid (PCI:0000:3b:00): 48, pid='<unknown>', name=<unknown>, An
        uncorrectable double bit error (DBE) has been detected on GPU in the
        framebuffer."
      lastSeen: '2026-12-25T16:34:33.499Z'
      message: 'Xid 48: An uncorrectable double bit error (DBE) has been detected on
        GPU in the framebuffer.'
      reason: FatalXid
      since: '2026-12-25T16:34:33.499Z'
      xid: 48
  health: Faulty
  history:
    - at: '2026-12-25T16:34:33.521Z'
      event: FatalXid
      message: 'Xid 48: An uncorrectable double bit error (DBE) has been detected on
        GPU in the framebuffer.'
    - at: '2026-12-25T16:34:33.521Z'
      event: Held
      message: 'ForceEvict for FatalXid: Xid 48: An uncorrectable double bit error
        (DBE) has been detected on GPU in the framebuffer.'
    - at: '2026-12-25T16:34:33.521Z'
      event: Evicting
      message: Evicting default/pod-3
    - at: '2026-12-25T16:34:33.562Z'
      event: ResetBlocked
      message: resetting is switched off for this node; reset the GPU by hand, then
        set spec.releasedAt
  holds:
    - action: ForceEvict
      budget: Hardware
      message: 'Xid 48: An uncorrectable double bit error (DBE) has been detected on
        GPU in the framebuffer.'
      owner: Check
      reason: FatalXid
      remedy: Reset
      since: '2026-12-25T16:34:33.519Z'
  lastEvictionAt: '2026-12-25T16:34:33.519Z'
  minor: 0
  model: NVIDIA H100 PCIe
  node: node-1
  pciAddress: 0000:3b:00.0
  pods: []
  reason: FatalXid
  remedy: Reset
  repair:
    bootId: 3e01b76f-c240-4102-9a3e-e0c55aee352d
    message: resetting is switched off for this node; reset the GPU by hand, then
      set spec.releasedAt
    startedAt: '2026-12-25T16:34:33.547Z'
    step: ResettingOff
    stepStartedAt: '2026-12-25T16:34:33.562Z'
  uuid: GPU-7faf78a6-9591-46ce-8b6d-e22da68fd4ac
---
apiVersion: gpuwarden.dev/v1alpha1
kind: GpuNode
metadata:
  name: node-1
spec:
  order:
    action: Rescan
    bootId: 3e01b76f-c240-4102-9a3e-e0c55aee352d
    expiresAt: '2026-12-25T16:35:32.444Z'
    id: rescan-gpu-776091ed-5a41-4d84-9270-cc1ec35a85ef-1798216472279-0
    uuid: GPU-776091ed-5a41-4d84-9270-cc1ec35a85ef
status:
  bootId: 3e01b76f-c240-4102-9a3e-e0c55aee352d
  bootSeenAt: '2026-12-25T16:34:30.655Z'
  findings: []
  gpus:
    - bestLinks:
        pcieGeneration: 5
        pcieWidth: 16
      findings:
        - check: kernel-log
          evidence: "NVRM: Xid (PCI:0000:3b:00): 48, pid='<unknown>', name=<unknown>, An
            uncorrectable double bit error (DBE) has been detected on GPU in the
            framebuffer."
          lastSeen: '2026-12-25T16:34:33.499Z'
          message: 'Xid 48: An uncorrectable double bit error (DBE) has been detected on
            GPU in the framebuffer.'
          reason: FatalXid
          since: '2026-12-25T16:34:33.499Z'
          xid: 48
      holders: []
      minor: 0
      model: NVIDIA H100 PCIe
      pciAddress: 0000:3b:00.0
      presence: OnBus
      uuid: GPU-7faf78a6-9591-46ce-8b6d-e22da68fd4ac
    - bestLinks:
        pcieGeneration: 5
        pcieWidth: 16
      findings: []
      holders:
        - command: notebook
          kind: Workload
          pid: 19170
          since: '2026-12-25T16:34:34.093Z'
      minor: 1
      model: NVIDIA H100 PCIe
      pciAddress: 0000:3f:00.0
      presence: OnBus
      uuid: GPU-776091ed-5a41-4d84-9270-cc1ec35a85ef
  kernelLog:
    sequence: 1
  orderResults:
    - at: '2026-12-25T16:34:32.783Z'
      id: rescan-gpu-776091ed-5a41-4d84-9270-cc1ec35a85ef-1798216472279-0
      message: Rescanned the PCI bus
      state: Succeeded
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
    - lastTransitionTime: '2026-12-25T16:34:32.226Z'
      message: no older request asks for the same
      observedGeneration: 2
      reason: NoConflict
      status: 'False'
      type: Conflict
    - lastTransitionTime: '2026-12-25T16:34:33.961Z'
      message: '0 of 0 online, 1 detaching; gpu-588ed6d1-d7cf-4429-be69-8138b5002d51:
        WaitForHolders: /dev/nvidia1 is held by process 19170 (notebook)'
      observedGeneration: 2
      reason: Detaching
      status: 'False'
      type: Ready
  error: 'gpu-588ed6d1-d7cf-4429-be69-8138b5002d51: WaitForHolders: /dev/nvidia1
    is held by process 19170 (notebook)'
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
  name: gpu-588ed6d1-d7cf-4429-be69-8138b5002d51
  labels:
    app.kubernetes.io/managed-by: request-2
  finalizers:
    - com.ie.ibm.hpsys/finalizer
spec:
  model: H100-PCIe
  target_node: node-1
  type: gpu
status:
  cdi_device_id: 915123e5-641d-44eb-bd72-19c9f2efe61e
  conditions:
    - lastTransitionTime: '2026-12-25T16:34:32.419Z'
      message: The fabric manager reports the device as healthy
      reason: OK
      status: 'True'
      type: FabricHealthy
    - lastTransitionTime: '2026-12-25T16:34:33.980Z'
      message: /dev/nvidia1 is held by process 19170 (notebook)
      reason: WaitForHolders
      status: 'False'
      type: Ready
  device_id: GPU-776091ed-5a41-4d84-9270-cc1ec35a85ef
  error: 'WaitForHolders: /dev/nvidia1 is held by process 19170 (notebook)'
  machine: 3498388d-0fd0-4587-b310-14e9c6e0cec6
  operation:
    message: /dev/nvidia1 is held by process 19170 (notebook)
    startedAt: '2026-12-25T16:34:33.980Z'
    step: WaitForHolders
    stepStartedAt: '2026-12-25T16:34:34.111Z'
  state: Detaching
