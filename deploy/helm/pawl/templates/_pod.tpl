{{/* The part of the pod spec that Pawl's pods and the NATS pods have in common. */}}
{{- define "pawl.placement" -}}
{{- $root := first . -}}
{{- $own := include "pawl.values" . | fromJson -}}
serviceAccountName: {{ include "pawl.name" . }}
automountServiceAccountToken: {{ not (empty (include "pawl.inCluster" .)) }}
enableServiceLinks: false
terminationGracePeriodSeconds: {{ $root.Values.terminationGracePeriodSeconds }}
securityContext: {{ toJson $root.Values.podSecurityContext }}
{{- with $root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $key, $value := pick $own "nodeSelector" "tolerations" "affinity" "priorityClassName" "topologySpreadConstraints" }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- if and $own.replicas (not $own.topologySpreadConstraints) }}
topologySpreadConstraints:
  {{- range $key := list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ $key }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "pawl.selector" $ | nindent 8 }}
  {{- end }}
{{- end }}
{{- end -}}

{{/*
A pod's labels and annotations. Takes (list $ COMPONENT CONFIGURATION). The configuration is read only at startup, so
the annotation with its checksum replaces the pods when it changes.
*/}}
{{- define "pawl.podMetadata" -}}
{{- $own := include "pawl.values" (initial .) | fromJson -}}
labels:
  {{- merge (include "pawl.labels" (initial .) | fromYaml) ($own.podLabels | default dict) | toYaml | nindent 2 }}
annotations:
  {{- merge (dict "checksum/config" (sha256sum (last .))) ($own.podAnnotations | default dict) | toYaml | nindent 2 }}
{{- end -}}

{{- define "pawl.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}

{{- define "pawl.claim" -}}
- metadata: {name: data}
  spec:
    accessModes: [ReadWriteOnce]
    resources: {requests: {storage: {{ .size }}}}
    {{- with .className }}
    storageClassName: {{ quote . }}
    {{- end }}
{{- end -}}

{{/* The pod template of one of Pawl's own components. */}}
{{- define "pawl.pod" -}}
{{- $root := first . -}}
{{- $component := last . -}}
{{- $own := include "pawl.values" . | fromJson -}}
{{- $folders := include "pawl.folders" . | splitList " " -}}
{{- $program := get (dict "single" "pawl" "agent" "pawl-scanner") $component | default (print "pawl-" $component) -}}
metadata:
  {{- include "pawl.podMetadata" (append . (include "pawl.config" .)) | nindent 2 }}
spec:
  {{- include "pawl.placement" . | nindent 2 }}
  containers:
    - name: {{ $component }}
      {{- if $own.image }}
      image: {{ quote $own.image }}
      {{- else }}
      {{- $repository := required "image.repository must say where make images has pushed Pawl's images" $root.Values.image.repository }}
      image: {{ printf "%s/%s:%s" $repository $program ($root.Values.image.tag | default $root.Chart.AppVersion) | quote }}
      {{- end }}
      imagePullPolicy: {{ $root.Values.image.pullPolicy }}
      args:
        {{- if eq $component "single" }}
        - up
        {{- end }}
        - --config=/etc/pawl/config.yaml
        - --data-dir=/data/pawl
        - --http=:7480
        {{- if eq $component "agent" }}
        - --cluster={{ $own.cluster }}
        {{- range $own.namespaces }}
        - --namespace={{ . }}
        {{- end }}
        {{- range $own.clusterSecrets }}
        - --cluster-secrets={{ . }}
        {{- end }}
        {{- else }}
        - --listen=:7420
        {{- end }}
      env:
        - {name: HOME, value: /tmp}
        - {name: PAWL_LOG_FORMAT, value: {{ $root.Values.log.format }}}
        - {name: PAWL_LOG_LEVEL, value: {{ $root.Values.log.level }}}
        {{- with $root.Values.otlp.endpoint }}
        - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ quote . }}}
        {{- end }}
        {{- range $own.env }}
        - {{ toJson . }}
        {{- end }}
      ports:
        - {name: http, containerPort: 7480}
        {{- if ne $component "agent" }}
        - {name: grpc, containerPort: 7420}
        {{- end }}
      startupProbe:
        httpGet: {path: /healthz, port: http, scheme: HTTPS}
        periodSeconds: 2
        timeoutSeconds: 2
        failureThreshold: 150
      livenessProbe:
        httpGet: {path: /healthz, port: http, scheme: HTTPS}
        timeoutSeconds: 5
        failureThreshold: 6
      readinessProbe:
        httpGet: {path: /readyz, port: http, scheme: HTTPS}
        periodSeconds: 5
        timeoutSeconds: 5
      resources: {{ toJson $own.resources }}
      {{- include "pawl.containerSecurity" . | nindent 6 }}
      # Whole folders are mounted, because the kubelet does not update a subPath mount when a Secret changes.
      volumeMounts:
        - {name: config, mountPath: /etc/pawl, readOnly: true}
        - {name: data, mountPath: /data}
        - {name: tmp, mountPath: /tmp}
        {{- range $i, $folder := $folders }}
        - {name: mounted-{{ $i }}, mountPath: {{ quote $folder }}, readOnly: true}
        {{- end }}
  volumes:
    - {name: config, configMap: {name: {{ include "pawl.name" . }}}}
    - {name: tmp, emptyDir: {sizeLimit: 256Mi}}
    {{- with $own.cacheSize }}
    - {name: data, emptyDir: {sizeLimit: {{ . }}}}
    {{- end }}
    {{- range $i, $folder := $folders }}
    {{- if hasPrefix "/secrets/" $folder }}
    - {name: mounted-{{ $i }}, secret: {secretName: {{ base $folder | quote }}, defaultMode: 0440}}
    {{- else }}
    - {name: mounted-{{ $i }}, configMap: {name: {{ base $folder | quote }}}}
    {{- end }}
    {{- end }}
{{- end -}}
