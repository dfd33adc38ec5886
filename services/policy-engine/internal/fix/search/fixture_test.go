package search_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight"
)

// chart is one version of a chart, whose template has a ConfigMap with some data and then some more text.
type chart struct {
	defaults, schema string
	data, more       string
}

func (c chart) load(t *testing.T, version string) *helm.Chart {
	t.Helper()
	const template = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: shop}\ndata: { %s }\n---\n%s\n"
	files := helm.Files{
		"Chart.yaml":          []byte("apiVersion: v2\nname: shop\nversion: " + version),
		"values.yaml":         []byte(c.defaults),
		"templates/main.yaml": fmt.Appendf(nil, template, c.data, c.more),
	}
	if c.schema != "" {
		files["values.schema.json"] = toJSON(t, c.schema)
	}
	loaded, err := files.Load()
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func toJSON(t *testing.T, source string) []byte {
	t.Helper()
	encoded, err := yaml.YAMLToJSON([]byte(cmp.Or(source, "{}")))
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

// upgrade is one test case.
type upgrade struct {
	current, candidate chart
	values             string
	standIns           []string
	// want is the result as describe writes it.
	want string
	// reason is a part of the result's reason.
	reason string
}

func (u upgrade) input(t *testing.T) preflight.Input {
	t.Helper()
	release := &pawlv1.RenderInput{Name: "shop", Namespace: "web", Values: toJSON(t, u.values), StandIns: u.standIns}
	return preflight.Input{
		Case: &pawlv1.PreflightCase{
			Current:   release,
			Candidate: release,
			FixWork:   pawlv1.FixWork_FIX_WORK_SEARCH,
		},
		CurrentChart:   u.current.load(t, "1.0.0"),
		CandidateChart: u.candidate.load(t, "2.0.0"),
		BeforeRender:   func(preflight.Stage) {},
	}
}

// describe writes a result as "STATUS: EDIT; EDIT", with " | " between alternatives, and then the remaining checks of
// a proved edit.
func describe(result *pawlv1.FixSearch) string {
	lists := []string{describeEdits(result.GetEdits())}
	if len(result.GetAlternatives()) > 0 {
		lists = nil
	}
	for _, alternative := range result.GetAlternatives() {
		lists = append(lists, describeEdits(alternative.GetEdits()))
	}
	slices.Sort(lists)
	description := text.Word(result.GetStatus(), "FIX_STATUS_") + ": " + strings.Join(lists, " | ")
	for _, finding := range result.GetRemaining() {
		if result.GetStatus() == pawlv1.FixStatus_FIX_STATUS_PROVED {
			description += " but " + finding.GetCheck()
		}
	}
	return strings.TrimSuffix(description, ": ")
}

func describeEdits(edits []*pawlv1.ValueEdit) string {
	var lines []string
	for _, edit := range edits {
		line := fmt.Sprintf("%s %s %s %s", text.Word(edit.GetAction(), "VALUE_ACTION_"),
			valueedit.PathOf(edit.GetSource()), valueedit.PathOf(edit.GetTarget()), edit.GetJson())
		if edit.GetConversion() != pawlv1.Conversion_CONVERSION_UNSPECIFIED {
			line += text.Word(edit.GetConversion(), "CONVERSION_")
		}
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	slices.Sort(lines)
	return strings.Join(lines, "; ")
}

func testUpgrades(t *testing.T, upgrades map[string]upgrade) {
	t.Helper()
	for name, u := range upgrades {
		t.Run(name, func(t *testing.T) {
			result := preflight.Run(u.input(t)).GetFixSearch()
			if got := describe(result); got != u.want || !strings.Contains(result.GetReason(), u.reason) {
				t.Errorf("\n got %s (%s)\nwant %s (%s)", got, result.GetReason(), u.want, u.reason)
			}
		})
	}
}
