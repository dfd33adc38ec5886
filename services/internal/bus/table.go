package bus

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// Table is one kind of small record in the state bucket. A record's key is the table's prefix and the record's id.
//
// Each table has one service that writes it, so that the NATS permissions of a service can be limited to its own keys.
// A new table needs an entry in deploy/helm/pawl/files/bus-rights.yaml, and if its records point to blobs, in
// referencedBlobs.
type Table[T proto.Message] struct {
	prefix string
}

// The tables that the scanner writes. They are keyed by repository id, unless a comment says otherwise.
var (
	RequestedScans = Table[*pawlv1.RequestedScans]{prefix: "demand."}
	Inventories    = Table[*pawlv1.InventoryHead]{prefix: "inventory."}
	MergePreviews  = Table[*pawlv1.MergePreviews]{prefix: "merges."}
	ReleaseNotes   = Table[*pawlv1.NotesHead]{prefix: "notes."}
	// Sources is keyed by source id.
	Sources = Table[*pawlv1.SourceHead]{prefix: "source."}
	// Archives is keyed by archive id.
	Archives = Table[*pawlv1.ArchiveHead]{prefix: "archive."}
	// Histories has the same keys as FetchRequests.
	Histories = Table[*pawlv1.HistoryHead]{prefix: "history."}
	// FileEdits is keyed by the id of a FileEditRequest's blob.
	FileEdits = Table[*pawlv1.FileEditHead]{prefix: "fileedit."}
	// Observations is keyed by cluster.
	Observations = Table[*pawlv1.ObservationHead]{prefix: "observation."}
	// OptionalReads is keyed by repository id, or by AllRepositories.
	OptionalReads = FailureTable{Table[*pawlv1.OptionalFailures]{prefix: "unread."}}

	// stores has one record, at storeKey.
	stores = Table[*pawlv1.Store]{prefix: "store."}
)

// The tables that the policy-engine writes.
var (
	// Controls has one record, at ControlsKey.
	Controls      = Table[*pawlv1.Controls]{prefix: "controls."}
	Announced     = Table[*pawlv1.AnnouncedUpdates]{prefix: "announced."}
	FetchRequests = Table[*pawlv1.FetchRequests]{prefix: "wants."}
	HeadChecks    = Table[*pawlv1.HeadChecks]{prefix: "heads."}
	Rounds        = Table[*pawlv1.Round]{prefix: "round."}
)

// The tables that git-committer writes.
var (
	// WriteBacks is keyed by cluster.
	WriteBacks     = Table[*pawlv1.WriteBacks]{prefix: "writebacks."}
	Patches        = Table[*pawlv1.PendingPatches]{prefix: "patches."}
	Outcomes       = Table[*pawlv1.Outcome]{prefix: "outcome."}
	PullRequests   = Table[*pawlv1.PullRequestsHead]{prefix: "requests."}
	PendingPushes  = Table[*pawlv1.PendingPush]{prefix: "cursor."}
	CheckComments  = Table[*pawlv1.CheckComments]{prefix: "comments."}
	Claims         = Table[*pawlv1.ClaimResult]{prefix: "claim."}
	Issues         = Table[*pawlv1.TrackingIssue]{prefix: "issue."}
	OptionalWrites = FailureTable{Table[*pawlv1.OptionalFailures]{prefix: "unwritten."}}
)

// The tables that the notifier writes. They are keyed by destination.
var (
	Deliveries = Table[*pawlv1.Delivery]{prefix: "delivery."}
	Threads    = Table[*pawlv1.Threads]{prefix: "threads."}
)

// ControlsKey is the id of the one record in Controls.
const ControlsKey = "all"

// generationKey is a key of the state that has no value. Its revision is the latest scan generation.
const generationKey = "sweep"

// anyRevision makes Table.Delete remove a record whatever its revision is.
const anyRevision = 0

// ErrConflict means that another writer changed the record first.
var ErrConflict = errors.New("the record has changed")

