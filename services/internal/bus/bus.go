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

	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
)

// Durability says which streams must outlive the NATS server's process.
type Durability int

const (
	// PersistEverything keeps all streams on disk. It suits an external server, which may restart while the
	// services keep running.
	PersistEverything Durability = iota
	// PersistState keeps the state, the blobs and the events on disk, and the rest in memory. It suits an embedded
	// server, whose leases and jobs end with the process that holds them.
	PersistState
	// PersistNothing keeps all streams in memory. It suits a single command.
	PersistNothing
)

// Options configures Open.
type Options struct {
	Durability Durability
	// Replicas is the number of NATS servers that hold a copy of each stream.
	Replicas int
	// LeaseTTL is how long a dead process keeps its leases and jobs. Most other delays are derived from it.
	LeaseTTL time.Duration
	// ShutdownGrace is how long a job that writes to git or a forge may continue after its service is told to stop.
	ShutdownGrace time.Duration
	// IsOwner is true for the store's owner, which updates the settings of existing streams.
	IsOwner bool
	// AwaitsOwner makes Open create nothing, and fail with ErrNotSetUp until the store's owner has set up the store.
	AwaitsOwner bool
	// Damage, if set, is what the caller found wrong with NATS's files. The store's owner then repairs the store.
	Damage string
	// BlobCaches lets the services of one process share their decoded blobs. It may be nil.
	BlobCaches *BlobCaches
	// WriteLog may be nil.
	WriteLog  WriteLog
	Log       *slog.Logger
	Telemetry telemetry.Scope
}

// BlobCaches holds the decoded blobs of one store.
type BlobCaches struct {
	// blobCache has the blobs that are stored in one piece, by id.
	blobCache     *cache.LRU[proto.Message]
	inventories   *inventoryCache
	splitMessages *splitCache
}

// NewBlobCaches returns empty caches.
func NewBlobCaches() *BlobCaches {
	return &BlobCaches{
		blobCache:     cache.NewLRU[proto.Message](blobCacheBytes),
		inventories:   newInventoryCache(),
		splitMessages: newSplitCache(),
	}
}

// Bus is one service's handle on the store.
type Bus struct {
	// StoreID is random, and lasts as long as the stored state does.
	StoreID string
	// Damage is set if the store got its id in a repair, and says what was wrong.
	Damage string

	options  Options
	js       jetstream.JetStream
	state    jetstream.KeyValue
	leases   jetstream.KeyValue
	blobs    jetstream.KeyValue
	verdicts jetstream.KeyValue
	jobs     jetstream.Stream
	events   jetstream.Stream

	*BlobCaches
	// seenRevision is a recent revision of the state that this process has read.
	seenRevision atomic.Uint64
	// hasLostWatch is true once a View has stopped following the state.
	hasLostWatch atomic.Bool
	// failedWrite is the latest write that timed out. The next successful write to the state clears it.
	failedWrite atomic.Pointer[failedWrite]
	// hasStuckLeases is true while NATS does not expire leases.
	hasStuckLeases atomic.Bool
}

// Open checks the format of the store, and creates whatever does not exist yet.
func Open(ctx context.Context, conn *nats.Conn, options Options) (*Bus, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	if options.WriteLog == nil {
		options.WriteLog = noWriteLog{}
	}
	if options.BlobCaches == nil {
		options.BlobCaches = NewBlobCaches()
	}
	b := &Bus{options: options, js: js, BlobCaches: options.BlobCaches}

	// No stream is altered before the store's format is known to be one that this program reads.
	err = b.checkExistingStore(ctx)
	if errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrJetStreamNotEnabled) {
		return nil, errors.New("the NATS server does not have JetStream turned on")
	}
	if err == nil || errors.Is(err, jetstream.ErrBucketNotFound) {
		err = b.setUp(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("opening the bus: %w", err)
	}
	return b, nil
}

// checkExistingStore checks the format of the store. It returns jetstream.ErrBucketNotFound if there is no store yet.
func (b *Bus) checkExistingStore(ctx context.Context) error {
	state, err := b.js.KeyValue(ctx, stateBucket)
	if err != nil {
		return err
	}
	b.state = state
	return b.loadStoreRecord(ctx)
}

// setUp opens the streams, and makes sure that the store is fit for use.
func (b *Bus) setUp(ctx context.Context) error {
	if err := b.openStreams(ctx); err != nil {
		return err
	}
	if err := b.loadStoreRecord(ctx); err != nil {
		return err
	}
	return b.ensureUndamaged(ctx)
}

// retryDelay is the wait before a failed request or piece of work is tried again.
func (b *Bus) retryDelay() time.Duration { return b.options.LeaseTTL / 10 }

// sleep waits for d, and returns false if ctx ends first. It uses real time, as the NATS server's timers do.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
