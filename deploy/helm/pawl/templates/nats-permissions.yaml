{{- if and (eq .Values.mode "services") .Values.nats.existing.url }}
# For whoever runs the existing NATS: the permissions to give each service's user.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "pawl.metadata" (list . "nats-permissions" "") | nindent 2 }}
data:
  {{- range include "pawl.components" . | splitList " " }}
  {{ . }}.json: |
    {{ include "pawl.permissions" (list $ .) }}
  {{- end }}
{{- end }}
