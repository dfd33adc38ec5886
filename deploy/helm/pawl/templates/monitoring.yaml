{{- with .Values.monitoring.podMonitor }}
{{- if .enabled }}
{{- $monitor := . }}
{{- /* Each component has its own PodMonitor, because each component has its own certificate. */}}
{{- range $component := include "pawl.components" $ | splitList " " }}
{{- $it := list $ $component }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "pawl.metadata" $it | nindent 2 }}
    {{- with $monitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "pawl.selector" $it | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      path: /metrics
      scheme: https
      interval: {{ $monitor.interval }}
      authorization:
        credentials: {name: {{ include "pawl.name" (list $ "metrics") }}, key: token}
      tlsConfig:
        serverName: {{ include "pawl.host" $it }}
        ca: {secret: {name: {{ include "pawl.name" (list $ (print $component "-tls")) }}, key: ca.crt}}
{{- end }}
{{- end }}
{{- end }}
{{- if .Values.monitoring.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "pawl.metadata" (list . "alerts" "") | nindent 2 }}
    {{- with .Values.monitoring.prometheusRule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- $alerts := .Files.Get "monitoring/alerts.yaml" | required "the chart lacks monitoring/alerts.yaml" }}
  {{- if eq .Values.mode "agent" }}
  {{- /* An agent gets only PawlBusUnreachable. The other alerts use metrics that only the main installation has. */}}
  groups:
    - name: pawl
      rules:
        {{- range (first (fromYaml $alerts).groups).rules }}
        {{- if eq .alert "PawlBusUnreachable" }}
        - {{ toJson . }}
        {{- end }}
        {{- end }}
  {{- else }}
  {{- $alerts | nindent 2 }}
  {{- end }}
{{- end }}
{{- if .Values.monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "pawl.metadata" (list . "dashboard" "") | nindent 2 }}
    {{- with .Values.monitoring.dashboard.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
data:
  pawl.json: {{ .Files.Get "monitoring/dashboard.json" | required "the chart lacks monitoring/dashboard.json" | toJson }}
{{- end }}
