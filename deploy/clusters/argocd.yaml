# Lets the scanner read the version of Argo CD, and no Secret: kubectl apply --namespace argocd -f argocd.yaml
# For the setting clusterSecrets, apply secrets.yaml in that namespace too.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pawl-argocd
rules:
  # The scanner selects the repository server's Deployment by its labels, and keeps only the version of its image.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pawl-argocd
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pawl-argocd}
subjects:
  - {kind: ServiceAccount, name: observer, namespace: pawl}
