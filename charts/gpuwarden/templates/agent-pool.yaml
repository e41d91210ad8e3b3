{{- if .Values.agents.defaultPool }}
apiVersion: gpuwarden.dev/v1alpha1
kind: AgentPool
metadata:
  name: default
spec:
  {{- include "gpuwarden.poolSpec" . | nindent 2 }}
{{- end }}
