{{- /* Renders nothing. It refuses what values.schema.json cannot: ranges, repeats and missing settings. */ -}}

{{/* Takes the problems so far, a path, its value, and its part of settings-limits.json. */}}
{{- define "gpuwarden.checkLimits" -}}
{{- $found := index . 0 }}{{ $path := index . 1 }}{{ $value := index . 2 }}{{ $limits := index . 3 -}}
{{- if kindIs "map" $value -}}
  {{- range $key, $inner := $limits.properties -}}
    {{- if hasKey $value $key -}}
      {{- include "gpuwarden.checkLimits" (list $found (printf "%s.%s" $path $key) (get $value $key) $inner) -}}
    {{- end -}}
  {{- end -}}
{{- else if kindIs "slice" $value -}}
  {{- $seen := dict -}}
  {{- range $place, $item := $value -}}
    {{- $at := printf "%s.%d" $path $place -}}
    {{- include "gpuwarden.checkLimits" (list $found $at $item ($limits.items | default dict)) -}}
    {{- with $limits.uniqueKey -}}
      {{- $name := get $item . | toString -}}
      {{- if hasKey $seen $name }}{{ $_ := set $found (printf "%s.%s" $at .) (printf "is %q; allowed: one that no other entry has" $name) }}{{ end -}}
      {{- $_ := set $seen $name true -}}
    {{- end -}}
  {{- end -}}
{{- else if $limits.range -}}
  {{- $text := toString $value | trim -}}
  {{- $amount := float64 $text -}}
  {{- range $part := regexFindAll "[0-9.]+(ms|s|m|h|d)" $text -1 -}}
    {{- $amount = addf $amount (mulf (regexFind "[0-9.]+" $part) (get $limits.range.units (regexFind "[a-z]+" $part))) -}}
  {{- end -}}
  {{- if or (lt $amount $limits.range.min) (gt $amount $limits.range.max) -}}
    {{- $_ := set $found $path (printf "is %s; allowed: %s" (toJson $value) $limits.range.allowed) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{- $found := dict -}}
{{- $limits := .Files.Get "generated/settings-limits.json" | fromJson -}}
{{- $settings := .Values.settings -}}
{{- include "gpuwarden.checkLimits" (list $found "settings" $settings $limits) -}}
{{- include "gpuwarden.checkLimits" (list $found "agents.pool.settings" (.Values.agents.pool.settings | default dict) $limits) -}}

{{- $provider := $settings.fabricProvider | default "" -}}
{{- $needed := get (dict
  "FTI_CDI" (list "fabricEndpoint" "fabricTenant")
  "NEC" (list "necHost" "necConfigurationPort" "necLayoutPort")
  "REDFISH" (list "fabricEndpoint")) $provider | default list -}}
{{- if and (eq $provider "FTI_CDI") (eq ($settings.fabricApi | default "") "CM") }}{{ $needed = append $needed "fabricCluster" }}{{ end -}}
{{- if or $settings.fabricEndpoint $settings.fabricTenant $settings.necHost }}{{ $needed = append $needed "fabricProvider" }}{{ end -}}
{{- if and (kindIs "slice" $settings.onDemand) $settings.onDemand (not $provider) }}{{ $_ := set $found "settings.fabricProvider" "is required by settings.onDemand" }}{{ end -}}
{{- range $needed -}}
  {{- if not (hasKey $settings .) }}{{ $_ := set $found (printf "settings.%s" .) "is required by the other fabric settings" }}{{ end -}}
{{- end -}}

{{- if $found -}}
  {{- $lines := list -}}
  {{- range $path, $problem := $found }}{{ $lines = append $lines (printf "%s %s" $path $problem) }}{{ end -}}
  {{- fail (printf "gpuwarden would not start:\n%s" (join "\n" $lines)) -}}
{{- end -}}
