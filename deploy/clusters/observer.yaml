# What the scanner needs to observe a cluster. It can write nothing, and read no Secret: see secrets.yaml.
apiVersion: v1
kind: Namespace
metadata:
  name: pawl
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: observer
  namespace: pawl
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pawl-observer
rules:
  - apiGroups: [helm.toolkit.fluxcd.io, helm.fluxcd.io]
    resources: [helmreleases]
    verbs: [list, watch]
  # For the variables in substituteFrom.
  - apiGroups: [kustomize.toolkit.fluxcd.io]
    resources: [kustomizations]
    verbs: [list, watch]
  # For releases that are not in git.
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [helmrepositories, ocirepositories, helmcharts]
    verbs: [list, watch]
  # Each is asked for by its name, so resourceNames can narrow this.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  # To notice new APIs at once.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pawl-observer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pawl-observer}
subjects:
  - {kind: ServiceAccount, name: observer, namespace: pawl}
