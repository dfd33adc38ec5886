package dashboard

import (
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestAFleetOfSeveralRepositoriesHasOneMatrix(t *testing.T) {
	withShopIn := func(name, cluster string, root *pawlv1.Repository) *repository {
		release := &pawlv1.ReleaseRef{Cluster: cluster, Namespace: "web", Name: "shop", Lineage: "shop"}
		decision := &pawlv1.Decision{Id: cluster, Releases: []*pawlv1.ReleaseRef{release}}
		return &repository{
			Repository: &pawlv1.Repository{Id: name, Name: name},
			Round:      &pawlv1.Round{Root: root, JudgementBlob: name},
			Decisions:  &pawlv1.RoundDecisions{Decisions: []*pawlv1.Decision{decision}},
		}
	}
	root := withShopIn("platform", "prod", nil)
	member := withShopIn("team", "staging", root.Repository)
	unrelated := withShopIn("other", "edge", nil)
	s := &snapshot{Repositories: []*repository{member, root, unrelated}}
	s.buildMatrices()
	for repo, want := range map[*repository]int{root: 2, member: 0, unrelated: 1} {
		cells := 0
		for range repo.Matrix.Cells() {
			cells++
		}
		if cells != want || len(repo.Matrix.Rows) != min(want, 1) {
			t.Errorf("%s has %d cells in %d rows, want %d cells", repo.GetName(), cells, len(repo.Matrix.Rows), want)
		}
	}
}
