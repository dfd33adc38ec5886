package layout_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

const (
	ownURL = "https://git.example/team/fleet.git"
	local  = "server: https://kubernetes.default.svc"
)

type files map[string]string

// tree is some files on a branch. A directory has the branch "".
type tree struct {
	git.Memory
	branch string
}

func (t tree) Branch() string { return t.branch }

func (f files) on(branch string) tree {
	memory := git.Memory{}
	for name, content := range f {
		memory[name] = []byte(content)
	}
	return tree{Memory: memory, branch: branch}
}

func (f files) with(more files) files {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

// application returns an Application whose source starts on line 6.
func application(name, destination, source string) string {
	return fmt.Sprintf(`apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: %s, namespace: argocd}
spec:
  destination: {%s, namespace: argocd}
  source: {%s}
`, name, destination, source)
}

func chartAt(name, destination, version string) string {
	return application(name, destination, `repoURL: "https://charts.example", chart: shop, targetRevision: `+version)
}

func chart(name string) string { return chartAt(name, local, "1.0.0") }

// folder returns an Application that applies a folder of this repository. Each setting is "key: value".
func folder(name, dir string, settings ...string) string {
	return folderAt(name, local, dir, settings...)
}

func folderAt(name, destination, dir string, settings ...string) string {
	fields := append([]string{`repoURL: "` + ownURL + `"`, "path: " + dir}, settings...)
	return application(name, destination, strings.Join(fields, ", "))
}

func clusterSecret(name, server string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Secret
metadata: {name: cluster-%s, labels: {argocd.argoproj.io/secret-type: cluster, env: prod}}
stringData: {name: %[1]s, server: %q, config: hunter2}
`, name, server)
}

const deployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec: {template: {spec: {containers: [{name: api, image: "example.com/api:1.0.0"}]}}}
`

// scenario is a repository with what Pawl should find in it.
type scenario struct {
	files files
	// url and branch are "" for a directory.
	url, branch string
	// releases are those of packaged charts, as "CLUSTER NAME VERSION PIN". images are as "CLUSTER TAG".
	releases, images []string
	// problems has a part of the text of each problem.
	problems []string
	// clusters is not checked if it is nil.
	clusters []string
}

func (s scenario) read(t *testing.T) *pawlv1.Inventory {
	t.Helper()
	found, err := (&inventory.Reader{URL: s.url}).Read(t.Context(), s.files.on(s.branch))
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func (s scenario) check(t *testing.T) {
	t.Helper()
	found := s.read(t)
	expect := func(what string, want, got []string) {
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", what, diff)
		}
	}
	expect("releases", s.releases, describeReleases(found))
	expect("images", s.images, lists.Set(lists.Map(found.GetImages(), func(image *pawlv1.Image) string {
		return image.GetCluster() + " " + image.GetTag()
	})))
	if s.clusters != nil {
		expect("clusters", s.clusters, lists.Map(found.GetClusters(), (*pawlv1.Cluster).GetName))
	}
	if got := lists.Map(found.GetProblems(), problem.String); !slices.EqualFunc(got, s.problems, strings.Contains) {
		t.Errorf("problems:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(s.problems, "\n"))
	}
}

func describeReleases(found *pawlv1.Inventory) []string {
	var described []string
	for _, r := range found.GetReleases() {
		if r.GetVersion() == "" || r.GetVersion() == localChartVersion {
			continue
		}
		text := fmt.Sprintf("%s %s %s %s", r.GetCluster(), r.GetName(), r.GetVersion(), problem.Where(r.GetPin()))
		if r.GetOtherRevision() != "" {
			text += " from " + r.GetOtherRevision()
		}
		described = append(described, text)
	}
	slices.Sort(described)
	return described
}

func checkAll(t *testing.T, scenarios map[string]scenario) {
	t.Helper()
	for name, s := range scenarios {
		t.Run(name, s.check)
	}
}
