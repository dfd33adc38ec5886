{{- range $component := include "pawl.components" . | splitList " " }}
{{- $it := list $ $component }}
{{- $own := include "pawl.values" $it | fromJson }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "pawl.metadata" $it | nindent 2 }}
data:
  config.yaml: |
    {{- include "pawl.config" $it | fromJson | toYaml | nindent 4 }}
---
apiVersion: apps/v1
kind: {{ eq $component "single" | ternary "StatefulSet" "Deployment" }}
metadata:
  {{- include "pawl.metadata" $it | nindent 2 }}
spec:
  replicas: {{ hasKey $own "replicas" | ternary $own.replicas 1 }}
  {{- if eq $component "single" }}
  serviceName: {{ include "pawl.name" $it }}
  # With the default policy, a pod that cannot start because of a bad value would block the upgrade that fixes it.
  podManagementPolicy: Parallel
  volumeClaimTemplates:
    {{- include "pawl.claim" $own.storage | nindent 4 }}
  {{- else if eq $component "agent" }}
  # Two agents must not run at once, because they would overwrite each other's observations.
  strategy: {type: Recreate}
  {{- else }}
  strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
  {{- end }}
  selector:
    matchLabels:
      {{- include "pawl.selector" $it | nindent 6 }}
  template:
    {{- include "pawl.pod" $it | nindent 4 }}
{{- if ne $component "agent" }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "pawl.metadata" $it | nindent 2 }}
  annotations: {{ dig "service" "annotations" dict $own | toJson }}
spec:
  type: {{ dig "service" "type" "ClusterIP" $own }}
  selector:
    {{- include "pawl.selector" $it | nindent 4 }}
  ports:
    - {name: grpc, port: 7420, targetPort: grpc}
    - {name: https, port: 7480, targetPort: http, appProtocol: https}
{{- end }}
{{- end }}
