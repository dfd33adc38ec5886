package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// Table is one kind of small record in the state bucket.
type Table[T proto.Message] struct{ prefix string }

// The tables. Each has one writer, so that a service's rights can be cut to its own keys.
var (
	// The scanner's. Sources and Archives are keyed by their own ids, and the others by repository id.
	RequestedScans = Table[*pawlv1.RequestedScans]{"demand."}
	Inventories    = Table[*pawlv1.InventoryHead]{"inventory."}
	Sources        = Table[*pawlv1.SourceHead]{"source."}
	Archives       = Table[*pawlv1.ArchiveHead]{"archive."}
	// Histories is the scanner's too, and is keyed as Wants is.
	Histories = Table[*pawlv1.HistoryHead]{"history."}
	// Observations is the scanner's too, and is keyed by cluster.
	Observations = Table[*pawlv1.ObservationHead]{"observation."}
	// The policy-engine's. Controls has one record, at ControlsKey.
	Controls      = Table[*pawlv1.Controls]{"controls."}
	Announced     = Table[*pawlv1.AnnouncedUpdates]{"announced."}
	FetchRequests = Table[*pawlv1.FetchRequests]{"wants."}
	Rounds        = Table[*pawlv1.Round]{"round."}
	// git-committer's. WriteBacks is keyed by cluster.
	WriteBacks    = Table[*pawlv1.WriteBacks]{"writebacks."}
	Patches       = Table[*pawlv1.PendingPatches]{"patches."}
	Outcomes      = Table[*pawlv1.Outcome]{"outcome."}
	PullRequests  = Table[*pawlv1.PullRequestsHead]{"requests."}
	PendingPushes = Table[*pawlv1.PendingPush]{"cursor."}
	Claims        = Table[*pawlv1.ClaimResult]{"claim."}
	// The notifier's, keyed by destination.
	Deliveries = Table[*pawlv1.Delivery]{"delivery."}
	Threads    = Table[*pawlv1.Threads]{"threads."}

	stores = Table[*pawlv1.Store]{"store."}
)

// ControlsKey is the id of the one record in Controls.
const ControlsKey = "all"

// ErrConflict means that someone else wrote the record first.
var ErrConflict = errors.New("the record has changed")

// NextGeneration returns a number higher than any it gave before.
func (b *Bus) NextGeneration(ctx context.Context) (uint64, error) {
	return b.state.Put(ctx, "sweep", nil)
}

// Get returns a record, or nil when there is none.
func (t Table[T]) Get(ctx context.Context, b *Bus, id string) (T, error) {
	record, _, err := t.GetRevision(ctx, b, id)
	return record, err
}

// List returns the table's ids, for one who has no View.
func (t Table[T]) List(ctx context.Context, b *Bus) ([]string, error) {
	entries, err := listEntries(ctx, b.state)
	var ids []string
	for _, entry := range entries {
		if id, isOwn := strings.CutPrefix(entry.Key(), t.prefix); isOwn && entry.Operation() == jetstream.KeyValuePut {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// GetRevision also returns the revision to give to Swap.
func (t Table[T]) GetRevision(ctx context.Context, b *Bus, id string) (T, uint64, error) {
	var none T
	entry, err := b.state.Get(ctx, t.prefix+id)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return none, 0, nil
	}
	if err != nil {
		return none, 0, fmt.Errorf("reading %s%s: %w", t.prefix, id, err)
	}
	b.saw(entry.Revision())
	record, err := decode[T](entry.Value())
	return record, entry.Revision(), err
}

// Swap stores a record if it still has that revision, where 0 means absent. It
// returns the new revision.
func (t Table[T]) Swap(ctx context.Context, b *Bus, id string, record T, revision uint64) (uint64, error) {
	data, err := encode(record)
	err = cmp.Or(err, b.checkStore(ctx))
	if err != nil {
		return 0, err
	}
	isControls := t.prefix == Controls.prefix && b.options.Durability != Nothing
	if isControls {
		// New controls would hide that the earlier ones are lost.
		if err := b.checkControls(ctx); err != nil {
			return 0, err
		}
	}
	if revision == 0 {
		revision, err = b.state.Create(ctx, t.prefix+id, data)
	} else {
		revision, err = b.state.Update(ctx, t.prefix+id, data, revision)
	}
	if err == nil && isControls {
		// The controls are in force whether or not the copy is made.
		if err := b.copyControlsRevision(ctx, revision); err != nil {
			b.options.Log.WarnContext(ctx, "cannot copy the revision of the controls", "error", err)
		}
	}
	return revision, t.writeError(id, err)
}

// Update changes a record, which starts empty, trying again if others change it
// meanwhile. Nothing is written if change leaves it as it was.
func (t Table[T]) Update(ctx context.Context, b *Bus, id string, change func(T)) (T, error) {
	for {
		before, revision, err := t.GetRevision(ctx, b, id)
		if err != nil {
			return before, err
		}
		if revision == 0 {
			before = empty[T]()
		}
		after := proto.CloneOf(before)
		change(after)
		if proto.Equal(before, after) {
			return after, nil
		}
		if _, err := t.Swap(ctx, b, id, after, revision); !errors.Is(err, ErrConflict) {
			return after, err
		}
	}
}

// Delete removes a record if it still has that revision, or regardless given 0.
func (t Table[T]) Delete(ctx context.Context, b *Bus, id string, revision uint64) error {
	if err := b.checkStore(ctx); err != nil {
		return err
	}
	return t.writeError(id, b.state.Delete(ctx, t.prefix+id, jetstream.LastRevision(revision)))
}

func (t Table[T]) writeError(id string, err error) error {
	if isConflict(err) {
		err = ErrConflict
	}
	if err != nil {
		return fmt.Errorf("writing %s%s: %w", t.prefix, id, err)
	}
	return nil
}

// A replicated stream reports a lost compare-and-set under a code of its own.
const codeWrongLastSequenceInFlight jetstream.ErrorCode = 10164

func isConflict(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return errors.Is(err, jetstream.ErrKeyExists) || ok && refusal.ErrorCode == codeWrongLastSequenceInFlight
}

func empty[T proto.Message]() T {
	var none T
	message, _ := none.ProtoReflect().New().Interface().(T)
	return message
}

func encode(message proto.Message) ([]byte, error) {
	return proto.MarshalOptions{Deterministic: true}.Marshal(message)
}

func decode[T proto.Message](data []byte) (T, error) {
	message := empty[T]()
	if err := proto.Unmarshal(data, message); err != nil {
		return message, fmt.Errorf("decoding a stored %s: %w", proto.MessageName(message), err)
	}
	return message, nil
}
