// Package bus is all that the services share: state, blobs, leases, jobs and events
// on NATS JetStream.
package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
)

// Format is the version of what is stored on the bus.
const Format = 1

const storeKey = "self"

// Durability says what must outlive the NATS server's process.
type Durability int

const (
	// Everything suits a server that may restart under running services.
	Everything Durability = iota
	// StateOnly suits an embedded server: leases and jobs end with their holders.
	StateOnly
	// Nothing suits a single command.
	Nothing
)

// Options configures Open.
type Options struct {
	Durability Durability
	Replicas   int
	// LeaseTTL is how long a dead process keeps its leases and jobs.
	LeaseTTL time.Duration
	// Grace is how long a write that is under way may go on once its service is told to stop.
	Grace time.Duration
	// IsKeeper has it bring the streams' settings up to date.
	IsKeeper bool
	// AwaitsKeeper has it create nothing, and fail with ErrNotSetUp until the keeper has.
	AwaitsKeeper bool
	// Damage, if set, is what the caller found wrong with NATS's files. The keeper then repairs the store.
	Damage string
	// WriteLog may be nil.
	WriteLog  WriteLog
	Log       *slog.Logger
	Telemetry telemetry.Scope
}

// Bus is one service's handle on the shared state.
type Bus struct {
	// StoreID is random, and lasts as long as the stored state does.
	StoreID string
	// Damage is set if the store got its id in a repair, and says what was wrong.
	Damage string

	options         Options
	js              jetstream.JetStream
	state           jetstream.KeyValue
	leases          jetstream.KeyValue
	blobs, verdicts jetstream.KeyValue
	jobs            jetstream.Stream
	events          jetstream.Stream
	decoded         *cache.LRU[proto.Message]
	// seen is a recent revision of the state, and isBlind true once a view has stopped following the state.
	seen    atomic.Uint64
	isBlind atomic.Bool
	// failedWrite is the latest write that timed out, until the state is written again.
	failedWrite atomic.Pointer[failedWrite]
	// hasStuckLeases is true while NATS does not expire leases.
	hasStuckLeases atomic.Bool
}

// Open checks the stored format, and creates whatever does not exist yet.
func Open(ctx context.Context, conn *nats.Conn, options Options) (*Bus, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	if options.WriteLog == nil {
		options.WriteLog = noWriteLog{}
	}
	b := &Bus{options: options, js: js, decoded: cache.NewLRU[proto.Message](blobCacheBytes)}
	// Nothing is altered before the format is known to be ours.
	b.state, err = js.KeyValue(ctx, stateBucket)
	if err == nil {
		err = b.claimStore(ctx)
	}
	if errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrJetStreamNotEnabled) {
		return nil, errors.New("the NATS server does not have JetStream turned on")
	}
	if err == nil || errors.Is(err, jetstream.ErrBucketNotFound) {
		err = b.provision(ctx)
	}
	if err == nil {
		err = b.claimStore(ctx)
	}
	if err == nil {
		err = b.admit(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("opening the bus: %w", err)
	}
	return b, nil
}

// ErrNewer means that the stored state is of a format that this program does not read.
var ErrNewer = errors.New("run a newer Pawl")

// claimStore reads the store's record, and creates it in a new store. A store with no id is waiting for its repair.
func (b *Bus) claimStore(ctx context.Context) error {
	stream, err := b.js.Stream(ctx, StateStream)
	if err != nil {
		return err
	}
	wasWritten := stream.CachedInfo().State.LastSeq > 0
	store, err := stores.Update(ctx, b, storeKey, func(store *pawlv1.Store) {
		if store.GetFormat() != 0 || b.options.AwaitsKeeper {
			return
		}
		store.Format = Format
		switch {
		case b.options.Damage != "":
			store.Damage = b.options.Damage
		case wasWritten:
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
		return fmt.Errorf("the stored state has format %d and this Pawl reads format %d; %w", store.GetFormat(), Format, ErrNewer)
	}
	if store.GetId() == "" && b.options.AwaitsKeeper {
		return ErrNotSetUp
	}
	b.StoreID = store.GetId()
	b.Damage = store.GetDamage()
	return nil
}

// pause waits in real time, which is what the server's timers run on. It returns
// false if ctx ends first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
