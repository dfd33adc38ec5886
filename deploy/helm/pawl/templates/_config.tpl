{{/* The path of a key in one of the chart's own Secrets. Takes (list $ SUFFIX KEY). */}}
{{- define "pawl.path" -}}
/secrets/{{ include "pawl.name" (slice . 0 2) }}/{{ last . -}}
{{- end -}}

{{/* The content of a component's configuration file. */}}
{{- define "pawl.config" -}}
{{- $root := first . -}}
{{- $component := last . -}}
{{- $users := $root.Files.Get "files/config-keys.yaml" | fromYaml -}}
{{- $config := dict -}}
{{- range $key, $value := deepCopy $root.Values.config -}}
  {{- if not (hasKey $users $key) -}}
    {{- fail (printf "config.%s is not a key that the chart accepts; the keys are: %s" $key (keys $users | sortAlpha | join ", ")) -}}
  {{- else if or (eq $component "single") (has $component (get $users $key)) -}}
    {{- $_ := set $config $key $value -}}
  {{- end -}}
{{- end -}}
{{- $_ := set $config "api" (include "pawl.config.api" . | fromJson) -}}
{{- if ne $component "single" -}}
  {{- $_ := set $config "bus" (merge (include "pawl.config.bus" . | fromJson) ($config.bus | default dict)) -}}
{{- end -}}
{{- if has $component (list "scanner" "git-committer" "single") -}}
  {{- $config = mergeOverwrite (omit $config "credentials" "forges") (include "pawl.config.git" . | fromJson) -}}
{{- end -}}
{{- if has $component (list "scanner" "single" "agent") -}}
  {{- $_ := set $config "standInKey" (dict "file" (include "pawl.path" (list $root "stand-in" "key"))) -}}
{{- end -}}
{{- if has $component (list "policy-engine" "single") -}}
  {{- /* The default, one worker for each of the node's cores, would not fit in the pod's memory. */ -}}
  {{- $_ := set $config "preflight" (mergeOverwrite (dict "workers" 2) ($config.preflight | default dict)) -}}
{{- end -}}
{{- if eq $component "notifier" -}}
  {{- $siblings := dict -}}
  {{- range list "scanner" "policy-engine" "git-committer" -}}
    {{- $_ := set $siblings (camelcase . | untitle) (print (include "pawl.host" (list $root .)) ":7420") -}}
  {{- end -}}
  {{- $_ := set $config "services" $siblings -}}
{{- end -}}
{{- toJson $config -}}
{{- end -}}

{{/*
The configuration's api section. The other services recognize the notifier by its client certificate, because a
shared token would let each of them pose as the notifier.
*/}}
{{- define "pawl.config.api" -}}
{{- $root := first . -}}
{{- $component := last . -}}
{{- $given := $root.Values.config.api | default dict -}}
{{- $folder := include "pawl.path" (list $root (print $component "-tls") "") -}}
{{- $api := pick $given "timeout" -}}
{{- $tls := dict "certFile" (print $folder "tls.crt") "keyFile" (print $folder "tls.key") -}}
{{- $metrics := dict "file" (include "pawl.path" (list $root "metrics" "token")) -}}
{{- if eq $component "agent" -}}
  {{- /* An agent serves only metrics, so the metrics token can be its viewer token. */ -}}
  {{- $_ := set $api "tokens" (list (dict "name" "metrics" "role" "viewer" "token" $metrics)) -}}
{{- else -}}
  {{- $_ := set $api "metricsToken" $metrics -}}
{{- end -}}
{{- if eq $root.Values.mode "services" -}}
  {{- $_ := set $tls "clientCAFile" (print $folder "ca.crt") -}}
  {{- $role := eq $component "notifier" | ternary "viewer" "notifier" -}}
  {{- $_ := set $api "clients" (list (dict "name" (include "pawl.host" (list $root "notifier")) "role" $role)) -}}
{{- end -}}
{{- if has $component (list "notifier" "single") -}}
  {{- $tokens := $given.tokens | default list -}}
  {{- range list "admin" "viewer" -}}
    {{- $tokens = append $tokens (dict "name" . "role" . "token" (dict "file" (include "pawl.path" (list $root "api" .)))) -}}
  {{- end -}}
  {{- $_ := set $api "tokens" $tokens -}}
{{- end -}}
{{- set $api "tls" $tls | toJson -}}
{{- end -}}

