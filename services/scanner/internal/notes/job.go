package notes

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/redact"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/scanner/internal/notes/releases"
)

const (
	readsAtOnce = 4
	readTimeout = time.Minute

	// An answer is read again after one of these times. A release is often written some time after its version.
	completeLifetime   = 24 * time.Hour
	incompleteLifetime = time.Hour
	failedLifetime     = 15 * time.Minute

	// failureSubject is what pawl status calls a failed read.
	failureSubject = "release notes"
)

// ReadFunc is the type of Reader.Read.
type ReadFunc func(ctx context.Context, request *pawlv1.NotesRequest) ([]*pawlv1.NotesRange, error)

// Job serves the bus.ReadReleaseNotes queue.
type Job struct {
	bus       *bus.Bus
	clock     clockwork.Clock
	read      ReadFunc
	isEnabled bool
	// settings is a hash of the configuration that answers depend on.
	settings string
	// answers lets a later command, or a later round, use an answer that is no longer on the bus.
	answers *releases.Cache[[]byte]
}

// NewJob returns a Job that keeps its cache under dir.
func NewJob(b *bus.Bus, settings *config.Config, clock clockwork.Clock, dir string, read ReadFunc) *Job {
	return &Job{
		bus:       b,
		clock:     clock,
		read:      read,
		isEnabled: settings.ReleaseNotes.Enabled,
		settings:  hashSettings(settings),
		answers:   releases.NewCache[[]byte](filepath.Join(dir, "notes-1"), clock),
	}
}

func hashSettings(settings *config.Config) string {
	parts := []string{fmt.Sprint(settings.Network.AllowedHosts.Value)}
	for _, forge := range settings.ReleaseForges() {
		parts = append(parts, forge.URL, forge.API, string(forge.Kind))
	}
	for _, mirror := range settings.Mirrors {
		parts = append(parts, mirror.Value.From, mirror.Value.To)
	}
	for _, private := range settings.ReleaseNotes.Private {
		parts = append(parts, private.Value.Source, private.Value.Repositories)
	}
	return text.HashID(parts...)
}

// Run answers the requests of a repository's latest round, and then has git-committer look at the pull requests. It
// stores each answer as soon as it has it. A failed read is part of its answer, so Run fails only if the bus does.
func (j *Job) Run(ctx context.Context, repositoryID string) error {
	round, roundErr := bus.Rounds.Get(ctx, j.bus, repositoryID)
	head, headErr := bus.ReleaseNotes.Get(ctx, j.bus, repositoryID)
	if err := errors.Join(roundErr, headErr); err != nil {
		return err
	}
	requests, err := j.loadRequests(ctx, round)
	if err != nil {
		return err
	}
	stored, err := bus.GetBlob[*pawlv1.NotesAnswers](ctx, j.bus, head.GetAnswersBlob())
	if err != nil && !errors.Is(err, bus.ErrNoBlob) {
		return err
	}

	sheet := &answerSheet{bus: j.bus, repositoryID: repositoryID, byRequest: map[string]*pawlv1.NotesAnswer{}}
	isForced := round.GetForced() > head.GetForced()
	var due []*pawlv1.NotesRequest
	for _, request := range requests {
		known := j.knownAnswer(request, stored)
		if known != nil {
			sheet.byRequest[request.GetId()] = known
		}
		if !j.clock.Now().Before(known.GetExpires().AsTime()) || (isForced && known.GetError() != "") {
			due = append(due, request)
		}
	}
	if err := j.answerAll(ctx, sheet, due); err != nil {
		return err
	}
	bus.OptionalReads.Record(ctx, j.bus, repositoryID, failureSubject, sheet.failure(requests))
	blob, err := sheet.finish(ctx, round)
	if err != nil || blob == "" || blob == head.GetAnswersBlob() {
		return err
	}
	return j.bus.Enqueue(ctx, bus.ReconcilePullRequests, repositoryID)
}

// loadRequests returns the distinct requests of a round's proposals, or none if release notes are turned off.
func (j *Job) loadRequests(ctx context.Context, round *pawlv1.Round) ([]*pawlv1.NotesRequest, error) {
	if !j.isEnabled {
		return nil, nil
	}
	proposals, err := bus.GetBlob[*pawlv1.Proposals](ctx, j.bus, round.GetProposalsBlob())
	var requests []*pawlv1.NotesRequest
	isSeen := map[string]bool{}
	for _, proposal := range proposals.GetProposals() {
		for _, notes := range proposal.GetNotes() {
			if request := notes.GetRequest(); request != nil && !isSeen[request.GetId()] {
				isSeen[request.GetId()] = true
				requests = append(requests, request)
			}
		}
	}
	return requests, err
}

// knownAnswer returns the last answer to a request under the same settings, however old it is, or nil.
func (j *Job) knownAnswer(request *pawlv1.NotesRequest, stored *pawlv1.NotesAnswers) *pawlv1.NotesAnswer {
	if answer := stored.GetByRequest()[request.GetId()]; answer.GetSettings() == j.settings {
		return answer
	}
	encoded, isCached := j.answers.Get(j.cacheKey(request))
	answer := &pawlv1.NotesAnswer{}
	if !isCached || proto.Unmarshal(encoded, answer) != nil {
		return nil
	}
	return answer
}

