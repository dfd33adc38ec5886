apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  labels: {app.kubernetes.io/name: shop, helm.sh/chart: shop-1.4.0}
  annotations: {example.com/owner: The web team}
spec:
  replicas: 3
  revisionHistoryLimit: 5
  minReadySeconds: 10
  progressDeadlineSeconds: 300
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop, tier: web}
      annotations: {prometheus.io/scrape: "true"}
    spec:
      serviceAccountName: shop
      priorityClassName: high
      terminationGracePeriodSeconds: 60
      imagePullSecrets: [{name: registry}]
      nodeSelector: {kubernetes.io/os: linux}
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        supplementalGroups: [2000]
        seccompProfile: {type: RuntimeDefault}
        sysctls: [{name: net.ipv4.ip_unprivileged_port_start, value: "0"}]
      initContainers:
        - name: migrate
          image: registry.example/shop:1.4.0
          command: [shop, migrate]
          volumeMounts: [{name: config, mountPath: /etc/shop}]
        - name: proxy
          image: registry.example/proxy:2.0
          restartPolicy: Always
          startupProbe: {tcpSocket: {port: 5432}}
      containers:
        - name: shop
          image: registry.example/shop:1.4.0
          imagePullPolicy: IfNotPresent
          args: [--port=8080]
          ports:
            - {name: http, containerPort: 8080, protocol: TCP}
            - {name: metrics, containerPort: 9090}
          env:
            - {name: LOG_LEVEL, value: info}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: PASSWORD, valueFrom: {secretKeyRef: {name: db, key: password}}}
            - {name: MODE, valueFrom: {configMapKeyRef: {name: shop, key: mode, optional: true}}}
            - {name: GOMAXPROCS, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: "1"}}}
          envFrom:
            - {configMapRef: {name: shop}, prefix: SHOP_}
            - {secretRef: {name: shop}}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {cpu: 1, memory: 256Mi}
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: HTTP, httpHeaders: [{name: X-Probe, value: live}]}
            initialDelaySeconds: 5
            successThreshold: 1
            failureThreshold: 3
          readinessProbe: {grpc: {port: 9090}, periodSeconds: 5, timeoutSeconds: 2}
          lifecycle:
            preStop: {sleep: {seconds: 5}}
          securityContext:
            runAsUser: 1000
            allowPrivilegeEscalation: false
            privileged: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/shop/shop.yaml, subPath: shop.yaml, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            - {name: tls, mountPath: /tls}
      volumes:
        - {name: config, configMap: {name: shop, defaultMode: 420, items: [{key: shop.yaml, path: shop.yaml}]}}
        - {name: tmp, emptyDir: {medium: Memory, sizeLimit: 64Mi}}
        - {name: tls, secret: {secretName: shop-tls}}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector: {matchExpressions: [{key: app, operator: In, values: [shop]}]}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app: shop}}
          matchLabelKeys: [pod-template-hash]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: wiki}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: wiki}}
  template:
    metadata: {labels: {app: wiki}}
    spec:
      containers:
        - name: wiki
          image: wiki
          volumeMounts: [{name: data, mountPath: /data}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: wiki}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: echo}
spec:
  selector: {matchLabels: {app: echo}}
  template:
    metadata: {labels: {app: echo}}
    spec:
      containers: [{name: echo, image: "echo:1"}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, labels: {app: db}}
spec:
  replicas: 2
  serviceName: db-headless
  podManagementPolicy: Parallel
  revisionHistoryLimit: 10
  updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 0}}
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Delete}
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers:
        - name: postgres
          image: postgres:17.2
          ports: [{name: sql, containerPort: 5432}]
          env: [{name: PGDATA, value: /data/pg}]
          readinessProbe: {exec: {command: [pg_isready]}}
          resources: {limits: {memory: 1Gi, hugepages-2Mi: 64Mi}}
          volumeMounts: [{name: data, mountPath: /data}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: disk, operator: In, values: [ssd]}]
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 10, preference: {matchExpressions: [{key: spot, operator: DoesNotExist}]}}
  volumeClaimTemplates:
    - metadata: {name: data, labels: {app: db}}
      spec:
        accessModes: [ReadWriteOnce]
        storageClassName: fast
        resources: {requests: {storage: 8Gi}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: cache}
spec:
  selector: {matchLabels: {app: cache}}
  template:
    metadata: {labels: {app: cache}}
    spec:
      containers: [{name: cache, image: "valkey:8"}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: vault}
