package inventory_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/scanner/internal/images"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
	"github.com/pawl-dev/pawl/services/scanner/internal/mount"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

func bumpIn(f files, name string) { f[name] = strings.Replace(f[name], "1.4.2", "1.4.3", 1) }

func TestACommitTracesOnlyTheClustersThatItAffects(t *testing.T) {
	const everyCluster = "c0 c1 c2 c3"
	sharePin := func(f files) {
		f["shared/db.yaml"] = namedRelease("db", "1.4.2")
		f["clusters/c1/db.yaml"] = appliedFolder("db", "shared")
		f["clusters/c2/db.yaml"] = appliedFolder("db", "shared")
	}
	addSpoke := func(f files) {
		f["edge/db.yaml"] = namedRelease("db", "1.4.2") + "---\n" + charts
		f["clusters/c1/edge.yaml"] = appliedFolder("edge", "edge") + "  kubeConfig: {secretRef: {name: edge}}\n"
	}
	bumpC1 := func(f files) { bumpIn(f, "apps/c1/app0.yaml") }
	cases := map[string]struct {
		setUp, change func(files)
		want          string
	}{
		"a version":  {change: bumpC1, want: "c1"},
		"a new file": {change: func(f files) { f["clusters/c2/db.yaml"] = namedRelease("db", "1.0.0") }, want: "c2"},
		"a removed file": {
			setUp:  func(f files) { f["clusters/c2/db.yaml"] = namedRelease("db", "1.0.0") },
			change: func(f files) { delete(f, "clusters/c2/db.yaml") },
			want:   "c2",
		},
		"a file that was missing": {
			setUp:  func(f files) { f["clusters/c3/db.yaml"] = appliedFolder("db", "later") },
			change: func(f files) { f["later/db.yaml"] = namedRelease("db", "1.0.0") },
			want:   "c3",
		},
		"a cluster that shares a pin": {setUp: sharePin, change: bumpC1, want: "c1 c2"},
		"a hub":                       {setUp: addSpoke, change: bumpC1, want: "c1 edge"},
		"a cluster beside a hub": {
			setUp:  addSpoke,
			change: func(f files) { bumpIn(f, "apps/c2/app0.yaml") },
			want:   "c2",
		},
		"a cluster that starts to share a pin": {
			setUp:  sharePin,
			change: func(f files) { f["clusters/c3/db.yaml"] = appliedFolder("db", "shared") },
			want:   everyCluster,
		},
		"the base":      {change: func(f files) { f["apps/base/app0.yaml"] += "    a: b\n" }, want: everyCluster},
		"pawl.yaml":     {change: func(f files) { f["pawl.yaml"] = "" }, want: everyCluster},
		"a new cluster": {change: func(f files) { addOverlayCluster(f, "c4", 2) }, want: everyCluster + " c4"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			f := overlayFleet(4, 2)
			if c.setUp != nil {
				c.setUp(f)
			}
			reader := &inventory.Reader{KeepsTraced: true}
			before := mustReadTree(t, reader, commitOf(f))
			c.change(f)
			after := mustReadTree(t, reader, commitOf(f))
			expectSameInventory(t, after, read(t, f), "the change")
			if got := strings.Join(tracedAgain(before, after), " "); got != c.want {
				t.Errorf("traced again: %q, want %q", got, c.want)
			}
		})
	}
}

// countingTree counts the files that are read from git.
type countingTree struct {
	commit
	reads *int
}

func (c countingTree) Read(entry git.Entry) ([]byte, error) {
	*c.reads++
	return c.commit.Read(entry)
}

func TestTheWorkForOneClusterDoesNotGrowWithTheFleet(t *testing.T) {
	type work struct{ builds, filesRead int }
	workAmong := func(clusters int) work {
		f := overlayFleet(clusters, 2)
		reader := &inventory.Reader{KeepsTraced: true}
		mustReadTree(t, reader, commitOf(f))
		reader.TakeBuildCount()
		bumpIn(f, "apps/c1/app0.yaml")
		var done work
		mustReadTree(t, reader, countingTree{commit: commitOf(f), reads: &done.filesRead})
		done.builds = reader.TakeBuildCount()
		return done
	}
	// The cluster's folder and its overlay are built from 1 and 7 files. The base's files have to be read again, as
	// the first reading has freed them.
	want := work{builds: 2, filesRead: 8}
	for _, clusters := range []int{3, 12} {
		if got := workAmong(clusters); got != want {
			t.Errorf("among %d clusters the commit took %+v, want %+v", clusters, got, want)
		}
	}
}