// NextGeneration returns a scan generation that is higher than all earlier generations.
func (b *Bus) NextGeneration(ctx context.Context) (uint64, error) {
	return b.state.Put(ctx, generationKey, nil)
}

// Get returns a record, or nil if there is none.
func (t Table[T]) Get(ctx context.Context, b *Bus, id string) (T, error) {
	record, _, err := t.GetRevision(ctx, b, id)
	return record, err
}

// GetRevision returns a record and the revision to pass to Swap, or nil and 0 if there is no record.
func (t Table[T]) GetRevision(ctx context.Context, b *Bus, id string) (T, uint64, error) {
	var none T
	entry, err := b.state.Get(ctx, t.prefix+id)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return none, 0, nil
	}
	if err != nil {
		return none, 0, fmt.Errorf("reading %s%s: %w", t.prefix, id, err)
	}
	b.recordSeenRevision(entry.Revision())
	record, err := decode[T](entry.Value())
	return record, entry.Revision(), err
}

// List reads the table's ids from NATS. A caller that has a View uses IDs instead.
func (t Table[T]) List(ctx context.Context, b *Bus) ([]string, error) {
	entries, err := listEntries(ctx, b.state)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, entry := range entries {
		id, isInTable := strings.CutPrefix(entry.Key(), t.prefix)
		if isInTable && entry.Operation() == jetstream.KeyValuePut {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// Swap stores a record if the stored record still has the given revision, where 0 means that there is no record.
// It returns the new revision, or ErrConflict.
func (t Table[T]) Swap(ctx context.Context, b *Bus, id string, record T, revision uint64) (uint64, error) {
	data, err := encode(record)
	if err != nil {
		return 0, err
	}
	if err := b.checkStoreID(ctx); err != nil {
		return 0, err
	}
	isDurableControls := t.prefix == Controls.prefix && b.options.Durability != PersistNothing
	if isDurableControls {
		// New controls would hide that the earlier controls are lost.
		if err := b.checkControls(ctx); err != nil {
			return 0, err
		}
	}
	if revision == 0 {
		revision, err = b.state.Create(ctx, t.prefix+id, data)
	} else {
		revision, err = b.state.Update(ctx, t.prefix+id, data, revision)
	}
	if err != nil {
		return revision, t.wrapWriteError(id, err)
	}
	if isDurableControls {
		// The controls are in force whether or not the copy is made.
		if err := b.copyControlsRevision(ctx, revision); err != nil {
			b.options.Log.WarnContext(ctx, "cannot copy the revision of the controls", "error", err)
		}
	}
	return revision, nil
}

// Update applies change to a record, or to an empty message if there is no record, and stores the result. It starts
// again if another writer changes the record in the meantime. It writes nothing if change leaves the record as it was.
func (t Table[T]) Update(ctx context.Context, b *Bus, id string, change func(T)) (T, error) {
	for {
		before, revision, err := t.GetRevision(ctx, b, id)
		if err != nil {
			return before, err
		}
		if revision == 0 {
			before = newMessage[T]()
		}
		after := proto.CloneOf(before)
		change(after)
		if proto.Equal(before, after) {
			return after, nil
		}
		_, err = t.Swap(ctx, b, id, after, revision)
		if !errors.Is(err, ErrConflict) {
			return after, err
		}
	}
}

// Delete removes a record if it still has the given revision. With revision 0, it removes the record in any case.
func (t Table[T]) Delete(ctx context.Context, b *Bus, id string, revision uint64) error {
	if err := b.checkStoreID(ctx); err != nil {
		return err
	}
	if err := b.state.Delete(ctx, t.prefix+id, jetstream.LastRevision(revision)); err != nil {
		return t.wrapWriteError(id, err)
	}
	return nil
}

func (t Table[T]) wrapWriteError(id string, err error) error {
	if isConflict(err) {
		err = ErrConflict
	}
	return fmt.Errorf("writing %s%s: %w", t.prefix, id, err)
}
