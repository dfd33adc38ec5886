// Package catalog scans chart repositories and registries into catalogs of versions, and carries what is known of each
// version from one scan to the next.
package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jonboulle/clockwork"
	"go.opentelemetry.io/otel/attribute"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/retry"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/fetch"
)

const (
	scanTimeout = 5 * time.Minute
	maxBackOff  = 30 * time.Minute
	// unusedLifetime is how long a source that nothing needs stays on the bus, so that a release that comes back finds
	// its first-seen times.
	unusedLifetime = 30 * 24 * time.Hour
)

// Scanner serves the bus.ScanSource queue: it keeps each source's head and catalogs up to date.
type Scanner struct {
	Bus     *bus.Bus
	View    *bus.View
	Fetcher *fetch.Fetcher
	Disk    Disk
	// RepositoryIDs are the configured repositories, whose inventories say what to scan.
	RepositoryIDs []string
	// Interval is the time between scheduled scan generations. A failing source backs off in multiples of it.
	Interval  time.Duration
	Clock     clockwork.Clock
	Log       *slog.Logger
	Telemetry telemetry.Scope
}

// Scan brings a source's catalogs up to what all the repositories need. If the source fails, its head gets the error
// and keeps the last good catalogs.
func (s *Scanner) Scan(ctx context.Context, sourceID string) error {
	stored, revision, err := bus.Sources.GetRevision(ctx, s.Bus, sourceID)
	if err != nil {
		return err
	}
	if stored == nil {
		s.awaitInventories(ctx)
	}
	request, err := s.collectRequest(ctx, sourceID)
	if err != nil {
		return err
	}
	from := request.need.GetSource()
	if from == nil {
		return nil // no repository needs the source any more
	}
	telemetry.SetAttributes(ctx, attribute.String("source", from.GetAddress()))
	previous, err := bus.GetBlob[*pawlv1.Catalogs](ctx, s.Bus, stored.GetCatalogsBlob())
	if err != nil && !errors.Is(err, bus.ErrNoBlob) {
		return err
	}
	if previous == nil {
		previous = s.Disk.Load(s.Fetcher.URL(from))
	}

	head := cmp.Or(proto.CloneOf(stored), &pawlv1.SourceHead{})
	current := s.refresh(ctx, request, head, previous)
	if ctx.Err() != nil {
		return ctx.Err()
	}

	if current != nil {
		head.CatalogsBlob, err = s.Bus.PutBlob(ctx, current)
		if err != nil {
			return err
		}
	}
	if current != previous && head.GetCatalogsBlob() != stored.GetCatalogsBlob() {
		if err := s.Disk.Save(current); err != nil {
			s.Log.WarnContext(ctx, "cannot cache a catalog", "error", err)
		}
	}
	if proto.Equal(head, stored) {
		return nil
	}
	_, err = bus.Sources.Swap(ctx, s.Bus, sourceID, head, revision)
	return err
}

// refresh updates head, and returns the best catalogs that are known. After a failure those are the previous catalogs.
func (s *Scanner) refresh(
	ctx context.Context, request scanRequest, head *pawlv1.SourceHead, previous *pawlv1.Catalogs,
) *pawlv1.Catalogs {
	ctx, cancel := context.WithTimeoutCause(ctx, scanTimeout, fmt.Errorf("the scan did not end within %s", scanTimeout))
	defer cancel()
	current := previous
	if !source.Satisfies(head, request.need) {
		isBackingOff := s.Clock.Now().Before(head.GetRetryAt().AsTime())
		isUrgent := request.urgentGeneration > head.GetSweep()
		head.Source = request.need.GetSource()
		head.Sweep = max(head.GetSweep(), request.need.GetSweep())
		head.Charts = request.need.GetCharts()
		if isUrgent || !isBackingOff {
			current = s.listVersions(ctx, head, previous)
		}
	}
	if head.GetError() != "" {
		return current
	}
	return s.inspectTags(ctx, current, request.digests)
}

// listVersions asks the source for its versions, and records the success or failure in head.
func (s *Scanner) listVersions(
	ctx context.Context, head *pawlv1.SourceHead, previous *pawlv1.Catalogs,
) *pawlv1.Catalogs {
	started := s.Clock.Now()
	names := Names(previous, head.GetCharts())
	listing, err := s.Fetcher.List(ctx, head.GetSource(), names, previous)
	s.countScan(ctx, listing, err)
	if err != nil {
		s.recordFailure(ctx, head, err, started)
		return previous
	}
	s.recordSuccess(ctx, head)
	if listing == nil {
		return previous // the source says that nothing has changed
	}
	Merge(listing, previous, names, s.Clock.Now())
	return listing
}

// countScan adds the result of Fetcher.List to the metrics and the trace.
func (s *Scanner) countScan(ctx context.Context, listing *pawlv1.Catalogs, err error) {
	result := "read"
	if err != nil {
		result = "failed"
		telemetry.MarkFailed(ctx, err.Error())
	} else if listing == nil {
		result = "unchanged"
	}
	s.Telemetry.Add(ctx, telemetry.SourceScans, 1, telemetry.Result.String(result))
}

func (s *Scanner) recordSuccess(ctx context.Context, head *pawlv1.SourceHead) {
	if head.GetError() != "" {
		s.Log.InfoContext(ctx, "the source answers again", "source", head.GetSource().GetAddress())
	}
	head.Error = ""
	head.Failures = 0
	head.RetryAt = nil
	head.LastSuccess = timestamppb.New(s.Clock.Now())
}

func (s *Scanner) recordFailure(ctx context.Context, head *pawlv1.SourceHead, err error, started time.Time) {
	message := text.Line(err.Error())
	if message != head.GetError() && !errors.Is(ctx.Err(), context.Canceled) {
		s.Log.WarnContext(ctx, "cannot scan a source", "source", head.GetSource().GetAddress(), "error", message)
	}
	head.Error = message
	head.Failures++
	// One failure skips no scheduled generation, two failures skip one, three skip three, and so on. The back-off ends
	// halfway between two generations, so that jitter does not change the count.
	backOff := retry.BackOff(int(head.GetFailures()), s.Interval, max(s.Interval, maxBackOff))
	retryAt := started.Add(backOff - s.Interval/2)
	if limited, ok := errors.AsType[*fetch.RateLimitedError](err); ok {
		retryAt = limited.Until
	}
	head.RetryAt = timestamppb.New(retryAt)
}

// Prune deletes the head of each source that no inventory needs, and whose last good scan is a month old.
func (s *Scanner) Prune(ctx context.Context) error {
	isNeeded := map[string]bool{}
	for _, id := range bus.Inventories.IDs(s.View) {
		for _, need := range bus.Inventories.FromView(s.View, id).GetNeeds() {
			isNeeded[need.GetSource().GetId()] = true
		}
	}
	for _, id := range bus.Sources.IDs(s.View) {
		if isNeeded[id] || s.Clock.Since(bus.Sources.FromView(s.View, id).GetLastSuccess().AsTime()) <= unusedLifetime {
			continue
		}
		if err := bus.Sources.Delete(ctx, s.Bus, id, 0); err != nil {
			return err
		}
	}
	return nil
}
