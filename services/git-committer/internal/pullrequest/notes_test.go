package pullrequest

import (
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	ct "github.com/pawl-dev/pawl/services/git-committer/internal/committertest"
	"github.com/pawl-dev/pawl/services/internal/bus"
)

func (f *fixture) proposeWithNotes(to string, number int32) *pawlv1.Proposal {
	proposal := f.propose("shop", to, number)
	proposal.Notes = []*pawlv1.ReleaseNotes{{Name: "shop", Version: to, Request: &pawlv1.NotesRequest{Id: to}}}
	return proposal
}

// answerNotes stores the scanner's answer for shop 1.4.9, and runs the job that the scanner would queue.
func (f *fixture) answerNotes(answer *pawlv1.NotesAnswer) {
	blob := ct.PutBlob(f.t, f.bus, &pawlv1.NotesAnswers{ByRequest: map[string]*pawlv1.NotesAnswer{"1.4.9": answer}})
	ct.Put(f.t, f.bus, bus.ReleaseNotes, f.repo.ID(), &pawlv1.NotesHead{AnswersBlob: blob})
	f.runJob()
}

func TestLateNotesAreAddedWithoutAPushAndStay(t *testing.T) {
	const written = "Faster checkout"
	f := newFixture(t)
	f.runRound(f.proposeWithNotes("1.4.9", 0))
	tip := f.repo.Tip(shopBranch)
	expectNotes := func(when string, want bool) {
		t.Helper()
		ct.Equal(t, "has the notes "+when, strings.Contains(f.forge.pulls[0].Body, written), want)
	}
	expectNotes("at first", false)

	versions := []*pawlv1.VersionNotes{{Version: "1.4.9", Text: written}}
	f.answerNotes(&pawlv1.NotesAnswer{Ranges: []*pawlv1.NotesRange{{Versions: versions}}})
	expectNotes("once they have come", true)
	f.answerNotes(&pawlv1.NotesAnswer{Error: "refused"})
	expectNotes("after a failed read", true)

	proposal := f.proposeWithNotes("1.4.9", 1)
	proposal.Findings = []*pawlv1.Finding{{Check: "rbac", Message: "a new rule"}}
	f.runRound(proposal)
	ct.Equal(t, "has the finding", strings.Contains(f.forge.pulls[0].Body, "a new rule"), true)
	expectNotes("after the body is written anew", true)
	ct.Equal(t, "tip", f.repo.Tip(shopBranch), tip)
	f.expectAnnounced("opened")

	f.runRound(f.proposeWithNotes("1.5.0", 1))
	expectNotes("for another version", false)
}
