package bus

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// Format is the version of what is stored on the bus.
const Format = 1

// storeKey is the id of the only record in the stores table. That record holds the store's format and id.
const storeKey = "self"

var (
	// ErrNewerFormat means that the store has a format that this program does not read.
	ErrNewerFormat = errors.New("run a newer Pawl")
	// ErrNotSetUp means that the store's owner has yet to create or repair the store.
	ErrNotSetUp = errors.New("the scanner has not set up the bus yet")

	errStoreReplaced = errors.New("the state on the bus was wiped or replaced")
)

// loadStoreRecord reads the store's record into b.StoreID and b.Damage, and creates the record if there is none.
// A store whose record has no id is waiting for its repair.
func (b *Bus) loadStoreRecord(ctx context.Context) error {
	stream, err := b.js.Stream(ctx, StateStream)
	if err != nil {
		return err
	}
	wasWritten := stream.CachedInfo().State.LastSeq > 0
	store, err := stores.Update(ctx, b, storeKey, func(store *pawlv1.Store) {
		if store.GetFormat() != 0 || b.options.AwaitsOwner {
			return
		}
		store.Format = Format
		switch {
		case b.options.Damage != "":
			store.Damage = b.options.Damage
		case wasWritten:
			// The store's record is the first to be written, so the state has lost it.
			store.Damage = string(errStoreLost)
		default:
			store.Id = newStoreID()
		}
	})
	if err != nil {
		return err
	}
	if store.GetFormat() == 0 {
		return ErrNotSetUp
	}
	if store.GetFormat() != Format {
		return fmt.Errorf("the stored state has format %d and this Pawl reads format %d; %w",
			store.GetFormat(), Format, ErrNewerFormat)
	}
	if store.GetId() == "" && b.options.AwaitsOwner {
		return ErrNotSetUp
	}
	b.StoreID = store.GetId()
	b.Damage = store.GetDamage()
	return nil
}

// checkStoreID returns errStoreReplaced if the store is not the one that Open found. It runs before each write of a
// record. A process that has yet to notice a wipe would otherwise write the old store's scan generations to the new
// store, whose own generations would take days to catch up.
func (b *Bus) checkStoreID(ctx context.Context) error {
	if b.StoreID == "" || b.options.Durability != PersistEverything {
		return nil
	}
	store, err := stores.Get(ctx, b, storeKey)
	if err != nil {
		return err
	}
	if store.GetId() != b.StoreID {
		return errStoreReplaced
	}
	return nil
}

func newStoreID() string { return strings.ToLower(rand.Text()) }
