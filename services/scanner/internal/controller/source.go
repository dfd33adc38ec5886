package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/fetch"
)

const (
	scanTimeout = 5 * time.Minute
	maxBackOff  = 30 * time.Minute
	// siblingWait is how long a first scan waits to learn what other repositories need of the source.
	siblingWait = 2 * time.Second
)

// order is what all repositories together ask of one source.
type order struct {
	need *pawlv1.SourceNeed
	// urgent is the latest sweep that does not wait for a back-off.
	urgent  uint64
	digests []*pawlv1.DigestRequest
}

// scanSource brings a source's catalogs up to what the whole fleet needs of it.
func (s *scanner) scanSource(ctx context.Context, id string) error {
	before, revision, err := bus.Sources.GetRevision(ctx, s.Bus, id)
	if err != nil {
		return err
	}
	if before == nil {
		s.awaitInventories(ctx)
	}
	order, err := s.orderFor(ctx, id)
	if err != nil || order.need.GetSource() == nil {
		return err
	}
	telemetry.Note(ctx, attribute.String("source", order.need.GetSource().GetAddress()))
	previous, err := bus.GetBlob[*pawlv1.Catalogs](ctx, s.Bus, before.GetCatalogsBlob())
	if err != nil && !errors.Is(err, bus.ErrNoBlob) {
		return err
	}
	if url := s.fetcher.URL(order.need.GetSource()); previous == nil {
		previous = s.disk.Load(url)
	}
	head := cmp.Or(proto.CloneOf(before), &pawlv1.SourceHead{})
	current := s.refresh(ctx, order, head, previous)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if current != nil {
		head.CatalogsBlob, err = s.Bus.PutBlob(ctx, current)
		if err != nil {
			return err
		}
	}
	if current != previous && head.GetCatalogsBlob() != before.GetCatalogsBlob() {
		if err := s.disk.Save(current); err != nil {
			s.Log.WarnContext(ctx, "cannot cache a catalog", "error", err)
		}
	}
	if proto.Equal(head, before) {
		return nil
	}
	_, err = bus.Sources.Swap(ctx, s.Bus, id, head, revision)
	return err
}

func (s *scanner) awaitInventories(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, siblingWait)
	defer cancel()
	_ = s.view.Await(ctx, func() bool { // a slow repository only costs a second scan
		return !slices.ContainsFunc(s.targets, func(t config.Target) bool { return bus.Inventories.In(s.view, t.Repository.GetId()) == nil })
	})
}

func (s *scanner) orderFor(ctx context.Context, id string) (order, error) {
	o := order{need: &pawlv1.SourceNeed{}}
	for _, target := range s.targets {
		head, err := bus.Inventories.Get(ctx, s.Bus, target.Repository.GetId())
		if err != nil {
			return o, err
		}
		for _, need := range head.GetNeeds() {
			if need.GetSource().GetId() != id {
				continue
			}
			demand, err := bus.RequestedScans.Get(ctx, s.Bus, target.Repository.GetId())
			if err != nil {
				return o, err
			}
			o.need.Source, o.need.Sweep = cmp.Or(o.need.GetSource(), need.GetSource()), max(o.need.GetSweep(), need.GetSweep())
			o.need.Charts = lists.Set(append(o.need.Charts, need.GetCharts()...))
			// A webhook that names the source is a sign that it is back. The fetcher still keeps any Retry-After.
			o.urgent = max(o.urgent, head.GetForced(), demand.GetSources()[id])
		}
	}
	if o.need.GetSource().GetKind() != pawlv1.SourceKind_SOURCE_KIND_OCI {
		return o, nil
	}
	for _, asker := range lists.Set(append(bus.FetchRequests.IDs(s.view), lists.Map(s.targets, func(t config.Target) string { return t.Repository.GetId() })...)) {
		wants, err := bus.FetchRequests.Get(ctx, s.Bus, asker)
		if err != nil {
			return o, err
		}
		for _, want := range wants.GetDigests() {
			if want.GetSourceId() == id {
				o.digests = append(o.digests, want)
			}
		}
	}
	return o, nil
}

// refresh updates head, and returns the best catalogs there are: after a failure, the previous ones.
func (s *scanner) refresh(ctx context.Context, o order, head *pawlv1.SourceHead, previous *pawlv1.Catalogs) *pawlv1.Catalogs {
	ctx, cancel := context.WithTimeoutCause(ctx, scanTimeout, fmt.Errorf("the scan did not end within %s", scanTimeout))
	defer cancel()
	current := previous
	if !source.Answers(head, o.need) {
		backingOff := s.Clock.Now().Before(head.GetRetryAt().AsTime()) && o.urgent <= head.GetSweep()
		head.Source, head.Sweep, head.Charts = o.need.GetSource(), max(head.GetSweep(), o.need.GetSweep()), o.need.GetCharts()
		if !backingOff {
			current = s.list(ctx, head, previous)
		}
	}
	if head.GetError() != "" {
		return current
	}
	return s.inspect(ctx, current, o.digests)
}

func (s *scanner) list(ctx context.Context, head *pawlv1.SourceHead, previous *pawlv1.Catalogs) *pawlv1.Catalogs {
	started := s.Clock.Now()
	names := catalog.Names(previous, head.GetCharts())
	listing, err := s.fetcher.List(ctx, head.GetSource(), names, previous)
	s.countScan(ctx, listing, err)
	if err != nil {
		s.recordFailure(ctx, head, err, started)
		return previous
	}
	if head.GetError() != "" {
		s.Log.InfoContext(ctx, "the source answers again", "source", head.GetSource().GetAddress())
	}
	head.Error = ""
	head.Failures = 0
	head.RetryAt = nil
	head.LastSuccess = timestamppb.New(s.Clock.Now())
	if listing == nil {
		return previous
	}
	catalog.Merge(listing, previous, names, s.Clock.Now())
	return listing
}

func (s *scanner) recordFailure(ctx context.Context, head *pawlv1.SourceHead, err error, started time.Time) {
	message := text.Line(err.Error())
	if message != head.GetError() && !errors.Is(ctx.Err(), context.Canceled) {
		s.Log.WarnContext(ctx, "cannot scan a source", "source", head.GetSource().GetAddress(), "error", message)
	}
	head.Error = message
	head.Failures++
	// One failure skips no sweep, two skip one, three skip three, and so on.
	interval := s.Config.Interval.Std()
	retryAt := started.Add(httpclient.BackOff(int(head.GetFailures()), interval, max(interval, maxBackOff)) - interval/2)
	if limited, ok := errors.AsType[*fetch.RateLimitedError](err); ok {
		retryAt = limited.Until
	}
	head.RetryAt = timestamppb.New(retryAt)
}

// forgetSources keeps one that nothing needs for a month, so that a release that comes back finds its first-seen times.
func (s *scanner) forgetSources(ctx context.Context) error {
	const kept = 30 * 24 * time.Hour
	needed := map[string]bool{}
	for _, id := range bus.Inventories.IDs(s.view) {
		for _, need := range bus.Inventories.In(s.view, id).GetNeeds() {
			needed[need.GetSource().GetId()] = true
		}
	}
	for _, id := range bus.Sources.IDs(s.view) {
		if !needed[id] && s.Clock.Since(bus.Sources.In(s.view, id).GetLastSuccess().AsTime()) > kept {
			if err := bus.Sources.Delete(ctx, s.Bus, id, 0); err != nil {
				return err
			}
		}
	}
	return nil
}
