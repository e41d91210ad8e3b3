{{- if .Values.monitoring.podMonitors }}
{{- range $role, $namespace := dict "controller" .Release.Namespace "agent" (include "gpuwarden.agentNamespace" .) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: gpuwarden-{{ $role }}
  namespace: {{ $namespace | quote }}
  labels: {{ toJson $.Values.monitoring.labels }}
spec:
  selector:
    matchLabels: {{- include "gpuwarden.labels" $role | nindent 6 }}
  podMetricsEndpoints:
    {{- range list "metrics" "probes" }}
    - port: {{ . }}
      honorLabels: true
      relabelings:
        - { action: replace, targetLabel: job, replacement: gpuwarden-{{ $role }} }
        {{- if eq $role "agent" }}
        - { action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node }
        {{- end }}
        {{- if eq . "metrics" }}
        # An idle GPU would otherwise seem to be in use by gpuwarden's own pod.
        - { action: labeldrop, regex: pod|namespace|container }
        {{- end }}
    {{- end }}
{{- end }}
{{- end }}
{{- if .Values.monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: gpuwarden
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson .Values.monitoring.labels }}
spec:
  {{- include "gpuwarden.generated" (list . "alerts.yaml") | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboards }}
{{- range $name, $dashboard := .Files.Get "generated/dashboards.json" | fromJson }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: gpuwarden-dashboard-{{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    grafana_dashboard: '1'
data:
  gpuwarden-{{ $name }}.json: {{ toJson $dashboard | toJson }}
{{- end }}
{{- end }}
