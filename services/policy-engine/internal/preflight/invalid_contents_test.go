package preflight_test

import (
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestWhatARefusalNames(t *testing.T) {
	const usersEnv = "{{- toYaml .Values.env | nindent 10 }}"
	expectBlocks(t, map[string]upgrade{
		"a Secret's number loses its quotes": {
			current:   validDeployment("env: [{name: D, value: {{ .Values.d | quote }} }]", ""),
			candidate: validDeployment("env: [{name: D, value: {{ .Values.d }} }]", ""),
			values:    "d: 654321",
			settings:  &pawlv1.RenderInput{StandIns: []string{"d"}},
			want: findings("invalid d: " + refusesShop + firstInPod +
				"env[0].value must be a string, in quotes if need be (found: a number from a Secret)"),
		},
		"the first difference in a Job's template": {
			current:   chart{"templates/job.yaml": jobWith("name: task", "args: [a, b]")},
			candidate: chart{"templates/job.yaml": jobWith("name: task", "args: [a, c]")},
			want: findings(refusesChange +
				"spec.template of Job task: its spec.containers[0].args[1] goes from b to c"),
		},
		"a cause whose parent the chart cannot render without": {
			current:   validDeployment("env:\n"+usersEnv, ""),
			candidate: validDeployment("env:\n          - {name: TZ, value: UTC}\n"+usersEnv, ""),
			values:    "env: [{name: A, value: b}, {name: TZ, value: CET}]",
			want:      findings("invalid env[1]"),
		},
	})
}
