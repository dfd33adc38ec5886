# What git-committer needs for write-backs. Whoever may patch a HelmRelease can install whatever
# helm-controller can, so where a few namespaces will do, use a RoleBinding in each instead.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: writer
  namespace: pawl
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pawl-writer
rules:
  - apiGroups: [helm.toolkit.fluxcd.io, helm.fluxcd.io]
    resources: [helmreleases]
    verbs: [get, patch]
  # Only for write.updates, of releases with a chartRef.
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [ocirepositories, helmcharts]
    verbs: [get, patch]
  # Only for write.status.
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pawl-writer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pawl-writer}
subjects:
  - {kind: ServiceAccount, name: writer, namespace: pawl}
