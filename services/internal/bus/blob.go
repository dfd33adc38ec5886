package bus

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"
)

const (
	// blobGrace keeps a blob that nothing points to: its pointer may be on its
	// way, or a client may be paging through it.
	blobGrace = 30 * time.Minute
	chunkSize = 512 << 10
)

// A blob is the keys ID.0, ID.1 and so on, and last ID.n, which counts them. Each key always
// gets the same bytes, so any number of writers may store one blob at once. NATS's own object
// store does not serve: a second writer purges the chunks that a reader is waiting for.
const countKey = ".n"

// ErrNoBlob means that a blob is not stored, or no longer.
var ErrNoBlob = errors.New("no such blob")

// PutBlob stores a message of any size and returns its id, the hash of its content.
// The message must not be changed afterwards.
func (b *Bus) PutBlob(ctx context.Context, message proto.Message) (string, error) {
	data, err := encode(message)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(append([]byte(proto.MessageName(message)), data...))
	id := hex.EncodeToString(sum[:])
	count, err := b.blobs.Get(ctx, id+countKey)
	if errors.Is(err, jetstream.ErrKeyNotFound) || err == nil && time.Since(count.Created()) > blobGrace/2 {
		err = b.putChunks(ctx, id, data)
	}
	if err != nil {
		return "", fmt.Errorf("storing a %s: %w", proto.MessageName(message), err)
	}
	b.decoded.add(id, message, len(data))
	return id, nil
}

func (b *Bus) putChunks(ctx context.Context, id string, data []byte) error {
	count := 0
	for chunk := range slices.Chunk(data, chunkSize) {
		if _, err := b.blobs.Put(ctx, id+"."+strconv.Itoa(count), chunk); err != nil {
			return err
		}
		count++
	}
	_, err := b.blobs.PutString(ctx, id+countKey, strconv.Itoa(count))
	return err
}

func (b *Bus) getChunks(ctx context.Context, id string) (data []byte, err error) {
	entry, err := b.blobs.Get(ctx, id+countKey)
	if err != nil {
		return nil, err
	}
	count, err := strconv.Atoi(string(entry.Value()))
	for i := 0; err == nil && i < count; i++ {
		if entry, err = b.blobs.Get(ctx, id+"."+strconv.Itoa(i)); err == nil {
			data = append(data, entry.Value()...)
		}
	}
	return data, err
}

// GetBlob returns a stored message, or nil for the id "". It is shared and must not be changed.
func GetBlob[T proto.Message](ctx context.Context, b *Bus, id string) (T, error) {
	message, cached := b.decoded.get(id).(T)
	if cached || id == "" {
		return message, nil
	}
	data, err := b.getChunks(ctx, id)
	if errors.Is(err, jetstream.ErrKeyNotFound) || errors.Is(err, jetstream.ErrInvalidKey) {
		err = ErrNoBlob
	}
	if err != nil {
		return message, fmt.Errorf("reading a %s: %w", proto.MessageName(message), err)
	}
	if message, err = decode[T](data); err == nil {
		b.decoded.add(id, message, len(data))
	}
	return message, err
}

// HasBlob reports whether a blob is known to be stored.
func (b *Bus) HasBlob(ctx context.Context, id string) bool {
	_, err := b.blobs.Get(ctx, id+countKey)
	return err == nil
}

// CollectBlobs deletes the blobs that no record points to and that were last stored
// well before now.
func (b *Bus) CollectBlobs(ctx context.Context, view *View, now time.Time) error {
	stream, err := b.js.Stream(ctx, "KV_"+blobBucket)
	if err != nil {
		return fmt.Errorf("listing blobs: %w", err)
	}
	// Whatever is stored again from here on is beyond the purges.
	end := stream.CachedInfo().State.LastSeq + 1
	stored, err := b.blobAges(ctx)
	if err != nil {
		return fmt.Errorf("listing blobs: %w", err)
	}
	live := liveBlobs(view)
	for id, last := range stored {
		if live[id] || now.Sub(last) < blobGrace {
			continue
		}
		if err := stream.Purge(ctx, jetstream.WithPurgeSubject("$KV."+blobBucket+"."+id+".*"), jetstream.WithPurgeSequence(end)); err != nil {
			return fmt.Errorf("deleting a blob: %w", err)
		}
	}
	return nil
}

// blobAges returns when any part of each was last stored.
func (b *Bus) blobAges(ctx context.Context) (map[string]time.Time, error) {
	watcher, err := b.blobs.WatchAll(ctx, jetstream.MetaOnly())
	if err != nil {
		return nil, err
	}
	defer func() { _ = watcher.Stop() }()
	ages := map[string]time.Time{}
	for entry := range watcher.Updates() {
		if entry == nil {
			return ages, nil
		}
		id, _, _ := strings.Cut(entry.Key(), ".")
		ages[id] = entry.Created() // they come oldest first
	}
	return nil, errors.New("the listing ended early")
}

func liveBlobs(view *View) map[string]bool {
	live := map[string]bool{}
	for _, id := range Inventories.IDs(view) {
		head := Inventories.In(view, id)
		live[head.GetInventoryBlob()] = true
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
	for _, id := range Wants.IDs(view) {
		live[Wants.In(view, id).GetHistoryBlob()] = true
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
	for _, id := range Requests.IDs(view) {
		head := Requests.In(view, id)
		live[head.GetListingBlob()], live[head.GetKnownBlob()], live[head.GetTending().GetDeedsBlob()] = true, true, true
	}
	for _, id := range Patches.IDs(view) {
		for _, round := range Patches.In(view, id).GetRounds() {
			live[round.GetChangeBlob()] = true
		}
	}
	for _, id := range Outcomes.IDs(view) {
		outcome := Outcomes.In(view, id)
		live[outcome.GetCommitsBlob()], live[outcome.GetRound().GetJudgementBlob()] = true, true
	}
	return live
}
