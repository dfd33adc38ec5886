package inventory_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/layout"
)

// followingBranch returns a source that follows a branch of the fleet's repository.
func followingBranch(branch string) string {
	return `apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: flux-system, namespace: flux-system}
spec: {url: "https://git.example/fleet", ref: {branch: ` + branch + "}}\n"
}

func TestReadingInBatchesEqualsReadingAtOnce(t *testing.T) {
	sharedByAll := files{"shared/db.yaml": namedRelease("db", "1.4.2")}
	for i := range 20 {
		sharedByAll[fmt.Sprintf("clusters/edge%d/db.yaml", i)] = appliedFolder("db", "shared")
	}
	cases := map[string]struct {
		added   files
		givesUp bool
	}{
		"clusters that share only a base": {},
		"a pin that two batches share": {added: files{
			"shared/db.yaml":      namedRelease("db", "1.4.2"),
			"clusters/c0/db.yaml": appliedFolder("db", "shared"),
			"clusters/c2/db.yaml": appliedFolder("db", "shared"),
		}},
		"a folder that is a part of other clusters": {added: files{
			"clusters/base/queue.yaml": appliedFolder("queue", "empty"),
			"empty/kustomization.yaml": "resources: []\n",
			"clusters/c1/base.yaml":    appliedFolder("base", "clusters/base"),
		}},
		"an ignored cluster": {added: files{
			"clusters/c0/db.yaml": namedRelease("db", "1.4.2"),
			"pawl.yaml": "clusters: [{name: c0, ignore: true}]\n" +
				"rules: [{match: {release: db}, images: patch}]\n",
		}},
		"a cluster on a sibling branch": {added: files{"clusters/c0/source.yaml": followingBranch("staging")}},
		"a file that nothing applies":   {added: files{"unused/shop.yaml": shop}},
		"clusters on several branches": {givesUp: true, added: files{
			"clusters/c0/source.yaml": followingBranch("one"),
			"clusters/c2/source.yaml": followingBranch("two"),
		}},
		"a pin that most clusters share": {added: sharedByAll, givesUp: true},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			f := overlayFleet(4, 1)
			maps.Copy(f, c.added)
			siblings := []string{"staging"}
			reader := &inventory.Reader{Siblings: siblings}
			reader.SetBatchSize(1)
			want := readWith(t, &inventory.Reader{Siblings: siblings}, f)
			if f["pawl.yaml"] != "" && len(want.GetOmitted().GetPatterns()) == 0 {
				t.Errorf("nothing is omitted: %v", want.GetProblems())
			}
			expectSameInventory(t, readWith(t, reader, f), want, "reading in batches")
			if reader.HasGivenUpOnBatches() != c.givesUp {
				t.Errorf("gave up on batches: %t", reader.HasGivenUpOnBatches())
			}
		})
	}
}

func TestManyClustersAreReadInBatchesAndThenCommitByCommit(t *testing.T) {
	f := files{}
	for i := range layout.ManyClusters + 1 {
		f[fmt.Sprintf("clusters/c%d/db.yaml", i)] = charts + "---\n" + namedRelease("db", "1.4.2")
	}
	atOnce := &inventory.Reader{}
	atOnce.SetBatchSize(len(f))
	reader := &inventory.Reader{KeepsTraced: true}
	before := mustReadTree(t, reader, commitOf(f))
	expectSameInventory(t, before, readWith(t, atOnce, f), "the first reading")
	bumpIn(f, "clusters/c7/db.yaml")
	after := mustReadTree(t, reader, commitOf(f))
	expectSameInventory(t, after, readWith(t, atOnce, f), "a commit")
	if traced := strings.Join(tracedAgain(before, after), " "); traced != "c7" || reader.HasGivenUpOnBatches() {
		t.Errorf("traced again: %q; gave up on batches: %t", traced, reader.HasGivenUpOnBatches())
	}
}

func TestAnOldTreeBuildsOnlyTheBatchesThatItAffects(t *testing.T) {
	f := overlayFleet(6, 1)
	reader := &inventory.Reader{}
	reader.SetBatchSize(1)
	buildsAfter := func(change func()) int {
		change()
		if _, err := reader.Deployments(t.Context(), commitOf(f), &policy.File{}); err != nil {
			t.Fatal(err)
		}
		return reader.TakeBuildCount()
	}
	first := buildsAfter(func() {})
	edited := buildsAfter(func() { bumpIn(f, "apps/c1/app0.yaml") })
	added := buildsAfter(func() { addOverlayCluster(f, "b", 1) })
	if first != 12 || edited != 2 || added != 2 {
		t.Errorf("the trees took %d, %d and %d builds, want two for each affected cluster", first, edited, added)
	}
}
