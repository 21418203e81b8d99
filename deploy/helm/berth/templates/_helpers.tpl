{{- define "berth.sandboxNamespace" -}}
{{- $name := .Values.sandbox.namespace | default (printf "%s-sandboxes" .Release.Name) -}}
{{- if eq $name .Release.Namespace -}}
{{- fail "sandbox.namespace must differ from the release's, where the server could read its own Secrets through a Pod" -}}
{{- end -}}
{{- $name -}}
{{- end }}

{{- define "berth.selector" -}}
app.kubernetes.io/name: berth
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Helm reads numbers as floats, and would print a large one with an exponent. */}}
{{- define "berth.variable" -}}
{{- if kindIs "string" . }}{{ quote . }}{{ else }}{{ toJson . | quote }}{{ end -}}
{{- end }}
