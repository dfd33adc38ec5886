{{/* A NetworkPolicy peer for a component's pods. If the component is "", the peer is all the installation's pods. */}}
{{- define "pawl.peer" -}}
{{- dict "podSelector" (dict "matchLabels" (include "pawl.selector" . | fromYaml)) | toJson -}}
{{- end -}}

{{- if .Values.networkPolicy.enabled }}
{{- $from := .Values.networkPolicy.from }}
{{- $to := .Values.networkPolicy.to }}
{{- $nats := include "pawl.peer" (list . "nats") }}
{{- $hasAgents := false }}
{{- range .Values.config.clusters }}{{ $hasAgents = or $hasAgents .agent }}{{ end }}
{{- range $component := include "pawl.workloads" . | splitList " " }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "pawl.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "pawl.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- if eq $component "nats" }}
    - {ports: [{port: 4222}], from: [{{ include "pawl.peer" (list $ "") }}]}
    - {ports: [{port: 6222}], from: [{{ $nats }}]}
    {{- if $hasAgents }}
    - {ports: [{port: 4222}], from: {{ toJson $from.agents }}}
    {{- end }}
    {{- else }}
    - {ports: [{port: 7480}], from: {{ toJson $from.prometheus }}}
    {{- end }}
    {{- if has $component (list "notifier" "single") }}
    - {ports: [{port: 7420}, {port: 7480}], from: {{ toJson $from.clients }}}
    {{- end }}
    {{- if has $component (list "scanner" "single") }}
    - {ports: [{port: 7480}], from: {{ toJson $from.webhooks }}}
    {{- end }}
    {{- if has $component (list "scanner" "policy-engine" "git-committer") }}
    - {ports: [{port: 7420}], from: [{{ include "pawl.peer" (list $ "notifier") }}]}
    {{- end }}
  egress:
    {{- $rules := $to.dns }}
    {{- if eq $component "nats" }}
    - {ports: [{port: 6222}], to: [{{ $nats }}]}
    {{- else }}
    {{- if include "pawl.hasNATS" $ }}
    - {ports: [{port: 4222}], to: [{{ $nats }}]}
    {{- end }}
    {{- if eq $component "notifier" }}
    - {ports: [{port: 7420}], to: [{{ include "pawl.peer" (list $ "") }}]}
    {{- end }}
    {{- $rules = concat $rules $to.nats $to.otlp (eq $component "policy-engine" | ternary list $to.outside) }}
    {{- end }}
    {{- range $rules }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}
