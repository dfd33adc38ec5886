replicaCount: 1
image:
  repository: registry.example/apps/APP
  tag: ""
  pullPolicy: IfNotPresent
serviceAccount:
  create: true
  annotations: {}
service:
  type: ClusterIP
  port: 80
ingress:
  enabled: false
  className: ""
  domain: example.org
resources: {}
nodeSelector: {}
logLevel: info
settings: {}
cluster:
  name: ""
  region: ""
