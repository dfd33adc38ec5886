{{- if eq .Values.tls.source "cert-manager" }}
{{- $ca := include "pawl.name" (list . "ca") }}
{{- if not .Values.tls.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "pawl.metadata" (list . "self-signed" "") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "pawl.metadata" (list . "ca" "") | nindent 2 }}
spec:
  isCA: true
  commonName: {{ $ca }}
  secretName: {{ $ca }}
  duration: 87600h
  # The CA keeps its key when it is renewed, so the certificates that it has signed stay valid.
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: {{ include "pawl.name" (list . "self-signed") }}}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "pawl.metadata" (list . "ca" "") | nindent 2 }}
spec:
  ca: {secretName: {{ $ca }}}
{{- end }}
{{- range $component := include "pawl.workloads" . | splitList " " }}
{{- $names := include "pawl.certificateNames" (list $ $component) | fromJson }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "pawl.metadata" (list $ $component) | nindent 2 }}
spec:
  secretName: {{ include "pawl.name" (list $ (print $component "-tls")) }}
  dnsNames: {{ toJson $names.dns }}
  ipAddresses: {{ toJson $names.ip }}
  usages: [digital signature, server auth, client auth]
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef: {{ $.Values.tls.issuerRef | default (dict "kind" "Issuer" "name" $ca) | toJson }}
{{- end }}
{{- end }}
