# Lets the scanner read the Secrets of one namespace: kubectl apply --namespace web -f secrets.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pawl-secrets
rules:
  # The scanner requests each Secret by name, so resourceNames can narrow this rule to the Secrets that releases use.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pawl-secrets
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pawl-secrets}
subjects:
  - {kind: ServiceAccount, name: observer, namespace: pawl}
