# The permissions that git-committer needs for write-backs. Whoever may patch a HelmRelease can install anything that
# helm-controller can. If a few namespaces are enough, replace the ClusterRoleBinding with a RoleBinding in each.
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
  # Needed only for write.updates, to update releases that have a chartRef.
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [ocirepositories, helmcharts]
    verbs: [get, patch]
  # Needed only for write.status.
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
