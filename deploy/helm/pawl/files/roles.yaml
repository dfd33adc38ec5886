# The RBAC rules of the files of these names in deploy/clusters, where comments explain each rule.
# A test in tools/lab/e2e checks that the two copies are equal.
observer:
  - {apiGroups: [helm.toolkit.fluxcd.io, helm.fluxcd.io], resources: [helmreleases], verbs: [list, watch]}
  - {apiGroups: [argoproj.io], resources: [applications], verbs: [list, watch]}
  - {apiGroups: [kustomize.toolkit.fluxcd.io], resources: [kustomizations], verbs: [list, watch]}
  - {apiGroups: [source.toolkit.fluxcd.io], resources: [helmrepositories, ocirepositories, helmcharts], verbs: [list, watch]}
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch]}
argocd:
  - {apiGroups: [apps], resources: [deployments], verbs: [list, watch]}
secrets:
  - {apiGroups: [""], resources: [secrets], verbs: [list, watch]}
writer:
  - {apiGroups: [helm.toolkit.fluxcd.io, helm.fluxcd.io], resources: [helmreleases], verbs: [get, patch]}
  - {apiGroups: [source.toolkit.fluxcd.io], resources: [ocirepositories, helmcharts], verbs: [get, patch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
