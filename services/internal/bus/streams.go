package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	stateBucket   = "pawl_state"
	leaseBucket   = "pawl_leases"
	blobBucket    = "pawl_blobs"
	verdictBucket = "pawl_verdicts"
	jobStream     = "PAWL_JOBS"
	eventStream   = "PAWL_EVENTS"
)

// The state and the blobs grow with the fleet and are collected. The rest drop their oldest at these bounds.
const (
	maxEvents       = 100_000
	maxEventBytes   = 256 << 20
	maxJobs         = 1_000_000
	maxVerdictBytes = 128 << 20
	verdictLifetime = 24 * time.Hour
)

// storage is where a stream goes, given whether it must outlast the processes that use it.
func (b *Bus) storage(isDurable bool) jetstream.StorageType {
	if b.options.Durability == Everything || b.options.Durability == StateOnly && isDurable {
		return jetstream.FileStorage
	}
	return jetstream.MemoryStorage
}

// ErrNotSetUp means that the keeper has yet to create what is needed.
var ErrNotSetUp = errors.New("the scanner has not set up the bus yet")

// openStream leaves creating and altering to the keeper, so that no other service need have those rights.
func (b *Bus) openStream(ctx context.Context, wanted jetstream.StreamConfig) (jetstream.Stream, error) {
	wanted.Replicas = b.options.Replicas
	stream, err := b.js.Stream(ctx, wanted.Name)
	switch isMissing := errors.Is(err, jetstream.ErrStreamNotFound); {
	case isMissing && b.options.AwaitsKeeper:
		err = ErrNotSetUp
	case isMissing:
		stream, err = b.js.CreateStream(ctx, wanted)
	case err == nil && b.options.IsKeeper:
		stream, err = b.js.UpdateStream(ctx, wanted)
	}
	if err != nil {
		return nil, fmt.Errorf("setting up %s: %w", wanted.Name, err)
	}
	return stream, nil
}

// openBucket sets up the stream itself, as the client's buckets refuse writes when they are full, and
// let any replica answer a read. One that lags would say that a suspension or a blob is not there.
func (b *Bus) openBucket(ctx context.Context, name string, limits jetstream.StreamConfig) (jetstream.KeyValue, error) {
	limits.Name = "KV_" + name
	limits.Subjects = []string{"$KV." + name + ".>"}
	limits.MaxMsgsPerSubject = 1
	// A rollup would let whoever may write one key erase all the others.
	limits.AllowRollup = false
	limits.DenyDelete = true
	limits.AllowDirect = b.options.Replicas <= 1
	if _, err := b.openStream(ctx, limits); err != nil {
		return nil, err
	}
	bucket, err := b.js.KeyValue(ctx, name)
	return promptBucket{bucket, b}, err
}

// provision stops at the first failure. A cluster may answer neither of two keepers that create one
// stream at once, and if they went on, they would stay in step and wait for each of the others too.
func (b *Bus) provision(ctx context.Context) (err error) {
	bucket := func(name string, limits jetstream.StreamConfig) (opened jetstream.KeyValue) {
		if err == nil {
			opened, err = b.openBucket(ctx, name, limits)
		}
		return opened
	}
	stream := func(wanted jetstream.StreamConfig) (opened jetstream.Stream) {
		if err == nil {
			opened, err = b.openStream(ctx, wanted)
		}
		return opened
	}
	b.state = bucket(stateBucket, jetstream.StreamConfig{Storage: b.storage(true)})
	b.blobs = bucket(blobBucket, jetstream.StreamConfig{Storage: b.storage(true)})
	// The bucket's own TTL expires leases, because a renewed key loses a TTL of its own.
	b.leases = bucket(leaseBucket, jetstream.StreamConfig{MaxAge: b.options.LeaseTTL, Storage: b.storage(false)})
	b.verdicts = bucket(verdictBucket, jetstream.StreamConfig{MaxAge: verdictLifetime, MaxBytes: maxVerdictBytes, Storage: b.storage(false)})
	// A job only says "look again", so one for each subject is enough.
	b.jobs = stream(jetstream.StreamConfig{
		Name: jobStream, Subjects: []string{jobPrefix + ">"}, Retention: jetstream.WorkQueuePolicy, MaxMsgsPerSubject: 1, MaxMsgs: maxJobs, Storage: b.storage(false),
	})
	b.events = stream(jetstream.StreamConfig{
		Name: eventStream, Subjects: []string{eventPrefix + ">"}, MaxMsgs: maxEvents, MaxBytes: maxEventBytes, Duplicates: 24 * time.Hour, Storage: b.storage(true),
	})
	return err
}
