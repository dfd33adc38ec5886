package notes

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/pawl-dev/pawl/internal/testutil/natstest"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
)

func TestAJobKeepsItsAnswersAndReportsAFailure(t *testing.T) {
	ctx := t.Context()
	log := slog.New(slog.DiscardHandler)
	options := bus.Options{Durability: bus.PersistNothing, Replicas: 1, LeaseTTL: time.Minute, Log: log}
	b, err := bus.Open(ctx, natstest.Start(t)(), options)
	must(t, err)
	request := newRequest(t, "shop", "1.0.0", "1.1.0")
	proposal := &pawlv1.Proposal{Notes: []*pawlv1.ReleaseNotes{{Request: request}, {Request: request}, {}}}
	blob, err := b.PutBlob(ctx, &pawlv1.Proposals{Proposals: []*pawlv1.Proposal{proposal}})
	must(t, err)
	_, err = bus.Rounds.Swap(ctx, b, "fleet", &pawlv1.Round{ProposalsBlob: blob}, 0)
	must(t, err)

	reads := 0
	var readErr error
	read := func(context.Context, *pawlv1.NotesRequest) ([]*pawlv1.NotesRange, error) {
		reads++
		if readErr != nil {
			return nil, readErr
		}
		versions := []*pawlv1.VersionNotes{{Version: "1.1.0", Text: "new"}}
		const subject = pawlv1.NotesSubject_NOTES_SUBJECT_CHART
		return []*pawlv1.NotesRange{{Subject: subject, To: "1.1.0", Versions: versions}}, nil
	}
	clock := clockwork.NewFakeClock()
	dir := t.TempDir()
	settings := config.Default()
	run := func(wantNotes string, wantReads, wantFailures int) {
		t.Helper()
		must(t, NewJob(b, settings, clock, dir, read).Run(ctx, "fleet"))
		head, headErr := bus.ReleaseNotes.Get(ctx, b, "fleet")
		answers, answersErr := bus.GetBlob[*pawlv1.NotesAnswers](ctx, b, head.GetAnswersBlob())
		failures, failuresErr := bus.ListOptionalFailures(ctx, b, "fleet")
		must(t, errors.Join(headErr, answersErr, failuresErr))
		got := describe(answers.GetByRequest()[request.GetId()].GetRanges())
		isAnswered := head.GetAnsweredProposals() == blob
		if got != wantNotes || reads != wantReads || len(failures) != wantFailures || !isAnswered {
			t.Errorf("got %q after %d reads, with the failures %v", got, reads, failures)
		}
	}

	settings.ReleaseNotes.Enabled = false
	run("", 0, 0)
	settings.ReleaseNotes.Enabled = true
	run("chart: new", 1, 0)
	must(t, bus.ReleaseNotes.Delete(ctx, b, "fleet", 0))
	run("chart: new", 1, 0)

	clock.Advance(completeLifetime)
	readErr = errors.New("refused")
	run("chart: new", 2, 1)
	run("chart: new", 2, 1)
	clock.Advance(failedLifetime)
	readErr = nil
	run("chart: new", 3, 0)
}
