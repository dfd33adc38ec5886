package pullrequest

import (
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	ct "github.com/pawl-dev/pawl/services/git-committer/internal/committertest"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
)

// proposeChecked returns a passing proposal for the shop's branch as it is now.
func (f *fixture) proposeChecked() *pawlv1.Proposal {
	proposal := f.propose("shop", "1.4.9", 1)
	proposal.HeadCommit = f.repo.Tip(shopBranch)
	proposal.HeadCheck = &pawlv1.HeadCheckResult{}
	return proposal
}

func TestAPassingStatusIsOnlyForTheCommitsThatWereChecked(t *testing.T) {
	tests := map[string]func(f *fixture, pawlsCommit string){
		"the person pushes again": func(f *fixture, _ string) { f.repo.Commit(shopBranch, "README.md", "more\n") },
		"the base moves":          func(f *fixture, _ string) { f.repo.Commit("main", "NOTES", "new\n") },
		"the person's commit is removed": func(f *fixture, pawlsCommit string) {
			f.repo.Git("update-ref", "refs/heads/"+shopBranch, pawlsCommit)
		},
	}
	for name, change := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.openShop()
			pawlsCommit := f.repo.Tip(shopBranch)
			f.repo.Commit(shopBranch, "README.md", "mine\n")
			f.scan()
			f.storeRound(f.proposeChecked())
			change(f, pawlsCommit)

			f.runJob()

			f.expectStatus(forge.Pending, "Waits for the preflight of this commit")
		})
	}
}

func TestAPersonsCommitIsPendingUntilItIsChecked(t *testing.T) {
	f := newFixture(t)
	pull := f.openShop()
	f.repo.Commit(shopBranch, "README.md", "mine\n")

	f.runRound(&pawlv1.Proposal{Key: "shop-abc123", Number: 1})
	f.expectStatus(forge.Pending, "Waits for the preflight of this commit")
	ct.Equal(t, "another round is asked for", f.head().GetReconciliation().GetUnfinished(), true)

	f.runRound(f.proposeChecked())
	f.expectStatus(forge.Passed, "May be merged")
	ct.Equal(t, "results in the body", strings.Count(pull.Body, "passes preflight"), 1)

	writes := f.forge.writes
	f.runRound(f.proposeChecked())
	ct.Equal(t, "writes for the same result", f.forge.writes, writes)
}