func TestAClusterIsTracedAgainIfItsChartHasOtherDefaults(t *testing.T) {
	f := overlayFleet(3, 1)
	f["pawl.yaml"] = "rules: [{images: patch}]\n"
	f["clusters/c1/db.yaml"] = namedRelease("db", "1.x") + "  values:\n    image: {tag: 1.0.0}\n"
	repository := "example.com/old"
	fetch := func(chart *pawlv1.ArchiveRequest, _ helm.Engine, _ []string) images.WaitFunc {
		return func(context.Context) (*yamltree.Node, error) {
			if chart.GetChart() != "db" {
				return yamltree.NewMap(), nil
			}
			return yamltree.FromJSON(fmt.Appendf(nil, `{"image": {"repository": %q}}`, repository))
		}
	}
	reader := &inventory.Reader{KeepsTraced: true, FetchDefaults: fetch}
	before := mustReadTree(t, reader, commitOf(f))
	repository = "example.com/new"
	bumpIn(f, "apps/c2/app0.yaml")
	after := mustReadTree(t, reader, commitOf(f))
	expectSameInventory(t, after, readWith(t, &inventory.Reader{FetchDefaults: fetch}, f), "new defaults")
	if got := tracedAgain(before, after); !slices.Equal(got, []string{"c1", "c2"}) {
		t.Errorf("traced again: %v", got)
	}
}

func TestAKeptClusterGoesOnNamingItsMember(t *testing.T) {
	root := overlayFleet(3, 1)
	root["clusters/c1/team.yaml"] = followMember("team", "main")
	team := files{"apps/db.yaml": namedRelease("db", "1.4.2")}
	members := []gitops.Member{listedMember("team"), listedMember("unrelated")}
	reader := &inventory.Reader{KeepsTraced: true}
	var found *pawlv1.Inventory
	expectRead := func(after, wantTraced, wantNamed string) {
		t.Helper()
		trees := map[string]git.Tree{"team": commitOf(team)}
		tree := mount.New(commitOf(root), members, trees)
		before := found
		found = mustReadTree(t, reader, tree)
		fromScratch, _ := readMounted(t, root, trees, members...)
		expectSameInventory(t, found, fromScratch, after)
		traced := strings.Join(tracedAgain(before, found), " ")
		named := strings.Join(mount.MembersOf(tree).Named(), " ")
		if traced != wantTraced || named != wantNamed {
			t.Errorf("after %s: traced %q and named %q, want %q and %q", after, traced, named, wantTraced, wantNamed)
		}
	}
	expectRead("the start", "c0 c1 c2", "team")
	bumpIn(root, "apps/c2/app0.yaml")
	expectRead("a commit to another cluster", "c2", "team")
	bumpIn(team, "apps/db.yaml")
	expectRead("a commit to the member", "c1", "team")
	team["pawl.yaml"] = "rules: [{images: patch}]\n"
	expectRead("the member's first policy", "c0 c1 c2", "team")
	delete(root, "clusters/c1/team.yaml")
	expectRead("the removal of the source", "c0 c1 c2", "")
}

func TestAMarkerFollowsTheImagePolicyOfAnotherCluster(t *testing.T) {
	const imagePolicy = `apiVersion: image.toolkit.fluxcd.io/v1
kind: ImagePolicy
metadata: {name: db, namespace: flux-system}
spec: {policy: {semver: {range: ~1.4.2}}}
`
	f := overlayFleet(3, 1)
	f["clusters/c0/policy.yaml"] = imagePolicy
	f["clusters/c1/db.yaml"] = namedRelease("db", `1.4.2 # {"$imagepolicy": "flux-system:db:tag"}`)
	reader := &inventory.Reader{KeepsTraced: true}
	before := mustReadTree(t, reader, commitOf(f))
	bumpIn(f, "clusters/c0/policy.yaml")
	after := mustReadTree(t, reader, commitOf(f))
	expectSameInventory(t, after, read(t, f), "a new range")
	if slices.EqualFunc(before.GetReleases(), after.GetReleases(), haveSameMarkedPolicy) {
		t.Error("no release has the new range")
	}
}

func haveSameMarkedPolicy(a, b *pawlv1.Release) bool {
	return a.GetMarkedPolicy().GetPolicy() == b.GetMarkedPolicy().GetPolicy()
}

// BenchmarkCommitToOneCluster also reports the heap that the reader and its inventory hold between commits.
func BenchmarkCommitToOneCluster(b *testing.B) {
	const releases = 30
	for _, clusters := range []int{15, 300} {
		for _, keepsTraced := range []bool{false, true} {
			b.Run(fmt.Sprintf("clusters=%d/keepsTraced=%t", clusters, keepsTraced), func(b *testing.B) {
				f := overlayFleet(clusters, releases)
				emptyHeap := liveHeap()
				reader := &inventory.Reader{KeepsTraced: keepsTraced}
				found := mustReadTree(b, reader, commitOf(f))
				for i := 0; b.Loop(); i++ {
					b.StopTimer()
					f[fmt.Sprintf("apps/c%d/app0.yaml", i%clusters)] += fmt.Sprintf("    key%d: value\n", i)
					tree := commitOf(f)
					b.StartTimer()
					found = mustReadTree(b, reader, tree)
				}
				b.ReportMetric((liveHeap()-emptyHeap)/(1<<20), "heap-MiB")
				runtime.KeepAlive(reader)
				runtime.KeepAlive(found)
			})
		}
	}
}

func liveHeap() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
