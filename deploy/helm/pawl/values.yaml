# docs/install.md explains these values in more detail.

# How to run Pawl:
#   services  the four services, on a NATS cluster
#   single    everything in one pod, with a persistent volume
#   agent     only observe this cluster, and report to the main installation, which runs elsewhere
mode: services

# The prefix of every object's name. The default is the Helm release's name.
fullnameOverride: ""

image:
  # Required. The repository to which make images pushed Pawl's images, as given in KO_DOCKER_REPO.
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The git repositories that Pawl updates. For example:
# - url: https://git.example/platform/fleet.git
#   secret: fleet-git        # a Secret with the key password, or for SSH the keys identity and known_hosts
#   readSecret: fleet-read   # if set, the scanner gets this Secret in place of fleet-git
#   username: git
#   branch: main
#   name: fleet
repositories: []

# The services' configuration, as in docs/configuration.md. Each service is given only the keys that it uses.
# If a value is a path /secrets/NAME/KEY or /configmaps/NAME/KEY, the chart mounts the Secret or ConfigMap NAME in the
# pods that need it.
config: {}

secrets:
  # If true, the chart generates the passwords and tokens at installation and keeps them across upgrades, which needs
  # Helm's lookup function. If false, you create the Secrets yourself.
  generate: true

tls:
  # Where the certificates come from: generated (which needs Helm's lookup function), cert-manager or existing.
  source: generated
  # With cert-manager, the issuer to use, which must fill in ca.crt. By default the chart creates its own CA.
  issuerRef: {}
  # Extra host names and IP addresses for the certificates: those at which people and webhooks reach Pawl.
  names: []

scanner:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  # The size limit of the volume for clones and caches.
  cacheSize: 4Gi
  # The keys from serviceAccount to topologySpreadConstraints can also be set for gitCommitter, notifier, single and
  # agent. All of them except serviceAccount can be set for policyEngine.
  serviceAccount: {annotations: {}, labels: {}}
  # A full image reference, for example with a digest. It overrides image.repository and image.tag.
  image: ""
  env: []
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  # By default the replicas are spread over nodes and zones where possible.
  topologySpreadConstraints: []
  # The Service that receives webhooks.
  service: {type: ClusterIP, annotations: {}}

policyEngine:
  replicas: 2
  # Each preflight worker may use config.preflight.memory plus 256Mi. The chart sets config.preflight.workers to 2
  # unless you set it, and half as many more workers search for fixes.
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 3Gi}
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
  # The Service for the API and the dashboard.
  service: {type: ClusterIP, annotations: {}}

single:
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 3Gi}
  storage: {size: 10Gi, className: ""}
  service: {type: ClusterIP, annotations: {}}

agent:
  # This cluster's name in the main installation's config.clusters.
  cluster: ""
  # The URL of the main installation's NATS, such as tls://nats.pawl.example:4222.
  url: ""
  # The name of a Secret with the keys password and ca.crt, for the main installation's NATS.
  secret: ""
  # The namespaces to watch. The default is all namespaces.
  namespaces: []
  # The namespaces in which to read Argo CD's cluster Secrets. List them in rbac.secretNamespaces too.
  clusterSecrets: []
  resources:
    requests: {cpu: 25m, memory: 96Mi}
    limits: {memory: 512Mi}
  cacheSize: 64Mi

nats:
  # The image must have a shell, so the NATS image that is built from scratch does not work.
  image: nats:2.15.3-alpine
  # The number of servers: 1, 3 or 5.
  replicas: 3
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  storage: {size: 10Gi, className: ""}
  # The Service through which agents connect. names lists the host names and IP addresses at which they reach it.
  service: {type: ClusterIP, annotations: {}}
  names: []
  # To use a NATS that you already run, set url. The chart then runs no NATS of its own.
  existing:
    url: ""
    # The number of replicas of each stream.
    replicas: 3
    # How the services log in: password, credentials or certificate.
    login: password
    # The name of a Secret with the key ca.crt. It is not needed if the system's CAs can verify the server.
    caSecret: ""

# Permissions in this cluster. They apply to an agent, and to an entry of config.clusters that has inCluster.
rbac:
  create: true
  # The namespaces whose Secrets the scanner may read.
  secretNamespaces: []
  # The namespaces that Argo CD runs in. The scanner may read the Deployments there, to tell Argo CD's version.
  argoCDNamespaces: []
  # The namespaces in which write-backs are allowed. The default is all namespaces.
  writeNamespaces: []

networkPolicy:
  enabled: true
  # The peers that may connect. An empty list allows every peer. Each port requires a credential in either case.
  from:
    clients: []
    webhooks: []
    agents: []
    # The metrics share a port with the dashboard and the webhooks, so these peers can also reach both of those.
    prometheus: [{namespaceSelector: {}}]
  # Egress rules. The policy-engine gets dns, nats and otlp, but not outside.
  to:
    dns:
      - to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}}]
        ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    # Required with nats.existing.url.
    nats: []
    # Required with otlp.endpoint.
    otlp: []
    # The rules for git hosts, registries, chart repositories, clusters and chat services.
    outside: [{}]

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

# This period must be longer than config.shutdownGrace.
terminationGracePeriodSeconds: 30

log: {format: json, level: info}

otlp:
  # Sets OTEL_EXPORTER_OTLP_ENDPOINT. Put other OTEL_ variables in each service's env.
  endpoint: ""

monitoring:
  # podMonitor and prometheusRule need the Prometheus Operator's CustomResourceDefinitions.
  podMonitor: {enabled: false, labels: {}, interval: 30s}
  prometheusRule: {enabled: false, labels: {}}
  # Creates a ConfigMap with Pawl's Grafana dashboard, for Grafana's sidecar to load.
  dashboard: {enabled: false, labels: {grafana_dashboard: "1"}}
