{{- if and (eq .Values.mode "services") .Values.nats.existing.url }}
# The permissions that the operator of the existing NATS must give to each service's user.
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
