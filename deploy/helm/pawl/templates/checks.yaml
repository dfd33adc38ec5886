{{- /* Checks of the values that values.schema.json cannot express, or would report unclearly. */ -}}
{{- $values := .Values -}}
{{- if not (regexMatch "^[a-z][a-z0-9-]{0,39}$" (include "pawl.fullname" .)) -}}
  {{- fail "the release's name must start with a letter, have no dot, and have at most 40 characters; or set fullnameOverride" -}}
{{- end -}}
{{- if eq $values.mode "agent" -}}
  {{- range list "cluster" "url" "secret" }}{{ $_ := required (printf "mode: agent needs agent.%s" .) (get $values.agent .) }}{{ end -}}
{{- else if not $values.repositories -}}
  {{- fail "repositories must list at least one git repository, such as {url: https://git.example/platform/fleet.git, secret: fleet-git}" -}}
{{- end -}}
{{- range $values.config.clusters -}}
  {{- if and .agent (eq $values.mode "single") -}}
    {{- fail (printf "cluster %s has an agent, which needs mode: services, because in mode: single the bus has no port for the agent to connect to" .name) -}}
  {{- end -}}
{{- end -}}
{{- $epoch := toDate "2006" "1970" -}}
{{- $grace := $values.config.shutdownGrace | default "20s" -}}
{{- if le (int $values.terminationGracePeriodSeconds) (int (sub (mustDateModify $grace $epoch | unixEpoch) (unixEpoch $epoch))) -}}
  {{- fail (printf "terminationGracePeriodSeconds must be above config.shutdownGrace, which is %s" $grace) -}}
{{- end -}}
{{- if and (eq $values.mode "services") $values.networkPolicy.enabled -}}
  {{- if and $values.nats.existing.url (not $values.networkPolicy.to.nats) -}}
    {{- fail "with nats.existing.url, networkPolicy.to.nats needs an egress rule that lets the policy-engine reach the NATS server" -}}
  {{- end -}}
  {{- if and $values.otlp.endpoint (not $values.networkPolicy.to.otlp) -}}
    {{- fail "with otlp.endpoint, networkPolicy.to.otlp needs an egress rule that lets the policy-engine reach the collector" -}}
  {{- end -}}
{{- end -}}
