package bus

import (
	"cmp"
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/logging"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// FailingJobs has the work that has failed and not succeeded since, by the name of its lease. Any service writes it.
var FailingJobs = Table[*pawlv1.Trouble]{"trouble."}

const (
	attemptsToPark = 6
	maxRest        = time.Hour
	// troubleLifetime ends the record of work that nobody asks for any more.
	troubleLifetime = 24 * time.Hour
	// outageLeases is how long failures of the bus are excused. Past that it is no election, but a right or a limit that this work runs into.
	outageLeases = 20
)

var (
	errParked   = errors.New("it is parked")
	errDiedAtIt = errors.New("its process ended while it was at it, maybe for lack of memory")
)

// Parked returns the work that has been given up on for now.
func Parked(view *View) (parked []*pawlv1.Trouble) {
	for _, id := range FailingJobs.IDs(view) {
		if trouble := FailingJobs.In(view, id); trouble.GetParkedUntil() != nil {
			parked = append(parked, trouble)
		}
	}
	return parked
}

// Unpark lets all parked work be tried again at once.
func (b *Bus) Unpark(ctx context.Context, view *View) error {
	var errs []error
	for _, trouble := range Parked(view) {
		errs = append(errs, FailingJobs.Delete(ctx, b, trouble.GetWork(), 0))
	}
	return errors.Join(errs...)
}

// attempt runs work unless it is parked. Work that has failed before, or may have, is counted as failed before it
// starts, as a process that it kills cannot count. It returns errParked if the message is not to come again.
func (b *Bus) attempt(ctx context.Context, name string, isRepeat bool, work func(context.Context) error) error {
	trouble, err := FailingJobs.Get(ctx, b, name)
	switch {
	case err != nil:
		return err
	case time.Now().Before(trouble.GetParkedUntil().AsTime()):
		return errParked
	case trouble != nil || isRepeat:
		trouble, err = b.noteTrouble(ctx, name, errDiedAtIt, 1)
		if err != nil {
			return err
		}
	}
	failure := logging.CatchPanic(ctx, b.options.Log, work)
	switch {
	case trouble == nil:
		return failure
	case failure == nil || errors.Is(failure, ErrLater):
		return cmp.Or(FailingJobs.Delete(ctx, b, name, 0), failure)
	case ctx.Err() != nil:
		return failure
	}
	trouble, _ = b.noteTrouble(ctx, name, failure, 0)
	if trouble.GetParkedUntil() != nil {
		b.options.Log.ErrorContext(ctx, "parked; it is tried again later, or at pawl scan", "work", name, "error", failure)
		return errParked
	}
	return failure
}

// noteTrouble takes an attempt back if the bus is to blame. It goes by real time, like the server's redeliveries.
func (b *Bus) noteTrouble(ctx context.Context, name string, why error, attempts int32) (*pawlv1.Trouble, error) {
	return FailingJobs.Update(ctx, b, name, func(t *pawlv1.Trouble) {
		now := time.Now()
		t.Work, t.Error, t.Attempts = name, text.Cut(text.Line(why.Error()), 500), t.GetAttempts()+attempts
		t.Since = cmp.Or(t.GetSince(), timestamppb.New(now))
		t.Last = timestamppb.New(now)
		if isOutage(why) && now.Sub(t.GetSince().AsTime()) < outageLeases*b.options.LeaseTTL {
			t.Attempts = max(t.GetAttempts()-1, 0)
			t.ParkedUntil = nil
		} else if beyond := t.GetAttempts() - attemptsToPark; beyond >= 0 {
			t.ParkedUntil = timestamppb.New(now.Add(min(3*b.options.LeaseTTL<<min(beyond, 16), maxRest)))
		}
	})
}
