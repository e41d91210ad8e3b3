{{- /* Not in crds/, which Helm never upgrades. Their annotations keep them through an uninstall. */ -}}
{{ .Files.Get "generated/crds.yaml" }}
