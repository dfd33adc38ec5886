package bus

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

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
	if err != nil {
		return false, err
	}
	return string(entry.Value()) == "0", nil
}

// ensureUndamaged keeps a service from starting on a damaged store. The store's owner repairs the store. The other
// services get ErrNotSetUp until the repair is done.
func (b *Bus) ensureUndamaged(ctx context.Context) error {
	if b.options.Durability == PersistNothing {
		return nil
	}
	if b.options.AwaitsOwner {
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
	// The store has no id if it has just been marked as damaged, or was marked earlier and never repaired.
	if b.StoreID == "" {
		if err := b.repair(ctx); err != nil {
			return fmt.Errorf("repairing the store: %w", err)
		}
	}
	return b.fillWriteLog(ctx)
}

// markIfDamaged removes the id of a damaged store. That stops the running services, and keeps them from starting
// again until the store is repaired.
func (b *Bus) markIfDamaged(ctx context.Context) error {
	err := b.findLastingDamage(ctx)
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
	return b.loadStoreRecord(ctx)
}

// findLastingDamage returns the damage that the caller of Open reported, or else the result of findDamage. In a NATS
// cluster it confirms damage with a second check, because a stream's new leader may be behind for a moment.
func (b *Bus) findLastingDamage(ctx context.Context) error {
	var err error
	if b.options.Damage != "" {
		err = damageError(b.options.Damage)
	} else {
		err = b.findDamage(ctx)
	}
	if !isDamage(err) || b.options.Replicas <= 1 {
		return err
	}
	if !sleep(ctx, b.options.LeaseTTL) {
		return err
	}
	return b.findDamage(ctx)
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
	return b.loadStoreRecord(ctx)
}
