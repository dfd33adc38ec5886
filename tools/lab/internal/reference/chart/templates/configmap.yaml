apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "app.name" . }}
  labels: {{- include "app.labels" . | nindent 4 }}
data:
  CLUSTER: {{ .Values.cluster.name | quote }}
  REGION: {{ .Values.cluster.region | quote }}
  {{- range $key, $value := .Values.settings }}
  {{ $key | upper }}: {{ $value | quote }}
  {{- end }}
