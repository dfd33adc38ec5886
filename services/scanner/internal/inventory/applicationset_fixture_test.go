package inventory_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

const (
	appSetFile = "clusters/hub/set.yaml"
	goDialect  = "goTemplate: true\n"
	strictKeys = goDialect + "goTemplateOptions: [missingkey=error]\n"
	fleetGit   = "repoURL: https://git.example/fleet.git, revision: HEAD"
)

// withAppSet returns a hub with one ApplicationSet, whose spec is the concatenation of some parts.
func withAppSet(parts ...string) files {
	const head = "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\n" +
		"metadata: {name: shop, namespace: argocd}\nspec:\n"
	return files{appSetFile: head + indented(2, strings.Join(parts, ""))}
}

// appSetTemplate returns a template for the chart shop. more is lines for its source.
func appSetTemplate(cluster, version string, more ...string) string {
	return fmt.Sprintf(`template:
  metadata:
    name: 'shop-%s'
  spec:
    project: default
    syncPolicy: {automated: {}}
    destination: {name: '%[1]s', namespace: web}
    source:
      repoURL: https://charts.example
      chart: shop
      targetRevision: '%s'
`, cluster, version) + indented(6, strings.Join(more, "\n")+"\n")
}

// appSetCluster returns the file of a cluster's Secret in the hub.
func appSetCluster(name, labels, annotations string) files {
	return files{"clusters/hub/" + name + ".yaml": fmt.Sprintf(`apiVersion: v1
kind: Secret
metadata:
  name: cluster-%s
  namespace: argocd
  labels: {argocd.argoproj.io/secret-type: cluster, %s}
  annotations: {%s}
stringData: {name: %[1]s, server: "https://%[1]s.example", config: hunter2}
`, name, labels, annotations)}
}

var twoAppSetClusters = union(
	appSetCluster("dev", "env: dev", "shop_version: 1.0.0"),
	appSetCluster("prod", "env: prod, shop: 2.0.0", ""),
)

// appSetCase is a fleet with what must be found in it. Each release is "CLUSTER VERSION", and must have its pin where
// that version is first written. "CLUSTER VERSION: TEXT" is a release whose pin cannot be edited, for a reason that
// contains the text.
type appSetCase struct {
	files    files
	releases []string
	problems []string
}

func runAppSetCases(t *testing.T, cases map[string]appSetCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			found := read(t, c.files)
			var got []string
			for i, r := range found.GetReleases() {
				got = append(got, describeAppSetRelease(t, c, found, r, i))
			}
			if diff := cmp.Diff(c.releases, got); diff != "" {
				t.Errorf("releases:\n%s", diff)
			}
			problems := lists.Map(found.GetProblems(), problem.String)
			if !slices.EqualFunc(problems, c.problems, strings.Contains) {
				t.Errorf("problems:\n%s\nwant:\n%s", strings.Join(problems, "\n"), strings.Join(c.problems, "\n"))
			}
			if strings.Contains(found.String(), "hunter2") {
				t.Error("the inventory has a Secret's value")
			}
			editEachPin(t, c.files)
		})
	}
}

func describeAppSetRelease(t *testing.T, c appSetCase, found *pawlv1.Inventory, r *pawlv1.Release, index int) string {
	t.Helper()
	described := r.GetCluster() + " " + r.GetVersion()
	pin := pinWithID(found, r.GetPinId())
	if obstacle := pin.GetExternal() + pin.GetUnsafe(); obstacle != "" {
		if index < len(c.releases) {
			if _, want, _ := strings.Cut(c.releases[index], ": "); want != "" && strings.Contains(obstacle, want) {
				obstacle = want
			}
		}
		return described + ": " + obstacle
	}
	span := pin.GetVersion()
	content := c.files[span.GetLocation().GetFile()]
	first := regexp.MustCompile(`["']?` + regexp.QuoteMeta(span.GetValue())).FindStringIndex(content)
	if offset := int(span.GetOffset()); first == nil || offset < first[0] || offset >= first[1] {
		t.Errorf("%s has its pin at %v", described, span)
	}
	return described
}

func pinWithID(found *pawlv1.Inventory, id string) *pawlv1.Pin {
	for _, pin := range found.GetPins() {
		if pin.GetId() == id {
			return pin
		}
	}
	return nil
}
