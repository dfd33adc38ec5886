package preflight_test

import "testing"

func jobWith(metadata, container string) string {
	return "{apiVersion: batch/v1, kind: Job, metadata: { " + metadata + " }, spec: {template: {spec: " +
		"{restartPolicy: Never, containers: [{name: a, image: a, " + container + " }]}}}}"
}

func TestAHookIsNoEvidenceOfWhatTheClusterAccepts(t *testing.T) {
	hookNamed := func(name string) chart {
		metadata := "name: " + name + ", annotations: {helm.sh/hook: pre-upgrade}"
		return chart{"templates/hook.yaml": jobWith(metadata, "env: [{name: A, value: true}]")}
	}
	hook := hookNamed("old")
	const doubt = "unverified: the API server would refuse Job "
	expectBlocks(t, map[string]upgrade{
		"an ordinary Job with the fault of an old hook": {
			current:   hook,
			candidate: hook.with("templates/job.yaml", jobWith("name: new", "env: [{name: B, value: 5}]")),
			want:      findings("invalid: the API server would refuse Job new", doubt+"old"),
		},
		"a bad hook that both versions share": {current: hook, candidate: hook, want: findings(doubt + "old")},
		"a bad hook that is renamed":          {current: hook, candidate: hookNamed("b"), want: findings(doubt + "b")},
	})
}
