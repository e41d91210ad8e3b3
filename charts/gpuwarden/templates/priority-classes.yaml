{{- range list "agent" "controller" }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: gpuwarden-{{ . }}
description: Outlasts workloads under node pressure, and never displaces one.
value: 1000000000
preemptionPolicy: Never
{{- end }}
