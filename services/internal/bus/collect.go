package bus

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pawl-dev/pawl/internal/lists"
)

// collectEvery is well below blobGrace.
const collectEvery = 10 * time.Minute

// Collect keeps clearing away what nothing needs. It is the keeper's work, as the right to purge cannot be cut to some keys.
func (b *Bus) Collect(ctx context.Context) error {
	for unused := map[string]time.Time{}; pause(ctx, collectEvery); {
		if err := b.collect(ctx, unused, time.Now()); err != nil {
			return err
		}
	}
	return nil
}

// collect reads the state afresh, as a view that had fallen behind would cost blobs that are in use.
func (b *Bus) collect(ctx context.Context, unused map[string]time.Time, now time.Time) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	view, err := b.Watch(ctx)
	if err != nil {
		return err
	}
	return errors.Join(b.collectBlobs(ctx, liveBlobs(view), unused, now), b.tidy(ctx, view, now))
}

// tidy drops old troubles, and the markers that deleted records leave behind.
func (b *Bus) tidy(ctx context.Context, view *View, now time.Time) error {
	for _, id := range FailingJobs.IDs(view) {
		if now.Sub(FailingJobs.In(view, id).GetLast().AsTime()) > troubleLifetime {
			if err := FailingJobs.Delete(ctx, b, id, 0); err != nil {
				return err
			}
		}
	}
	return b.purgeMarkers(ctx, now.Add(-blobGrace))
}

func (b *Bus) purgeMarkers(ctx context.Context, before time.Time) error {
	entries, err := listEntries(ctx, b.state)
	if err != nil {
		return err
	}
	return b.purgeRecords(ctx, slices.DeleteFunc(entries, func(entry jetstream.KeyValueEntry) bool {
		return entry.Operation() == jetstream.KeyValuePut || !entry.Created().Before(before)
	}))
}

// purgeRecords names each entry's place in the stream. The client's own purge would take a record that is
// stored meanwhile.
func (b *Bus) purgeRecords(ctx context.Context, entries []jetstream.KeyValueEntry) error {
	stream, err := b.js.Stream(ctx, StateStream)
	if err != nil {
		return err
	}
	subjects := lists.Map(entries, func(entry jetstream.KeyValueEntry) string { return StateSubject(entry.Key()) })
	if err := b.options.WriteLog.Forget(subjects); err != nil {
		return err
	}
	for i, entry := range entries {
		err := stream.Purge(ctx, jetstream.WithPurgeSubject(subjects[i]), jetstream.WithPurgeSequence(entry.Revision()+1))
		if err != nil {
			return err
		}
	}
	return nil
}

// collectBlobs deletes those that have been neither pointed to nor stored for a while.
// unused says when each was first found without a pointer, and is brought up to date.
func (b *Bus) collectBlobs(ctx context.Context, live map[string]bool, unused map[string]time.Time, now time.Time) error {
	stream, err := b.js.Stream(ctx, "KV_"+blobBucket)
	if err != nil {
		return fmt.Errorf("listing blobs: %w", err)
	}
	// Whatever is stored again from here on is beyond the purges.
	end := stream.CachedInfo().State.LastSeq + 1
	entries, err := listEntries(ctx, b.blobs)
	if err != nil {
		return fmt.Errorf("listing blobs: %w", err)
	}
	stored := map[string]time.Time{}
	for _, entry := range entries {
		id, _, _ := strings.Cut(entry.Key(), ".")
		stored[id] = entry.Created()
	}
	delete(stored, controlsCopyID)
	maps.DeleteFunc(unused, func(id string, _ time.Time) bool { return live[id] || stored[id].IsZero() })
	for id, last := range stored {
		if !live[id] && unused[id].IsZero() {
			unused[id] = now
		}
		if live[id] || now.Sub(last) < blobGrace || now.Sub(unused[id]) < blobGrace {
			continue
		}
		if err := stream.Purge(ctx, jetstream.WithPurgeSubject("$KV."+blobBucket+"."+id+".*"), jetstream.WithPurgeSequence(end)); err != nil {
			return fmt.Errorf("deleting a blob: %w", err)
		}
	}
	return nil
}

// listEntries returns a bucket's keys without their values, oldest first.
func listEntries(ctx context.Context, bucket jetstream.KeyValue) ([]jetstream.KeyValueEntry, error) {
	return readEntries(ctx, bucket, jetstream.MetaOnly())
}

func readEntries(ctx context.Context, kv jetstream.KeyValue, with jetstream.WatchOpt) ([]jetstream.KeyValueEntry, error) {
	var entries []jetstream.KeyValueEntry
	watcher, err := kv.WatchAll(ctx, with)
	if err != nil {
		return nil, err
	}
	defer func() { _ = watcher.Stop() }()
	for entry := range watcher.Updates() {
		if entry == nil {
			return entries, nil
		}
		entries = append(entries, entry)
	}
	return nil, errors.New("the listing ended early")
}

func liveBlobs(view *View) map[string]bool {
	live := map[string]bool{}
	for _, id := range Inventories.IDs(view) {
		head := Inventories.In(view, id)
		live[head.GetInventoryBlob()] = true
		live[head.GetBranchLogBlob()] = true
		for _, chart := range head.GetChartBlobs() {
			live[chart] = true
		}
	}
	for _, id := range Sources.IDs(view) {
		live[Sources.In(view, id).GetCatalogsBlob()] = true
	}
	for _, id := range Archives.IDs(view) {
		live[Archives.In(view, id).GetArchiveBlob()] = true
	}
	for _, id := range FetchRequests.IDs(view) {
		live[FetchRequests.In(view, id).GetHistoryBlob()] = true
		live[FetchRequests.In(view, id).GetPinnedBlob()] = true
	}
	for _, id := range Histories.IDs(view) {
		live[Histories.In(view, id).GetHistoryBlob()] = true
	}
	for _, id := range Observations.IDs(view) {
		head := Observations.In(view, id)
		live[head.GetContentsBlob()], live[head.GetLedgerBlob()], live[head.GetUpkeepBlob()] = true, true, true
	}
	for _, id := range Rounds.IDs(view) {
		round := Rounds.In(view, id)
		live[round.GetJudgementBlob()], live[round.GetChangeBlob()], live[round.GetProposalsBlob()] = true, true, true
	}
	for _, id := range PullRequests.IDs(view) {
		head := PullRequests.In(view, id)
		live[head.GetListingBlob()], live[head.GetKnownBlob()], live[head.GetReconciliation().GetDeedsBlob()] = true, true, true
	}
	for _, id := range Patches.IDs(view) {
		for _, round := range Patches.In(view, id).GetRounds() {
			live[round.GetChangeBlob()] = true
		}
	}
	for _, id := range Outcomes.IDs(view) {
		outcome := Outcomes.In(view, id)
		live[outcome.GetCommitsBlob()], live[outcome.GetRound().GetJudgementBlob()] = true, true
		live[outcome.GetRound().GetChangeBlob()] = true
	}
	return live
}
