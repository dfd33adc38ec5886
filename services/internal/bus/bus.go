// Package bus is all that the services share: state, blobs, leases, jobs and events
// on NATS JetStream.
package bus

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// Format is the version of what is stored on the bus.
const Format = 1

const (
	stateBucket = "pawl_state"
	leaseBucket = "pawl_leases"
	blobBucket  = "pawl_blobs"
	jobStream   = "PAWL_JOBS"
	eventStream = "PAWL_EVENTS"

	storeKey  = "self"
	maxEvents = 100_000
)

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
	Log      *slog.Logger
}

// Bus is one service's handle on the shared state.
type Bus struct {
	// StoreID is random, and lasts as long as the stored state does.
	StoreID string

	options         Options
	js              jetstream.JetStream
	state           jetstream.KeyValue
	leases          jetstream.KeyValue
	blobs, verdicts jetstream.KeyValue
	jobs            jetstream.Stream
	events          jetstream.Stream
	decoded         *blobCache
}

// Open checks the stored format, and creates whatever does not exist yet.
func Open(ctx context.Context, conn *nats.Conn, options Options) (*Bus, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	b := &Bus{options: options, js: js, decoded: newBlobCache()}
	durable, transient := jetstream.FileStorage, jetstream.FileStorage
	if options.Durability != Everything {
		transient = jetstream.MemoryStorage
	}
	if options.Durability == Nothing {
		durable = jetstream.MemoryStorage
	}
	// Nothing is altered before the format is known to be ours.
	if b.state, err = js.KeyValue(ctx, stateBucket); errors.Is(err, jetstream.ErrBucketNotFound) {
		b.state, err = js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: stateBucket, Storage: durable, Replicas: options.Replicas})
	}
	if errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrJetStreamNotEnabled) {
		return nil, errors.New("the NATS server does not have JetStream turned on")
	}
	if err != nil {
		return nil, fmt.Errorf("opening bucket %s: %w", stateBucket, err)
	}
	if err := b.claimStore(ctx); err != nil {
		return nil, err
	}
	if err := b.provision(ctx, durable, transient); err != nil {
		return nil, fmt.Errorf("setting up JetStream: %w", err)
	}
	return b, nil
}

func (b *Bus) claimStore(ctx context.Context) error {
	store, err := stores.Update(ctx, b, storeKey, func(store *pawlv1.Store) {
		if store.GetFormat() == 0 {
			store.Format, store.Id = Format, strings.ToLower(rand.Text())
		}
	})
	if err != nil {
		return err
	}
	if store.GetFormat() != Format {
		return fmt.Errorf("the stored state has format %d and this Pawl reads format %d; run a newer Pawl", store.GetFormat(), Format)
	}
	b.StoreID = store.GetId()
	return nil
}

func (b *Bus) provision(ctx context.Context, durable, transient jetstream.StorageType) error {
	replicas := b.options.Replicas
	var errs [6]error
	// The bucket's own TTL expires leases, because a renewed key loses a TTL of its own.
	b.leases, errs[0] = b.js.CreateOrUpdateKeyValue(ctx, jetstream.KeyValueConfig{
		Bucket: leaseBucket, TTL: b.options.LeaseTTL, Storage: transient, Replicas: replicas,
	})
	b.blobs, errs[1] = b.js.CreateOrUpdateKeyValue(ctx, jetstream.KeyValueConfig{
		Bucket: blobBucket, Storage: durable, Replicas: replicas,
	})
	// A job only says "look again", so one for each subject is enough.
	b.jobs, errs[2] = b.js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
		Name: jobStream, Subjects: []string{jobPrefix + ">"}, Retention: jetstream.WorkQueuePolicy,
		MaxMsgsPerSubject: 1, Storage: transient, Replicas: replicas,
	})
	b.events, errs[3] = b.js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
		Name: eventStream, Subjects: []string{eventPrefix + ">"}, MaxMsgs: maxEvents,
		Duplicates: 24 * time.Hour, Storage: durable, Replicas: replicas,
	})
	b.state, errs[4] = b.js.CreateOrUpdateKeyValue(ctx, jetstream.KeyValueConfig{
		Bucket: stateBucket, Storage: durable, Replicas: replicas,
	})
	b.verdicts, errs[5] = b.js.CreateOrUpdateKeyValue(ctx, jetstream.KeyValueConfig{
		Bucket: verdictBucket, TTL: verdictLifetime, Storage: transient, Replicas: replicas,
	})
	return errors.Join(errs[:]...)
}

// Guard returns an error once the stored state is no longer the one that was opened.
// Watches and consumers cannot survive that, so the service must start again.
func (b *Bus) Guard(ctx context.Context) error {
	for pause(ctx, b.options.LeaseTTL) {
		_, err := b.js.KeyValue(ctx, stateBucket)
		gone := errors.Is(err, jetstream.ErrBucketNotFound)
		store, err := stores.Get(ctx, b, storeKey)
		if gone || err == nil && store.GetId() != b.StoreID {
			return errors.New("the state on the bus was wiped or replaced")
		}
	}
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