spec:
  serviceName: vault
  updateStrategy: {type: OnDelete}
  selector: {matchLabels: {app: vault}}
  template:
    metadata: {labels: {app: vault}}
    spec:
      containers: [{name: vault, image: "vault:1"}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 10%}}
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      hostNetwork: true
      hostPID: true
      dnsPolicy: ClusterFirstWithHostNet
      dnsConfig: {nameservers: [192.0.2.53], searches: [corp.example], options: [{name: ndots, value: "2"}]}
      hostAliases: [{ip: 192.0.2.1, hostnames: [gateway.example]}]
      tolerations:
        - {operator: Exists, effect: NoSchedule}
        - {key: node.kubernetes.io/not-ready, operator: Equal, value: "yes", effect: NoExecute, tolerationSeconds: 60}
      containers:
        - name: agent
          image: registry.example/agent:3
          terminationMessagePolicy: FallbackToLogsOnError
          ports:
            - {name: dns, containerPort: 53, hostPort: 53, protocol: UDP}
            - {name: dns-tcp, containerPort: 53, protocol: TCP}
          securityContext: {privileged: true, appArmorProfile: {type: Unconfined}}
          volumeMounts:
            - {name: pods, mountPath: /var/lib/kubelet, mountPropagation: Bidirectional}
            - {name: identity, mountPath: /run/identity}
      volumes:
        - {name: pods, hostPath: {path: /var/lib/kubelet, type: Directory}}
        - name: identity
          projected:
            sources:
              - serviceAccountToken: {path: token, expirationSeconds: 3600, audience: agent}
              - configMap: {name: ca, items: [{key: ca.crt, path: ca.crt}]}
              - downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: worker}
spec:
  replicas: 1
  selector: {matchExpressions: [{key: app, operator: In, values: [worker]}]}
  template:
    metadata: {labels: {app: worker}}
    spec:
      runtimeClassName: nvidia
      containers:
        - name: worker
          image: worker:1
          resources: {requests: {nvidia.com/gpu: 1}, limits: {nvidia.com/gpu: 1}}
      volumes:
        - {name: share, nfs: {server: nas.example, path: /share}}
        - {name: secrets, csi: {driver: secrets-store.csi.k8s.io, readOnly: true}}
        - name: scratch
          ephemeral:
            volumeClaimTemplate:
              spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: smoke-test, labels: {app: shop}}
spec:
  restartPolicy: Never
  activeDeadlineSeconds: 600
  hostname: smoke
  tolerations: [{key: dedicated, value: tests, effect: NoSchedule}]
  containers:
    - name: curl
      image: curl:8
      args: [http://shop]
      env: [{name: APP, valueFrom: {fieldRef: {fieldPath: "metadata.labels['app']"}}}]
      resources: {limits: {memory: 32Mi}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 900
  ttlSecondsAfterFinished: 2592000
  template:
    metadata: {labels: {app: migrate}}
    spec:
      restartPolicy: OnFailure
      containers:
        - {name: migrate, image: "shop:1.4.0", imagePullPolicy: IfNotPresent, env: [{name: STEP, value: all}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: index}
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 2
  podFailurePolicy:
    rules:
      - {action: FailJob, onExitCodes: {containerName: index, operator: In, values: [2, 42]}}
      - {action: Ignore, onPodConditions: [{type: DisruptionTarget}]}
  template:
    spec:
      restartPolicy: Never
      containers: [{name: index, image: "index:1"}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: backup}
spec:
  schedule: 15 3 * * *
  timeZone: Europe/Paris
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 600
  successfulJobsHistoryLimit: 1
  suspend: false
  jobTemplate:
    spec:
      backoffLimit: 1
      template:
        spec:
          restartPolicy: Never
          containers: [{name: backup, image: "backup:2", command: [backup]}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: shop}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: shop}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}}
    - {type: Pods, pods: {metric: {name: requests}, target: {type: AverageValue, averageValue: 1k}}}
    - {type: External, external: {metric: {name: queue}, target: {type: Value, value: "30"}}}
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 300
      selectPolicy: Min
      policies: [{type: Percent, value: 10, periodSeconds: 60}]
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: echo}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: echo}
  maxReplicas: 3
  targetCPUUtilizationPercentage: 70
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: shop}
spec:
  minAvailable: 50%
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {app: shop}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: db}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: db}}
