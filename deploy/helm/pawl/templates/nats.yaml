{{- define "pawl.natsConfig" -}}
include ../run/passwords.conf

server_name: $POD_NAME
listen: "0.0.0.0:4222"
http: "0.0.0.0:8222"
tls {
  cert_file: "/etc/nats/tls/tls.crt"
  key_file: "/etc/nats/tls/tls.key"
}
jetstream {
  store_dir: "/data"
  max_file_store: {{ .Values.nats.storage.size }}
  # Sync every write, because first-seen times, controls and history are stored nowhere else.
  sync_interval: always
}
{{- if gt (int .Values.nats.replicas) 1 }}
cluster {
  name: pawl
  listen: "0.0.0.0:6222"
  advertise: $ROUTE_ADDRESS
  # Do not advertise the pods' IP addresses: the certificate does not name them, and agents cannot reach them.
  no_advertise: true
  routes: [
    {{- range include "pawl.natsHosts" . | splitList " " }}
    "tls://{{ . }}:6222"
    {{- end }}
  ]
  tls {
    cert_file: "/etc/nats/tls/tls.crt"
    key_file: "/etc/nats/tls/tls.key"
    ca_file: "/etc/nats/tls/ca.crt"
    # The services' certificates come from the same CA, and must not be accepted as a NATS server's certificate.
    verify_cert_and_check_known_urls: true
  }
}
{{- end }}
accounts {
  PAWL {
    jetstream: enabled
    users: [
      {{- range $name, $user := include "pawl.busUsers" . | fromJson }}
      {
        user: {{ quote $name }}
        password: ${{ $user.suffix }}
        {{- with $user.service }}
        permissions: {{ include "pawl.permissions" (list $ .) }}
        {{- end }}
        {{- with $user.cluster }}
        permissions: {publish: ["pawl.observations.{{ . }}"], subscribe: ["pawl.inbox.{{ . }}.*.*"]}
        {{- end }}
      }
      {{- end }}
    ]
  }
}
{{- end -}}

{{- if include "pawl.hasNATS" . }}
{{- $it := list . "nats" }}
{{- $users := include "pawl.busUsers" . | fromJson }}
{{- $files := dict "nats.conf" (print (include "pawl.natsConfig" .) "\n") "run.sh" (.Files.Get "files/run-nats.sh") }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "pawl.metadata" $it | nindent 2 }}
data:
  {{- toYaml $files | nindent 2 }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "pawl.metadata" $it | nindent 2 }}
spec:
  replicas: {{ .Values.nats.replicas }}
  serviceName: {{ include "pawl.name" (list . "nats-peers") }}
  # The pods must start together, because no server is healthy until a majority of the servers has started.
  podManagementPolicy: Parallel
  volumeClaimTemplates:
    {{- include "pawl.claim" .Values.nats.storage | nindent 4 }}
  selector:
    matchLabels:
      {{- include "pawl.selector" $it | nindent 6 }}
  template:
    metadata:
      {{- include "pawl.podMetadata" (append $it (toJson $files)) | nindent 6 }}
    spec:
      {{- include "pawl.placement" $it | nindent 6 }}
      containers:
        - name: nats
          image: {{ quote .Values.nats.image }}
          command: [sh, /etc/nats/config/run.sh]
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: ROUTE_ADDRESS, value: "$(POD_NAME).{{ include "pawl.host" (list . "nats-peers") }}:6222"}
            {{- range .Values.nats.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: client, containerPort: 4222}
            - {name: route, containerPort: 6222}
            - {name: monitor, containerPort: 8222}
          # Only the startup probe checks that every stream has caught up, so a rolling upgrade waits for each server.
          startupProbe:
            httpGet: {path: /healthz, port: monitor}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 180
          livenessProbe:
            {{- if gt (int .Values.nats.replicas) 1 }}
            httpGet: {path: "/healthz?js-enabled-only=true", port: monitor}
            {{- else }}
            # After a failed write, such as on a full disk, a single server accepts no more writes until it restarts.
            httpGet: {path: /healthz, port: monitor}
            {{- end }}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: "/healthz?js-server-only=true", port: monitor}
            timeoutSeconds: 5
          resources: {{ toJson .Values.nats.resources }}
          {{- include "pawl.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/nats/config, readOnly: true}
            - {name: run, mountPath: /etc/nats/run}
            - {name: tls, mountPath: /etc/nats/tls, readOnly: true}
            - {name: data, mountPath: /data}
            {{- range $users }}
            - {name: user-{{ sha256sum .suffix | trunc 8 }}, mountPath: /etc/nats/users/{{ .suffix }}, readOnly: true}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ include "pawl.name" $it }}}}
        - {name: run, emptyDir: {medium: Memory, sizeLimit: 1Mi}}
        - {name: tls, secret: {secretName: {{ include "pawl.name" (list . "nats-tls") }}, defaultMode: 0440}}
        {{- range $users }}
        - {name: user-{{ sha256sum .suffix | trunc 8 }}, secret: {secretName: {{ include "pawl.name" (list $ .suffix) }}, defaultMode: 0440}}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "pawl.metadata" (list . "nats-peers" "nats") | nindent 2 }}
spec:
  clusterIP: None
  # The servers must find each other in order to become ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "pawl.selector" $it | nindent 4 }}
  ports:
    - {name: client, port: 4222, targetPort: client, appProtocol: tcp}
    - {name: route, port: 6222, targetPort: route, appProtocol: tcp}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "pawl.metadata" $it | nindent 2 }}
  annotations: {{ toJson .Values.nats.service.annotations }}
spec:
  type: {{ .Values.nats.service.type }}
  selector:
    {{- include "pawl.selector" $it | nindent 4 }}
  ports:
    - {name: client, port: 4222, targetPort: client, appProtocol: tcp}
{{- end }}
