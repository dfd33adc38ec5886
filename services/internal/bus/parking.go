package bus

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/logging"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/retry"
)

// FailingJobs has a record for each job, or work under a lease, that has failed and not succeeded since. It is keyed
// by the name of the lease. Unlike the other tables, it is written by every service.
//
// Work that has failed attemptsToPark times is parked: it is not run again until its record's ParkedUntil.
var FailingJobs = Table[*pawlv1.Trouble]{prefix: "trouble."}

const (
	attemptsToPark = 6
	maxParkingTime = time.Hour
	// failingJobLifetime is how long after its last failure a record is kept. It removes the records of work that is
	// never requested again.
	failingJobLifetime = 24 * time.Hour
	// excusedOutageTTLs is how long, in multiples of LeaseTTL, errors of the bus do not count against the work. An
	// error that lasts longer is not caused by an election, but by a permission or a limit that the work runs into.
	excusedOutageTTLs = 20
	maxErrorLength    = 500
)

// The values of recordFailure's addedAttempts.
const (
	newAttempt     = 1
	countedAttempt = 0
)

var (
	errParked      = errors.New("the work is parked")
	errProcessDied = errors.New("the process ended while it was doing this work, maybe for lack of memory")
)

// ParkedJobs returns the records of the work that has been parked.
func ParkedJobs(view *View) []*pawlv1.Trouble {
	var parked []*pawlv1.Trouble
	for _, id := range FailingJobs.IDs(view) {
		if failing := FailingJobs.FromView(view, id); failing.GetParkedUntil() != nil {
			parked = append(parked, failing)
		}
	}
	return parked
}

// Unpark lets all parked work be tried again at once.
func (b *Bus) Unpark(ctx context.Context, view *View) error {
	var errs []error
	for _, failing := range ParkedJobs(view) {
		errs = append(errs, FailingJobs.Delete(ctx, b, failing.GetWork(), anyRevision))
	}
	return errors.Join(errs...)
}

// isParked reports whether the work of a record must not run yet. The record may be nil.
func isParked(failing *pawlv1.Trouble) bool {
	return time.Now().Before(failing.GetParkedUntil().AsTime())
}

// attemptJob runs a job's work unless the job is parked. It returns errParked if the job must not be delivered again.
//
// If the job has failed before, or may have, the attempt is recorded as failed before it starts, because a process
// that the work crashes cannot record anything. A job's first attempt writes no record.
func (b *Bus) attemptJob(ctx context.Context, name string, mayHaveFailed bool, work func(context.Context) error) error {
	failing, err := FailingJobs.Get(ctx, b, name)
	if err != nil {
		return err
	}
	if isParked(failing) {
		return errParked
	}
	if failing == nil && !mayHaveFailed {
		return logging.CatchPanic(ctx, b.options.Log, work)
	}

	if _, err := b.recordFailure(ctx, name, errProcessDied, newAttempt); err != nil {
		return err
	}
	workErr := logging.CatchPanic(ctx, b.options.Log, work)
	if workErr == nil || errors.Is(workErr, ErrPostponed) {
		if err := FailingJobs.Delete(ctx, b, name, anyRevision); err != nil {
			return err
		}
		return workErr
	}
	if ctx.Err() != nil {
		return workErr
	}
	// The attempt is already counted, so an error here loses only the cause.
	failing, _ = b.recordFailure(ctx, name, workErr, countedAttempt)
	if failing.GetParkedUntil() != nil {
		b.options.Log.ErrorContext(ctx, "work that keeps failing is parked; it is tried again later, or at pawl scan",
			"work", name, "error", workErr)
		return errParked
	}
	return workErr
}

// recordFailure stores the cause of a failure, and parks the work if it has failed too often. If the bus is to blame,
// the attempt is not counted. It uses real time, as the NATS server's redeliveries do.
func (b *Bus) recordFailure(
	ctx context.Context, name string, cause error, addedAttempts int32,
) (*pawlv1.Trouble, error) {
	return FailingJobs.Update(ctx, b, name, func(failing *pawlv1.Trouble) {
		now := time.Now()
		failing.Work = name
		failing.Error = text.Cut(text.Line(cause.Error()), maxErrorLength)
		failing.Attempts += addedAttempts
		failing.Last = timestamppb.New(now)
		if failing.GetSince() == nil {
			failing.Since = timestamppb.New(now)
		}
		failingFor := now.Sub(failing.GetSince().AsTime())
		switch {
		case isOutage(cause) && failingFor < excusedOutageTTLs*b.options.LeaseTTL:
			failing.Attempts = max(failing.GetAttempts()-1, 0)
			failing.ParkedUntil = nil
		case failing.GetAttempts() >= attemptsToPark:
			failing.ParkedUntil = timestamppb.New(now.Add(b.parkingTime(failing.GetAttempts())))
		}
	})
}

// parkingTime returns how long to park work after that many failed attempts. The time doubles with each attempt
// beyond attemptsToPark.
func (b *Bus) parkingTime(attempts int32) time.Duration {
	return retry.BackOff(int(attempts)-attemptsToPark+1, 3*b.options.LeaseTTL, maxParkingTime)
}
