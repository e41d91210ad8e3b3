{{- define "gpuwarden.image" -}}
{{- if .Values.image.digest -}}
{{ .Values.image.repository }}@{{ .Values.image.digest }}
{{- else -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end -}}
{{- end -}}

{{- define "gpuwarden.agentNamespace" -}}
{{ .Values.agents.namespace | default .Release.Namespace }}
{{- end -}}

{{/* Takes the role. */}}
{{- define "gpuwarden.labels" -}}
app.kubernetes.io/name: gpuwarden
app.kubernetes.io/component: {{ . }}
{{- end -}}

{{/* Takes the root and a file of generated/, and fills in this release's names. */}}
{{- define "gpuwarden.generated" -}}
{{- $root := first . -}}
{{ $root.Files.Get (printf "generated/%s" (last .))
  | replace "namespace: __NAMESPACE__" (printf "namespace: %q" $root.Release.Namespace)
  | replace "namespace: __AGENT_NAMESPACE__" (printf "namespace: %q" (include "gpuwarden.agentNamespace" $root))
  | replace "__NAMESPACE__" $root.Release.Namespace
  | replace "__AGENT_NAMESPACE__" (include "gpuwarden.agentNamespace" $root)
  | replace "__FABRIC_SECRET__" (quote $root.Values.fabric.secret)
  | replace "__STATUS_URL__" (trimSuffix "/" $root.Values.monitoring.statusUrl) }}
{{- end -}}

{{- define "gpuwarden.controllerSettings" -}}
{{- $own := dict "mode" .Values.mode "agentImage" (include "gpuwarden.image" .) "fabricSecret" .Values.fabric.secret -}}
{{- with .Values.agents.namespace }}{{ $_ := set $own "agentNamespace" . }}{{ end -}}
{{- if .Values.fabric.caSecret }}{{ $_ := set $own "fabricCaFile" "/etc/fabric-ca/ca.crt" }}{{ end -}}
{{ mergeOverwrite (deepCopy .Values.settings) $own | toYaml }}
{{- end -}}

{{/* Agents get only their own settings, so that a change for the controller does not restart them. */}}
{{- define "gpuwarden.poolSpec" -}}
{{- $settings := dict "mode" .Values.mode -}}
{{- range .Files.Get "generated/agent-settings.json" | fromJsonArray -}}
{{- if hasKey $.Values.settings . }}{{ $_ := set $settings . (get $.Values.settings .) }}{{ end -}}
{{- end -}}
{{- $spec := dict "settings" (deepCopy $settings) "imagePullPolicy" .Values.image.pullPolicy "priorityClassName" "gpuwarden-agent" -}}
{{- with .Values.image.pullSecrets }}{{ $_ := set $spec "imagePullSecrets" . }}{{ end -}}
{{ mergeOverwrite $spec (deepCopy .Values.agents.pool) | toYaml }}
{{- end -}}
