# Installs Pawl with Flux. It needs cert-manager, the Secrets fleet-git and slack, and the chart's own Secrets,
# which you create once as docs/install.md describes. The chart then generates nothing, so every render is the same.
apiVersion: v1
kind: Namespace
metadata:
  name: pawl
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata:
  name: pawl
  namespace: pawl
spec:
  interval: 1h
  # The address to which you pushed the chart with helm push.
  url: oci://registry.example/charts/pawl
  ref:
    tag: 0.1.0
  layerSelector:
    mediaType: application/vnd.cncf.helm.chart.content.v1.tar+gzip
    operation: copy
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: pawl
  namespace: pawl
spec:
  interval: 30m
  timeout: 10m
  chartRef:
    kind: OCIRepository
    name: pawl
  values:
    image:
      repository: registry.example/pawl
    secrets:
      generate: false
    tls:
      source: cert-manager
    repositories:
      - url: ssh://git@git.example/platform/fleet.git
        secret: fleet-git
    config:
      clusters:
        - {name: staging, inCluster: true}
      slack:
        webhook: {file: /secrets/slack/webhook}
