package pullrequest

import (
	"testing"
	"time"

	ct "github.com/pawl-dev/pawl/services/git-committer/internal/committertest"
)

func TestAFixIsOneCommitThatPawlNeverMerges(t *testing.T) {
	// Git sorts a folder named shop after shop.yaml, and shop-values.yaml before it.
	for _, path := range []string{"shop/prod/values.yaml", "shop-values.yaml"} {
		f := newFixture(t)
		base := f.repo.Tip("main")
		proposal := f.propose("shop", "2.0.0", 0)
		proposal.Change = f.repo.Change(ct.Fix("2.0.0", path))
		proposal.AutoMerge = true
		f.runRound(proposal)
		pushed := f.repo.Tip(shopBranch)
		f.clock.Advance(time.Hour)
		f.runRound(proposal)

		f.repo.Git("fsck", "--strict")
		ct.Equal(t, "branch", f.repo.Tip(shopBranch), pushed)
		ct.Equal(t, "parent", f.repo.Git("rev-parse", shopBranch+"~"), base)
		ct.Equal(t, "shop.yaml", f.repo.File(shopBranch, "shop.yaml"), ct.Manifest("shop", "2.0.0"))
		ct.Equal(t, path, f.repo.File(shopBranch, path), ct.NewFileContent)
		ct.Equal(t, "main", f.repo.Tip("main"), base)
		ct.Equal(t, "note", f.note(), "only a person merges an update that needs an edit of the values")
	}
}

func TestDrafts(t *testing.T) {
	f := newFixture(t)
	expectAfterRound := func(version string, isBlocked, wantDraft bool) {
		t.Helper()
		proposal := f.propose("shop", version, 0)
		proposal.Marker.Draft = isBlocked
		f.runRound(proposal)
		ct.Equal(t, "title", f.forge.pulls[0].Title, "Update shop chart to "+version)
		ct.Equal(t, "draft", f.forge.pulls[0].IsDraft, wantDraft)
	}
	expectAfterRound("2.0.0", true, true)
	expectAfterRound("2.0.1", true, true)
	expectAfterRound("2.0.1", false, false)
	expectAfterRound("2.0.2", true, true)

	f.forge.pulls[0].IsDraft = false // a person marks it as ready
	expectAfterRound("2.0.3", true, false)
	expectAfterRound("2.0.4", false, false)

	f.forge.pulls[0].IsDraft = true // a person makes it a draft
	expectAfterRound("2.0.5", false, true)

	f.repo.Commit(shopBranch, "NOTES", "mine\n")
	expectAfterRound("2.0.5", false, true)
	ct.Equal(t, "edited", f.scan().GetRequests()[0].GetMarker().GetEdited(), true)
}
