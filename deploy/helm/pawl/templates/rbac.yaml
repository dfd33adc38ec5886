{{/* Binds a role in each namespace, or cluster-wide if there are none. Takes (list $ COMPONENT ROLE NAMESPACES). */}}
{{- define "pawl.bindings" }}
{{- $root := first . }}
{{- range $namespace := last . | default (list "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ empty $namespace | ternary "ClusterRoleBinding" "RoleBinding" }}
metadata:
  name: {{ index $ 2 }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "pawl.labels" (slice $ 0 2) | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ index $ 2 }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "pawl.name" (slice $ 0 2) }}, namespace: {{ quote $root.Release.Namespace }}}
{{- end }}
{{- end }}

{{- range $component := include "pawl.workloads" . | splitList " " }}
{{- $it := list $ $component }}
{{- $account := (include "pawl.values" $it | fromJson).serviceAccount | default dict }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "pawl.metadata" $it | nindent 2 }}
    {{- with $account.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  annotations: {{ $account.annotations | default dict | toJson }}
automountServiceAccountToken: false
{{- $does := include "pawl.inCluster" $it }}
{{- $roles := dict }}
{{- if contains "read" $does }}
  {{- $_ := set $roles "observer" list }}
  {{- with $.Values.rbac.argoCDNamespaces }}{{ $_ := set $roles "argocd" . }}{{ end }}
  {{- with $.Values.rbac.secretNamespaces }}{{ $_ := set $roles "secrets" . }}{{ end }}
{{- end }}
{{- if contains "write" $does }}
  {{- $_ := set $roles "writer" $.Values.rbac.writeNamespaces }}
{{- end }}
{{- range $role, $namespaces := $.Values.rbac.create | ternary $roles dict }}
{{- /* A ClusterRole's name includes the namespace, so that the roles of two installations do not collide. */}}
{{- $name := printf "%s-%s" (include "pawl.name" (list $ $role)) $.Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "pawl.labels" $it | nindent 4 }}
rules:
  {{- get ($.Files.Get "files/roles.yaml" | fromYaml) $role | toYaml | nindent 2 }}
{{- include "pawl.bindings" (list $ $component $name $namespaces) }}
{{- end }}
{{- end }}
