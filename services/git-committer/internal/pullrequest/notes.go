package pullrequest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
	"github.com/pawl-dev/pawl/services/git-committer/internal/pullrequest/body"
	"github.com/pawl-dev/pawl/services/internal/bus"
)

const (
	// notesReadWait and notesWriteWait bound the two steps of AwaitNotes.
	notesReadWait  = 5 * time.Second
	notesWriteWait = 10 * time.Second
)

// withNotes adds the release notes that are known by now to a new body. previous is the body that is being replaced.
func (t *task) withNotes(ctx context.Context, content forge.Content, previous string) forge.Content {
	// Notes that cannot be loaded must not hold up the update. showNotes adds them later.
	head, _ := bus.ReleaseNotes.Get(ctx, t.bus, t.repositoryID())
	answers, _ := bus.GetBlob[*pawlv1.NotesAnswers](ctx, t.bus, head.GetAnswersBlob())
	content.Body, _ = body.WithNotes(content.Body, previous, t.proposal, answers, t.remote.forge.BodyLimit())
	return content
}

// notesPass identifies one attempt to bring the bodies up to date.
func notesPass(round *pawlv1.Round, notes *pawlv1.NotesHead) string {
	return text.HashID(round.GetId(), notes.GetAnswersBlob())
}

// showNotes puts the release notes that have come since into the bodies of the last reconciled round. It changes
// nothing else, and pushes nothing. A failure of the forge is only recorded, and the next round tries again.
func (j *job) showNotes(ctx context.Context) error {
	round := j.head.GetReconciliation().GetRound()
	notes, err := bus.ReleaseNotes.Get(ctx, j.bus, j.repositoryID())
	pass := notesPass(round, notes)
	if err != nil || notes.GetAnswersBlob() == "" || j.dryRun || j.head.GetNotesPass() == pass {
		return err
	}
	proposals, proposalsErr := bus.GetBlob[*pawlv1.Proposals](ctx, j.bus, round.GetProposalsBlob())
	answers, answersErr := bus.GetBlob[*pawlv1.NotesAnswers](ctx, j.bus, notes.GetAnswersBlob())
	// The blob of a round that was long ago may be gone.
	if err := errors.Join(proposalsErr, answersErr); err != nil && !errors.Is(err, bus.ErrNoBlob) {
		return err
	}
	if !j.isBackingOff() {
		editErr := j.editNotes(ctx, proposals, answers)
		bus.OptionalWrites.Record(ctx, j.bus, j.repositoryID(), "release notes in pull requests", editErr)
	}
	j.head.NotesPass = pass
	return j.save(ctx)
}

// editNotes edits each body that lacks some of the answers. It returns the first error.
func (j *job) editNotes(ctx context.Context, proposals *pawlv1.Proposals, answers *pawlv1.NotesAnswers) error {
	var firstErr error
	for _, proposal := range proposals.GetProposals() {
		pull := j.findOpenPull(proposal)
		hash, isAnswered := body.NotesHash(proposal, answers)
		if pull == nil || !isAnswered || pull.GetMarker().GetNotes() == hash {
			continue
		}
		err := j.editNotesOf(ctx, pull, proposal, answers)
		if err != nil && firstErr == nil {
			firstErr = fmt.Errorf("#%d: %w", pull.GetNumber(), err)
		}
		if _, isLimited := errors.AsType[*forge.RateLimitError](err); isLimited {
			break
		}
	}
	return firstErr
}

func (j *job) editNotesOf(
	ctx context.Context, pull *pawlv1.PullRequest, proposal *pawlv1.Proposal, answers *pawlv1.NotesAnswers,
) error {
	if err := j.connectForge(ctx); err != nil {
		return err
	}
	ctx = forge.Optional(ctx)
	current, err := j.remote.forge.Get(ctx, int(pull.GetNumber()))
	if err != nil || current.State != forge.Open {
		return err
	}
	content := current.Content
	var isChanged bool
	content.Body, isChanged = body.WithNotes(current.Body, current.Body, proposal, answers, j.remote.forge.BodyLimit())
	if !isChanged {
		return nil
	}
	if err := j.remote.forge.Edit(ctx, current.Number, content); err != nil {
		return err
	}
	edited := proto.CloneOf(pull)
	edited.Marker = body.ReadMarker(content.Body)
	j.known[pull.GetNumber()] = edited
	return nil
}

// AwaitNotes waits a few seconds for the scanner to read the release notes of a repository's latest round, and then
// until those that have come are in the bodies. It fails only if the bus does.
func AwaitNotes(ctx context.Context, b *bus.Bus, repositoryID string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	view, err := b.Watch(ctx)
	if err != nil {
		return err
	}
	await := func(limit time.Duration, condition func() bool) {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		_ = view.Await(ctx, condition) // notes that come too late are left for the next command
	}
	await(notesReadWait, func() bool {
		proposals := bus.Rounds.FromView(view, repositoryID).GetProposalsBlob()
		return proposals == "" || bus.ReleaseNotes.FromView(view, repositoryID).GetAnsweredProposals() == proposals
	})
	isShown := func() bool {
		notes := bus.ReleaseNotes.FromView(view, repositoryID)
		head := bus.PullRequests.FromView(view, repositoryID)
		hasNothingToShow := notes.GetAnswersBlob() == "" || !head.GetAnyOpen()
		return hasNothingToShow || head.GetNotesPass() == notesPass(head.GetReconciliation().GetRound(), notes)
	}
	if isShown() {
		return nil
	}
	if err := b.Enqueue(ctx, bus.ReconcilePullRequests, repositoryID); err != nil {
		return err
	}
	await(notesWriteWait, isShown)
	return nil
}
