{{ include "gpuwarden.generated" (list . "rbac.yaml") }}
{{- if .Values.admissionPolicies }}
---
{{ include "gpuwarden.generated" (list . "admission-policies.yaml") }}
{{- end }}
{{- if .Values.openshift }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gpuwarden-agent-privileged
  namespace: {{ include "gpuwarden.agentNamespace" . | quote }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:openshift:scc:privileged
subjects:
  - kind: ServiceAccount
    name: gpuwarden-agent
    namespace: {{ include "gpuwarden.agentNamespace" . | quote }}
{{- end }}
