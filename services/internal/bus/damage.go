package bus

import (
	"context"
	"errors"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"
)

// The revision of the controls is copied to the bucket of blobs, so that a loss in the state's stream can be detected
// from another stream. A repair sets the copy to 0.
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
	_, isDamaged := errors.AsType[damageError](err)
	return isDamaged
}

// findDamage returns a damageError if the controls, or a blob that is in use, are lost.
func (b *Bus) findDamage(ctx context.Context) error {
	if err := b.checkControls(ctx); err != nil {
		return err
	}
	dangling, err := b.danglingRecords(ctx)
	if err != nil {
		return err
	}
	if len(dangling) > 0 {
		return errBlobLost
	}
	return nil
}

func (b *Bus) copyControlsRevision(ctx context.Context, revision uint64) error {
	_, err := b.blobs.Put(ctx, controlsCopyKey, []byte(strconv.FormatUint(revision, 10)))
	return err
}

// checkControls returns errControlsLost if the stored controls are older than the latest controls that were written.
func (b *Bus) checkControls(ctx context.Context) error {
	// The copy is written after the controls, so it must be read before them.
	entry, err := b.blobs.Get(ctx, controlsCopyKey)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	writtenRevision, err := strconv.ParseUint(string(entry.Value()), 10, 64)
	if err != nil {
		return errControlsLost
	}
	_, storedRevision, err := Controls.GetRevision(ctx, b, ControlsKey)
	if err != nil {
		return err
	}
	if storedRevision < writtenRevision {
		return errControlsLost
	}
	return nil
}

// danglingRecords returns the records of the state that point to a blob that is missing or incomplete.
func (b *Bus) danglingRecords(ctx context.Context) ([]jetstream.KeyValueEntry, error) {
	// A blob is stored before the record that points to it, so the records must be read before the blobs.
	records, err := readEntries(ctx, b.state, jetstream.IgnoreDeletes())
	if err != nil {
		return nil, err
	}
	blobKeys, err := b.listBlobKeys(ctx)
	if err != nil {
		return nil, err
	}
	listedKeys := map[string]bool{}
	for key := range blobKeys {
		listedKeys[key] = true
	}
	var dangling []jetstream.KeyValueEntry
	for _, entry := range records {
		isDangling, err := b.isDangling(ctx, entry, listedKeys)
		if err != nil {
			return nil, err
		}
		if isDangling {
			dangling = append(dangling, entry)
		}
	}
	return dangling, nil
}

// isDangling reports whether one record points to a blob that is missing or incomplete.
func (b *Bus) isDangling(ctx context.Context, entry jetstream.KeyValueEntry, listedKeys map[string]bool) (bool, error) {
	viewOfRecord := &View{records: map[string]*viewRecord{entry.Key(): {data: entry.Value()}}}
	lacksBlob, err := b.lacksAny(ctx, referencedBlobs(viewOfRecord), listedKeys)
	if err != nil || lacksBlob {
		return lacksBlob, err
	}
	parts, err := b.referencedParts(ctx, viewOfRecord)
	if err != nil {
		return false, err
	}
	return b.lacksAny(ctx, parts, listedKeys)
}

// lacksAny reports whether any of some blobs is missing or incomplete.
func (b *Bus) lacksAny(ctx context.Context, ids, listedKeys map[string]bool) (bool, error) {
	for id := range ids {
		if id == "" {
			continue
		}
		isComplete, err := b.checkBlob(ctx, id, listedKeys)
		if err != nil {
			return false, err
		}
		if !isComplete {
			return true, nil
		}
	}
	return false, nil
}

// checkBlob reports whether all of a blob's chunks are stored, and invalidates a blob that is incomplete.
// listedKeys is a listing of the bucket of blobs, which saves a request for each chunk.
func (b *Bus) checkBlob(ctx context.Context, id string, listedKeys map[string]bool) (isComplete bool, err error) {
	countEntry, err := b.blobs.Get(ctx, countKey(id))
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	count, err := strconv.Atoi(string(countEntry.Value()))
	if err != nil {
		b.invalidateBlob(ctx, id, countEntry.Revision())
		return false, nil
	}
	for i := range count {
		key := chunkKey(id, i)
		if listedKeys[key] {
			continue
		}
		// The listing may miss a key that was stored again while the bucket was being listed.
		_, err := b.blobs.Get(ctx, key)
		if errors.Is(err, jetstream.ErrKeyNotFound) {
			b.invalidateBlob(ctx, id, countEntry.Revision())
			return false, nil
		}
		if err != nil {
			return false, err
		}
	}
	return true, nil
}