func (j *Job) cacheKey(request *pawlv1.NotesRequest) string {
	return text.HashID(request.GetId(), j.settings)
}

func (j *Job) answerAll(ctx context.Context, sheet *answerSheet, due []*pawlv1.NotesRequest) error {
	if len(due) == 0 {
		return nil
	}
	// The answers from the cache need not wait for a slow forge.
	if err := sheet.store(ctx); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readsAtOnce)
	for _, request := range due {
		group.Go(func() error {
			answer := j.answer(ctx, request, sheet.get(request))
			if ctx.Err() != nil {
				return ctx.Err()
			}
			sheet.set(request, answer)
			return sheet.store(ctx)
		})
	}
	return group.Wait()
}

// answer reads a request's notes. If the read fails, the answer has at least as many notes as previous.
func (j *Job) answer(
	ctx context.Context, request *pawlv1.NotesRequest, previous *pawlv1.NotesAnswer,
) *pawlv1.NotesAnswer {
	ctx, cancel := context.WithTimeoutCause(ctx, readTimeout, fmt.Errorf("no answer within %s", readTimeout))
	defer cancel()
	ranges, err := j.read(ctx, request)
	answer := &pawlv1.NotesAnswer{Ranges: ranges, Settings: j.settings}
	if err != nil {
		answer.Error = text.Line(redact.Text(err.Error()))
		answer.Expires = timestamppb.New(j.clock.Now().Add(failedLifetime))
		if countVersions(previous.GetRanges()) > countVersions(ranges) {
			answer.Ranges = previous.GetRanges()
		}
		return answer
	}
	answer.Expires = timestamppb.New(j.clock.Now().Add(lifetimeOf(ranges)))
	if encoded, err := proto.Marshal(answer); err == nil {
		j.answers.Put(j.cacheKey(request), encoded)
	}
	return answer
}

func lifetimeOf(ranges []*pawlv1.NotesRange) time.Duration {
	lacksTarget := func(notes *pawlv1.NotesRange) bool {
		return !parseTag(notes.GetVersions()[0].GetVersion()).standsFor(parseTag(notes.GetTo()))
	}
	if len(ranges) == 0 || slices.ContainsFunc(ranges, lacksTarget) {
		return incompleteLifetime
	}
	return completeLifetime
}

func countVersions(ranges []*pawlv1.NotesRange) int {
	count := 0
	for _, notes := range ranges {
		count += len(notes.GetVersions())
	}
	return count
}

// answerSheet collects the answers of one job, and stores them on the bus. It is safe for concurrent use.
type answerSheet struct {
	bus          *bus.Bus
	repositoryID string

	mutex     sync.Mutex
	byRequest map[string]*pawlv1.NotesAnswer
}

func (s *answerSheet) get(request *pawlv1.NotesRequest) *pawlv1.NotesAnswer {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.byRequest[request.GetId()]
}

func (s *answerSheet) set(request *pawlv1.NotesRequest, answer *pawlv1.NotesAnswer) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.byRequest[request.GetId()] = answer
}

// store stores the answers so far.
func (s *answerSheet) store(ctx context.Context) error {
	_, err := s.storeWith(ctx, func(*pawlv1.NotesHead) {})
	return err
}

// finish records that all of a round's requests are answered. It returns the answers' blob, or "" if there are none.
func (s *answerSheet) finish(ctx context.Context, round *pawlv1.Round) (string, error) {
	return s.storeWith(ctx, func(head *pawlv1.NotesHead) {
		head.AnsweredProposals = round.GetProposalsBlob()
		head.Forced = round.GetForced()
		head.Expires = nil
		for _, answer := range s.byRequest {
			if head.GetExpires() == nil || answer.GetExpires().AsTime().Before(head.GetExpires().AsTime()) {
				head.Expires = answer.GetExpires()
			}
		}
	})
}

func (s *answerSheet) storeWith(ctx context.Context, change func(*pawlv1.NotesHead)) (blob string, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(s.byRequest) > 0 {
		blob, err = s.bus.PutBlob(ctx, &pawlv1.NotesAnswers{ByRequest: s.byRequest})
		if err != nil {
			return "", err
		}
	}
	_, err = bus.ReleaseNotes.Update(ctx, s.bus, s.repositoryID, func(head *pawlv1.NotesHead) {
		head.AnswersBlob = blob
		change(head)
	})
	return blob, err
}

// failure names the requests whose read has failed, with the first reason. It returns nil if none has.
func (s *answerSheet) failure(requests []*pawlv1.NotesRequest) error {
	const maxNames = 3
	failed := slices.DeleteFunc(slices.Clone(requests), func(request *pawlv1.NotesRequest) bool {
		return s.get(request).GetError() == ""
	})
	if len(failed) == 0 {
		return nil
	}
	var names []string
	for _, request := range failed {
		names = append(names, request.GetName())
	}
	return fmt.Errorf("%s: %s", text.List(names, maxNames), s.get(failed[0]).GetError())
}
