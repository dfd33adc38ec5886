apiVersion: v1
kind: Service
metadata: {name: shop, labels: {app: shop}}
spec:
  type: ClusterIP
  selector: {app: shop}
  sessionAffinity: ClientIP
  sessionAffinityConfig: {clientIP: {timeoutSeconds: 600}}
  internalTrafficPolicy: Cluster
  ipFamilyPolicy: SingleStack
  ports:
    - {name: http, port: 80, targetPort: http, protocol: TCP, appProtocol: http}
    - {name: metrics, port: 9090, targetPort: 9090}
---
apiVersion: v1
kind: Service
metadata: {name: db-headless}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: db}
  ports: [{port: 5432}]
---
apiVersion: v1
kind: Service
metadata: {name: gateway, annotations: {example.com/pool: public}}
spec:
  type: LoadBalancer
  loadBalancerClass: example.com/metal
  loadBalancerSourceRanges: [192.0.2.0/24]
  externalTrafficPolicy: Local
  allocateLoadBalancerNodePorts: true
  externalIPs: [192.0.2.10]
  selector: {app: gateway}
  ports:
    - {name: https, port: 443, targetPort: 8443, nodePort: 30043}
    - {name: quic, port: 443, targetPort: 8443, protocol: UDP}
---
apiVersion: v1
kind: Service
metadata: {name: wiki}
spec:
  type: NodePort
  selector: {app: wiki}
  ports: [{port: 80, nodePort: 30080}]
---
apiVersion: v1
kind: Service
metadata: {name: mail}
spec: {type: ExternalName, externalName: mail.example}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: shop, annotations: {cert-manager.io/cluster-issuer: public}}
spec:
  ingressClassName: nginx
  defaultBackend: {service: {name: echo, port: {number: 80}}}
  tls: [{secretName: shop-tls, hosts: [shop.example, "*.shop.example"]}]
  rules:
    - host: shop.example
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: shop, port: {name: http}}}}
          - path: /static
            pathType: ImplementationSpecific
            backend: {resource: {apiGroup: storage.example, kind: Bucket, name: static}}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: nginx}
spec:
  controller: k8s.io/ingress-nginx
  parameters: {apiGroup: gateway.example, kind: Settings, name: public, scope: Namespace, namespace: ingress}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: shop}
spec:
  podSelector: {matchLabels: {app: shop}}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ingress}}
          podSelector: {matchExpressions: [{key: app, operator: Exists}]}
      ports: [{port: http, protocol: TCP}]
  egress:
    - to: [{ipBlock: {cidr: 10.0.0.0/8, except: [10.1.0.0/16]}}]
      ports: [{port: 5432, endPort: 5440}]
