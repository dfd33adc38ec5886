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

// collectionInterval is the time between garbage collections. It must be well below blobGrace.
const collectionInterval = 5 * time.Minute

// CollectGarbage periodically deletes unused blobs, old records of failing jobs and old delete markers, until
// ctx ends or a collection fails. Only the store's owner runs it, because NATS cannot limit the
// permission to purge to some keys.
func (b *Bus) CollectGarbage(ctx context.Context) error {
	unusedSince := map[string]time.Time{}
	for {
		if !sleep(ctx, collectionInterval) {
			return nil
		}
		if err := b.collectOnce(ctx, unusedSince, time.Now()); err != nil {
			return err
		}
	}
}

// collectOnce runs one garbage collection. It opens a new view, because a view that had fallen behind would make it
// delete blobs that are in use.
func (b *Bus) collectOnce(ctx context.Context, unusedSince map[string]time.Time, now time.Time) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	view, err := b.Watch(ctx)
	if err != nil {
		return err
	}
	inUse, err := b.referencedParts(ctx, view)
	if err != nil {
		return err
	}
	maps.Copy(inUse, referencedBlobs(view))
	blobsErr := b.collectBlobs(ctx, inUse, unusedSince, now)
	recordsErr := b.collectRecords(ctx, view, now)
	return errors.Join(blobsErr, recordsErr)
}

// collectRecords deletes old records of failing jobs, and the markers that deleted records leave behind.
func (b *Bus) collectRecords(ctx context.Context, view *View, now time.Time) error {
	for _, id := range FailingJobs.IDs(view) {
		lastFailure := FailingJobs.FromView(view, id).GetLast().AsTime()
		if now.Sub(lastFailure) <= failingJobLifetime {
			continue
		}
		if err := FailingJobs.Delete(ctx, b, id, anyRevision); err != nil {
			return err
		}
	}
	return b.purgeDeleteMarkers(ctx, now.Add(-blobGrace))
}

func (b *Bus) purgeDeleteMarkers(ctx context.Context, before time.Time) error {
	entries, err := listEntries(ctx, b.state)
	if err != nil {
		return err
	}
	var markers []jetstream.KeyValueEntry
	for _, entry := range entries {
		if entry.Operation() != jetstream.KeyValuePut && entry.Created().Before(before) {
			markers = append(markers, entry)
		}
	}
	return b.purgeRecords(ctx, markers)
}

// purgeRecords removes entries from the state's stream. It purges each key only up to the entry's revision, because
// the NATS client's own purge would also remove a record that was stored in the meantime.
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
		if err := purgeBelow(ctx, stream, subjects[i], entry.Revision()+1); err != nil {
			return err
		}
	}
	return nil
}

// collectBlobs deletes the blobs that have been neither referenced nor stored again for blobGrace.
// unusedSince holds the time at which each blob was first found unreferenced, and collectBlobs updates it.
func (b *Bus) collectBlobs(
	ctx context.Context, referenced map[string]bool, unusedSince map[string]time.Time, now time.Time,
) error {
	stream, err := b.js.Stream(ctx, BlobStream)
	if err != nil {
		return fmt.Errorf("listing blobs: %w", err)
	}
	// The purges stop at this sequence number, so they spare a blob that is stored again during the collection.
	end := stream.CachedInfo().State.LastSeq + 1
	storedAt, err := b.listBlobs(ctx)
	if err != nil {
		return fmt.Errorf("listing blobs: %w", err)
	}
	maps.DeleteFunc(unusedSince, func(id string, _ time.Time) bool { return referenced[id] || storedAt[id].IsZero() })
	// NATS loads a whole file to delete a message in it. In the order of storing, it needs one file at a time.
	oldestFirst := func(a, b string) int { return storedAt[a].Compare(storedAt[b]) }
	for _, id := range slices.SortedFunc(maps.Keys(storedAt), oldestFirst) {
		if referenced[id] {
			continue
		}
		if unusedSince[id].IsZero() {
			unusedSince[id] = now
		}
		if now.Sub(storedAt[id]) < blobGrace || now.Sub(unusedSince[id]) < blobGrace {
			continue
		}
		if err := purgeBelow(ctx, stream, bucketSubject(blobBucket, id+".*"), end); err != nil {
			return fmt.Errorf("deleting a blob: %w", err)
		}
	}
	return nil
}

// listBlobs returns the time of the latest write to each blob, by id.
func (b *Bus) listBlobs(ctx context.Context) (map[string]time.Time, error) {
	keys, err := b.listBlobKeys(ctx)
	if err != nil {
		return nil, err
	}
	storedAt := map[string]time.Time{}
	for key, writtenAt := range keys {
		id, _, _ := strings.Cut(key, ".")
		if writtenAt.After(storedAt[id]) {
			storedAt[id] = writtenAt
		}
	}
	delete(storedAt, controlsCopyID)
	return storedAt, nil
}

// purgeBelow removes the messages of a subject whose sequence numbers are below end.
func purgeBelow(ctx context.Context, stream jetstream.Stream, subject string, end uint64) error {
	return stream.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(end))
}

// referencedBlobs returns the ids of the blobs that the view's records point to. The result may include "".
// Every field that points to a blob must be listed here, or garbage collection deletes that blob.
func referencedBlobs(view *View) map[string]bool {
	referenced := map[string]bool{}
	add := func(ids ...string) {
		for _, id := range ids {
			referenced[id] = true
		}
	}
	add(referencedInventories(view)...)
	for _, id := range Inventories.IDs(view) {
		head := Inventories.FromView(view, id)
		add(head.GetBranchLogBlob())
		add(head.GetChartBlobs()...)
	}
	for _, id := range Sources.IDs(view) {
		add(Sources.FromView(view, id).GetCatalogsBlob())
	}
	for _, id := range Archives.IDs(view) {
		add(Archives.FromView(view, id).GetArchiveBlob())
	}
	for _, id := range FetchRequests.IDs(view) {
		requests := FetchRequests.FromView(view, id)
		add(requests.GetHistoryBlob(), requests.GetPinnedBlob())
		add(requests.GetFileEditBlobs()...)
	}
	for _, id := range FileEdits.IDs(view) {
		add(FileEdits.FromView(view, id).GetAnswerBlob())
	}
	for _, id := range Histories.IDs(view) {
		add(Histories.FromView(view, id).GetHistoryBlob())
	}
	for _, id := range Observations.IDs(view) {
		head := Observations.FromView(view, id)
		add(head.GetContentsBlob(), head.GetLedgerBlob(), head.GetUpkeepBlob())
	}
	for _, id := range Rounds.IDs(view) {
		round := Rounds.FromView(view, id)
		add(round.GetJudgementBlob(), round.GetChangeBlob(), round.GetProposalsBlob())
	}
	for _, id := range PullRequests.IDs(view) {
		head := PullRequests.FromView(view, id)
		add(head.GetListingBlob(), head.GetKnownBlob(), head.GetReconciliation().GetDeedsBlob())
	}
	for _, id := range ReleaseNotes.IDs(view) {
		add(ReleaseNotes.FromView(view, id).GetAnswersBlob())
	}
	addHeadCheckBlobs(view, add)
	for _, id := range Patches.IDs(view) {
		for _, round := range Patches.FromView(view, id).GetRounds() {
			add(round.GetChangeBlob())
		}
	}
	for _, id := range Outcomes.IDs(view) {
		outcome := Outcomes.FromView(view, id)
		add(outcome.GetCommitsBlob(), outcome.GetRound().GetJudgementBlob(), outcome.GetRound().GetChangeBlob())
	}
	return referenced
}
