# The permissions that the scanner needs to observe a cluster. They allow no writes and no access to Secrets.
# To let the scanner read Secrets, apply secrets.yaml too. For the version of Argo CD, apply argocd.yaml.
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
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [list, watch]
  # The scanner reads Kustomizations to find the variables in their substituteFrom.
  - apiGroups: [kustomize.toolkit.fluxcd.io]
    resources: [kustomizations]
    verbs: [list, watch]
  # The scanner reads sources to find the charts of releases that are not in git.
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [helmrepositories, ocirepositories, helmcharts]
    verbs: [list, watch]
  # The scanner requests each ConfigMap by name, so you can narrow this rule with resourceNames.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  # The scanner watches CustomResourceDefinitions for their schemas, for new APIs and for Flux's version.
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
