apiVersion: v1
kind: ConfigMap
metadata: {name: shop, labels: {app: shop}, finalizers: [example.com/keep]}
data: {mode: live, shop.yaml: "currency: EUR\n"}
binaryData: {logo.png: aGVsbG8=}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: frozen}
immutable: true
data: {mode: live}
---
apiVersion: v1
kind: Secret
metadata: {name: db}
type: Opaque
immutable: true
data: {password: aGVsbG8=}
---
apiVersion: v1
kind: Secret
metadata: {name: shop-tls}
type: kubernetes.io/tls
data: {tls.crt: aGVsbG8=, tls.key: aGVsbG8=}
---
apiVersion: v1
kind: Secret
metadata: {name: registry}
type: kubernetes.io/dockerconfigjson
stringData: {.dockerconfigjson: '{"auths": {}}'}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: shop, annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::1:role/shop"}}
automountServiceAccountToken: false
imagePullSecrets: [{name: registry}]
secrets: [{name: shop-token}]
---
apiVersion: v1
kind: Namespace
metadata: {name: tenants, labels: {pod-security.kubernetes.io/enforce: baseline}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: compute}
spec:
  hard: {pods: "20", requests.cpu: "4", limits.memory: 8Gi}
  scopes: [NotTerminating]
  scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [high]}]}
---
apiVersion: v1
kind: LimitRange
metadata: {name: defaults}
spec:
  limits:
    - type: Container
      min: {cpu: 10m}
      max: {cpu: "2", memory: 2Gi}
      default: {cpu: 500m}
      defaultRequest: {cpu: 100m}
      maxLimitRequestRatio: {cpu: "10"}
    - {type: PersistentVolumeClaim, max: {storage: 50Gi}}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: high}
value: 100000
preemptionPolicy: Never
description: For the shop.
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: nvidia}
handler: nvidia
scheduling: {nodeSelector: {gpu: "true"}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: policy}
webhooks:
  - name: validate.policy.example
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    matchPolicy: Equivalent
    timeoutSeconds: 10
    clientConfig: {caBundle: aGVsbG8=, service: {name: policy, namespace: absent, path: /validate, port: 443}}
    namespaceSelector: {matchExpressions: [{key: policy, operator: NotIn, values: ["off"]}]}
    rules:
      - {apiGroups: [shop.example], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [carts], scope: "*"}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: injector}
webhooks:
  - name: inject.mesh.example
    admissionReviewVersions: [v1, v1beta1]
    sideEffects: NoneOnDryRun
    reinvocationPolicy: IfNeeded
    clientConfig: {url: "https://injector.invalid/inject"}
    objectSelector: {matchLabels: {mesh: "on"}}
    matchConditions: [{name: not-dry, expression: "!request.dryRun"}]
    rules: [{apiGroups: [shop.example], apiVersions: ["*"], operations: [CREATE], resources: [carts, carts/status]}]
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.metrics.k8s.io}
spec:
  group: metrics.k8s.io
  version: v1beta1
  groupPriorityMinimum: 100
  versionPriority: 100
  insecureSkipTLSVerify: true
  service: {name: metrics-server, namespace: absent, port: 443}
