package bus

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/redact"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// AllRepositories is the id under which a FailureTable has the failures that belong to no single repository.
const AllRepositories = "all"

const (
	// optionalFailureLifetime is how long a failure is shown after its last attempt. A call that is no longer needed,
	// such as a comment on a pull request that has since been closed, never succeeds.
	optionalFailureLifetime = 24 * time.Hour
	// lastAttemptPrecision keeps a failure that repeats from rewriting its record each time.
	lastAttemptPrecision     = time.Hour
	maxOptionalFailures      = 20
	maxOptionalFailureLength = 500
)

// FailureTable has one service's failing optional calls: the calls that no update depends on.
type FailureTable struct {
	Table[*pawlv1.OptionalFailures]
}

// Record notes how an optional call has ended. An error is shown to people until the same subject is recorded with nil.
// The subject names what the call is for, as in "the comment on #12". Record logs its own errors, because they must
// not fail the caller's work.
func (t FailureTable) Record(ctx context.Context, b *Bus, repositoryID, subject string, callErr error) {
	if ctx.Err() != nil {
		return
	}
	now := time.Now()
	subject = failureText(subject)
	var isNew bool
	_, err := t.Update(ctx, b, repositoryID, func(record *pawlv1.OptionalFailures) {
		var previous *pawlv1.OptionalFailure
		record.Failures, previous = takeFailure(currentFailures(record, now), subject)
		isNew = callErr != nil && previous == nil
		if callErr != nil {
			record.Failures = addFailure(record.GetFailures(), repeatFailure(previous, subject, callErr, now))
		}
	})
	if isNew {
		b.options.Log.WarnContext(ctx, "an optional call fails", "for", subject, "error", failureText(callErr.Error()))
	}
	if err != nil && ctx.Err() == nil {
		b.options.Log.WarnContext(ctx, "cannot record the result of an optional call", "for", subject, "error", err)
	}
}

func failureText(raw string) string {
	return text.Cut(text.Line(redact.Text(raw)), maxOptionalFailureLength)
}

// currentFailures returns a new slice with the failures that have not expired.
func currentFailures(record *pawlv1.OptionalFailures, now time.Time) []*pawlv1.OptionalFailure {
	return slices.DeleteFunc(slices.Clone(record.GetFailures()), func(failure *pawlv1.OptionalFailure) bool {
		return now.Sub(failure.GetLast().AsTime()) > optionalFailureLifetime+lastAttemptPrecision
	})
}

// takeFailure removes the failure with that subject. taken is nil if there is none.
func takeFailure(
	failures []*pawlv1.OptionalFailure, subject string,
) (rest []*pawlv1.OptionalFailure, taken *pawlv1.OptionalFailure) {
	i := slices.IndexFunc(failures, func(f *pawlv1.OptionalFailure) bool { return f.GetSubject() == subject })
	if i < 0 {
		return failures, nil
	}
	taken = failures[i]
	return slices.Delete(failures, i, i+1), taken
}

// repeatFailure returns the failure that follows previous, which may be nil.
func repeatFailure(previous *pawlv1.OptionalFailure, subject string, err error, now time.Time) *pawlv1.OptionalFailure {
	failure := &pawlv1.OptionalFailure{
		Subject: subject,
		Error:   failureText(err.Error()),
		Since:   cmp.Or(previous.GetSince(), timestamppb.New(now)),
		Last:    previous.GetLast(),
	}
	if previous == nil || now.Sub(previous.GetLast().AsTime()) >= lastAttemptPrecision {
		failure.Last = timestamppb.New(now)
	}
	return failure
}

// addFailure adds a failure to a list. If the list is full, the failure that was tried longest ago makes room.
func addFailure(failures []*pawlv1.OptionalFailure, failure *pawlv1.OptionalFailure) []*pawlv1.OptionalFailure {
	slices.SortStableFunc(failures, func(a, b *pawlv1.OptionalFailure) int {
		return b.GetLast().AsTime().Compare(a.GetLast().AsTime())
	})
	failures = failures[:min(len(failures), maxOptionalFailures-1)]
	failures = append(failures, failure)
	slices.SortFunc(failures, func(a, b *pawlv1.OptionalFailure) int {
		return cmp.Compare(a.GetSubject(), b.GetSubject())
	})
	return failures
}

// ListOptionalFailures returns the optional calls of all services that are failing for a repository.
func ListOptionalFailures(ctx context.Context, b *Bus, repositoryID string) ([]*pawlv1.OptionalFailure, error) {
	var failures []*pawlv1.OptionalFailure
	for _, table := range []FailureTable{OptionalWrites, OptionalReads} {
		for _, id := range []string{repositoryID, AllRepositories} {
			record, err := table.Get(ctx, b, id)
			if err != nil {
				return nil, err
			}
			failures = append(failures, currentFailures(record, time.Now())...)
		}
	}
	return failures, nil
}

// OptionalFailuresInView returns the failing optional calls that are recorded under exactly this id.
func OptionalFailuresInView(view *View, id string) []*pawlv1.OptionalFailure {
	now := time.Now()
	writes := currentFailures(OptionalWrites.FromView(view, id), now)
	return append(writes, currentFailures(OptionalReads.FromView(view, id), now)...)
}
