# docs/install.md explains these.

# services: the four services on a NATS cluster. single: all in one pod, with a volume.
# agent: only observe this cluster, and report to an installation elsewhere.
mode: services

# What the objects' names start with; by default the release's name.
fullnameOverride: ""

image:
  # Where make images has pushed them, as KO_DOCKER_REPO. Required.
  repository: ""
  # By default the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# - url: https://git.example/platform/fleet.git
#   secret: fleet-git        # has password, or for SSH identity and known_hosts
#   readSecret: fleet-read   # the scanner then gets this one instead
#   username: git
#   branch: main
#   name: fleet
repositories: []

# The services' configuration, as in docs/configuration.md. Each service is given only the keys that it uses.
# A path /secrets/NAME/KEY or /configmaps/NAME/KEY mounts that object where it is needed.
config: {}

secrets:
  # Makes the passwords and tokens at installation and keeps them, which needs Helm's lookup. With false you supply them.
  generate: true

tls:
  # generated (needs lookup too), cert-manager or existing.
  source: generated
  # For cert-manager, an issuer that fills in ca.crt. By default the chart makes a CA of its own.
  issuerRef: {}
  # Further names and addresses at which people and webhooks reach Pawl.
  names: []

scanner:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  # For clones and caches.
  cacheSize: 4Gi
  # Each of these may also be set for gitCommitter, notifier, single and agent, and all but the first for policyEngine.
  serviceAccount: {annotations: {}, labels: {}}
  # A whole reference, such as one with a digest.
  image: ""
  env: []
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  # By default replicas are spread over nodes and zones, where that is possible.
  topologySpreadConstraints: []
  # For the webhooks.
  service: {type: ClusterIP, annotations: {}}

policyEngine:
  replicas: 2
  # Each of config.preflight.workers (here 2 unless you set it) may take config.preflight.memory and 256Mi more.
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 2Gi}
  cacheSize: 2Gi

gitCommitter:
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}
  cacheSize: 2Gi

notifier:
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}
  cacheSize: 64Mi
  # For the API and the dashboard.
  service: {type: ClusterIP, annotations: {}}

single:
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 3Gi}
  storage: {size: 10Gi, className: ""}
  service: {type: ClusterIP, annotations: {}}

agent:
  # This cluster's name in the hub's config.clusters.
  cluster: ""
  # The hub's NATS, such as tls://nats.pawl.example:4222.
  url: ""
  # A Secret with the keys password and ca.crt.
  secret: ""
  # Those to watch; by default all.
  namespaces: []
  resources:
    requests: {cpu: 25m, memory: 96Mi}
    limits: {memory: 512Mi}
  cacheSize: 64Mi

nats:
  # It needs a shell, so not the image that is built from scratch.
  image: nats:2.15.3-alpine
  # 1, 3 or 5.
  replicas: 3
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  storage: {size: 10Gi, className: ""}
  # For agents, with the names and addresses at which they reach it.
  service: {type: ClusterIP, annotations: {}}
  names: []
  # With a url, the chart runs no NATS.
  existing:
    url: ""
    # How many copies each stream has.
    replicas: 3
    # password, credentials or certificate.
    login: password
    # A Secret with ca.crt, unless the system's CAs know the server.
    caSecret: ""

# For an agent, and for a cluster that has inCluster.
rbac:
  create: true
  # The namespaces whose Secrets the scanner may read.
  secretNamespaces: []
  # The namespaces in which write-backs are allowed; by default all.
  writeNamespaces: []

networkPolicy:
  enabled: true
  # Peers that may connect. An empty list is anyone; each port asks for a credential in any case.
  from:
    clients: []
    webhooks: []
    agents: []
    # Metrics share a port with the dashboard and the webhooks, so these peers reach those too.
    prometheus: [{namespaceSelector: {}}]
  # Egress rules. The policy-engine has only the first three.
  to:
    dns:
      - to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}}]
        ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    # Required with nats.existing.url.
    nats: []
    # Required with otlp.endpoint.
    otlp: []
    # Git, registries, chart repositories, clusters and chat.
    outside: [{}]

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

# It must be above config.shutdownGrace.
terminationGracePeriodSeconds: 30

log: {format: json, level: info}

otlp:
  # OTEL_EXPORTER_OTLP_ENDPOINT. Other OTEL_ variables go in each service's env.
  endpoint: ""

monitoring:
  # These two need the Prometheus Operator's definitions.
  podMonitor: {enabled: false, labels: {}, interval: 30s}
  prometheusRule: {enabled: false, labels: {}}
  # A ConfigMap for Grafana's sidecar.
  dashboard: {enabled: false, labels: {grafana_dashboard: "1"}}
