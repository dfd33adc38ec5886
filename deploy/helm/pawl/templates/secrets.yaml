{{- if .Values.secrets.generate }}
{{- $wanted := dict "metrics" (list "token") "stand-in" (list "key") }}
{{- if ne .Values.mode "agent" }}
  {{- $_ := set $wanted "api" (list "admin" "viewer") }}
{{- end }}
{{- if include "pawl.hasNATS" . }}
  {{- range include "pawl.busUsers" . | fromJson }}{{ $_ := set $wanted .suffix (list "password") }}{{ end }}
{{- end }}
{{- range $suffix, $keys := $wanted }}
{{- $kept := (lookup "v1" "Secret" $.Release.Namespace (include "pawl.name" (list $ $suffix))).data | default dict }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "pawl.metadata" (list $ $suffix "") | nindent 2 }}
  # This annotation keeps the Secret in place if secrets.generate is turned off later.
  annotations: {helm.sh/resource-policy: keep}
data:
  {{- range $keys }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 48 | b64enc) | quote }}
  {{- end }}
{{- end }}
{{- end }}
