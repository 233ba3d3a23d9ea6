{{/* A selector cannot change, and the first release's manifest has this label alone. */}}
{{- define "morrow.labels" -}}
{app.kubernetes.io/name: {{ .Release.Name | quote }}}
{{- end }}

{{- define "morrow.join" -}}
{{- range $i := until (int .Values.replicas) }}{{ if $i }},{{ end }}{{ $.Release.Name }}-{{ $i }}.$(DOMAIN):7420{{ end }}
{{- end }}

{{/* Writes those of a dict's fields that are not empty, each on a new line. */}}
{{- define "morrow.optional" -}}
{{- $given := dict }}
{{- range $name, $value := .fields }}{{ if $value }}{{ $_ := set $given $name $value }}{{ end }}{{ end }}
{{- if $given }}{{ toYaml $given | nindent .indent }}{{ end }}
{{- end }}
