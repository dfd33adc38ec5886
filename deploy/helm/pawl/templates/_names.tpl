{{/* A template that is about one component takes (list $ COMPONENT). A template that returns data returns JSON. */}}

{{- define "pawl.fullname" -}}
{{- .Values.fullnameOverride | default .Release.Name -}}
{{- end -}}

{{- define "pawl.name" -}}
{{- include "pawl.fullname" (first .) }}-{{ last . -}}
{{- end -}}

{{- define "pawl.host" -}}
{{- include "pawl.name" . }}.{{ (first .).Release.Namespace }}.svc
{{- end -}}

{{/* The components that run Pawl's own programs, separated by spaces. NATS is not one of them. */}}
{{- define "pawl.components" -}}
{{- eq .Values.mode "services" | ternary "scanner policy-engine git-committer notifier" .Values.mode -}}
{{- end -}}

{{- define "pawl.hasNATS" -}}
{{- if and (eq .Values.mode "services") (not .Values.nats.existing.url) }}true{{ end -}}
{{- end -}}

{{/* The components that have pods, including NATS if the chart runs it. */}}
{{- define "pawl.workloads" -}}
{{- include "pawl.components" . }}{{ if include "pawl.hasNATS" . }} nats{{ end -}}
{{- end -}}

{{/* A component's own section of the values, such as .Values.policyEngine. */}}
{{- define "pawl.values" -}}
{{- get (first .).Values (last . | camelcase | untitle) | toJson -}}
{{- end -}}

{{- define "pawl.selector" -}}
app.kubernetes.io/name: pawl
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with last . }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end -}}

{{- define "pawl.labels" -}}
{{- $root := first . -}}
{{ include "pawl.selector" . }}
app.kubernetes.io/version: {{ $root.Chart.AppVersion | replace "+" "_" | quote }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end -}}

{{/*
An object's name, namespace and labels. Takes (list $ SUFFIX COMPONENT), or (list $ COMPONENT) if the name's suffix is
the component. The labels come last, so the caller can add more labels.
*/}}
{{- define "pawl.metadata" -}}
name: {{ include "pawl.name" (slice . 0 2) }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "pawl.labels" (list (first .) (last .)) | nindent 2 }}
{{- end -}}

{{/* The host names of the NATS servers, separated by spaces. */}}
{{- define "pawl.natsHosts" -}}
{{- range $i := until (int .Values.nats.replicas) -}}
{{- if $i }} {{ end }}{{ include "pawl.name" (list $ "nats") }}-{{ $i }}.{{ include "pawl.host" (list $ "nats-peers") -}}
{{- end -}}
{{- end -}}

{{/* The users of the chart's NATS, by name. Each user's suffix is the end of the name of that user's Secret. */}}
{{- define "pawl.busUsers" -}}
{{- $users := dict "admin" (dict "suffix" "bus-admin") -}}
{{- range include "pawl.components" . | splitList " " -}}
  {{- $_ := set $users . (dict "suffix" (print "bus-" .) "service" .) -}}
{{- end -}}
{{- range .Values.config.clusters -}}
  {{- if .agent -}}
    {{- $_ := set $users (print "agent-" .name) (dict "suffix" (print "bus-agent-" (lower .name | replace "_" "-")) "cluster" .name) -}}
  {{- end -}}
{{- end -}}
{{- toJson $users -}}
{{- end -}}

{{/* The DNS names and IP addresses in a component's certificate. Loopback is included for kubectl port-forward. */}}
{{- define "pawl.certificateNames" -}}
{{- $root := first . -}}
{{- $names := list (include "pawl.host" .) "localhost" "127.0.0.1" -}}
{{- if eq (last .) "nats" -}}
  {{- $names = concat $names (list (print "*." (include "pawl.host" (list $root "nats-peers")))) $root.Values.nats.names -}}
{{- else if has (last .) (list "scanner" "notifier" "single") -}}
  {{- $names = concat $names $root.Values.tls.names -}}
{{- end -}}
{{- $sorted := dict "dns" list "ip" list -}}
{{- range uniq $names -}}
  {{- $kind := regexMatch "^[0-9.]+$|:" . | ternary "ip" "dns" -}}
  {{- $_ := set $sorted $kind (append (get $sorted $kind) .) -}}
{{- end -}}
{{- toJson $sorted -}}
{{- end -}}
