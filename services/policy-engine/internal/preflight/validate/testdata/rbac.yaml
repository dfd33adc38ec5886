apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: "shop:leader"}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [shop], verbs: [get, update]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: agent, labels: {rbac.example/aggregate: "true"}}
rules:
  - {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch]}
  - {nonResourceURLs: [/metrics], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: monitoring}
aggregationRule:
  clusterRoleSelectors: [{matchLabels: {rbac.example/aggregate: "true"}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "shop:leader"}
subjects:
  - {kind: ServiceAccount, name: shop}
  - {kind: Group, name: web team, apiGroup: rbac.authorization.k8s.io}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: agent}
subjects: [{kind: ServiceAccount, name: agent, namespace: monitoring}]