{{/* The configuration's bus section: the NATS URL, and the component's login. */}}
{{- define "pawl.config.bus" -}}
{{- $root := first . -}}
{{- $component := last . -}}
{{- $existing := $root.Values.nats.existing -}}
{{- $folder := include "pawl.path" (list $root (print "bus-" $component) "") -}}
{{- $bus := dict "username" $component "password" (dict "file" (print $folder "password")) -}}
{{- if eq $component "agent" -}}
  {{- $agent := $root.Values.agent -}}
  {{- $folder = printf "/secrets/%s/" $agent.secret -}}
  {{- $bus = dict "url" $agent.url "username" (print "agent-" $agent.cluster) "password" (dict "file" (print $folder "password")) "caFile" (print $folder "ca.crt") -}}
{{- else if $existing.url -}}
  {{- if eq $existing.login "credentials" -}}
    {{- $bus = dict "credentialsFile" (print $folder "user.creds") -}}
  {{- else if eq $existing.login "certificate" -}}
    {{- $bus = dict "certFile" (print $folder "tls.crt") "keyFile" (print $folder "tls.key") -}}
  {{- end -}}
  {{- with $existing.caSecret }}{{ $_ := set $bus "caFile" (printf "/secrets/%s/ca.crt" .) }}{{ end -}}
  {{- $bus = merge $bus (pick $existing "url" "replicas") -}}
{{- else -}}
  {{- $url := printf "tls://%s:4222" (include "pawl.natsHosts" $root | replace " " ":4222,tls://") -}}
  {{- $bus = merge $bus (dict "url" $url "replicas" (min 3 $root.Values.nats.replicas) "caFile" (include "pawl.path" (list $root (print $component "-tls") "ca.crt"))) -}}
{{- end -}}
{{- toJson $bus -}}
{{- end -}}

{{/* Normalizes a URL, so that a credential's URL is a prefix of every URL that the credential covers. */}}
{{- define "pawl.place" -}}
{{- regexReplaceAll "^([a-z]+://)?([^/@]+@)?" (lower .) "" | replace ":" "/" | trimSuffix "/" | trimSuffix ".git" }}/
{{- end -}}

{{/* The configuration's repositories, credentials and forges, with only the logins that the component needs. */}}
{{- define "pawl.config.git" -}}
{{- $values := (first .).Values -}}
{{- $component := last . -}}
{{- $repositories := list -}}
{{- $credentials := list -}}
{{- $written := list -}}
{{- /* The scanner uses a forge's token only to fetch a repository that has no login of its own. */ -}}
{{- $needsForges := ne $component "scanner" -}}
{{- range $values.repositories -}}
  {{- $repositories = append $repositories (pick . "url" "branch" "name" "root") -}}
  {{- $written = append $written .url -}}
  {{- $secret := eq $component "scanner" | ternary .readSecret "" | default .secret -}}
  {{- $folder := printf "/secrets/%s/" (toString $secret) -}}
  {{- if not $secret -}}
    {{- $needsForges = true -}}
  {{- else if regexMatch "^https?://" .url -}}
    {{- $credentials = append $credentials (dict "url" .url "username" (.username | default "git") "password" (dict "file" (print $folder "password"))) -}}
  {{- else -}}
    {{- $credentials = append $credentials (merge (pick . "url" "username") (dict "sshKeyFile" (print $folder "identity") "knownHostsFile" (print $folder "known_hosts"))) -}}
  {{- end -}}
{{- end -}}
{{- range $values.config.forges }}{{ $written = concat $written (compact (list .url .api)) }}{{ end -}}
{{- range $entry := $values.config.credentials -}}
  {{- $isNeeded := ne $component "git-committer" -}}
  {{- range $written -}}
    {{- $isNeeded = or $isNeeded (and (not (hasPrefix "oci://" $entry.url)) (hasPrefix (include "pawl.place" $entry.url) (include "pawl.place" .))) -}}
  {{- end -}}
  {{- if $isNeeded }}{{ $credentials = append $credentials $entry }}{{ end -}}
{{- end -}}
{{- dict "repositories" $repositories "credentials" $credentials "forges" ($needsForges | ternary $values.config.forges list | default list) | toJson -}}
{{- end -}}

{{/* How a component reaches API servers: a "read" list and a "write" list, each of {kubeconfig, inCluster}. */}}
{{- define "pawl.clusterAccess" -}}
{{- $component := last . -}}
{{- $read := eq $component "agent" | ternary (list (dict "inCluster" true)) list -}}
{{- $write := list -}}
{{- range (first .).Values.config.clusters -}}
  {{- if has $component (list "scanner" "single") }}{{ $read = append $read (omit . "write") }}{{ end -}}
  {{- if and .write (has $component (list "git-committer" "single")) -}}
    {{- $own := pick .write "kubeconfig" "inCluster" -}}
    {{- $write = append $write (or $own.kubeconfig $own.inCluster | empty | ternary (pick . "kubeconfig" "inCluster") $own) -}}
  {{- end -}}
{{- end -}}
{{- dict "read" $read "write" $write | toJson -}}
{{- end -}}

{{/* The access that a component needs to the cluster that it runs in: "read", "write", both or neither. */}}
{{- define "pawl.inCluster" -}}
{{- range $verb, $ways := include "pawl.clusterAccess" . | fromJson -}}
  {{- range $ways }}{{ if .inCluster }}{{ $verb }} {{ end }}{{ end -}}
{{- end -}}
{{- end -}}

{{/* The Secret and ConfigMap folders that a component's configuration and environment name, separated by spaces. */}}
{{- define "pawl.folders" -}}
{{- $used := list (omit (include "pawl.config" . | fromJson) "clusters") (include "pawl.clusterAccess" . | fromJson) (include "pawl.values" . | fromJson).env -}}
{{- regexFindAll "\"/(secrets|configmaps)/[^/\"]+" (toJson $used) -1 | uniq | sortAlpha | join " " | replace "\"" "" -}}
{{- end -}}
