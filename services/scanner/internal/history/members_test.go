package history_test

import (
	"fmt"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/history"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
	"github.com/pawl-dev/pawl/services/scanner/internal/mount"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

const teamSource = `apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: team}
spec: {url: "https://git.example/team", ref: {branch: main}}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: team}
spec: {path: ./apps, sourceRef: {kind: GitRepository, name: team}}
`

const teamRelease = `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: shop}
spec: {chart: {spec: {chart: shop, version: %s, sourceRef: {kind: HelmRepository, name: charts}}}}
`

func TestAMoveBelongsToTheRepositoryWhoseCommitMadeIt(t *testing.T) {
	root := newBranch()
	team := newBranch()
	names := map[string]string{}
	commit := func(name string, b *branch, files git.Memory) {
		names[b.commit(files)] = name
		root.now = b.now
		team.now = b.now
	}
	pin := func(version string) git.Memory {
		return git.Memory{"apps/shop.yaml": fmt.Appendf(nil, teamRelease, version)}
	}
	source := []byte(teamSource)
	commit("start", root, git.Memory{"clusters/staging/team.yaml": source})
	commit("add", team, pin("1.0.0"))
	commit("upgrade", team, pin("1.1.0"))
	commit("join", root, git.Memory{"clusters/staging/team.yaml": source, "clusters/prod/team.yaml": source})
	commit("revert", team, pin("1.0.0"))

	candidates := []gitops.Member{{ID: "1", Name: "team", Identity: gitops.Identity{LocalName: "team"}}}
	tree := mount.New(root.files, candidates, map[string]git.Tree{"team": team.files})
	tip, err := (&inventory.Reader{}).Read(t.Context(), tree)
	if err != nil {
		t.Fatal(err)
	}
	storeOf := func(b *branch) git.Store {
		return git.Store{Branch: "main", Object: func(hash string) ([]byte, error) { return b.objects[hash], nil }}
	}
	wanted := &pawlv1.ReleaseHistory{Id: tip.GetReleases()[0].GetLineage(), Versions: []string{"1.1.0"}}
	answer, err := newReader(t).Read(t.Context(), storeOf(root), history.Query{
		Request:    &pawlv1.HistoryRequest{Revision: root.tip, Releases: []*pawlv1.ReleaseHistory{wanted}},
		Tip:        tip,
		Now:        root.now,
		Members:    []history.MemberStore{{ID: "1", Name: "team", Revision: team.tip, Store: storeOf(team)}},
		Candidates: candidates,
	})
	if err != nil {
		t.Fatal(err)
	}
	byCluster := map[string][]string{}
	for _, move := range answer.GetAnswered().GetReleases()[0].GetMoves() {
		if move.GetFrom().GetVersion() == "1.1.0" || move.GetTo().GetVersion() == "1.1.0" {
			byCluster[move.GetCluster()] = append(byCluster[move.GetCluster()],
				names[move.GetCommit()]+" "+move.GetMember())
		}
	}
	expectEqual(t, byCluster["staging"], "upgrade team", "revert team")
	expectEqual(t, byCluster["prod"], "join ", "revert team")
}
