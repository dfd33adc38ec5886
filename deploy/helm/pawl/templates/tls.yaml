{{- if eq .Values.tls.source "generated" }}
{{- $days := 3650 }}
{{- $name := include "pawl.name" (list . "ca") }}
{{- $ca := dict }}
{{- with (lookup "v1" "Secret" .Release.Namespace $name).data }}
  {{- $ca = buildCustomCert (get . "tls.crt") (get . "tls.key") }}
{{- else }}
  {{- $ca = genCAWithKey $name $days (genPrivateKey "ecdsa") }}
{{- end }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  {{- include "pawl.metadata" (list . "ca" "") | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
data:
  tls.crt: {{ b64enc $ca.Cert }}
  tls.key: {{ b64enc $ca.Key }}
{{- range $component := include "pawl.workloads" . | splitList " " }}
{{- $suffix := print $component "-tls" }}
{{- $names := include "pawl.certificateNames" (list $ $component) | fromJson }}
{{- /* An existing certificate is kept for as long as its names and its CA stay the same. */}}
{{- $grounds := list $names $ca.Cert | toJson | sha256sum }}
{{- $found := lookup "v1" "Secret" $.Release.Namespace (include "pawl.name" (list $ $suffix)) }}
{{- $data := $found.data }}
{{- if ne (dig "metadata" "annotations" "checksum/issued-for" "" $found) $grounds }}
  {{- $issued := genSignedCertWithKey (first $names.dns) $names.ip $names.dns $days $ca (genPrivateKey "ecdsa") }}
  {{- $data = dict "tls.crt" (b64enc $issued.Cert) "tls.key" (b64enc $issued.Key) "ca.crt" (b64enc $ca.Cert) }}
{{- end }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  {{- include "pawl.metadata" (list $ $suffix $component) | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep, checksum/issued-for: {{ quote $grounds }}}
data:
  {{- toYaml $data | nindent 2 }}
{{- end }}
{{- end }}
