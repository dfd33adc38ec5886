package preflight_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"sigs.k8s.io/yaml"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight"
)

// Templates and settings that several tests use.
const (
	claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, " +
		"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}"
	lookUpDB   = `{{ $s := lookup "v1" "Secret" "other" "db" }}`
	helperFile = "templates/_helpers.tpl"

	unverifiedPlaceholder = "unverified: it was rendered with a placeholder for "
)

var unknownValues = &pawlv1.RenderInput{HasUnknownValues: true}

// chart is a chart's files, by path. load adds a name and a version to the content of Chart.yaml.
type chart map[string]string

// with returns a copy of the chart that has one more file.
func (c chart) with(name, content string) chart {
	extended := maps.Clone(c)
	extended[name] = content
	return extended
}

func (c chart) load(t *testing.T, version string, engine helm.Engine) *helm.Chart {
	t.Helper()
	files := helm.Files{}
	for name, content := range c {
		files[name] = []byte(content)
	}
	const metadata = "apiVersion: v2\nname: shop\nversion: %[1]s\nappVersion: %[1]s\n%s"
	files["Chart.yaml"] = fmt.Appendf(nil, metadata, version, c["Chart.yaml"])
	loaded, err := files.LoadWith(engine)
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

// objectChart returns a chart of one object, which has the labels and checksums that real charts have.
func objectChart(apiVersion, kind, rest string) chart {
	return chart{"templates/main.yaml": fmt.Sprintf(`apiVersion: %s
kind: %s
metadata:
  name: {{ .Release.Name }}
  labels: {helm.sh/chart: "shop-{{ .Chart.Version }}"}
  annotations: {checksum/values: {{ toYaml .Values | sha256sum | quote }} }
%s
`, apiVersion, kind, rest)}
}

func configMapChart(data string) chart {
	return objectChart("v1", "ConfigMap", "data: { "+data+" }")
}

func deploymentChart(image string) chart {
	spec := `spec: {template: {spec: {containers: [{name: app, image: "` + image + `"}]}}}`
	return objectChart("apps/v1", "Deployment", spec)
}

// guardChart returns a chart that runs a template inside a comment, so that it renders no object but may fail.
func guardChart(guard string) chart {
	return chart{"templates/guard.txt": "# " + guard}
}

// upgrade is one test case: a release's upgrade from version 1.0.0 of a chart to version 1.1.0.
type upgrade struct {
	current, candidate chart
	// values are YAML. newValues is set if the values change too.
	values, newValues string
	// settings are merged into the render input of both sides.
	settings *pawlv1.RenderInput
	cluster  *pawlv1.Cluster
	// references are those that git's plain manifests make.
	references []*pawlv1.Reference
	// The artifacts are how a registry holds the two charts.
	currentArtifact, candidateArtifact *pawlv1.OCIArtifact
	// intended is an image that must be in the candidate's render.
	intended string
	// kinds is the answer to the verdict's query about custom kinds. Without it, there is no second stage.
	kinds *pawlv1.KindsAnswer
	// want has the start of each line that summarize returns for the verdict.
	want []string
}

func findings(lines ...string) []string {
	return lines
}

func (u upgrade) renderInput(t *testing.T, valuesYAML string) *pawlv1.RenderInput {
	t.Helper()
	valuesJSON, err := yaml.YAMLToJSON([]byte(cmp.Or(valuesYAML, "{}")))
	if err != nil {
		t.Fatal(err)
	}
	input := &pawlv1.RenderInput{Name: "shop", Namespace: "web", Values: valuesJSON}
	proto.Merge(input, u.settings)
	return input
}

func (u upgrade) run(t *testing.T) *pawlv1.Verdict {
	t.Helper()
	c := &pawlv1.PreflightCase{
		Current:   u.renderInput(t, u.values),
		Candidate: u.renderInput(t, cmp.Or(u.newValues, u.values)),
		Cluster:   u.cluster,
		WithDiff:  true,
	}
	c.References = u.references
	c.CurrentArtifact = u.currentArtifact
	c.CandidateArtifact = u.candidateArtifact
	if u.intended != "" {
		c.Images = []*pawlv1.IntendedImage{{Reference: u.intended, Keys: []string{"tag"}}}
	}
	input := preflight.Input{
		Case:           c,
		CurrentChart:   u.current.load(t, "1.0.0", preflight.Engine(c)),
		CandidateChart: u.candidate.load(t, "1.1.0", preflight.Engine(c)),
		BeforeRender:   func(preflight.Stage) {},
	}
	verdict := preflight.Run(input)
	isBlocked := slices.ContainsFunc(verdict.GetFindings(), (*pawlv1.Finding).GetBlocking)
	if u.kinds != nil && verdict.GetKindsQuery() != nil && !isBlocked {
		c.KindsAnswer = u.kinds
		proto.Merge(verdict, preflight.Run(input))
	}
	return verdict
}

// summarize returns a verdict as lines of these forms, in this order:
//
//	CHECK PATH: MESSAGE      (after "note " if the finding does not block)
//	unverified: REASON
//	looks up IMAGE
//	not compared: REASON
func summarize(verdict *pawlv1.Verdict) []string {
	var lines []string
	for _, finding := range verdict.GetFindings() {
		line := strings.TrimSpace(finding.GetCheck()+" "+finding.GetPath()) + ": " + finding.GetMessage()
		if !finding.GetBlocking() {
			line = "note " + line
		}
		lines = append(lines, line)
	}
	for _, reason := range verdict.GetUnverified() {
		lines = append(lines, "unverified: "+reason)
	}
	for _, image := range verdict.GetAssumedImages() {
		// Nearly every upgrade changes a default image, so those look-ups have a test of their own.
		if !image.GetIsDefault() {
			lines = append(lines, "looks up "+image.GetRepository()+":"+image.GetTag())
		}
	}
	if reason := verdict.GetNotCompared(); reason != "" {
		lines = append(lines, "not compared: "+reason)
	}
	return lines
}

// testUpgrades runs each upgrade as a subtest, and compares its verdict with what the upgrade wants.
func testUpgrades(t *testing.T, upgrades map[string]upgrade) {
	t.Helper()
	for name, u := range upgrades {
		t.Run(name, func(t *testing.T) {
			expectLines(t, summarize(u.run(t)), u.want)
		})
	}
}

// expectLines checks that each line starts with the text that is wanted for it.
func expectLines(t *testing.T, got, want []string) {
	t.Helper()
	if !slices.EqualFunc(got, want, strings.HasPrefix) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
