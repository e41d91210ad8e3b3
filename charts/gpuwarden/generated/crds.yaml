apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gpus.gpuwarden.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  group: gpuwarden.dev
  scope: Cluster
  names:
    kind: Gpu
    listKind: GpuList
    plural: gpus
    singular: gpu
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Node
          jsonPath: .status.node
          type: string
        - name: Model
          jsonPath: .status.model
          type: string
        - name: Health
          jsonPath: .status.health
          type: string
        - name: Action
          jsonPath: .status.action
          type: string
        - name: Reason
          jsonPath: .status.reason
          type: string
        - name: Address
          jsonPath: .status.pciAddress
          type: string
          priority: 1
        - name: Device
          jsonPath: .status.devices[0].device
          type: string
          priority: 1
        - name: Remedy
          jsonPath: .status.remedy
          type: string
          priority: 1
        - name: Repair
          jsonPath: .status.repair.step
          type: string
          priority: 1
        - name: Deferred
          jsonPath: .status.deferred[0].cause
          type: string
          priority: 1
        - name: Retired
          jsonPath: .status.retiredAt
          type: date
          priority: 1
        - name: Serial
          jsonPath: .status.serial
          type: string
          priority: 1
        - name: Driver taint
          jsonPath: .status.driverTaints[0].key
          type: string
          priority: 1
        - name: Isolation
          jsonPath: .status.isolation.mode
          type: string
          priority: 1
        - name: Because
          jsonPath: .status.isolation.cause
          type: string
          priority: 1
        - name: Age
          jsonPath: .metadata.creationTimestamp
          type: date
      schema:
        openAPIV3Schema:
          description: One GPU, named by its UUID in lower case.
          type: object
          properties:
            metadata:
              type: object
            apiVersion:
              type: string
            kind:
              type: string
            spec:
              type: object
              properties:
                maintenance:
                  description: Drains the GPU and keeps it out of service.
                  type: object
                  properties:
                    reason:
                      type: string
                      description: The reason, shown to other operators.
                    until:
                      description: When it ends by itself.
                      type: string
                      format: date-time
                      pattern: ^\d{4}-\d\d-\d\d[Tt]\d\d:\d\d:\d\d([.,]\d+)?([Zz]|[+-]([01]\d|2[0-3]):[0-5]\d)$
                    evict:
                      description: "False: running pods may finish."
                      type: boolean
                  required:
                    - reason
                releasedAt:
                  description: Acknowledges all evidence up to this time, and ends the holds that
                    it caused.
                  type: string
                  format: date-time
                  pattern: ^\d{4}-\d\d-\d\d[Tt]\d\d:\d\d:\d\d([.,]\d+)?([Zz]|[+-]([01]\d|2[0-3]):[0-5]\d)$
                afterCheck:
                  description: Each new value keeps the GPU out until it has passed its active
                    checks.
                  type: string
                runNow:
                  description: "By the name of an ActiveCheck: it runs once after this time, even
                    during a drain."
                  type: object
                  additionalProperties:
                    type: string
                    format: date-time
                    pattern: ^\d{4}-\d\d-\d\d[Tt]\d\d:\d\d:\d\d([.,]\d+)?([Zz]|[+-]([01]\d|2[0-3]):[0-5]\d)$
            status:
              type: object
              properties:
                uuid:
                  type: string
                  description: Its UUID, as the driver gives it.
                node:
                  type: string
                  description: The node that it is on, or was last on.
                pciAddress:
                  description: Its PCI address on that node.
                  type: string
                minor:
                  description: The minor number of its device file.
                  type: integer
                vendor:
                  description: Its maker. Absent for NVIDIA.
                  type: string
                model:
                  description: Its product name.
                  type: string
                serial:
                  description: Its serial number.
                  type: string
                fabricDevice:
                  description: The fabric's id for it.
                  type: string
                devices:
                  type: array
                  items:
                    type: object
                    properties:
                      driver:
                        type: string
                        description: The DRA driver.
                      pool:
                        type: string
                        description: The pool of its ResourceSlice.
                      device:
                        type: string
                        description: Its name in that pool.
                    required:
                      - driver
                      - pool
                      - device
                  description: Its last known DRA names, partitions included.
                isPartitioned:
                  description: Set if only partitions of it are published, and their names do not
                    say so.
                  type: boolean
                namesAhead:
                  description: The names that a held GPU will get after its minor has changed.
                    They are tainted in advance.
                  type: object
                  properties:
                    minor:
                      type: integer
                      description: The last minor that its names matched.
                    devices:
                      type: array
                      items:
                        type: object
                        properties:
                          driver:
                            type: string
                            description: The DRA driver.
                          pool:
                            type: string
                            description: The pool of its ResourceSlice.
                          device:
                            type: string
                            description: Its name in that pool.
                        required:
                          - driver
                          - pool
                          - device
                    publishedSince:
                      type: string
                      format: date-time
                  required:
                    - minor
                    - devices
                isolation:
                  description: How a hold keeps pods off it.
                  type: object
                  properties:
                    mode:
                      type: string
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                    cause:
                      description: Why device taints cannot be used.
                      type: string
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                  required:
                    - mode
                profile:
                  description: Its node's profile, unless that is default.
                  type: string
                  pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                driverTaints:
                  description: The DRA driver's own taints on its devices. They neither start nor
                    extend a hold.
                  type: array
                  items:
                    type: object
                    properties:
                      key:
                        type: string
                      value:
                        type: string
                      effect:
                        type: string
                    required:
                      - key
                      - effect
                replaces:
                  description: The UUID of the GPU that it replaces, which was at another PCI
                    address.
                  type: string
                health:
                  type: string
                  pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                  description: "Healthy, Degraded, Unknown, Faulty or Lost: the worst of its
                    findings."
                remedy:
                  type: string
                  pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                  description: "What it needs: None, Reset, Reboot or Replace."
                action:
                  description: The action of the strongest hold, or Observe if all are deferred.
                  type: string
                  pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                reason:
                  description: The reason of the strongest hold, else of a deferred one, else of
                    the worst finding.
                  type: string
                  pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                findings:
                  type: array
                  items:
                    type: object
                    properties:
                      check:
                        type: string
                        pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      reason:
                        type: string
                        pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      message:
                        type: string
                      evidence:
                        description: The log line or reading behind it.
                        type: string
                      xid:
                        type: integer
                      customCheck:
                        description: The name of the custom check that made it.
                        type: string
                      activeCheck:
                        description: The name of the ActiveCheck that made it.
                        type: string
                      part:
                        description: The DIMM, disk or adapter of the server that it is about.
                        type: string
                      since:
                        type: string
                        format: date-time
                      lastSeen:
                        description: When the kernel last logged it, or its test last ran.
                        type: string
                        format: date-time
                      sequence:
                        description: The kernel's number for the last record that logged it.
                        type: integer
                      provisional:
                        description: The next log lines or reading can still change what it means, so it
                          only taints.
                        type: boolean
                      historic:
                        description: Logged before gpuwarden first saw the node.
                        type: boolean
                    required:
                      - check
                      - reason
                      - message
                      - since
                  description: What the checks say about it now.
                holds:
                  type: array
                  items:
                    type: object
                    properties:
                      owner:
                        type: string
                        pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        description: "Who started it: Check, NodeCheck, Attach, Detach or Person."
                      reason:
                        type: string
                        pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        description: Why, as one word. It is the value of the taint.
                      action:
                        type: string
                        pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        description: Taint, Drain or ForceEvict.
                      remedy:
                        type: string
                        pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        description: What the GPU needs before the hold can end.
                      budget:
                        description: "The budget that it counts against: Hardware, Workload, or Nodes if
                          only the training profile asks for it. Absent if it is
                          exempt."
                        type: string
                        pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      wholeNode:
                        description: The training profile keeps new work off the whole node for it, with
                          a cordon.
                        type: boolean
                      recovery:
                        description: Its finding has ended, and the node has to read well for this time.
                        type: object
                        properties:
                          since:
                            type: string
                            format: date-time
                          until:
                            type: string
                            format: date-time
                        required:
                          - since
                          - until
                      message:
                        type: string
                        description: Why, for people.
                      since:
                        type: string
                        format: date-time
                        description: When it started.
                      evictingSince:
                        description: Set while there are pods to remove.
                        type: string
                        format: date-time
                      needsNvLinks:
                        description: It is for an NVLink fault, and ends only with the links up.
                        type: boolean
                    required:
                      - owner
                      - reason
                      - action
                      - remedy
                      - message
                      - since
                  description: What keeps it out of service, strongest first.
                deferred:
                  type: array
                  items:
                    type: object
                    properties:
                      reason:
                        type: string
                        pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        description: The reason of the hold that is asked for.
                      action:
                        type: string
                        pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        description: What the policy asks for.
                      cause:
                        type: string
                        pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        description: Why the action is not in force.
                      budget:
                        description: The budget that the hold would count against.
                        type: string
                        pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      since:
                        type: string
                        format: date-time
                        description: Since when it has been deferred for this cause.
                    required:
                      - reason
                      - action
                      - cause
                      - since
                  description: Actions the policy asks for that are not in force.
                pods:
                  type: array
                  items:
                    type: string
                  description: The pods that it is allocated to, as namespace/name.
                evicted:
                  description: The last pods that left while a hold was removing them.
                  type: array
                  items:
                    type: object
                    properties:
                      pod:
                        type: string
                      reason:
                        type: string
                        pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      at:
                        type: string
                        format: date-time
                    required:
                      - pod
                      - reason
                      - at
                outage:
                  description: The hold with which it went out of service, until it is back.
                  type: object
                  properties:
                    reason:
                      type: string
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                    since:
                      type: string
                      format: date-time
                    devices:
                      description: The names that it has had throughout.
                      type: array
                      items:
                        type: object
                        properties:
                          driver:
                            type: string
                            description: The DRA driver.
                          pool:
                            type: string
                            description: The pool of its ResourceSlice.
                          device:
                            type: string
                            description: Its name in that pool.
                        required:
                          - driver
                          - pool
                          - device
                  required:
                    - reason
                    - since
                repair:
                  description: How far its reset has come.
                  type: object
                  properties:
                    step:
                      type: string
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      description: The current step.
                    bootId:
                      type: string
                      description: The boot in which it started. A reboot ends it.
                    blockedTries:
                      description: Tries that were refused because something other than a workload
                        held the GPU.
                      type: integer
                    daemonsSince:
                      description: Since when only daemons that are never stopped have been in the
                        way.
                      type: string
                      format: date-time
                    isBlocked:
                      description: It has failed because of the host, so another GPU would do no
                        better.
                      type: boolean
                    message:
                      type: string
                      description: What it is doing, or what blocks it.
                    startedAt:
                      type: string
                      format: date-time
                      description: When it started.
                    stepStartedAt:
                      type: string
                      format: date-time
                      description: When the current step started.
                    failures:
                      description: How many tries have failed.
                      type: integer
                    retryAt:
                      description: When the next try is due.
                      type: string
                      format: date-time
                  required:
                    - step
                    - bootId
                    - message
                    - startedAt
                    - stepStartedAt
                pluginRestart:
                  description: Set after a repair, until the vendor's plugin has restarted and no
                    longer marks the fault.
                  type: object
                  properties:
                    since:
                      type: string
                      format: date-time
                    isForced:
                      description: The plugin itself may be what was wrong.
                      type: boolean
                    message:
                      type: string
                      description: What it is doing, or what blocks it.
                    pods:
                      description: UIDs of the plugin's pods that are deleted for it.
                      type: array
                      items:
                        type: string
                  required:
                    - since
                    - message
                rebootRequest:
                  description: Set if it needs a reboot of its node.
                  type: object
                  properties:
                    state:
                      type: string
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      description: One incident asks for one reboot only.
                    reason:
                      type: string
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      description: The hold that needs the reboot, or ResetFailed.
                    message:
                      type: string
                      description: Why, for people.
                    bootId:
                      type: string
                      description: The boot in which it was asked for.
                    since:
                      type: string
                      format: date-time
                      description: When it was asked for.
                  required:
                    - state
                    - reason
                    - message
                    - bootId
                    - since
                checks:
                  description: The last result of each ActiveCheck.
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        description: The name of the ActiveCheck.
                      checkUid:
                        type: string
                        description: The UID of the ActiveCheck.
                      result:
                        type: string
                        pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        description: "error: the tool could not run."
                      message:
                        type: string
                        description: What the tool reported.
                      job:
                        type: string
                        description: The Job that ran it.
                      startedAt:
                        type: string
                        format: date-time
                        description: When the run started.
                      endedAt:
                        type: string
                        format: date-time
                        description: When the run ended.
                      failure:
                        description: Set from a fail until the next pass. An error changes nothing.
                        type: object
                        properties:
                          message:
                            type: string
                          since:
                            type: string
                            format: date-time
                          lastSeen:
                            type: string
                            format: date-time
                        required:
                          - message
                          - since
                          - lastSeen
                    required:
                      - name
                      - checkUid
                      - result
                      - message
                      - job
                      - startedAt
                      - endedAt
                acceptance:
                  description: What it has to pass before it takes work.
                  type: object
                  properties:
                    cause:
                      type: string
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      description: NewNode, NewGpu, Repair, Lemon, Requested, or Neighbour if another
                        GPU needs a check of the whole node.
                    since:
                      type: string
                      format: date-time
                      description: Only a run that began after this counts.
                    bootId:
                      description: After a reboot, the checks start again.
                      type: string
                    checks:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            description: The name of the ActiveCheck.
                          checkUid:
                            type: string
                            description: The UID of the ActiveCheck.
                          state:
                            description: Running, Failed, or what its run waits for.
                            type: string
                        required:
                          - name
                          - checkUid
                      description: Those that it has yet to pass.
                  required:
                    - cause
                    - since
                    - checks
                afterCheck:
                  description: The last values of spec.afterCheck and of the Node's annotation
                    that were obeyed.
                  type: object
                  properties:
                    gpu:
                      type: string
                    node:
                      type: string
                heldInBoot:
                  description: The boot in which it went out, if a check is required for its
                    acceptance.
                  type: string
                evidence:
                  description: Readings and log lines of its latest incidents, for a return to the
                    vendor.
                  type: array
                  items:
                    type: object
                    properties:
                      since:
                        type: string
                        format: date-time
                        description: When the incident began.
                      readAt:
                        description: When nvidia-smi gave the readings.
                        type: string
                        format: date-time
                      readings:
                        type: object
                        additionalProperties:
                          type: string
                        description: Serial, VBIOS, driver, ECC and remapping counters, by their
                          nvidia-smi names.
                      kernelLines:
                        type: array
                        items:
                          type: string
                        description: The first line for each Xid or message.
                      bugReport:
                        description: The vendor's bug report from before a reset.
                        type: object
                        properties:
                          path:
                            description: Where the file is on the node.
                            type: string
                          problem:
                            description: Why there is no file, or why it is incomplete.
                            type: string
                      node:
                        type: string
                      pciAddress:
                        type: string
                    required:
                      - since
                      - readings
                      - kernelLines
                      - node
                      - pciAddress
                evictionBlocker:
                  description: What keeps a pod from being evicted.
                  type: object
                  properties:
                    message:
                      type: string
                    since:
                      type: string
                      format: date-time
                  required:
                    - message
                    - since
                lastEvictionAt:
                  description: When a finding last started an eviction from it.
                  type: string
                  format: date-time
                kernelLog:
                  description: This boot's logged faults, so that a line that is read again counts
                    once.
                  type: object
                  properties:
                    bootId:
                      type: string
                    gpu:
                      type: array
                      items:
                        type: object
                        properties:
                          finding:
                            type: object
                            properties:
                              check:
                                type: string
                                pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                              reason:
                                type: string
                                pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                              message:
                                type: string
                              evidence:
                                description: The log line or reading behind it.
                                type: string
                              xid:
                                type: integer
                              customCheck:
                                description: The name of the custom check that made it.
                                type: string
                              activeCheck:
                                description: The name of the ActiveCheck that made it.
                                type: string
                              part:
                                description: The DIMM, disk or adapter of the server that it is about.
                                type: string
                              since:
                                type: string
                                format: date-time
                              lastSeen:
                                description: When the kernel last logged it, or its test last ran.
                                type: string
                                format: date-time
                              sequence:
                                description: The kernel's number for the last record that logged it.
                                type: integer
                              provisional:
                                description: The next log lines or reading can still change what it means, so it
                                  only taints.
                                type: boolean
                              historic:
                                description: Logged before gpuwarden first saw the node.
                                type: boolean
                            required:
                              - check
                              - reason
                              - message
                              - since
                          agentSince:
                            type: string
                            format: date-time
                            description: The bootSeenAt of the report that last had it.
                          endedAt:
                            description: The kernel log's sequence number when it ended.
                            type: integer
                        required:
                          - finding
                          - agentSince
                    node:
                      type: array
                      items:
                        type: object
                        properties:
                          finding:
                            type: object
                            properties:
                              check:
                                type: string
                                pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                              reason:
                                type: string
                                pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                              message:
                                type: string
                              evidence:
                                description: The log line or reading behind it.
                                type: string
                              xid:
                                type: integer
                              customCheck:
                                description: The name of the custom check that made it.
                                type: string
                              activeCheck:
                                description: The name of the ActiveCheck that made it.
                                type: string
                              part:
                                description: The DIMM, disk or adapter of the server that it is about.
                                type: string
                              since:
                                type: string
                                format: date-time
                              lastSeen:
                                description: When the kernel last logged it, or its test last ran.
                                type: string
                                format: date-time
                              sequence:
                                description: The kernel's number for the last record that logged it.
                                type: integer
                              provisional:
                                description: The next log lines or reading can still change what it means, so it
                                  only taints.
                                type: boolean
                              historic:
                                description: Logged before gpuwarden first saw the node.
                                type: boolean
                            required:
                              - check
                              - reason
                              - message
                              - since
                          agentSince:
                            type: string
                            format: date-time
                            description: The bootSeenAt of the report that last had it.
                          endedAt:
                            description: The kernel log's sequence number when it ended.
                            type: integer
                        required:
                          - finding
                          - agentSince
                  required:
                    - bootId
                    - gpu
                    - node
                unacted:
                  description: Logged faults that got no hold at once. They evict no pod that
                    started later.
                  type: array
                  items:
                    type: object
                    properties:
                      reason:
                        type: string
                        pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      loggedAt:
                        type: string
                        format: date-time
                      pods:
                        type: array
                        items:
                          type: string
                        description: The pods that had the GPU then, by UID or else by name.
                    required:
                      - reason
                      - loggedAt
                      - pods
                lastingFaults:
                  description: Permanent faults, which it reports in every boot, and when each was
                    first seen.
                  type: array
                  items:
                    type: object
                    properties:
                      reason:
                        type: string
                        pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      since:
                        type: string
                        format: date-time
                    required:
                      - reason
                      - since
                nodeDrain:
                  description: A person's drain of its node, to be put back on a Node that
                    registers again.
                  type: object
                  properties:
                    nodeUid:
                      type: string
                    reason:
                      type: string
                    until:
                      type: string
                    evict:
                      type: boolean
                    by:
                      type: string
                  required:
                    - nodeUid
                    - reason
                faultTimes:
                  type: array
                  items:
                    type: string
                    format: date-time
                  description: When its last hardware faults began. Too many keep it out as a
                    RepeatOffender.
                recoveredAt:
                  description: When its holds last ended after a recovery time. Each lengthens its
                    node's next.
                  type: array
                  items:
                    type: string
                    format: date-time
                history:
                  type: array
                  items:
                    type: object
                    properties:
                      at:
                        type: string
                        format: date-time
                      event:
                        type: string
                      message:
                        type: string
                    required:
                      - at
                      - event
                      - message
                  description: Its last Events, oldest first.
                retiredAt:
                  description: Set once it has left its node.
                  type: string
                  format: date-time
                conditions:
                  description: "For `kubectl wait` and GitOps tools. Healthy: True if the health
                    is Healthy, Unknown if it is Unknown, else False with the
                    reason of the worst finding. Held: True while a hold is in
                    force, with the reason of the strongest hold. Ready: True
                    while the GPU is in service, even if it is Degraded. Ready
                    is False if it is held, Faulty, Lost or retired, has a taint
                    from the DRA driver, or waits for a restart of its plugin.
                    Otherwise it is Unknown while the health is. Ready does not
                    show a cordon of the node."
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: What the condition is about.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether it is so.
                      reason:
                        type: string
                        description: Why, as one word for scripts.
                      message:
                        type: string
                        description: Why, for people.
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the status last changed.
                      observedGeneration:
                        description: Below metadata.generation, the condition is about an older spec.
                        type: integer
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                onDeletedNode:
                  description: What is in force again if its Node, which was deleted, comes back.
                  type: object
                  properties:
                    pciAddress:
                      description: Its PCI address on that node.
                      type: string
                    devices:
                      type: array
                      items:
                        type: object
                        properties:
                          driver:
                            type: string
                            description: The DRA driver.
                          pool:
                            type: string
                            description: The pool of its ResourceSlice.
                          device:
                            type: string
                            description: Its name in that pool.
                        required:
                          - driver
                          - pool
                          - device
                      description: Its last known DRA names, partitions included.
                    isolation:
                      description: How a hold keeps pods off it.
                      type: object
                      properties:
                        mode:
                          type: string
                          pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        cause:
                          description: Why device taints cannot be used.
                          type: string
                          pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      required:
                        - mode
                    holds:
                      type: array
                      items:
                        type: object
                        properties:
                          owner:
                            type: string
                            pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            description: "Who started it: Check, NodeCheck, Attach, Detach or Person."
                          reason:
                            type: string
                            pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            description: Why, as one word. It is the value of the taint.
                          action:
                            type: string
                            pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            description: Taint, Drain or ForceEvict.
                          remedy:
                            type: string
                            pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            description: What the GPU needs before the hold can end.
                          budget:
                            description: "The budget that it counts against: Hardware, Workload, or Nodes if
                              only the training profile asks for it. Absent if
                              it is exempt."
                            type: string
                            pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          wholeNode:
                            description: The training profile keeps new work off the whole node for it, with
                              a cordon.
                            type: boolean
                          recovery:
                            description: Its finding has ended, and the node has to read well for this time.
                            type: object
                            properties:
                              since:
                                type: string
                                format: date-time
                              until:
                                type: string
                                format: date-time
                            required:
                              - since
                              - until
                          message:
                            type: string
                            description: Why, for people.
                          since:
                            type: string
                            format: date-time
                            description: When it started.
                          evictingSince:
                            description: Set while there are pods to remove.
                            type: string
                            format: date-time
                          needsNvLinks:
                            description: It is for an NVLink fault, and ends only with the links up.
                            type: boolean
                        required:
                          - owner
                          - reason
                          - action
                          - remedy
                          - message
                          - since
                      description: What keeps it out of service, strongest first.
                    deferred:
                      type: array
                      items:
                        type: object
                        properties:
                          reason:
                            type: string
                            pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            description: The reason of the hold that is asked for.
                          action:
                            type: string
                            pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            description: What the policy asks for.
                          cause:
                            type: string
                            pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            description: Why the action is not in force.
                          budget:
                            description: The budget that the hold would count against.
                            type: string
                            pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          since:
                            type: string
                            format: date-time
                            description: Since when it has been deferred for this cause.
                        required:
                          - reason
                          - action
                          - cause
                          - since
                      description: Actions the policy asks for that are not in force.
                    repair:
                      description: How far its reset has come.
                      type: object
                      properties:
                        step:
                          type: string
                          pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          description: The current step.
                        bootId:
                          type: string
                          description: The boot in which it started. A reboot ends it.
                        blockedTries:
                          description: Tries that were refused because something other than a workload
                            held the GPU.
                          type: integer
                        daemonsSince:
                          description: Since when only daemons that are never stopped have been in the
                            way.
                          type: string
                          format: date-time
                        isBlocked:
                          description: It has failed because of the host, so another GPU would do no
                            better.
                          type: boolean
                        message:
                          type: string
                          description: What it is doing, or what blocks it.
                        startedAt:
                          type: string
                          format: date-time
                          description: When it started.
                        stepStartedAt:
                          type: string
                          format: date-time
                          description: When the current step started.
                        failures:
                          description: How many tries have failed.
                          type: integer
                        retryAt:
                          description: When the next try is due.
                          type: string
                          format: date-time
                      required:
                        - step
                        - bootId
                        - message
                        - startedAt
                        - stepStartedAt
                    rebootRequest:
                      description: Set if it needs a reboot of its node.
                      type: object
                      properties:
                        state:
                          type: string
                          pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          description: One incident asks for one reboot only.
                        reason:
                          type: string
                          pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          description: The hold that needs the reboot, or ResetFailed.
                        message:
                          type: string
                          description: Why, for people.
                        bootId:
                          type: string
                          description: The boot in which it was asked for.
                        since:
                          type: string
                          format: date-time
                          description: When it was asked for.
                      required:
                        - state
                        - reason
                        - message
                        - bootId
                        - since
                    outage:
                      description: The hold with which it went out of service, until it is back.
                      type: object
                      properties:
                        reason:
                          type: string
                          pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        since:
                          type: string
                          format: date-time
                        devices:
                          description: The names that it has had throughout.
                          type: array
                          items:
                            type: object
                            properties:
                              driver:
                                type: string
                                description: The DRA driver.
                              pool:
                                type: string
                                description: The pool of its ResourceSlice.
                              device:
                                type: string
                                description: Its name in that pool.
                            required:
                              - driver
                              - pool
                              - device
                      required:
                        - reason
                        - since
                    checks:
                      description: The last result of each ActiveCheck.
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            description: The name of the ActiveCheck.
                          checkUid:
                            type: string
                            description: The UID of the ActiveCheck.
                          result:
                            type: string
                            pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            description: "error: the tool could not run."
                          message:
                            type: string
                            description: What the tool reported.
                          job:
                            type: string
                            description: The Job that ran it.
                          startedAt:
                            type: string
                            format: date-time
                            description: When the run started.
                          endedAt:
                            type: string
                            format: date-time
                            description: When the run ended.
                          failure:
                            description: Set from a fail until the next pass. An error changes nothing.
                            type: object
                            properties:
                              message:
                                type: string
                              since:
                                type: string
                                format: date-time
                              lastSeen:
                                type: string
                                format: date-time
                            required:
                              - message
                              - since
                              - lastSeen
                        required:
                          - name
                          - checkUid
                          - result
                          - message
                          - job
                          - startedAt
                          - endedAt
                    kernelLog:
                      description: This boot's logged faults, so that a line that is read again counts
                        once.
                      type: object
                      properties:
                        bootId:
                          type: string
                        gpu:
                          type: array
                          items:
                            type: object
                            properties:
                              finding:
                                type: object
                                properties:
                                  check:
                                    type: string
                                    pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  reason:
                                    type: string
                                    pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  message:
                                    type: string
                                  evidence:
                                    description: The log line or reading behind it.
                                    type: string
                                  xid:
                                    type: integer
                                  customCheck:
                                    description: The name of the custom check that made it.
                                    type: string
                                  activeCheck:
                                    description: The name of the ActiveCheck that made it.
                                    type: string
                                  part:
                                    description: The DIMM, disk or adapter of the server that it is about.
                                    type: string
                                  since:
                                    type: string
                                    format: date-time
                                  lastSeen:
                                    description: When the kernel last logged it, or its test last ran.
                                    type: string
                                    format: date-time
                                  sequence:
                                    description: The kernel's number for the last record that logged it.
                                    type: integer
                                  provisional:
                                    description: The next log lines or reading can still change what it means, so it
                                      only taints.
                                    type: boolean
                                  historic:
                                    description: Logged before gpuwarden first saw the node.
                                    type: boolean
                                required:
                                  - check
                                  - reason
                                  - message
                                  - since
                              agentSince:
                                type: string
                                format: date-time
                                description: The bootSeenAt of the report that last had it.
                              endedAt:
                                description: The kernel log's sequence number when it ended.
                                type: integer
                            required:
                              - finding
                              - agentSince
                        node:
                          type: array
                          items:
                            type: object
                            properties:
                              finding:
                                type: object
                                properties:
                                  check:
                                    type: string
                                    pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  reason:
                                    type: string
                                    pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  message:
                                    type: string
                                  evidence:
                                    description: The log line or reading behind it.
                                    type: string
                                  xid:
                                    type: integer
                                  customCheck:
                                    description: The name of the custom check that made it.
                                    type: string
                                  activeCheck:
                                    description: The name of the ActiveCheck that made it.
                                    type: string
                                  part:
                                    description: The DIMM, disk or adapter of the server that it is about.
                                    type: string
                                  since:
                                    type: string
                                    format: date-time
                                  lastSeen:
                                    description: When the kernel last logged it, or its test last ran.
                                    type: string
                                    format: date-time
                                  sequence:
                                    description: The kernel's number for the last record that logged it.
                                    type: integer
                                  provisional:
                                    description: The next log lines or reading can still change what it means, so it
                                      only taints.
                                    type: boolean
                                  historic:
                                    description: Logged before gpuwarden first saw the node.
                                    type: boolean
                                required:
                                  - check
                                  - reason
                                  - message
                                  - since
                              agentSince:
                                type: string
                                format: date-time
                                description: The bootSeenAt of the report that last had it.
                              endedAt:
                                description: The kernel log's sequence number when it ended.
                                type: integer
                            required:
                              - finding
                              - agentSince
                      required:
                        - bootId
                        - gpu
                        - node
                    unacted:
                      description: Logged faults that got no hold at once. They evict no pod that
                        started later.
                      type: array
                      items:
                        type: object
                        properties:
                          reason:
                            type: string
                            pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          loggedAt:
                            type: string
                            format: date-time
                          pods:
                            type: array
                            items:
                              type: string
                            description: The pods that had the GPU then, by UID or else by name.
                        required:
                          - reason
                          - loggedAt
                          - pods
                    nodeDrain:
                      description: A person's drain of its node, to be put back on a Node that
                        registers again.
                      type: object
                      properties:
                        nodeUid:
                          type: string
                        reason:
                          type: string
                        until:
                          type: string
                        evict:
                          type: boolean
                        by:
                          type: string
                      required:
                        - nodeUid
                        - reason
                    acceptance:
                      description: What it has to pass before it takes work.
                      type: object
                      properties:
                        cause:
                          type: string
                          pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          description: NewNode, NewGpu, Repair, Lemon, Requested, or Neighbour if another
                            GPU needs a check of the whole node.
                        since:
                          type: string
                          format: date-time
                          description: Only a run that began after this counts.
                        bootId:
                          description: After a reboot, the checks start again.
                          type: string
                        checks:
                          type: array
                          items:
                            type: object
                            properties:
                              name:
                                type: string
                                description: The name of the ActiveCheck.
                              checkUid:
                                type: string
                                description: The UID of the ActiveCheck.
                              state:
                                description: Running, Failed, or what its run waits for.
                                type: string
                            required:
                              - name
                              - checkUid
                          description: Those that it has yet to pass.
                      required:
                        - cause
                        - since
                        - checks
                    afterCheck:
                      description: The last values of spec.afterCheck and of the Node's annotation
                        that were obeyed.
                      type: object
                      properties:
                        gpu:
                          type: string
                        node:
                          type: string
                    heldInBoot:
                      description: The boot in which it went out, if a check is required for its
                        acceptance.
                      type: string
                  required:
                    - devices
                    - holds
                    - deferred
              required:
                - uuid
                - node
                - devices
                - health
                - remedy
                - findings
                - holds
                - deferred
                - pods
                - faultTimes
                - history
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gpunodes.gpuwarden.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  group: gpuwarden.dev
  scope: Cluster
  names:
    kind: GpuNode
    listKind: GpuNodeList
    plural: gpunodes
    singular: gpunode
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Finding
          jsonPath: .status.findings[0].reason
          type: string
        - name: Last order
          jsonPath: .spec.order.action
          type: string
        - name: Reboot
          jsonPath: .spec.reboot.step
          type: string
        - name: Age
          jsonPath: .metadata.creationTimestamp
          type: date
      schema:
        openAPIV3Schema:
          description: An agent's report on its node, and the controller's order for it.
          type: object
          properties:
            metadata:
              type: object
            apiVersion:
              type: string
            kind:
              type: string
            spec:
              type: object
              properties:
                order:
                  description: What the controller last asked of the agent.
                  type: object
                  properties:
                    id:
                      type: string
                    action:
                      type: string
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                    uuid:
                      type: string
                      description: Empty while the GPU is not known by one.
                    unnamed:
                      description: "For a GPU that the driver has never named: the PCI addresses at
                        which it can be."
                      type: array
                      items:
                        type: string
                    monitorPods:
                      description: UIDs of the monitoring pods that are stopped for it.
                      type: array
                      items:
                        type: string
                    askKubelet:
                      description: Where a device plugin hands out GPUs, the agent reads its
                        allocations again.
                      type: object
                      properties:
                        finishedPods:
                          type: array
                          items:
                            type: string
                          description: Old kubelets still list these.
                      required:
                        - finishedPods
                    bootId:
                      type: string
                      description: The order is not carried out after a reboot.
                    expiresAt:
                      type: string
                      format: date-time
                      description: An order that has not started by then never does.
                  required:
                    - id
                    - action
                    - uuid
                    - bootId
                    - expiresAt
                reboot:
                  description: Set while the node is drained for a reboot.
                  type: object
                  properties:
                    step:
                      type: string
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                    bootId:
                      type: string
                    message:
                      type: string
                      description: What it is doing, or what blocks it.
                    startedAt:
                      type: string
                      format: date-time
                      description: When it started.
                    stepStartedAt:
                      type: string
                      format: date-time
                      description: When the current step started.
                    failures:
                      description: How many tries have failed.
                      type: integer
                    retryAt:
                      description: When the next try is due.
                      type: string
                      format: date-time
                  required:
                    - step
                    - bootId
                    - message
                    - startedAt
                    - stepStartedAt
                users:
                  description: Each allocated GPU's pods as namespace/name, for the agent's
                    metrics.
                  type: array
                  items:
                    type: object
                    properties:
                      uuid:
                        type: string
                      pods:
                        type: array
                        items:
                          type: string
                    required:
                      - uuid
                      - pods
                podsToConfirm:
                  description: UIDs of pods that are evicted once the kubelet's list has been read
                    again.
                  type: array
                  items:
                    type: string
                endedFaults:
                  description: Findings from lines that were repaired before the agent lost its
                    state.
                  type: array
                  items:
                    type: object
                    properties:
                      uuid:
                        type: string
                      bootId:
                        type: string
                      key:
                        type: string
                      sequence:
                        type: integer
                    required:
                      - uuid
                      - bootId
                      - key
                      - sequence
                orphans:
                  description: GPUs on the node's machine that no ComposableResource records.
                  type: array
                  items:
                    type: object
                    properties:
                      device:
                        type: string
                        description: The fabric's id.
                      uuid:
                        type: string
                      since:
                        type: string
                        format: date-time
                    required:
                      - device
                      - since
            status:
              type: object
              properties:
                bootId:
                  type: string
                bootSeenAt:
                  type: string
                  format: date-time
                  description: When an agent first ran in this boot.
                vendor:
                  description: Of its GPUs. Absent for NVIDIA.
                  type: string
                gpus:
                  type: array
                  items:
                    type: object
                    properties:
                      pciAddress:
                        type: string
                      uuid:
                        description: Absent until the driver has named the GPU.
                        type: string
                      minor:
                        type: integer
                      model:
                        type: string
                      serial:
                        type: string
                      hive:
                        description: The same for GPUs that the driver resets together.
                        type: string
                      partitions:
                        description: How many devices it is split into, if more than one.
                        type: integer
                      presence:
                        type: string
                        pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        description: "Removed: taken off the bus on an order. DriverOnly: sysfs has
                          never shown it."
                      findings:
                        type: array
                        items:
                          type: object
                          properties:
                            check:
                              type: string
                              pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            reason:
                              type: string
                              pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            message:
                              type: string
                            evidence:
                              description: The log line or reading behind it.
                              type: string
                            xid:
                              type: integer
                            customCheck:
                              description: The name of the custom check that made it.
                              type: string
                            activeCheck:
                              description: The name of the ActiveCheck that made it.
                              type: string
                            part:
                              description: The DIMM, disk or adapter of the server that it is about.
                              type: string
                            since:
                              type: string
                              format: date-time
                            lastSeen:
                              description: When the kernel last logged it, or its test last ran.
                              type: string
                              format: date-time
                            sequence:
                              description: The kernel's number for the last record that logged it.
                              type: integer
                            provisional:
                              description: The next log lines or reading can still change what it means, so it
                                only taints.
                              type: boolean
                            historic:
                              description: Logged before gpuwarden first saw the node.
                              type: boolean
                          required:
                            - check
                            - reason
                            - message
                            - since
                      holders:
                        description: Absent when they cannot be looked for.
                        type: array
                        items:
                          type: object
                          properties:
                            pid:
                              type: integer
                            command:
                              type: string
                            kind:
                              type: string
                              pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            podUid:
                              type: string
                            pausableUnit:
                              description: A systemd service that the agent may stop for a while.
                              type: string
                            since:
                              type: string
                              format: date-time
                          required:
                            - pid
                            - command
                            - kind
                            - since
                      bestLinks:
                        description: The best that it has had at this address, in any boot.
                        type: object
                        properties:
                          pcieWidth:
                            type: integer
                          pcieGeneration:
                            type: integer
                          nvlinks:
                            type: integer
                          hivePeers:
                            type: integer
                      nvlinksNotUp:
                        description: Set while its NVLinks are down, or not read since the boot or a
                          reset.
                        type: object
                        properties:
                          hasLasted:
                            type: boolean
                        required:
                          - hasLasted
                      evidence:
                        description: On its latest incident in this boot.
                        type: object
                        properties:
                          since:
                            type: string
                            format: date-time
                            description: When the incident began.
                          readAt:
                            description: When nvidia-smi gave the readings.
                            type: string
                            format: date-time
                          readings:
                            type: object
                            description: Serial, VBIOS, driver, ECC and remapping counters as strings, by
                              nvidia-smi name.
                            x-kubernetes-preserve-unknown-fields: true
                          kernelLines:
                            type: array
                            items:
                              type: string
                            description: The first line for each Xid or message.
                          bugReport:
                            description: The vendor's bug report from before a reset.
                            type: object
                            properties:
                              path:
                                description: Where the file is on the node.
                                type: string
                              problem:
                                description: Why there is no file, or why it is incomplete.
                                type: string
                        required:
                          - since
                          - readings
                          - kernelLines
                    required:
                      - pciAddress
                      - presence
                      - findings
                findings:
                  type: array
                  items:
                    type: object
                    properties:
                      check:
                        type: string
                        pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      reason:
                        type: string
                        pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      message:
                        type: string
                      evidence:
                        description: The log line or reading behind it.
                        type: string
                      xid:
                        type: integer
                      customCheck:
                        description: The name of the custom check that made it.
                        type: string
                      activeCheck:
                        description: The name of the ActiveCheck that made it.
                        type: string
                      part:
                        description: The DIMM, disk or adapter of the server that it is about.
                        type: string
                      since:
                        type: string
                        format: date-time
                      lastSeen:
                        description: When the kernel last logged it, or its test last ran.
                        type: string
                        format: date-time
                      sequence:
                        description: The kernel's number for the last record that logged it.
                        type: integer
                      provisional:
                        description: The next log lines or reading can still change what it means, so it
                          only taints.
                        type: boolean
                      historic:
                        description: Logged before gpuwarden first saw the node.
                        type: boolean
                    required:
                      - check
                      - reason
                      - message
                      - since
                  description: Findings about the node as a whole.
                canReboot:
                  description: Whether the agent has a --reboot-command.
                  type: boolean
                kernelLog:
                  type: object
                  properties:
                    sequence:
                      type: integer
                      description: Of the last driver record read in this boot, or -1.
                    firstSequence:
                      description: Of the first record from which none was missed.
                      type: integer
                  required:
                    - sequence
                infinibandPorts:
                  description: Those seen active in this boot.
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        description: As device/port.
                      pciAddress:
                        type: string
                      gigabits:
                        type: integer
                        description: Its best rate in Gb/s.
                    required:
                      - name
                      - gigabits
                rocePorts:
                  description: Those seen in use in this boot.
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        description: As device/port.
                      pciAddress:
                        type: string
                      gigabits:
                        type: integer
                        description: Its best rate in Gb/s.
                      hadGid:
                        description: Whether it has had a RoCE v2 GID.
                        type: boolean
                    required:
                      - name
                      - gigabits
                networkAdapters:
                  description: InfiniBand and RoCE adapters that have been in use. A lost one
                    outlasts a reboot.
                  type: array
                  items:
                    type: object
                    properties:
                      pciAddress:
                        type: string
                      name:
                        type: string
                        description: Its RDMA device, when it was last in use.
                      linkLayer:
                        type: string
                        pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      pcieWidth:
                        description: Its best in this boot.
                        type: integer
                      pcieGeneration:
                        description: Its best in this boot.
                        type: integer
                    required:
                      - pciAddress
                      - name
                      - linkLayer
                podResources:
                  description: What the kubelet says of a device plugin's GPUs.
                  type: object
                  properties:
                    allocations:
                      type: array
                      items:
                        type: object
                        properties:
                          uuid:
                            type: string
                          namespace:
                            type: string
                          name:
                            type: string
                        required:
                          - uuid
                          - namespace
                          - name
                    allocatable:
                      type: array
                      items:
                        type: string
                      description: UUIDs of the GPUs that the plugin calls healthy.
                    gpuResources:
                      description: The Node's resources that are GPUs.
                      type: array
                      items:
                        type: string
                    otherResources:
                      description: Those that are other devices.
                      type: array
                      items:
                        type: string
                    confirmed:
                      description: spec.podsToConfirm, as it was before this reading.
                      type: array
                      items:
                        type: string
                    problem:
                      description: Why the allocations may be stale or incomplete.
                      type: string
                  required:
                    - allocations
                    - allocatable
                orderResults:
                  type: array
                  items:
                    type: object
                    properties:
                      id:
                        type: string
                      state:
                        type: string
                        pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        description: "Refused: not tried, for instance because a process holds the GPU."
                      isBlocked:
                        description: The host stood in the way after daemons and monitors were stopped,
                          and no workload did.
                        type: boolean
                      message:
                        type: string
                      at:
                        type: string
                        format: date-time
                    required:
                      - id
                      - state
                      - message
                      - at
                paused:
                  description: What the agent has switched off for an order, and has not switched
                    on again yet.
                  type: array
                  items:
                    type: object
                    properties:
                      kind:
                        type: string
                        pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      name:
                        type: string
                    required:
                      - kind
                      - name
              required:
                - bootId
                - bootSeenAt
                - gpus
                - findings
                - orderResults
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gpuincidents.gpuwarden.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  group: gpuwarden.dev
  scope: Cluster
  names:
    kind: GpuIncident
    listKind: GpuIncidentList
    plural: gpuincidents
    singular: gpuincident
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Node
          jsonPath: .spec.node
          type: string
        - name: Reason
          jsonPath: .spec.reason
          type: string
        - name: Xid
          jsonPath: .spec.xid
          type: integer
        - name: Action
          jsonPath: .spec.action
          type: string
        - name: Outcome
          jsonPath: .spec.outcome
          type: string
        - name: Ended
          jsonPath: .spec.endedAt
          type: date
        - name: GPU
          jsonPath: .spec.uuid
          type: string
          priority: 1
        - name: Serial
          jsonPath: .spec.serial
          type: string
          priority: 1
        - name: Would
          jsonPath: .spec.wouldHave.action
          type: string
          priority: 1
        - name: Pod
          jsonPath: .spec.pods[0].name
          type: string
          priority: 1
        - name: Age
          jsonPath: .metadata.creationTimestamp
          type: date
      schema:
        openAPIV3Schema:
          description: The record of one fault of a GPU or a node. The controller writes it.
          type: object
          properties:
            metadata:
              type: object
            apiVersion:
              type: string
            kind:
              type: string
            spec:
              type: object
              properties:
                node:
                  type: string
                  description: The node.
                uuid:
                  description: The GPU. Absent for a fault of the node as a whole.
                  type: string
                serial:
                  description: The GPU's serial number.
                  type: string
                model:
                  description: The product name of the GPU, or of the node's GPUs.
                  type: string
                pciAddress:
                  description: The GPU's PCI address.
                  type: string
                bootId:
                  description: The node's latest boot during the incident.
                  type: string
                reason:
                  type: string
                  pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                  description: "The reason of its first finding, or of a later and worse one: a
                    fault of a degraded GPU, or its loss."
                xid:
                  description: That finding's Xid.
                  type: integer
                message:
                  type: string
                  description: That finding's message.
                health:
                  type: string
                  pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                  description: That finding's health.
                faultClass:
                  type: string
                  pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                  description: "Whose fault it is: Hardware or Workload."
                remedy:
                  type: string
                  pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                  description: The strongest remedy that it has needed.
                startedAt:
                  type: string
                  format: date-time
                  description: When its first finding began.
                endedAt:
                  description: When it ended. Absent while it is open.
                  type: string
                  format: date-time
                outcome:
                  description: "Reset: gpuwarden reset the GPU. Rebooted: The node was rebooted.
                    Swapped: gpuwarden swapped the GPU through the fabric.
                    Recovered: The finding ended without a reset, reboot or swap
                    by gpuwarden. Released: A person acknowledged the fault.
                    Removed: The GPU or its node left the cluster."
                  type: string
                  pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                action:
                  description: The strongest action that was taken.
                  type: string
                  pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                deferredBy:
                  description: What has kept an action back at some time, such as ObserveMode or
                    Budget.
                  type: array
                  items:
                    type: string
                    pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                    description: Why the action is not in force.
                wouldHave:
                  description: What enforce mode would have done. Set only under observe mode.
                  type: object
                  properties:
                    action:
                      type: string
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      description: The strongest action, before any brake.
                    reset:
                      type: boolean
                      description: Whether the GPU would have been reset.
                  required:
                    - action
                    - reset
                findings:
                  type: array
                  items:
                    type: object
                    properties:
                      reason:
                        type: string
                        pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        description: The reason of the finding or hold.
                      xid:
                        description: Its Xid.
                        type: integer
                      message:
                        type: string
                        description: What was found.
                      since:
                        type: string
                        format: date-time
                        description: When it was first found.
                    required:
                      - reason
                      - message
                      - since
                  description: Each finding, the cause first.
                kernelLines:
                  type: array
                  items:
                    type: string
                  description: The kernel's own lines, each after its time.
                readings:
                  description: The GPU's versions and error counters, from before any reset.
                  type: object
                  additionalProperties:
                    type: string
                bugReport:
                  description: The vendor's bug report from before a reset.
                  type: object
                  properties:
                    path:
                      description: Where the file is on the node.
                      type: string
                    problem:
                      description: Why there is no file, or why it is incomplete.
                      type: string
                steps:
                  type: array
                  items:
                    type: object
                    properties:
                      at:
                        type: string
                        format: date-time
                        description: When it happened.
                      event:
                        type: string
                        description: What happened, as one word.
                      message:
                        type: string
                        description: What happened, for people.
                    required:
                      - at
                      - event
                      - message
                  description: What gpuwarden saw and did, oldest first.
                outages:
                  type: array
                  items:
                    type: object
                    properties:
                      uuid:
                        type: string
                        description: The GPU.
                      model:
                        description: Its product name.
                        type: string
                      since:
                        type: string
                        format: date-time
                        description: When the time began.
                      until:
                        description: When it ended.
                        type: string
                        format: date-time
                    required:
                      - uuid
                      - since
                  description: The times for which it made a GPU Faulty, Lost or held, or would
                    have held it.
                stranded:
                  description: The times for which other GPUs of the node were idle behind its
                    cordon.
                  type: array
                  items:
                    type: object
                    properties:
                      uuid:
                        type: string
                        description: The GPU.
                      model:
                        description: Its product name.
                        type: string
                      since:
                        type: string
                        format: date-time
                        description: When the time began.
                      until:
                        description: When it ended.
                        type: string
                        format: date-time
                    required:
                      - uuid
                      - since
                pods:
                  type: array
                  items:
                    type: object
                    properties:
                      namespace:
                        type: string
                        description: Its namespace.
                      name:
                        type: string
                        description: Its name.
                      uid:
                        description: Its UID, if it is known.
                        type: string
                      owners:
                        description: From its own owner up to the top owner. Absent if the pod was gone
                          before it could be read.
                        type: array
                        items:
                          type: object
                          properties:
                            apiVersion:
                              type: string
                              description: Its group and version.
                            kind:
                              type: string
                              description: Its kind, such as Job.
                            name:
                              type: string
                              description: Its name.
                            uid:
                              type: string
                              description: Its UID.
                          required:
                            - apiVersion
                            - kind
                            - name
                            - uid
                      seenAt:
                        type: string
                        format: date-time
                        description: When it was first seen on the hardware during the incident.
                      leftAt:
                        description: When it left, if that was during the incident.
                        type: string
                        format: date-time
                      isEvicted:
                        description: It left while a hold was removing it.
                        type: boolean
                      wouldBeEvicted:
                        description: Only observe mode kept it from being evicted.
                        type: boolean
                    required:
                      - namespace
                      - name
                      - seenAt
                  description: The pods that had the GPU, or a GPU of the node.
                hasMorePods:
                  description: There were more pods than are listed.
                  type: boolean
                interventions:
                  type: array
                  items:
                    type: object
                    properties:
                      at:
                        type: string
                        format: date-time
                        description: When it took effect on this incident.
                      action:
                        type: string
                        pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        description: Drain, Undrain, Silence, Pause, or a Reboot that gpuwarden did not
                          order.
                      by:
                        description: The Kubernetes user, if gpuwarden was used to do it.
                        type: string
                      comment:
                        description: The reason that they gave.
                        type: string
                    required:
                      - at
                      - action
                  description: Who stepped in.
              required:
                - node
                - reason
                - message
                - health
                - faultClass
                - remedy
                - startedAt
                - findings
                - kernelLines
                - steps
                - outages
                - pods
                - interventions
          required:
            - spec
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: activechecks.gpuwarden.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  group: gpuwarden.dev
  scope: Cluster
  names:
    kind: ActiveCheck
    listKind: ActiveCheckList
    plural: activechecks
    singular: activecheck
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Tool
          jsonPath: .spec.tool
          type: string
        - name: Schedule
          jsonPath: .spec.schedule
          type: string
        - name: State
          jsonPath: .status.conditions[0].reason
          type: string
        - name: Passed
          jsonPath: .status.passed
          type: integer
        - name: Failed
          jsonPath: .status.failed
          type: integer
        - name: Errors
          jsonPath: .status.errors
          type: integer
        - name: Running
          jsonPath: .status.running
          type: integer
        - name: Waiting
          jsonPath: .status.waiting
          type: integer
        - name: Last run
          jsonPath: .status.lastRunAt
          type: date
        - name: Reaction
          jsonPath: .spec.reaction
          type: string
          priority: 1
        - name: Next run
          jsonPath: .status.nextRunAt
          type: string
          priority: 1
        - name: Message
          jsonPath: .status.conditions[0].message
          type: string
          priority: 1
        - name: Age
          jsonPath: .metadata.creationTimestamp
          type: date
      schema:
        openAPIV3Schema:
          description: A test that runs as a Job on each idle GPU, or on each idle node.
          type: object
          properties:
            metadata:
              type: object
            apiVersion:
              type: string
            kind:
              type: string
            spec:
              type: object
              properties:
                tool:
                  description: A ready definition. Without one, the exit code decides.
                  type: string
                  enum:
                    - dcgmi-diag
                    - gpu-fryer
                    - cuda-samples
                    - nvbandwidth
                    - nccl-all-reduce
                    - ib-write-bw
                    - ib-write-lat
                image:
                  type: string
                  minLength: 1
                command:
                  type: array
                  items:
                    type: string
                args:
                  type: array
                  items:
                    type: string
                env:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                      value:
                        type: string
                    required:
                      - name
                      - value
                resources:
                  type: object
                  properties:
                    requests:
                      type: object
                      additionalProperties:
                        x-kubernetes-int-or-string: true
                    limits:
                      type: object
                      additionalProperties:
                        x-kubernetes-int-or-string: true
                securityContext:
                  description: In place of the tool's. An empty one meets the Pod Security level
                    restricted.
                  type: object
                  properties:
                    runAsNonRoot:
                      description: "False: the image's own user, even root."
                      type: boolean
                    runAsUser:
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    runAsGroup:
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    capabilities:
                      type: object
                      properties:
                        add:
                          maxItems: 64
                          type: array
                          items:
                            type: string
                            maxLength: 253
                scope:
                  description: "Node: one run has all of a node's GPUs."
                  type: string
                  enum:
                    - Gpu
                    - Node
                failExitCodes:
                  default:
                    - 1
                  description: Any other is an error.
                  type: array
                  items:
                    type: integer
                    minimum: 1
                    maximum: 255
                minimum:
                  description: "In the tool's unit: TFLOPS, GB/s or Gb/s."
                  type: number
                maximum:
                  description: In microseconds.
                  type: number
                reaction:
                  default: Comment
                  type: string
                  enum:
                    - Comment
                    - Hold
                schedule:
                  description: In cron format.
                  type: string
                timeZone:
                  default: UTC
                  type: string
                runAfterCreation:
                  default: true
                  type: boolean
                runAfterRepair:
                  default: false
                  description: A repaired GPU stays held until this has run.
                  type: boolean
                requiredForAcceptance:
                  description: A new node, a new GPU and a node back from repair take no work
                    until it passes.
                  type: boolean
                lemonsOnly:
                  description: It runs only on lemons. Under the training profile, one has to pass
                    it to return.
                  type: boolean
                suspend:
                  default: false
                  type: boolean
                dependsOn:
                  description: Checks that a GPU has to have passed first.
                  maxItems: 64
                  type: array
                  items:
                    type: string
                    maxLength: 253
                nodeSelector:
                  x-kubernetes-preserve-unknown-fields: true
                models:
                  description: Parts of model names, such as H100.
                  maxItems: 64
                  type: array
                  items:
                    type: string
                    maxLength: 253
                uuids:
                  maxItems: 64
                  type: array
                  items:
                    type: string
                    maxLength: 253
                toleratedTaints:
                  default:
                    - nvidia.com/gpu
                    - amd.com/gpu
                  description: Keys of Node taints.
                  maxItems: 64
                  type: array
                  items:
                    type: string
                    maxLength: 253
                maxConcurrentRuns:
                  default: 4
                  type: integer
                  minimum: 1
                startTimeout:
                  default: 10m
                  description: For scheduling and pulling the image.
                  type: string
                  pattern: ^([1-9][0-9]{0,3}(s|m|h))+$
                timeout:
                  default: 30m
                  type: string
                  pattern: ^([1-9][0-9]{0,3}(s|m|h))+$
                successfulRunsHistoryLimit:
                  default: 3
                  type: integer
                  minimum: 0
                  maximum: 100
                failedRunsHistoryLimit:
                  default: 16
                  description: Errors count too.
                  type: integer
                  minimum: 0
                  maximum: 100
              x-kubernetes-validations:
                - rule: has(self.image) || (has(self.tool) && self.tool in
                    ["dcgmi-diag","gpu-fryer","cuda-samples"])
                  message: give an image; only the tools ["dcgmi-diag","gpu-fryer","cuda-samples"]
                    bring their own
                - rule: "!self.runAfterRepair || (has(self.scope) ? self.scope == 'Gpu' :
                    !(has(self.tool) && self.tool in
                    [\"nccl-all-reduce\",\"ib-write-bw\",\"ib-write-lat\"]))"
                  message: runAfterRepair is only for checks of one GPU
                - rule: '!has(self.minimum) || (has(self.tool) && self.tool in
                    ["gpu-fryer","nvbandwidth","nccl-all-reduce","ib-write-bw"])'
                  message: minimum is only for the tools
                    ["gpu-fryer","nvbandwidth","nccl-all-reduce","ib-write-bw"]
                - rule: "!has(self.securityContext) || !has(self.securityContext.runAsUser) ||
                    self.securityContext.runAsUser != 0 ||
                    !has(self.securityContext.runAsNonRoot) ||
                    !self.securityContext.runAsNonRoot"
                  message: runAsUser 0 is root, which runAsNonRoot forbids
                - rule: "!has(self.maximum) || (has(self.tool) && self.tool == 'ib-write-lat')"
                  message: maximum is only for the tool ib-write-lat
            status:
              type: object
              properties:
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: What the condition is about.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether it is so.
                      reason:
                        type: string
                        description: Why, as one word for scripts.
                      message:
                        type: string
                        description: Why, for people.
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the status last changed.
                      observedGeneration:
                        description: Below metadata.generation, the condition is about an older spec.
                        type: integer
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                round:
                  type: object
                  properties:
                    since:
                      type: string
                      format: date-time
                      description: A GPU is due until it has had a run that began after this.
                    trigger:
                      type: string
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                  required:
                    - since
                    - trigger
                nextRunAt:
                  type: string
                  format: date-time
                schedule:
                  description: The one that nextRunAt follows from.
                  type: string
                runNow:
                  description: The last value of the annotation that was obeyed.
                  type: string
                lastRunAt:
                  type: string
                  format: date-time
                requiredSince:
                  description: When a controller first saw it required for acceptance. An older
                    Node is not new.
                  type: string
                  format: date-time
                keepsImageUser:
                  description: It gave verdicts as its image's user, and stays so until it has a
                    securityContext.
                  type: boolean
                isForAllVendors:
                  description: Absent if it is from a release that knew only NVIDIA. It then keeps
                    to those GPUs.
                  type: boolean
                passed:
                  type: integer
                  description: These three count GPUs by their last result.
                failed:
                  type: integer
                errors:
                  type: integer
                running:
                  type: integer
                waiting:
                  type: integer
                  description: GPUs that are due.
                waitingFor:
                  description: The same, by cause.
                  type: object
                  additionalProperties:
                    type: integer
                unsupported:
                  type: integer
                  description: "GPUs that no claim can select: partitioned, or a device plugin."
                failedRuns:
                  type: array
                  items:
                    type: object
                    properties:
                      job:
                        type: string
                      node:
                        type: string
                      uuids:
                        type: array
                        items:
                          type: string
                      result:
                        type: string
                        pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      message:
                        type: string
                      endedAt:
                        type: string
                        format: date-time
                      output:
                        type: string
                        description: Its end.
                    required:
                      - job
                      - node
                      - uuids
                      - result
                      - message
                      - endedAt
                      - output
              required:
                - conditions
                - passed
                - failed
                - errors
                - running
                - waiting
                - unsupported
          required:
            - spec
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gpusilences.gpuwarden.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  group: gpuwarden.dev
  scope: Cluster
  names:
    kind: GpuSilence
    listKind: GpuSilenceList
    plural: gpusilences
    singular: gpusilence
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: GPU
          jsonPath: .spec.uuid
          type: string
        - name: Node
          jsonPath: .spec.node
          type: string
        - name: Reason
          jsonPath: .spec.reason
          type: string
        - name: Until
          jsonPath: .spec.until
          type: string
        - name: Comment
          jsonPath: .spec.comment
          type: string
        - name: Age
          jsonPath: .metadata.creationTimestamp
          type: date
      schema:
        openAPIV3Schema:
          description: Keeps gpuwarden from acting on some findings, for a time.
          type: object
          properties:
            metadata:
              type: object
            apiVersion:
              type: string
            kind:
              type: string
            spec:
              type: object
              properties:
                uuid:
                  type: string
                  pattern: ^(GPU|gpu)-([0-9a-fA-F-]{36}|[0-9a-fA-F]{16})$
                node:
                  type: string
                reason:
                  type: string
                  pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                  enum:
                    - ApplicationXid
                    - ContainedError
                    - XidNotice
                    - XidWarning
                    - XidStorm
                    - FatalXid
                    - EarlierFault
                    - UnnamedGpuFault
                    - UnrecognisedDriverError
                    - DrainAndReset
                    - DrainP2P
                    - ResetRequired
                    - RebootRequired
                    - NodeRebootRequired
                    - UnknownRecoveryAction
                    - ServiceRequired
                    - ApplicationFault
                    - GpuHang
                    - DriverResetting
                    - ResetByDriver
                    - UncorrectableError
                    - FatalGpuError
                    - DriverResetDisabled
                    - DriverResetFailed
                    - CriticalTemperature
                    - MemoryWear
                    - RemapPending
                    - UncorrectableEcc
                    - RemapFailure
                    - SramThresholdExceeded
                    - InforomCorrupt
                    - CorrectedError
                    - CorrectedErrorsGrowing
                    - BadPagePending
                    - BadPageNotRetired
                    - BadPageLimit
                    - XgmiErrors
                    - XgmiHiveLeft
                    - ClockSlowdown
                    - ThermalSlowdown
                    - Straggler
                    - HighTemperature
                    - PcieLinkNarrow
                    - PcieLinkSlow
                    - PcieErrors
                    - PcieReplays
                    - PcieFatalError
                    - PcieRecoveryFailed
                    - BarUnassigned
                    - NvLinkDown
                    - NvLinkErrors
                    - NvLinkEarlierErrors
                    - AllNvLinksDown
                    - NvLinkFabricDegraded
                    - NvLinkFabricDown
                    - NvSwitchFatal
                    - NvSwitchLost
                    - NvSwitchControllerFailed
                    - NvSwitchManagerFailed
                    - NvLinkMulticastFailed
                    - NvLinkDiscoveryFailed
                    - NvSwitchHot
                    - NvSwitchNotice
                    - InfinibandPortDown
                    - InfinibandPortSlow
                    - InfinibandPortFlapping
                    - InfinibandPortNotUp
                    - RocePortDown
                    - RocePortSlow
                    - RocePortFlapping
                    - RoceGidMissing
                    - NetworkPortErrors
                    - NetworkAdapterLost
                    - NetworkPcieNarrow
                    - NetworkPcieSlow
                    - NetworkPcieErrors
                    - FanFailed
                    - FanRedundancyLost
                    - PowerSupplyFailed
                    - PowerRedundancyLost
                    - BoardFault
                    - BatteryLow
                    - FellOffBus
                    - GpuMissing
                    - WakeFailed
                    - NotVisible
                    - InitFailed
                    - GpuCountLow
                    - FabricCritical
                    - Draining
                    - NoGpu
                    - UncorrectedMemoryError
                    - CorrectedMemoryErrors
                    - MachineCheck
                    - HardwareError
                    - DiskFailed
                    - DiskResetting
                    - DiskErrors
                    - RaidDegraded
                    - RaidFailed
                    - FilesystemReadOnly
                    - EarlierServerFault
                    - NetworkAdapterFailed
                    - NetworkAdapterUnhealthy
                    - TransceiverHot
                    - DriverHung
                    - WrongKernelModule
                    - DriverMismatch
                    - LibraryMismatch
                    - DriverNotBound
                    - DriverNotLoaded
                    - DriverUpgrade
                    - DriverUpgradeOverrun
                    - MigModeMismatch
                    - VgpuUnlicensed
                    - LeftoverProcess
                    - StaleEviction
                    - PrepareBlocked
                    - PrepareFailed
                    - ActiveCheckFailed
                    - NodeTestFailed
                    - DiagnosticError
                    - HardwareCheckFailed
                    - WorkloadCheckFailed
                    - CustomCheckError
                    - AgentSilent
                    - KubeletSilent
                    - ReadingPending
                    - RemovedForDetach
                    - ReadingIncomplete
                    - ProbeHung
                    - ProbeFailed
                    - SensorUnreadable
                    - KernelLogUnreadable
                    - ProcessesUnreadable
                    - AllocationsUnreadable
                    - SysfsUnreadable
                    - GpusNotWatched
                    - NotRestored
                    - PartialInput
                    - UnrecognisedInput
                until:
                  type: string
                  format: date-time
                  pattern: ^\d{4}-\d\d-\d\d[Tt]\d\d:\d\d:\d\d([.,]\d+)?([Zz]|[+-]([01]\d|2[0-3]):[0-5]\d)$
                comment:
                  description: The reason, shown to other operators.
                  type: string
              required:
                - until
              x-kubernetes-validations:
                - rule: has(self.uuid) || has(self.node) || has(self.reason)
                  message: give a uuid, a node or a reason; to stop everything, create a GpuPause
          required:
            - spec
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gpupauses.gpuwarden.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  group: gpuwarden.dev
  scope: Cluster
  names:
    kind: GpuPause
    listKind: GpuPauseList
    plural: gpupauses
    singular: gpupause
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Until
          jsonPath: .spec.until
          type: string
        - name: Comment
          jsonPath: .spec.comment
          type: string
        - name: Age
          jsonPath: .metadata.creationTimestamp
          type: date
      schema:
        openAPIV3Schema:
          description: While one exists, gpuwarden starts nothing in the whole fleet.
          type: object
          properties:
            metadata:
              type: object
            apiVersion:
              type: string
            kind:
              type: string
            spec:
              type: object
              properties:
                until:
                  type: string
                  format: date-time
                  pattern: ^\d{4}-\d\d-\d\d[Tt]\d\d:\d\d:\d\d([.,]\d+)?([Zz]|[+-]([01]\d|2[0-3]):[0-5]\d)$
                comment:
                  description: The reason, shown to other operators.
                  type: string
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: composabilityrequests.cro.hpsys.ibm.ie.com
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  group: cro.hpsys.ibm.ie.com
  scope: Cluster
  names:
    kind: ComposabilityRequest
    listKind: ComposabilityRequestList
    plural: composabilityrequests
    singular: composabilityrequest
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Model
          jsonPath: .spec.resource.model
          type: string
        - name: Size
          jsonPath: .spec.resource.size
          type: integer
        - name: Node
          jsonPath: .spec.resource.target_node
          type: string
        - name: State
          jsonPath: .status.state
          type: string
        - name: Error
          jsonPath: .status.error
          type: string
          priority: 1
        - name: Age
          jsonPath: .metadata.creationTimestamp
          type: date
      schema:
        openAPIV3Schema:
          description: A number of fabric devices to keep attached.
          type: object
          properties:
            metadata:
              type: object
            apiVersion:
              type: string
            kind:
              type: string
            spec:
              type: object
              properties:
                resource:
                  type: object
                  properties:
                    type:
                      type: string
                      enum:
                        - gpu
                        - cxlmemory
                    model:
                      type: string
                      minLength: 1
                    size:
                      type: integer
                      minimum: 0
                      format: int64
                    allocation_policy:
                      default: samenode
                      type: string
                      enum:
                        - samenode
                        - differentnode
                    target_node:
                      type: string
                    force_detach:
                      type: boolean
                    other_spec:
                      type: object
                      properties:
                        milli_cpu:
                          type: integer
                          minimum: 0
                          format: int64
                        memory:
                          type: integer
                          minimum: 0
                          format: int64
                        ephemeral_storage:
                          type: integer
                          minimum: 0
                          format: int64
                        allowed_pod_number:
                          type: integer
                          minimum: 0
                          format: int64
                  required:
                    - type
                    - model
                    - size
                  x-kubernetes-validations:
                    - rule: self.allocation_policy != 'differentnode' || !has(self.target_node) ||
                        self.target_node == ''
                      message: target_node cannot be used with allocation_policy differentnode
              required:
                - resource
            status:
              type: object
              properties:
                state:
                  type: string
                error:
                  type: string
                scalarResource:
                  type: object
                  properties:
                    type:
                      type: string
                      enum:
                        - gpu
                        - cxlmemory
                    model:
                      type: string
                      minLength: 1
                    size:
                      type: integer
                      minimum: 0
                      format: int64
                    allocation_policy:
                      default: samenode
                      type: string
                      enum:
                        - samenode
                        - differentnode
                    target_node:
                      type: string
                    force_detach:
                      type: boolean
                    other_spec:
                      type: object
                      properties:
                        milli_cpu:
                          type: integer
                          minimum: 0
                          format: int64
                        memory:
                          type: integer
                          minimum: 0
                          format: int64
                        ephemeral_storage:
                          type: integer
                          minimum: 0
                          format: int64
                        allowed_pod_number:
                          type: integer
                          minimum: 0
                          format: int64
                  required:
                    - type
                    - model
                    - size
                resources:
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      state:
                        type: string
                      node_name:
                        type: string
                      device_id:
                        type: string
                      cdi_device_id:
                        type: string
                      error:
                        type: string
                    required:
                      - state
                backoff:
                  description: The fabric has handed out only bad GPUs, and is not asked again for
                    a while.
                  type: object
                  properties:
                    rounds:
                      type: integer
                    until:
                      type: string
                      format: date-time
                    returned:
                      type: array
                      items:
                        type: string
                      description: The devices, oldest first.
                  required:
                    - rounds
                    - until
                    - returned
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: What the condition is about.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether it is so.
                      reason:
                        type: string
                        description: Why, as one word for scripts.
                      message:
                        type: string
                        description: Why, for people.
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the status last changed.
                      observedGeneration:
                        description: Below metadata.generation, the condition is about an older spec.
                        type: integer
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
              required:
                - state
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: composableresources.cro.hpsys.ibm.ie.com
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  group: cro.hpsys.ibm.ie.com
  scope: Cluster
  names:
    kind: ComposableResource
    listKind: ComposableResourceList
    plural: composableresources
    singular: composableresource
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Node
          jsonPath: .spec.target_node
          type: string
        - name: State
          jsonPath: .status.state
          type: string
        - name: Step
          jsonPath: .status.operation.step
          type: string
        - name: Device
          jsonPath: .status.device_id
          type: string
        - name: Since
          jsonPath: .status.operation.stepStartedAt
          type: date
          priority: 1
        - name: Fault
          jsonPath: .status.fault.reason
          type: string
          priority: 1
        - name: Message
          jsonPath: .status.operation.message
          type: string
          priority: 1
        - name: Age
          jsonPath: .metadata.creationTimestamp
          type: date
      schema:
        openAPIV3Schema:
          description: One fabric device on one node.
          type: object
          properties:
            metadata:
              type: object
            apiVersion:
              type: string
            kind:
              type: string
            spec:
              type: object
              properties:
                type:
                  type: string
                  enum:
                    - gpu
                    - cxlmemory
                model:
                  type: string
                target_node:
                  type: string
                force_detach:
                  type: boolean
              required:
                - type
                - model
                - target_node
            status:
              type: object
              properties:
                state:
                  type: string
                device_id:
                  type: string
                cdi_device_id:
                  type: string
                error:
                  type: string
                machine:
                  description: The fabric's id for the node.
                  type: string
                operation:
                  type: object
                  properties:
                    step:
                      type: string
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                    message:
                      type: string
                      description: What it is doing, or what blocks it.
                    startedAt:
                      type: string
                      format: date-time
                      description: When it started.
                    stepStartedAt:
                      type: string
                      format: date-time
                      description: When the current step started.
                    failures:
                      description: How many tries have failed.
                      type: integer
                    retryAt:
                      description: When the next try is due.
                      type: string
                      format: date-time
                    call:
                      description: Stored before a fabric call. It locks the machine until its outcome
                        is known.
                      type: object
                      properties:
                        kind:
                          type: string
                          pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        startedAt:
                          type: string
                          format: date-time
                        devicesBefore:
                          type: array
                          items:
                            type: string
                        device:
                          description: The device that the call names.
                          type: string
                        accepted:
                          description: The fabric has said that it will do it.
                          type: boolean
                        job:
                          type: string
                        error:
                          type: string
                        answered:
                          description: The fabric has ended the call with an error.
                          type: boolean
                      required:
                        - kind
                        - startedAt
                        - devicesBefore
                    abandonedCall:
                      description: The last attach that had no visible effect. Its device is still
                        accepted if it arrives late.
                      type: object
                      properties:
                        kind:
                          type: string
                          pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        startedAt:
                          type: string
                          format: date-time
                        devicesBefore:
                          type: array
                          items:
                            type: string
                        device:
                          description: The device that the call names.
                          type: string
                        accepted:
                          description: The fabric has said that it will do it.
                          type: boolean
                        job:
                          type: string
                        error:
                          type: string
                        answered:
                          description: The fabric has ended the call with an error.
                          type: boolean
                      required:
                        - kind
                        - startedAt
                        - devicesBefore
                    refusal:
                      description: Why the fabric gives no GPU.
                      type: string
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                    hostBefore:
                      description: The host's GPUs before the attach, by UUID or else by PCI address.
                      type: array
                      items:
                        type: string
                    pluginPods:
                      description: UIDs of the DRA plugin pods to restart.
                      type: array
                      items:
                        type: string
                  required:
                    - step
                    - message
                    - startedAt
                    - stepStartedAt
                fault:
                  description: Why the GPU is being swapped for another.
                  type: object
                  properties:
                    reason:
                      type: string
                    message:
                      type: string
                    since:
                      type: string
                      format: date-time
                    onArrival:
                      type: boolean
                      description: It never went into service.
                  required:
                    - reason
                    - message
                    - since
                    - onArrival
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: What the condition is about.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether it is so.
                      reason:
                        type: string
                        description: Why, as one word for scripts.
                      message:
                        type: string
                        description: Why, for people.
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the status last changed.
                      observedGeneration:
                        description: Below metadata.generation, the condition is about an older spec.
                        type: integer
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
              required:
                - state
          required:
            - spec
