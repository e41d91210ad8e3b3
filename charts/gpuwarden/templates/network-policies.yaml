{{- if .Values.networkPolicy.enabled }}
{{- range $role, $namespace := dict "controller" .Release.Namespace "agent" (include "gpuwarden.agentNamespace" .) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gpuwarden-{{ $role }}
  namespace: {{ $namespace | quote }}
spec:
  podSelector:
    matchLabels: {{- include "gpuwarden.labels" $role | nindent 6 }}
  policyTypes: [Ingress]
  {{- /* A rule with an empty `from` would let everyone in. */}}
  {{- with $.Values.networkPolicy.from }}
  ingress:
    - from: {{ toJson . }}
      ports: [{ port: metrics }, { port: probes }]
  {{- end }}
{{- end }}
{{- end }}
