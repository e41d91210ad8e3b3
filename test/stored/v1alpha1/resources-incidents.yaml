# Made up. Incidents as the first release that had them stored them.
apiVersion: gpuwarden.dev/v1alpha1
kind: GpuIncident
metadata:
  name: 20260601-120000-gpu-0a1b2c3d-5f2c11
  labels:
    gpu.gpuwarden.dev/gpu-0a1b2c3d-0000-4000-8000-000000000000: ''
    gpuwarden.dev/ended: '2026-06-01'
    gpuwarden.dev/node: node-1
    namespace.gpuwarden.dev/team: ''
spec:
  node: node-1
  uuid: GPU-0a1b2c3d-0000-4000-8000-000000000000
  serial: '1650000000001'
  model: NVIDIA H100 PCIe
  pciAddress: '0000:3b:00.0'
  bootId: 7f33f344-0000-4000-8000-000000000000
  reason: FatalXid
  xid: 95
  message: 'Xid 95: Ch 00000008'
  health: Faulty
  faultClass: Hardware
  remedy: Reset
  startedAt: '2026-06-01T12:00:00.054Z'
  endedAt: '2026-06-01T12:20:00.824Z'
  outcome: Reset
  action: ForceEvict
  deferredBy: [ObserveMode, Paused]
  wouldHave: { action: ForceEvict, reset: true }
  findings:
    - {
        reason: FatalXid,
        xid: 95,
        message: 'Xid 95: Ch 00000008',
        since: '2026-06-01T12:00:00.054Z',
      }
  kernelLines: ['2026-06-01T12:00:00.054Z NVRM: Xid (PCI:0000:3b:00): 95, Ch 00000008']
  readings: { serial: '1650000000001', remapped_rows.pending: 'No' }
  bugReport: { path: /var/log/gpuwarden/made-up.log.gz, problem: 'the script exited with 1' }
  steps:
    - { at: '2026-06-01T12:00:00.054Z', event: FatalXid, message: 'Xid 95: Ch 00000008' }
    - { at: '2026-06-01T12:20:00.824Z', event: Undrained, message: The hold for FatalXid has ended }
  outages:
    - uuid: GPU-0a1b2c3d-0000-4000-8000-000000000000
      model: NVIDIA H100 PCIe
      since: '2026-06-01T12:00:00.054Z'
      until: '2026-06-01T12:20:00.824Z'
  pods:
    - namespace: team
      name: train-x7k2p
      uid: 61902f72-0000-4000-8000-000000000000
      owners:
        - {
            apiVersion: batch/v1,
            kind: Job,
            name: train,
            uid: 748f6f8e-0000-4000-8000-000000000000,
          }
      seenAt: '2026-06-01T12:00:00.087Z'
      leftAt: '2026-06-01T12:19:00.419Z'
      isEvicted: true
      wouldBeEvicted: true
  hasMorePods: true
  interventions:
    - { at: '2026-06-01T12:10:00.000Z', action: Pause, by: on-call, comment: change freeze }
---
apiVersion: gpuwarden.dev/v1alpha1
kind: GpuIncident
metadata:
  name: 20260601-130000-node-1-9a01be
  labels: { gpuwarden.dev/node: node-1 }
spec:
  node: node-1
  reason: DiskFailed
  message: nvme0 has failed
  health: Faulty
  faultClass: Hardware
  remedy: None
  startedAt: '2026-06-01T13:00:00.000Z'
  findings: [{ reason: DiskFailed, message: nvme0 has failed, since: '2026-06-01T13:00:00.000Z' }]
  kernelLines: []
  steps: [{ at: '2026-06-01T13:00:00.000Z', event: DiskFailed, message: nvme0 has failed }]
  outages: []
  pods: []
  interventions: []
