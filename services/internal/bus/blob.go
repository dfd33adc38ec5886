package bus

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"
)

const (
	// blobGrace keeps a blob that nothing points to: its pointer may be on its
	// way, or a client may be paging through it.
	blobGrace   = 30 * time.Minute
	blobTimeout = 30 * time.Second
)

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
	info, err := b.blobs.GetInfo(ctx, id)
	switch {
	case errors.Is(err, jetstream.ErrObjectNotFound):
		_, err = b.blobs.PutBytes(ctx, id, data)
	case err == nil && time.Since(info.ModTime) > blobGrace/2:
		err = b.blobs.UpdateMeta(ctx, id, info.ObjectMeta)
	}
	if err != nil {
		return "", fmt.Errorf("storing a %s: %w", proto.MessageName(message), err)
	}
	b.decoded.add(id, message, len(data))
	return id, nil
}

// GetBlob returns a stored message, or nil for the id "". It is shared and must not be changed.
func GetBlob[T proto.Message](ctx context.Context, b *Bus, id string) (T, error) {
	message, cached := b.decoded.get(id).(T)
	if cached || id == "" {
		return message, nil
	}
	ctx, cancel := context.WithTimeout(ctx, blobTimeout)
	defer cancel()
	data, err := b.blobs.GetBytes(ctx, id)
	if errors.Is(err, jetstream.ErrObjectNotFound) {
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
	_, err := b.blobs.GetInfo(ctx, id)
	return err == nil
}

// CollectBlobs deletes the blobs that no record points to and that were last stored
// well before now.
func (b *Bus) CollectBlobs(ctx context.Context, view *View, now time.Time) error {
	stored, err := b.blobs.List(ctx)
	if errors.Is(err, jetstream.ErrNoObjectsFound) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("listing blobs: %w", err)
	}
	live := liveBlobs(view)
	for _, blob := range stored {
		if live[blob.Name] {
			continue
		}
		// Asked afresh, because it may have been stored again since it was listed.
		if info, err := b.blobs.GetInfo(ctx, blob.Name); err != nil || now.Sub(info.ModTime) < blobGrace {
			continue
		}
		if err := b.blobs.Delete(ctx, blob.Name); err != nil {
			return fmt.Errorf("deleting a blob: %w", err)
		}
	}
	return nil
}

func liveBlobs(view *View) map[string]bool {
	live := map[string]bool{}
	for _, id := range Inventories.IDs(view) {
		live[Inventories.In(view, id).GetInventoryBlob()] = true
	}
	for _, id := range Sources.IDs(view) {
		live[Sources.In(view, id).GetCatalogsBlob()] = true
	}
	for _, id := range Rounds.IDs(view) {
		round := Rounds.In(view, id)
		live[round.GetJudgementBlob()], live[round.GetChangeBlob()] = true, true
	}
	for _, id := range Outcomes.IDs(view) {
		outcome := Outcomes.In(view, id)
		live[outcome.GetCommitsBlob()], live[outcome.GetRound().GetJudgementBlob()] = true, true
	}
	return live
}
