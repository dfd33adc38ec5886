package pullrequest

import (
	"errors"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	ct "github.com/pawl-dev/pawl/services/git-committer/internal/committertest"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
	"github.com/pawl-dev/pawl/services/git-committer/internal/pullrequest/body"
)

const wentBack = "1.4.9 is quarantined: staging went back"

func quarantineWarning() *pawlv1.MergeWarning {
	remark := &pawlv1.Remark{Release: "web/shop", Clusters: []string{"prod"}, Text: wentBack}
	return &pawlv1.MergeWarning{Reason: wentBack, Quarantines: []*pawlv1.Remark{remark}}
}

// keepShop returns a proposal that keeps pull request 1 with a warning.
func keepShop(warning *pawlv1.MergeWarning) *pawlv1.Proposal {
	status := &pawlv1.MergeStatus{Reason: "Not now"}
	return &pawlv1.Proposal{Key: "shop-abc123", Number: 1, MergeStatus: status, Warning: warning}
}

func TestAQuarantineIsInTheBodyAndInOneComment(t *testing.T) {
	f := newFixture(t)
	pull := f.openShop()
	due := pull.Body

	f.runRound(keepShop(quarantineWarning()))
	ct.Equal(t, "mentions in the body", strings.Count(pull.Body, wentBack), 1)
	ct.Equal(t, "the body has its verdict", strings.Contains(pull.Body, "<!-- pawl:verdict"), false)
	ct.Equal(t, "comments", len(f.forge.comments), 1)
	ct.Equal(t, "mentions in the comment", strings.Count(f.forge.comments[0], wentBack), 1)

	writes := f.forge.writes
	f.runRound(keepShop(quarantineWarning()))
	f.runRound(keepShop(nil))
	ct.Equal(t, "writes for the same or an unknown warning", f.forge.writes, writes)

	f.runRound(f.propose("shop", "1.4.9", 1))
	ct.Equal(t, "the body once the version is accepted", pull.Body, due)

	f.runRound(keepShop(quarantineWarning()))
	ct.Equal(t, "comments after the same quarantine again", len(f.forge.comments), 1)
	f.expectAnnounced("opened")
}

func TestARefusedCommentCostsOnlyThatComment(t *testing.T) {
	f := newFixture(t)
	pull := f.openShop()
	f.forge.commentErr = errors.New("403")

	f.runRound(keepShop(quarantineWarning()))
	ct.Equal(t, "the error", f.head().GetError(), "")
	ct.Equal(t, "mentions in the body", strings.Count(pull.Body, wentBack), 1)
	f.expectStatus(forge.Failed, "Not now")

	f.forge.commentErr = nil
	f.runRound(keepShop(quarantineWarning()))
	ct.Equal(t, "comments", len(f.forge.comments), 1)
}

func TestAPullRequestThatFallsBackGetsTheCommentToo(t *testing.T) {
	f := newFixture(t)
	pull := f.openShop()
	lower := f.propose("shop", "1.4.8", 1)
	lower.Warning = quarantineWarning()

	f.runRound(lower)

	ct.Equal(t, "the version", body.ReadMarker(pull.Body).GetVersions()[0].GetTo(), "1.4.8")
	ct.Equal(t, "the body warns", strings.Contains(pull.Body, "Do not merge"), false)
	ct.Equal(t, "comments", len(f.forge.comments), 1)
}

func TestTheWarningOfAnEditedPullRequestComesAndGoes(t *testing.T) {
	f := newFixture(t)
	pull := f.openShop()
	f.repo.Commit(shopBranch, "README.md", "mine\n")
	pull.Body += "\nA person's text."
	for _, warning := range []*pawlv1.MergeWarning{{Reason: "Held: Audit"}, {}} {
		proposal := f.proposeChecked()
		proposal.Warning = warning

		f.runRound(proposal)

		ct.Equal(t, "the body warns", strings.Contains(pull.Body, "Do not merge"), warning.GetReason() != "")
		ct.Equal(t, "results of the head check", strings.Count(pull.Body, "passes preflight"), 1)
		ct.Equal(t, "the person's text stays", strings.HasSuffix(pull.Body, "A person's text."), true)
	}
}
