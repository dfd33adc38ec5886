{{- range $component := include "pawl.workloads" . | splitList " " }}
{{- $it := list $ $component }}
{{- if gt (int (include "pawl.values" $it | fromJson).replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "pawl.metadata" $it | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "pawl.selector" $it | nindent 6 }}
{{- end }}
{{- end }}
