package preflight_test

import (
	"slices"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight"
)

func TestTheVerdictDoesNotDependOnWhenTheCPURunsOut(t *testing.T) {
	load := func(metadata, data string) *helm.Chart {
		loaded, err := helm.Files{
			"Chart.yaml":       []byte("{apiVersion: v2, name: shop, " + metadata + "}"),
			"templates/a.yaml": []byte(configMapChart(data)["templates/main.yaml"]),
		}.Load()
		if err != nil {
			t.Fatal(err)
		}
		return loaded
	}
	release := &pawlv1.RenderInput{Name: "shop", Namespace: "web", Values: []byte(`{"a": 1, "b": 2}`)}
	runWith := func(allowedProbes int) (lines []string, probes int) {
		input := preflight.Input{
			Case:           &pawlv1.PreflightCase{Current: release},
			CurrentChart:   load("version: 1.0.0", `a: "{{ .Values.a }}", b: "{{ .Values.b }}"`),
			CandidateChart: load("version: 1.1.0, deprecated: true", ""),
			BeforeRender: func(stage preflight.Stage) {
				if stage == preflight.StageProbe {
					probes++
				}
			},
		}
		budget := preflight.CPUBudget{IsSpent: func() bool { return probes >= allowedProbes }, Reason: "too slow"}
		lines = summarize(preflight.RunWithinBudget(input, budget))
		return lines, probes
	}

	complete, needed := runWith(1000)
	if len(complete) != 3 || needed == 0 {
		t.Fatalf("with enough CPU, %d probes found %q", needed, complete)
	}
	want := findings("note deprecated: the chart is deprecated", "not compared: too slow")
	for allowed := range needed {
		if got, probes := runWith(allowed); !slices.Equal(got, want) || probes != allowed {
			t.Errorf("with CPU for %d probes, %d probes found %q", allowed, probes, got)
		}
	}
}
