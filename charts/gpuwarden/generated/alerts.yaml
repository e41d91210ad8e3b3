# Printed by `gpuwarden alerts`.
groups:
  - name: gpuwarden-findings
    rules:
      - record: gpuwarden:common_cause:nodes
        expr: |-
          group by (cluster, node, reason) (
            count_values by (cluster, node, reason) (
              "slot", floor((label_replace(gpuwarden_open_finding_start_timestamp_seconds{reason!="MemoryWear"}, "node", "$1", "exported_node", "(.+)") + 0) / 1800)
            ) and on (cluster, reason, slot) count by (cluster, reason, slot) (
              count_values by (cluster, node, reason) (
                "slot", floor((label_replace(gpuwarden_open_finding_start_timestamp_seconds{reason!="MemoryWear"}, "node", "$1", "exported_node", "(.+)") + 0) / 1800)
              )
            ) >= 3
            or count_values by (cluster, node, reason) (
              "slot", floor((label_replace(gpuwarden_open_finding_start_timestamp_seconds{reason!="MemoryWear"}, "node", "$1", "exported_node", "(.+)") + 900) / 1800)
            ) and on (cluster, reason, slot) count by (cluster, reason, slot) (
              count_values by (cluster, node, reason) (
                "slot", floor((label_replace(gpuwarden_open_finding_start_timestamp_seconds{reason!="MemoryWear"}, "node", "$1", "exported_node", "(.+)") + 900) / 1800)
              )
            ) >= 3
          )
      - alert: GpuwardenCommonCause
        expr: |-
          count by (cluster, reason) (
            gpuwarden:common_cause:nodes
            unless on (cluster, reason) label_replace(gpuwarden_deferral_start_timestamp_seconds{cause=~"Budget|NodeBudget|EvictionRate"}, "node", "$1", "exported_node", "(.+)")
          )
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: Several nodes got the same finding at once.
          description: "{{ $value }} nodes have {{ $labels.reason }}. Look for a rack, a switch or a change that they share. Run `gpuwarden status`."
          status_url: __STATUS_URL__/
          runbook_url: __STATUS_URL__/runbooks/GpuwardenCommonCause
      - alert: GpuwardenGpuNeedsReplacing
        expr: |-
          count by (cluster, node, uuid) (
            label_replace(gpuwarden_replacement_needed_start_timestamp_seconds, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, uuid) label_replace(gpuwarden_fault_start_timestamp_seconds{health="Lost"}, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, uuid) label_replace(gpuwarden_deferral_start_timestamp_seconds{cause=~"Budget|NodeBudget|EvictionRate"}, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, uuid) label_replace(gpuwarden_eviction_blocked_start_timestamp_seconds, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, uuid) label_replace(gpuwarden_hold_start_timestamp_seconds{reason=~"RepeatOffender|Attaching|Detaching"}, "node", "$1", "exported_node", "(.+)")
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A GPU needs a technician.
          description: No reset or reboot repairs {{ $labels.uuid }} on {{ $labels.node }}. Run `gpuwarden explain {{ $labels.uuid }}`.
          status_url: __STATUS_URL__/explain/gpu/{{ $labels.uuid }}
          runbook_url: __STATUS_URL__/runbooks/GpuwardenGpuNeedsReplacing?uuid={{ $labels.uuid }}
      - alert: GpuwardenGpuDegraded
        expr: |-
          count by (cluster, node, reason) (
            label_replace(gpuwarden_open_finding_start_timestamp_seconds{held="false", health="Degraded", scope="gpu"}, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, node, reason) gpuwarden:common_cause:nodes
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A GPU works worse than it should.
          description: One or more GPUs of {{ $labels.node }} have {{ $labels.reason }}. Run `gpuwarden explain {{ $labels.node }}`.
          status_url: __STATUS_URL__/explain/node/{{ $labels.node }}
          runbook_url: __STATUS_URL__/runbooks/GpuwardenGpuDegraded?node={{ $labels.node }}&reason={{ $labels.reason }}
      - alert: GpuwardenNodeDegraded
        expr: |-
          count by (cluster, node, reason) (
            label_replace(gpuwarden_open_finding_start_timestamp_seconds{held="false", health="Degraded", scope="node"}, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, node, reason) gpuwarden:common_cause:nodes
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A part of a GPU server needs attention.
          description: "{{ $labels.node }} has {{ $labels.reason }}. Run `gpuwarden explain {{ $labels.node }}`."
          status_url: __STATUS_URL__/explain/node/{{ $labels.node }}
          runbook_url: __STATUS_URL__/runbooks/GpuwardenNodeDegraded?node={{ $labels.node }}&reason={{ $labels.reason }}
      - alert: GpuwardenNodeHeld
        expr: |-
          count by (cluster, node, reason) (
            label_replace(gpuwarden_open_finding_start_timestamp_seconds{held="true"}, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, node, reason) gpuwarden:common_cause:nodes
            unless on (cluster, node) label_replace(gpuwarden_reboot_request_start_timestamp_seconds{state="Open"}, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, node) label_replace(gpuwarden_eviction_blocked_start_timestamp_seconds, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, reason) label_replace(gpuwarden_deferral_start_timestamp_seconds{cause=~"Budget|NodeBudget|EvictionRate"}, "node", "$1", "exported_node", "(.+)")
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A whole GPU server is out of service until it is repaired.
          description: "{{ $labels.node }} takes no new GPU work because of {{ $labels.reason }}. Run `gpuwarden explain {{ $labels.node }}`."
          status_url: __STATUS_URL__/explain/node/{{ $labels.node }}
          runbook_url: __STATUS_URL__/runbooks/GpuwardenNodeHeld?node={{ $labels.node }}
      - alert: GpuwardenCheckFailing
        expr: |-
          count by (cluster, node) (
            gpuwarden_check_success == 0
            unless on (cluster, node) label_replace(gpuwarden_silenced{uuid="", reason="", resource=""}, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, node) label_replace(gpuwarden_agent_blind, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, node) label_replace(gpuwarden_fault_start_timestamp_seconds, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, node) label_replace(gpuwarden_node_finding_start_timestamp_seconds{reason=~"Driver.*"}, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, node) label_replace(gpuwarden_reboot_request_start_timestamp_seconds{state="Open"}, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, node) label_replace(gpuwarden_agent_silent, "node", "$1", "exported_node", "(.+)")
          )
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: One of an agent's checks keeps failing.
          description: "{{ $value }} checks on {{ $labels.node }} have not run well for an hour. Read the agent's log."
          status_url: __STATUS_URL__/explain/node/{{ $labels.node }}
          runbook_url: __STATUS_URL__/runbooks/GpuwardenCheckFailing
  - name: gpuwarden-gpus
    rules:
      - alert: GpuwardenGpuLost
        expr: |-
          count by (cluster, node) (
            label_replace(gpuwarden_fault_start_timestamp_seconds{health="Lost"}, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, uuid, reason) label_replace(gpuwarden_silenced, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, uuid, reason) label_replace(gpuwarden_deferral_start_timestamp_seconds{cause="Budget"}, "node", "$1", "exported_node", "(.+)")
          )
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: A GPU is lost.
          description: "{{ $labels.node }} has lost {{ range printf \"count by (uuid) (gpuwarden_fault_start_timestamp_seconds{node='%[1]s', exported_node='', health='Lost'} or gpuwarden_fault_start_timestamp_seconds{exported_node='%[1]s', health='Lost'})\" $labels.node | query }}{{ .Labels.uuid }} {{ end }}({{ $value }} in all). Run `gpuwarden explain {{ $labels.node }}`."
          status_url: __STATUS_URL__/explain/node/{{ $labels.node }}
          runbook_url: __STATUS_URL__/runbooks/GpuwardenGpuLost
      - alert: GpuwardenNodeNeedsReboot
        expr: |-
          count by (cluster, node) (
            label_replace(gpuwarden_reboot_request_start_timestamp_seconds{state="Open"}, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, uuid) label_replace(gpuwarden_silenced{uuid!="", reason="", resource=""}, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, node) label_replace(gpuwarden_fault_start_timestamp_seconds{health="Lost"}, "node", "$1", "exported_node", "(.+)")
          )
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: A node needs a reboot for its GPUs.
          description: "{{ $value }} GPUs of {{ $labels.node }} are held until it reboots. Run `gpuwarden explain {{ $labels.node }}`."
          status_url: __STATUS_URL__/explain/node/{{ $labels.node }}
          runbook_url: __STATUS_URL__/runbooks/GpuwardenNodeNeedsReboot
      - alert: GpuwardenGpusMissing
        expr: |-
          count by (cluster, node) (
            label_replace(gpuwarden_node_finding_start_timestamp_seconds{reason="GpuCountLow"}, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, node, reason) label_replace(gpuwarden_silenced, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, node) (label_replace(gpuwarden_fault_start_timestamp_seconds{health="Lost"}, "node", "$1", "exported_node", "(.+)") or label_replace(gpuwarden_hold_start_timestamp_seconds{reason=~"GpuCountLow"}, "node", "$1", "exported_node", "(.+)"))
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A node has fewer GPUs than it should.
          description: "{{ $labels.node }} shows fewer GPUs than are expected. Run `gpuwarden explain {{ $labels.node }}`."
          status_url: __STATUS_URL__/explain/node/{{ $labels.node }}
          runbook_url: __STATUS_URL__/runbooks/GpuwardenGpusMissing
      - alert: GpuwardenFaultNotHeld
        expr: |-
          count by (cluster, node, reason) (
            label_replace(gpuwarden_open_finding_start_timestamp_seconds{held="false", health!="Degraded"}, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, node, reason) gpuwarden:common_cause:nodes
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A fault is only observed, and pods still get its GPUs.
          description: "{{ $labels.node }} has the fault {{ $labels.reason }}. Run `gpuwarden explain {{ $labels.node }}`."
          status_url: __STATUS_URL__/explain/node/{{ $labels.node }}
          runbook_url: __STATUS_URL__/runbooks/GpuwardenFaultNotHeld?node={{ $labels.node }}
      - alert: GpuwardenGpuHeldTooLong
        expr: |-
          count by (cluster, node) (
            count by (cluster, node, uuid) (
              time() - label_replace(gpuwarden_hold_start_timestamp_seconds{reason!~"Acceptance|Attaching|Detaching|Maintenance|NodeMaintenance|NodeReboot|ActiveCheckFailed|NodeTestFailed|StaleEviction"}, "node", "$1", "exported_node", "(.+)") > 21600
              unless on (cluster, uuid, reason) label_replace(gpuwarden_silenced, "node", "$1", "exported_node", "(.+)")
              unless on (cluster, node, reason) gpuwarden:common_cause:nodes
              unless on (cluster, node, reason) label_replace(gpuwarden_open_finding_start_timestamp_seconds{held="true"}, "node", "$1", "exported_node", "(.+)")
              unless on (cluster, uuid, reason) label_replace(gpuwarden_recovery_end_timestamp_seconds, "node", "$1", "exported_node", "(.+)")
            )
            unless on (cluster, uuid) label_replace(gpuwarden_fault_start_timestamp_seconds{health="Lost"}, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, uuid) label_replace(gpuwarden_reboot_request_start_timestamp_seconds{state="Open"}, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, uuid) label_replace(gpuwarden_replacement_needed_start_timestamp_seconds, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, uuid) label_replace(gpuwarden_eviction_blocked_start_timestamp_seconds, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, uuid) label_replace(gpuwarden_hold_start_timestamp_seconds{reason=~"RepeatOffender|Detaching"}, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, node) (label_replace(gpuwarden_agent_silent, "node", "$1", "exported_node", "(.+)") or label_replace(gpuwarden_agent_blind, "node", "$1", "exported_node", "(.+)"))
            unless on (cluster) gpuwarden_pause_start_timestamp_seconds
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A GPU has been out of service for more than 6 hours.
          description: "{{ $value }} GPUs of {{ $labels.node }} have been held for more than 6 hours. Run `gpuwarden explain {{ $labels.node }}`."
          status_url: __STATUS_URL__/explain/node/{{ $labels.node }}
          runbook_url: __STATUS_URL__/runbooks/GpuwardenGpuHeldTooLong?node={{ $labels.node }}
      - alert: GpuwardenDrainBlocked
        expr: |-
          count by (cluster, node) (
            time() - label_replace(gpuwarden_eviction_blocked_start_timestamp_seconds, "node", "$1", "exported_node", "(.+)") > 1800
            unless on (cluster, uuid) label_replace(gpuwarden_silenced{uuid!="", reason="", resource=""}, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, uuid) (label_replace(gpuwarden_fault_start_timestamp_seconds{health="Lost"}, "node", "$1", "exported_node", "(.+)") or label_replace(gpuwarden_hold_start_timestamp_seconds{reason=~"Detaching"}, "node", "$1", "exported_node", "(.+)"))
            unless on (cluster, node) (label_replace(gpuwarden_agent_silent, "node", "$1", "exported_node", "(.+)") or label_replace(gpuwarden_reboot_request_start_timestamp_seconds{state="Open"}, "node", "$1", "exported_node", "(.+)"))
          )
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: A pod does not leave a held GPU.
          description: Pods have stayed on {{ $value }} held GPUs of {{ $labels.node }} for more than 30 minutes. Run `gpuwarden explain {{ $labels.node }}`.
          status_url: __STATUS_URL__/explain/node/{{ $labels.node }}
          runbook_url: __STATUS_URL__/runbooks/GpuwardenDrainBlocked
      - alert: GpuwardenRepeatOffender
        expr: |-
          count by (cluster, node, uuid) (
            label_replace(gpuwarden_hold_start_timestamp_seconds{reason=~"RepeatOffender"}, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, uuid, reason) label_replace(gpuwarden_silenced, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, uuid) label_replace(gpuwarden_fault_start_timestamp_seconds{health="Lost"}, "node", "$1", "exported_node", "(.+)")
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A GPU keeps failing, and only a person can release it.
          description: "{{ $labels.uuid }} on {{ $labels.node }} has had too many faults. Run `gpuwarden explain {{ $labels.uuid }}`."
          status_url: __STATUS_URL__/explain/gpu/{{ $labels.uuid }}
          runbook_url: __STATUS_URL__/runbooks/GpuwardenRepeatOffender?uuid={{ $labels.uuid }}
      - alert: GpuwardenBrakeBiting
        expr: |-
          count by (cluster) (
            count by (cluster, uuid) (
              label_replace(gpuwarden_deferral_start_timestamp_seconds{cause=~"Budget|NodeBudget|EvictionRate"}, "node", "$1", "exported_node", "(.+)")
              unless on (cluster, uuid, reason) label_replace(gpuwarden_silenced, "node", "$1", "exported_node", "(.+)")
            )
          )
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: More GPUs are failing than gpuwarden may act on.
          description: A budget or the eviction rate defers the action on {{ $value }} GPUs. Run `gpuwarden status`.
          status_url: __STATUS_URL__/
          runbook_url: __STATUS_URL__/runbooks/GpuwardenBrakeBiting
      - alert: GpuwardenTaintsNotEnforced
        expr: |-
          count by (cluster, cause) (
            label_replace(gpuwarden_hold_unenforced, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, uuid) label_replace(gpuwarden_silenced{uuid!="", reason="", resource=""}, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, uuid) (label_replace(gpuwarden_fault_start_timestamp_seconds{health="Lost"}, "node", "$1", "exported_node", "(.+)") or label_replace(gpuwarden_hold_start_timestamp_seconds{reason=~"Attaching"}, "node", "$1", "exported_node", "(.+)"))
          )
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Pods can still get GPUs that are held.
          description: The holds on {{ $value }} GPUs do not stop new pods ({{ $labels.cause }}). Run `gpuwarden status`.
          status_url: __STATUS_URL__/
          runbook_url: __STATUS_URL__/runbooks/GpuwardenTaintsNotEnforced
      - alert: GpuwardenPodStuck
        expr: |-
          count by (cluster, node, cause) (
            label_replace(gpuwarden_stuck_pod_start_timestamp_seconds, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, node) label_replace(gpuwarden_silenced{uuid="", reason="", resource=""}, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, node) (label_replace(gpuwarden_fault_start_timestamp_seconds{health="Lost"}, "node", "$1", "exported_node", "(.+)") or label_replace(gpuwarden_silenced{reason=~"PrepareFailed|PrepareBlocked"}, "node", "$1", "exported_node", "(.+)"))
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A pod's GPU cannot be prepared.
          description: "{{ range printf \"count by (namespace, exported_namespace, pod, exported_pod) (gpuwarden_stuck_pod_start_timestamp_seconds{node='%[1]s', exported_node='', cause='%[2]s'} or gpuwarden_stuck_pod_start_timestamp_seconds{exported_node='%[1]s', cause='%[2]s'})\" $labels.node $labels.cause | query }}{{ or .Labels.exported_namespace .Labels.namespace }}/{{ or .Labels.exported_pod .Labels.pod }} {{ end }}cannot start on {{ $labels.node }} ({{ $labels.cause }}). Run `gpuwarden explain {{ $labels.node }}`."
          status_url: __STATUS_URL__/explain/node/{{ $labels.node }}
          runbook_url: __STATUS_URL__/runbooks/GpuwardenPodStuck
      - alert: GpuwardenStaleEviction
        expr: |-
          count by (cluster, node, uuid) (
            (label_replace(gpuwarden_hold_start_timestamp_seconds{reason=~"StaleEviction"}, "node", "$1", "exported_node", "(.+)")
            or label_replace(gpuwarden_deferral_start_timestamp_seconds{reason="StaleEviction"}, "node", "$1", "exported_node", "(.+)"))
            unless on (cluster, uuid, reason) label_replace(gpuwarden_silenced, "node", "$1", "exported_node", "(.+)")
          )
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: Kubernetes evicts pods for a taint that is gone.
          description: It has evicted a pod from {{ $labels.uuid }} on {{ $labels.node }}. Restart kube-controller-manager, then run `gpuwarden undrain {{ $labels.uuid }}`.
          status_url: __STATUS_URL__/explain/gpu/{{ $labels.uuid }}
          runbook_url: __STATUS_URL__/runbooks/GpuwardenStaleEviction?uuid={{ $labels.uuid }}
      - alert: GpuwardenPluginRestartWaiting
        expr: |-
          count by (cluster, node) (
            time() - label_replace(gpuwarden_plugin_restart_start_timestamp_seconds, "node", "$1", "exported_node", "(.+)") > 1800
            unless on (cluster, node) label_replace(gpuwarden_silenced{uuid="", reason="", resource=""}, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, node) (label_replace(gpuwarden_fault_start_timestamp_seconds{health="Lost"}, "node", "$1", "exported_node", "(.+)") or label_replace(gpuwarden_agent_silent, "node", "$1", "exported_node", "(.+)") or label_replace(gpuwarden_agent_blind, "node", "$1", "exported_node", "(.+)"))
            unless on (cluster) gpuwarden_pause_start_timestamp_seconds
          )
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: The vendor's plugin still reports a repaired GPU as unhealthy.
          description: The plugin on {{ $labels.node }} has needed a restart for more than 30 minutes. Run `gpuwarden explain {{ $labels.node }}`.
          status_url: __STATUS_URL__/explain/node/{{ $labels.node }}
          runbook_url: __STATUS_URL__/runbooks/GpuwardenPluginRestartWaiting
  - name: gpuwarden-lemons
    rules:
      - alert: GpuwardenLemon
        expr: |-
          count by (cluster, node) (
            label_replace(gpuwarden_lemon_fault_timestamp_seconds, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, node) label_replace(gpuwarden_silenced{uuid="", reason="", resource=""}, "node", "$1", "exported_node", "(.+)")
          )
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: A node or one of its GPUs keeps failing.
          description: "{{ $labels.node }} is a lemon, and is likely to fail again. Run `gpuwarden explain {{ $labels.node }}`."
          status_url: __STATUS_URL__/explain/node/{{ $labels.node }}
          runbook_url: __STATUS_URL__/runbooks/GpuwardenLemon
  - name: gpuwarden-fabric
    rules:
      - alert: GpuwardenDetachStuck
        expr: |-
          max by (cluster, node, resource, step) (
            time() - label_replace(gpuwarden_detach_start_timestamp_seconds{step!="WaitForReplacement"}, "node", "$1", "exported_node", "(.+)") > 900
            unless on (cluster, resource) label_replace(gpuwarden_silenced, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, resource) (label_replace(gpuwarden_detach_start_timestamp_seconds{step=~"TakeOver|AttachOnFabric|WaitForFabric|DetachFromFabric"}, "node", "$1", "exported_node", "(.+)") and on (cluster) (gpuwarden_fabric_up == 0 or gpuwarden_pause_start_timestamp_seconds))
            unless on (cluster, resource) label_replace(gpuwarden_pool_wait_start_timestamp_seconds, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, node) label_replace(gpuwarden_agent_silent, "node", "$1", "exported_node", "(.+)")
          )
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: A detach is stuck.
          description: The detach on {{ $labels.node }} has taken {{ $value | humanizeDuration }}, and is at {{ $labels.step }}. Run `gpuwarden explain {{ $labels.resource }}`.
          status_url: __STATUS_URL__/explain/resource/{{ $labels.resource }}
          runbook_url: __STATUS_URL__/runbooks/GpuwardenDetachStuck
      - alert: GpuwardenAttachStuck
        expr: |-
          max by (cluster, node, resource, step) (
            time() - label_replace(gpuwarden_attach_start_timestamp_seconds{step!="WaitForReplacement"}, "node", "$1", "exported_node", "(.+)") > 900
            unless on (cluster, resource) label_replace(gpuwarden_silenced, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, resource) (label_replace(gpuwarden_attach_start_timestamp_seconds{step=~"TakeOver|AttachOnFabric|WaitForFabric|DetachFromFabric"}, "node", "$1", "exported_node", "(.+)") and on (cluster) (gpuwarden_fabric_up == 0 or gpuwarden_pause_start_timestamp_seconds))
            unless on (cluster, resource) label_replace(gpuwarden_pool_wait_start_timestamp_seconds, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, node) label_replace(gpuwarden_agent_silent, "node", "$1", "exported_node", "(.+)")
          )
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: An attach is stuck.
          description: The attach on {{ $labels.node }} has taken {{ $value | humanizeDuration }}, and is at {{ $labels.step }}. Run `gpuwarden explain {{ $labels.resource }}`.
          status_url: __STATUS_URL__/explain/resource/{{ $labels.resource }}
          runbook_url: __STATUS_URL__/runbooks/GpuwardenAttachStuck
      - alert: GpuwardenFabricManagerDown
        expr: |-
          max by (cluster) (
            gpuwarden_fabric_up == 0
          )
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The fabric manager does not answer.
          description: No GPU can be attached, detached or swapped. The controller's log has the error.
          status_url: __STATUS_URL__/
          runbook_url: __STATUS_URL__/runbooks/GpuwardenFabricManagerDown
      - alert: GpuwardenPoolEmpty
        expr: |-
          count by (cluster, model) (
            time() - label_replace(gpuwarden_pool_wait_start_timestamp_seconds, "node", "$1", "exported_node", "(.+)") > 300
            unless on (cluster, resource) label_replace(gpuwarden_silenced, "node", "$1", "exported_node", "(.+)")
            unless on (cluster) (gpuwarden_fabric_up == 0)
          )
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: The pool has no good GPU that is free.
          description: "{{ $value }} attaches wait for a free {{ $labels.model }}. Run `gpuwarden status`."
          status_url: __STATUS_URL__/
          runbook_url: __STATUS_URL__/runbooks/GpuwardenPoolEmpty
      - alert: GpuwardenOrphanDevice
        expr: |-
          count by (cluster, node) (
            time() - label_replace(gpuwarden_orphan_start_timestamp_seconds, "node", "$1", "exported_node", "(.+)") > 1800
            unless on (cluster, node) label_replace(gpuwarden_silenced{uuid="", reason="", resource=""}, "node", "$1", "exported_node", "(.+)")
          )
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: A fabric GPU belongs to no request.
          description: The machine of {{ $labels.node }} has {{ $value }} GPUs that no ComposableResource records. Run `gpuwarden explain {{ $labels.node }}`.
          status_url: __STATUS_URL__/explain/node/{{ $labels.node }}
          runbook_url: __STATUS_URL__/runbooks/GpuwardenOrphanDevice
  - name: gpuwarden-on-demand
    rules:
      - alert: GpuwardenPodWaitsForGpu
        expr: |-
          count by (cluster, model, cause) (
            time() - last_over_time(gpuwarden_on_demand_wait_start_timestamp_seconds{cause=~"PoolEmpty|NoRoom|AttachFailed|ClaimNotMet|FabricDown"}[5m]) > 300
            and ignoring (cause) gpuwarden_on_demand_wait_start_timestamp_seconds
            unless on (cluster) (gpuwarden_fabric_up == 0)
            unless on (cluster, model) (time() - label_replace(gpuwarden_pool_wait_start_timestamp_seconds, "node", "$1", "exported_node", "(.+)") > 300)
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Pods get no GPU from the pool.
          description: '{{ $value }} pods wait for {{ $labels.model }} ({{ $labels.cause }}). Run `gpuwarden explain` on one of the oldest: {{ range printf "bottomk(5, last_over_time(gpuwarden_on_demand_wait_start_timestamp_seconds{model=%q, cause=%q}[5m]))" $labels.model $labels.cause | query }}{{ or .Labels.exported_namespace .Labels.namespace }}/{{ or .Labels.exported_pod .Labels.pod }} {{ end }}'
          runbook_url: __STATUS_URL__/runbooks/GpuwardenPodWaitsForGpu
      - alert: GpuwardenOnDemandStopped
        expr: |-
          max by (cluster, cause) (
            gpuwarden_on_demand_stopped{cause=~"GateOff|CohdiActive"}
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Attach on demand is configured, and refuses to run.
          description: No GPU is offered to pending pods ({{ $labels.cause }}). Run `gpuwarden doctor`.
          runbook_url: __STATUS_URL__/runbooks/GpuwardenOnDemandStopped
  - name: gpuwarden-service
    rules:
      - alert: GpuwardenActiveCheckFailing
        expr: |-
          count by (cluster, check, result) (
            label_replace(gpuwarden_active_check_result_timestamp_seconds, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, uuid) label_replace(gpuwarden_silenced{reason=~"ActiveCheckFailed|NodeTestFailed"}, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, uuid) (label_replace(gpuwarden_fault_start_timestamp_seconds{health="Lost"}, "node", "$1", "exported_node", "(.+)") or label_replace(gpuwarden_hold_start_timestamp_seconds{reason=~"RepeatOffender"}, "node", "$1", "exported_node", "(.+)"))
          )
          or label_replace(count by (cluster, check) (
            gpuwarden_active_check_ready == 0
          ), "result", "refused", "", "")
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: An active check does not pass.
          description: "{{ $labels.check }} gives the result {{ $labels.result }}. Run `kubectl describe activecheck {{ $labels.check }}`."
          status_url: __STATUS_URL__/
          runbook_url: __STATUS_URL__/runbooks/GpuwardenActiveCheckFailing?check={{ $labels.check }}
      - alert: GpuwardenActiveCheckOverdue
        expr: |-
          sum by (cluster, check) (
            gpuwarden_active_check_waiting_gpus{cause!~"Suspended|Paused|ObserveMode|Refused|Held|NotHealthy"}
            unless on (cluster, check) (time() - gpuwarden_active_check_last_run_timestamp_seconds < 3600)
          )
        for: 23h
        labels:
          severity: warning
        annotations:
          summary: An active check has not run for a day.
          description: "{{ $value }} GPUs are due for {{ $labels.check }}. Run `kubectl get activecheck {{ $labels.check }} -o wide`."
          status_url: __STATUS_URL__/
          runbook_url: __STATUS_URL__/runbooks/GpuwardenActiveCheckOverdue?check={{ $labels.check }}
      - alert: GpuwardenAcceptanceStuck
        expr: |-
          count by (cluster, node) (
            count by (cluster, node, uuid) (
              (time() - label_replace(gpuwarden_acceptance_start_timestamp_seconds, "node", "$1", "exported_node", "(.+)") > 7200 unless on (cluster, node) label_replace(gpuwarden_acceptance_start_timestamp_seconds{state="Running"}, "node", "$1", "exported_node", "(.+)"))
              or time() - label_replace(gpuwarden_hold_start_timestamp_seconds{reason=~"Acceptance"}, "node", "$1", "exported_node", "(.+)") > 172800
            )
            unless on (cluster, uuid) label_replace(gpuwarden_hold_start_timestamp_seconds{reason!~"Acceptance|Retesting"}, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, uuid) label_replace(gpuwarden_silenced{uuid!="", reason="", resource=""}, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, node) label_replace(gpuwarden_silenced{uuid="", reason="", resource=""}, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, node) label_replace(gpuwarden_agent_silent, "node", "$1", "exported_node", "(.+)")
            unless on (cluster) gpuwarden_pause_start_timestamp_seconds
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: New or repaired hardware does not get into service.
          description: "{{ $labels.node }} has waited more than 2 hours for its acceptance. Run `gpuwarden explain {{ $labels.node }}`."
          status_url: __STATUS_URL__/explain/node/{{ $labels.node }}
          runbook_url: __STATUS_URL__/runbooks/GpuwardenAcceptanceStuck?node={{ $labels.node }}
      - alert: GpuwardenAgentSilent
        expr: |-
          max by (cluster, node) (
            label_replace(gpuwarden_agent_silent, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, node) label_replace(gpuwarden_silenced{reason="AgentSilent"}, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, node) label_replace(gpuwarden_reboot_request_start_timestamp_seconds{state="Open"}, "node", "$1", "exported_node", "(.+)")
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A node's agent is silent.
          description: Faults on {{ $labels.node }} are not detected. Check the node, then its agent's log.
          status_url: __STATUS_URL__/explain/node/{{ $labels.node }}
          runbook_url: __STATUS_URL__/runbooks/GpuwardenAgentSilent?node={{ $labels.node }}
      - alert: GpuwardenAgentBlind
        expr: |-
          count by (cluster, node) (
            label_replace(gpuwarden_agent_blind, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, node, reason) label_replace(gpuwarden_silenced, "node", "$1", "exported_node", "(.+)")
            unless on (cluster, node) (label_replace(gpuwarden_fault_start_timestamp_seconds{health="Lost"}, "node", "$1", "exported_node", "(.+)") or label_replace(gpuwarden_reboot_request_start_timestamp_seconds{state="Open"}, "node", "$1", "exported_node", "(.+)"))
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A node's agent cannot see its GPUs.
          description: Faults on {{ $labels.node }} may not be detected. Run `gpuwarden explain {{ $labels.node }}`.
          status_url: __STATUS_URL__/explain/node/{{ $labels.node }}
          runbook_url: __STATUS_URL__/runbooks/GpuwardenAgentBlind
      - alert: GpuwardenPausedTooLong
        expr: |-
          max by (cluster) (
            time() - gpuwarden_pause_start_timestamp_seconds > 14400
          )
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: The fleet has been paused for more than 4 hours.
          description: No fault has been acted on for {{ $value | humanizeDuration }}. Run `gpuwarden resume`.
          status_url: __STATUS_URL__/
          runbook_url: __STATUS_URL__/runbooks/GpuwardenPausedTooLong
      - alert: GpuwardenObjectUnreadable
        expr: |-
          max by (cluster, kind, name) (
            gpuwarden_unreadable_object
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A stored object cannot be read.
          description: The {{ $labels.kind }} {{ $labels.name }} is left as it is, and nothing is done for it. Run `gpuwarden status`.
          status_url: __STATUS_URL__/
          runbook_url: __STATUS_URL__/runbooks/GpuwardenObjectUnreadable
      - alert: GpuwardenCacheStale
        expr: |-
          count by (cluster, resource) (
            (gpuwarden_cache_fresh{resource=~"events|other-rules|activechecks|jobs|pods|agentpools|daemonsets|gpuincidents|cleared-incidents|unbound-pods"} == 0 and on (cluster, instance) gpuwarden_leader == 1)
            unless on (cluster) (gpuwarden_cache_fresh{resource!~"events|other-rules|activechecks|jobs|pods|agentpools|daemonsets|gpuincidents|cleared-incidents|unbound-pods"} == 0 and on (cluster, instance) gpuwarden_leader == 1)
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Part of the controller's work waits for a watch.
          description: The cache {{ $labels.resource }} is stale. Faults are still acted on. Read the controller's log.
          status_url: __STATUS_URL__/
          runbook_url: __STATUS_URL__/runbooks/GpuwardenCacheStale
      - alert: GpuwardenNoLeader
        expr: |-
          absent(gpuwarden_gpus) unless on () (gpuwarden_standalone unless on () gpuwarden_cache_fresh)
          or count by (cluster) (
            gpuwarden_cache_fresh{resource!~"events|other-rules|activechecks|jobs|pods|agentpools|daemonsets|gpuincidents|cleared-incidents|unbound-pods"} == 0 and on (cluster, instance) gpuwarden_leader == 1
          )
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No controller is acting.
          description: No fault is acted on. Read the controller's log; the runbook is also in docs/runbooks.md.
          runbook_url: __STATUS_URL__/runbooks/GpuwardenNoLeader
