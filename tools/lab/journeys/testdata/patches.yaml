# Public charts, with values such as a team might give them.
- chart: podinfo
  versions: ">=6.3.0"
  values: &podinfo
    replicaCount: 2
    logLevel: warn
    ui: {message: Welcome, color: "#336699"}
    image: {repository: mirror.example/stefanprodan/podinfo}
    hpa: {enabled: true, maxReplicas: 6, cpu: 70}
    redis: {enabled: true}
    serviceAccount: {enabled: true}
    serviceMonitor: {enabled: true, interval: 30s}
    ingress: {enabled: true, className: nginx, hosts: [{host: app.example, paths: [{path: /, pathType: Prefix}]}], tls: [{secretName: app, hosts: [app.example]}]}
    resources: {requests: {cpu: 50m, memory: 64Mi}, limits: {memory: 256Mi}}
    podAnnotations: {team: web}
    nodeSelector: {pool: apps}
- {chart: podinfo, versions: ">=6.0.0 <6.3.0", kubeVersion: "1.24", values: *podinfo}
- chart: keda
  versions: ">=2.8.0"
  values:
    operator: {replicaCount: 2}
    logging: {operator: {level: debug, format: json}}
    resources: {operator: {requests: {cpu: 200m, memory: 200Mi}, limits: {memory: 1Gi}}}
    prometheus: {operator: {enabled: true}, metricServer: {enabled: true}}
    priorityClassName: system-cluster-critical
    podAnnotations: {keda: {team: platform}}
    tolerations: [{key: system, operator: Exists}]
    http: {timeout: 5000}
- chart: kyverno
  versions: ">=3.0.0"
  values:
    admissionController: {replicas: 3, serviceMonitor: {enabled: true}, container: {resources: {limits: {memory: 1Gi}}}, priorityClassName: system-cluster-critical}
    backgroundController: {replicas: 2}
    cleanupController: {enabled: false}
    reportsController: {resources: {limits: {memory: 512Mi}}, tolerations: [{key: system, operator: Exists}]}
    features: {policyExceptions: {enabled: true, namespace: policies}, logging: {format: json}}
    config: {excludeGroups: ["system:nodes"]}
    grafana: {enabled: true}
- chart: ingress-nginx
  versions: ">=4.4.0"
  values:
    controller:
      replicaCount: 3
      config: {proxy-body-size: 50m, use-forwarded-headers: "true"}
      ingressClassResource: {name: public, default: true}
      service: {externalTrafficPolicy: Local, annotations: {lb.example/scheme: internet-facing}}
      metrics: {enabled: true, serviceMonitor: {enabled: true}}
      resources: {requests: {cpu: 200m, memory: 256Mi}}
      extraArgs: {default-ssl-certificate: web/wildcard}
      autoscaling: {enabled: true, minReplicas: 3, maxReplicas: 9}
      allowSnippetAnnotations: false
      podLabels: {team: platform}
    defaultBackend: {enabled: true}
    tcp: {"5432": db/postgres:5432}
- chart: traefik
  versions: ">=20.0.0 <41.0.0" # 41 has no "logs"
  values:
    deployment: {replicas: 3, podAnnotations: {team: platform}}
    service: {annotations: {lb.example/scheme: internet-facing}, spec: {externalTrafficPolicy: Local}}
    logs: {general: {level: INFO}, access: {enabled: true}}
    additionalArguments: [--serversTransport.insecureSkipVerify=true]
    providers: {kubernetesCRD: {allowCrossNamespace: true}}
    podDisruptionBudget: {enabled: true, minAvailable: 2}
    persistence: {enabled: true, size: 1Gi}
    ports: {websecure: {exposedPort: 8443}}
    resources: {requests: {cpu: 100m, memory: 128Mi}}
- chart: app-template
  versions: ">=3.0.0"
  breaking: {3.0.1: a label of the StatefulSet's selector is renamed}
  values:
    controllers:
      app:
        type: statefulset
        containers: {app: {image: {repository: registry.example/team/app, tag: 1.2.3}, env: {TZ: UTC}, probes: {liveness: {enabled: true}}, resources: {limits: {memory: 256Mi}}}}
    defaultPodOptions: {securityContext: {runAsNonRoot: true, runAsUser: 1000}}
    service: {app: {controller: app, ports: {http: {port: 8080}}}}
    ingress: {app: {className: nginx, hosts: [{host: app.example, paths: [{path: /, service: {identifier: app, port: http}}]}]}}
    persistence: {data: {type: persistentVolumeClaim, accessMode: ReadWriteOnce, size: 1Gi}, tmp: {type: emptyDir}}
- chart: metrics-server
  versions: ">=3.7.0"
  values:
    replicas: 2
    args: [--kubelet-insecure-tls]
    metrics: {enabled: true}
    serviceMonitor: {enabled: true}
    podDisruptionBudget: {enabled: true, minAvailable: 1}
    resources: {requests: {cpu: 50m, memory: 100Mi}}
