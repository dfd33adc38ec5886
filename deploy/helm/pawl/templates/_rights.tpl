{{/* A service's NATS permissions, from its entry in files/bus-rights.yaml. */}}
{{- define "pawl.permissions" -}}
{{- $rights := get ((first .).Files.Get "files/bus-rights.yaml" | fromYaml) (last .) -}}
{{- $publish := $rights.publish -}}
{{- range list "KV_pawl_state" "KV_pawl_blobs" "KV_pawl_leases" "KV_pawl_verdicts" "PAWL_JOBS" "PAWL_EVENTS" -}}
  {{- $publish = append $publish (print "$JS.API.STREAM.INFO." .) -}}
{{- end -}}
{{- range concat (list "KV_pawl_state" "KV_pawl_blobs" "KV_pawl_leases") ($rights.reads | default list) -}}
  {{- $stream := . -}}
  {{- range list "API.STREAM.MSG.GET.%s" "API.DIRECT.GET.%s.>" "API.CONSUMER.CREATE.%s.>" "API.CONSUMER.INFO.%s.*" "API.CONSUMER.DELETE.%s.*" "FC.%s.>" "FC.*.*.%s.>" -}}
    {{- $publish = append $publish (print "$JS." (printf . $stream)) -}}
  {{- end -}}
{{- end -}}
{{- $leases := $rights.leases | default list -}}
{{- range $queue := $rights.serves -}}
  {{- $leases = append $leases (print $queue ".>") -}}
  {{- range list "API.CONSUMER.CREATE.PAWL_JOBS.%s.pawl.jobs.%[1]s.*" "API.CONSUMER.INFO.PAWL_JOBS.%s" "API.CONSUMER.MSG.NEXT.PAWL_JOBS.%s" "ACK.PAWL_JOBS.%s.>" "ACK.*.*.PAWL_JOBS.%s.>" -}}
    {{- $publish = append $publish (print "$JS." (printf . $queue)) -}}
  {{- end -}}
{{- end -}}
{{- range $leases }}{{ $publish = concat $publish (list (print "$KV.pawl_leases." .) (print "$KV.pawl_state.trouble." .)) }}{{ end -}}
{{- range $rights.keys }}{{ $publish = append $publish (print "$KV.pawl_state." .) }}{{ end -}}
{{- range $rights.queues }}{{ $publish = append $publish (printf "pawl.jobs.%s.*" .) }}{{ end -}}
{{- range $rights.events }}{{ $publish = append $publish (printf "pawl.events.%s.*" .) }}{{ end -}}
{{- dict "publish" (sortAlpha $publish) "subscribe" (append ($rights.subscribe | default list) (printf "pawl.replies.%s.>" (last .))) | toRawJson -}}
{{- end -}}
