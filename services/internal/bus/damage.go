package bus

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// The revision of the controls is repeated in the bucket of blobs, so that one stream can show what the other lost.
// A repair sets this copy to 0.
const (
	controlsCopyID  = "controls"
	controlsCopyKey = controlsCopyID + ".revision"
)

// damageError says how the store is damaged.
type damageError string

func (e damageError) Error() string { return "the store on the bus is damaged: " + string(e) }

const (
	errControlsLost = damageError("the latest suspensions and approvals are gone from the state")
	errStoreLost    = damageError("the state has lost its oldest records")
	errBlobLost     = damageError("the state points to a blob that is missing or corrupt")
)

func isDamage(err error) bool {
	_, is := errors.AsType[damageError](err)
	return is
}

func (b *Bus) copyControlsRevision(ctx context.Context, revision uint64) error {
	_, err := b.blobs.Put(ctx, controlsCopyKey, []byte(strconv.FormatUint(revision, 10)))
	return err
}

// AwaitsSuspension reports whether the store has been repaired, and no control has been written since. The
// policy-engine then has to suspend all updates, as only it may write the controls.
func (b *Bus) AwaitsSuspension(ctx context.Context) (bool, error) {
	if b.Damage == "" {
		return false, nil
	}
	entry, err := b.blobs.Get(ctx, controlsCopyKey)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return true, nil
	}
	return err == nil && string(entry.Value()) == "0", err
}

// checkControls returns errControlsLost if the stored controls are older than some that were once written.
func (b *Bus) checkControls(ctx context.Context) error {
	// The copy is written last, so it is read first.
	entry, err := b.blobs.Get(ctx, controlsCopyKey)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	written, err := strconv.ParseUint(string(entry.Value()), 10, 64)
	if err != nil {
		return errControlsLost
	}
	_, revision, err := Controls.GetRevision(ctx, b, ControlsKey)
	if err == nil && revision < written {
		return errControlsLost
	}
	return err
}

// danglingRecords returns the records of the state that point to a blob that is not stored whole.
func (b *Bus) danglingRecords(ctx context.Context) ([]jetstream.KeyValueEntry, error) {
	// A blob is stored before its pointer, so the pointers are read first.
	records, err := readEntries(ctx, b.state, jetstream.IgnoreDeletes())
	if err != nil {
		return nil, err
	}
	entries, err := listEntries(ctx, b.blobs)
	if err != nil {
		return nil, err
	}
	keys := map[string]bool{}
	for _, entry := range entries {
		keys[entry.Key()] = true
	}
	var dangling []jetstream.KeyValueEntry
	for _, entry := range records {
		alone := &View{records: map[string]*record{entry.Key(): {data: entry.Value()}}}
		for id := range liveBlobs(alone) {
			isWhole, err := b.hasAllChunks(ctx, id, keys)
			if err != nil {
				return nil, err
			}
			if !isWhole {
				dangling = append(dangling, entry)
				break
			}
		}
	}
	return dangling, nil
}

// hasAllChunks looks for a blob's chunks in keys, which lists the bucket. The id "" stands for no blob.
func (b *Bus) hasAllChunks(ctx context.Context, id string, keys map[string]bool) (bool, error) {
	if id == "" {
		return true, nil
	}
	entry, err := b.blobs.Get(ctx, id+countKey)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	count, err := strconv.Atoi(string(entry.Value()))
	isWhole := err == nil
	for i := 0; isWhole && i < count; i++ {
		key := id + "." + strconv.Itoa(i)
		if keys[key] {
			continue
		}
		// The listing may miss a key that was stored again meanwhile.
		_, err := b.blobs.Get(ctx, key)
		if err != nil && !errors.Is(err, jetstream.ErrKeyNotFound) {
			return false, err
		}
		isWhole = err == nil
	}
	if !isWhole {
		b.disownBlob(ctx, id, entry.Revision())
	}
	return isWhole, nil
}

// isBlobOfAnyType reports whether data has that id as one of Pawl's messages.
func isBlobOfAnyType(id string, data []byte) (isFound bool) {
	protoregistry.GlobalTypes.RangeMessages(func(kind protoreflect.MessageType) bool {
		isOwn := kind.Descriptor().ParentFile().Package() == pawlv1.File_pawl_v1_state_proto.Package()
		isFound = isOwn && blobID(kind.Zero().Interface(), data) == id
		return !isFound
	})
	return isFound
}

// disownBlob deletes the count of a damaged blob, so that the next PutBlob stores the blob again.
func (b *Bus) disownBlob(ctx context.Context, id string, revision uint64) {
	_ = b.blobs.Delete(ctx, id+countKey, jetstream.LastRevision(revision)) // failing that, the next reader tries
}

// findDamage returns a damageError if the controls, or a blob that is in use, are lost.
func (b *Bus) findDamage(ctx context.Context) error {
	if err := b.checkControls(ctx); err != nil {
		return err
	}
	dangling, err := b.danglingRecords(ctx)
	if len(dangling) > 0 {
		return errBlobLost
	}
	return err
}

// admit keeps a service off a damaged store. The keeper repairs the store, and the other services wait for that.
func (b *Bus) admit(ctx context.Context) error {
	if b.options.Durability == Nothing {
		return nil
	}
	if b.options.AwaitsKeeper {
		err := b.checkControls(ctx)
		if isDamage(err) {
			return ErrNotSetUp
		}
		return err
	}
	if b.StoreID != "" {
		if err := b.markIfDamaged(ctx); err != nil {
			return err
		}
	}
	if b.StoreID == "" {
		if err := b.repair(ctx); err != nil {
			return fmt.Errorf("repairing the store: %w", err)
		}
	}
	return b.logStoredWrites(ctx)
}

// markIfDamaged takes a damaged store's id away. That ends the running services, and keeps them out until the repair.
func (b *Bus) markIfDamaged(ctx context.Context) error {
	var err error = damageError(b.options.Damage)
	if b.options.Damage == "" {
		err = b.findDamage(ctx)
	}
	if isDamage(err) && b.options.Replicas > 1 && pause(ctx, b.options.LeaseTTL) {
		err = b.findDamage(ctx) // a new leader may be behind for a moment
	}
	damage, isDamaged := errors.AsType[damageError](err)
	if !isDamaged {
		return err
	}
	_, err = stores.Update(ctx, b, storeKey, func(store *pawlv1.Store) {
		if store.GetId() == b.StoreID {
			store.Id = ""
			store.Damage = string(damage)
		}
	})
	if err != nil {
		return err
	}
	return b.claimStore(ctx)
}

// repair drops the records that cannot be used, and gives the store a new id. Rounds are dropped too, because
// a change that was decided before the damage must not be written.
func (b *Bus) repair(ctx context.Context) error {
	dropped, err := b.danglingRecords(ctx)
	if err != nil {
		return err
	}
	entries, err := listEntries(ctx, b.state)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Key(), Rounds.prefix) {
			dropped = append(dropped, entry)
		}
	}
	if err := b.purgeRecords(ctx, dropped); err != nil {
		return err
	}
	if err := b.copyControlsRevision(ctx, 0); err != nil {
		return err
	}
	store, err := stores.Update(ctx, b, storeKey, func(store *pawlv1.Store) {
		if store.GetId() == "" {
			store.Id = newStoreID()
		}
	})
	if err != nil {
		return err
	}
	b.options.Log.ErrorContext(ctx, "the store was damaged; Pawl rebuilds it, and writes nothing until pawl resume",
		"damage", store.GetDamage())
	return b.claimStore(ctx)
}

func newStoreID() string { return strings.ToLower(rand.Text()) }
