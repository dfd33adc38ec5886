package argocd_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

const (
	fleetURL = "https://git.example/fleet.git"
	// packaged starts a source with a chart from a Helm repository, and local one with the chart in charts/shop.
	packaged = "repoURL: https://charts.example\nchart: shop\ntargetRevision: 1.4.2\n"
	local    = "repoURL: " + fleetURL + "\npath: charts/shop\n"
	// valuesRef is a source that lends this repository's files as $values.
	valuesRef = "repoURL: " + fleetURL + "\nref: values\n"
)

// files has the content of a repository's files, by path.
type files map[string]string

func (f files) tree() git.Memory {
	tree := git.Memory{}
	for name, content := range f {
		tree[name] = []byte(content)
	}
	return tree
}

func indent(text string, spaces int) string {
	return strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+strings.Repeat(" ", spaces))
}

// app describes an Application. Its first source starts on line 8.
type app struct {
	name, cluster, namespace string
	// metadata and spec are further entries of flow mappings and of spec.
	metadata, spec string
}

func (a app) with(sources ...string) string {
	text := fmt.Sprintf("apiVersion: argoproj.io/v1alpha1\nkind: Application\n"+
		"metadata: {name: %s, namespace: argocd, %s}\nspec:\n  project: retail\n"+
		"  destination: {name: %s, namespace: %s}\n  sources:\n",
		cmp.Or(a.name, "shop"), a.metadata, cmp.Or(a.cluster, "eu1"), cmp.Or(a.namespace, "web"))
	for _, source := range sources {
		text += "    - " + indent(source, 6) + "\n"
	}
	return text + "  " + indent(a.spec, 2) + "\n"
}

func shopWith(sources ...string) files { return files{"apps/shop.yaml": app{}.with(sources...)} }

func (f files) and(more files) files {
	maps.Copy(f, more)
	return f
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, f files) *pawlv1.Inventory {
	t.Helper()
	found, err := (&inventory.Reader{URL: fleetURL}).Read(t.Context(), f.tree())
	must(t, err)
	return found
}

func named(t *testing.T, found *pawlv1.Inventory, name string) *pawlv1.Release {
	t.Helper()
	for _, r := range found.GetReleases() {
		if r.GetName() == name {
			return r
		}
	}
	t.Fatalf("no release is named %s among %v; problems: %v",
		name, lists.Map(found.GetReleases(), (*pawlv1.Release).GetName), found.GetProblems())
	return nil
}

func pinWithID(found *pawlv1.Inventory, id string) *pawlv1.Pin {
	i := slices.IndexFunc(found.GetPins(), func(pin *pawlv1.Pin) bool { return pin.GetId() == id })
	return found.GetPins()[i]
}

func renderInputOf(t *testing.T, r *pawlv1.Release) *pawlv1.RenderInput {
	t.Helper()
	detail := &pawlv1.ReleaseDetail{}
	must(t, proto.Unmarshal(r.GetDetail(), detail))
	return detail.GetRenderInput()
}

// edited returns the content of the one file that some edits change.
func edited(t *testing.T, f files, edits ...*pawlv1.Edit) string {
	t.Helper()
	content, err := yamldoc.Apply([]byte(f[edits[0].GetSpan().GetLocation().GetFile()]), edits)
	must(t, err)
	return string(content)
}

func expectEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// expectText checks that a text has a part, or that it is empty if the part is.
func expectText(t *testing.T, what, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) || part == "" && got != "" {
		t.Errorf("%s is %q; want %q in it", what, got, part)
	}
}

func joined(problems []*pawlv1.Problem) string {
	return strings.Join(lists.Map(problems, problem.String), "\n")
}
