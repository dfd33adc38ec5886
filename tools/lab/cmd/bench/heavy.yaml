# Upgrades of large public charts, with values such as a team might give them.
- chart: kube-prometheus-stack
  from: 88.5.2
  to: 88.5.3
  isTarget: true
  values:
    fullnameOverride: monitoring
    defaultRules: {rules: {etcd: false, kubeProxy: false}, additionalRuleLabels: {team: platform}}
    kubeEtcd: {enabled: false}
    kubeProxy: {enabled: false}
    alertmanager:
      ingress: {enabled: true, ingressClassName: internal, hosts: [alerts.example.org]}
      alertmanagerSpec: {replicas: 3, retention: 240h, resources: {requests: {cpu: 20m, memory: 64Mi}}}
    prometheusOperator:
      admissionWebhooks: {patch: {enabled: true}, failurePolicy: Fail}
      resources: {requests: {cpu: 50m, memory: 100Mi}, limits: {memory: 200Mi}}
    prometheus:
      ingress: {enabled: true, ingressClassName: internal, hosts: [metrics.example.org]}
      prometheusSpec:
        replicas: 2
        retention: 30d
        retentionSize: 90GB
        enableAdminAPI: false
        externalLabels: {cluster: prod-eu}
        serviceMonitorSelectorNilUsesHelmValues: false
        podMonitorSelectorNilUsesHelmValues: false
        resources: {requests: {cpu: "1", memory: 4Gi}, limits: {memory: 8Gi}}
        storageSpec: {volumeClaimTemplate: {spec: {storageClassName: fast, resources: {requests: {storage: 100Gi}}}}}
    grafana:
      replicas: 1
      defaultDashboardsTimezone: Europe/Berlin
      persistence: {enabled: true, size: 10Gi}
      ingress: {enabled: true, ingressClassName: internal, hosts: [grafana.example.org]}
      sidecar: {dashboards: {searchNamespace: ALL}}
    kube-state-metrics: {metricLabelsAllowlist: ["pods=[app]"], resources: {requests: {cpu: 10m}}}
    prometheus-node-exporter: {hostNetwork: true, priorityClassName: system-node-critical}
- chart: kyverno
  from: 3.8.1
  to: 3.8.2
  values:
    admissionController: {replicas: 3, createSelfSignedCert: true, serviceMonitor: {enabled: true}, priorityClassName: system-cluster-critical}
    cleanupController: {createSelfSignedCert: true}
    reportsController: {replicas: 2, resources: {limits: {memory: 512Mi}}}
    features: {policyExceptions: {enabled: true, namespace: policies}, logging: {format: json}}
    grafana: {enabled: true}
- chart: traefik
  from: 39.0.8
  to: 39.0.9
  values:
    deployment: {replicas: 3}
    logs: {access: {enabled: true}}
    podDisruptionBudget: {enabled: true, minAvailable: 2}
    ports: {websecure: {exposedPort: 8443}}
    resources: {requests: {cpu: 100m, memory: 128Mi}}
- chart: app-template
  from: 4.1.0
  to: 4.1.1
  values:
    controllers:
      app:
        replicas: 2
        containers: {app: {image: {repository: registry.example/team/app, tag: 1.2.3}, env: {TZ: UTC}, probes: {liveness: {enabled: true}}}}
    service: {app: {controller: app, ports: {http: {port: 8080}}}}
    persistence: {tmp: {type: emptyDir}}
