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

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight"
)

// chart is files by path. What Chart.yaml has is added to a name and a version.
type chart map[string]string

func (c chart) and(name, content string) chart {
	more := maps.Clone(c)
	more[name] = content
	return more
}

func (c chart) load(t *testing.T, version string) *helm.Chart {
	t.Helper()
	files := helm.Files{}
	for name, content := range c {
		files[name] = []byte(content)
	}
	files["Chart.yaml"] = []byte("apiVersion: v2\nname: shop\nversion: " + version + "\nappVersion: " + version + "\n" + c["Chart.yaml"])
	loaded, err := files.Load()
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

// object is a chart of one object, which has the labels and checksums that real charts have.
func object(apiVersion, kind, rest string) chart {
	return chart{"templates/main.yaml": fmt.Sprintf(`apiVersion: %s
kind: %s
metadata:
  name: {{ .Release.Name }}
  labels: {helm.sh/chart: "shop-{{ .Chart.Version }}"}
  annotations: {checksum/values: {{ toYaml .Values | sha256sum | quote }} }
%s
`, apiVersion, kind, rest)}
}

func data(fields string) chart { return object("v1", "ConfigMap", "data: { "+fields+" }") }

func running(image string) chart {
	return object("apps/v1", "Deployment", `spec: {template: {spec: {containers: [{name: app, image: "`+image+`"}]}}}`)
}

type upgrade struct {
	old, new chart
	values   string
	// newValues is set if they change too.
	newValues string
	setup     *pawlv1.RenderInput
	cluster   *pawlv1.Cluster
	// intended is an image that must be in the new render.
	intended string
	// want has the start of each finding, as "check path: message" with "note " before one that
	// does not block, then of each "unverified: reason", of each "looks up image", and last of "not compared: reason".
	want []string
}

func (u upgrade) run(t *testing.T) *pawlv1.Verdict {
	t.Helper()
	setupWith := func(values string) *pawlv1.RenderInput {
		spelled, err := yaml.YAMLToJSON([]byte(cmp.Or(values, "{}")))
		if err != nil {
			t.Fatal(err)
		}
		setup := &pawlv1.RenderInput{Name: "shop", Namespace: "web", Values: spelled}
		proto.Merge(setup, u.setup)
		return setup
	}
	c := &pawlv1.PreflightCase{Current: setupWith(u.values), Candidate: setupWith(cmp.Or(u.newValues, u.values)), Cluster: u.cluster, WithDiff: true}
	if u.intended != "" {
		c.Images = []*pawlv1.IntendedImage{{Reference: u.intended, Keys: []string{"tag"}}}
	}
	return preflight.Run(preflight.Input{PreflightCase: c, CurrentChart: u.old.load(t, "1.0.0"), CandidateChart: u.new.load(t, "1.1.0"), Starting: func(preflight.Stage) {}})
}

func try(t *testing.T, upgrades map[string]upgrade) {
	t.Helper()
	for name, u := range upgrades {
		t.Run(name, func(t *testing.T) {
			verdict := u.run(t)
			got := lists.Map(verdict.GetFindings(), func(f *pawlv1.Finding) string {
				return map[bool]string{false: "note "}[f.GetBlocking()] + strings.TrimSpace(f.GetCheck()+" "+f.GetPath()) + ": " + f.GetMessage()
			})
			got = append(got, lists.Map(verdict.GetUnverified(), func(reason string) string { return "unverified: " + reason })...)
			for _, image := range verdict.GetAssumedImages() {
				got = append(got, "looks up "+image.GetRepository()+":"+image.GetTag())
			}
			if reason := verdict.GetNotCompared(); reason != "" {
				got = append(got, "not compared: "+reason)
			}
			if !slices.EqualFunc(got, u.want, strings.HasPrefix) {
				t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(u.want, "\n"))
			}
		})
	}
}
