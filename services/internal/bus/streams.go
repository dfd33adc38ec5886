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

	// bucketStreamPrefix and a bucket's name make up the name of the stream in which NATS keeps that bucket.
	bucketStreamPrefix = "KV_"
)

// The streams whose data exists nowhere else.
const (
	StateStream = bucketStreamPrefix + stateBucket
	BlobStream  = bucketStreamPrefix + blobBucket
	EventStream = "PAWL_EVENTS"
)

// The streams of events, jobs and verdicts drop their oldest messages at these limits. The state and the blobs have
// no limit: they grow with the fleet, and are garbage collected.
const (
	maxEvents       = 100_000
	maxEventBytes   = 256 << 20
	maxJobs         = 1_000_000
	maxVerdictBytes = 128 << 20
	verdictLifetime = 24 * time.Hour
)

// An embedded server has only one policy-engine, which keeps its verdicts on disk. So there the bucket of verdicts,
// which is in memory, only has to pass them on.
const (
	maxEmbeddedVerdictBytes = 16 << 20
	embeddedVerdictLifetime = 5 * time.Minute
)

// eventDuplicateWindow is how long NATS remembers the id of an event, to drop a repeat.
const eventDuplicateWindow = 24 * time.Hour

// The subjects of the two records that are never deleted.
var (
	StoreSubject    = StateSubject(stores.prefix + storeKey)
	ControlsSubject = StateSubject(Controls.prefix + ControlsKey)
)

// StateSubject returns the subject under which StateStream stores a key.
func StateSubject(key string) string { return bucketSubject(stateBucket, key) }

func bucketSubject(bucket, key string) string { return "$KV." + bucket + "." + key }

// MayHaveDroppedEvents reports whether EventStream, with that many events and bytes, has reached one of its limits.
func MayHaveDroppedEvents(events, bytes uint64) bool {
	const largestEvent = 1 << 20
	return events >= maxEvents || bytes >= maxEventBytes-2*largestEvent
}

// storageTypes returns where NATS keeps the durable streams (the state, blobs and events), and where it keeps the
// transient streams (leases, verdicts and jobs).
func (d Durability) storageTypes() (durable, transient jetstream.StorageType) {
	switch d {
	case PersistEverything:
		return jetstream.FileStorage, jetstream.FileStorage
	case PersistState:
		return jetstream.FileStorage, jetstream.MemoryStorage
	default:
		return jetstream.MemoryStorage, jetstream.MemoryStorage
	}
}

// verdictConfig returns the limits and the storage type of the bucket of verdicts.
func (d Durability) verdictConfig() jetstream.StreamConfig {
	_, transient := d.storageTypes()
	if d == PersistEverything {
		return jetstream.StreamConfig{MaxAge: verdictLifetime, MaxBytes: maxVerdictBytes, Storage: transient}
	}
	return jetstream.StreamConfig{
		MaxAge:   embeddedVerdictLifetime,
		MaxBytes: maxEmbeddedVerdictBytes,
		Storage:  transient,
	}
}

// openStreams opens all buckets and streams, and stops at the first failure. If two scanners create the same stream
// at once, a NATS cluster may answer neither. If they carried on, they would stay in step, and time out on each of
// the remaining streams too.
func (b *Bus) openStreams(ctx context.Context) (err error) {
	durable, transient := b.options.Durability.storageTypes()
	b.state, err = b.openBucket(ctx, stateBucket, jetstream.StreamConfig{Storage: durable})
	if err != nil {
		return err
	}
	b.blobs, err = b.openBucket(ctx, blobBucket, jetstream.StreamConfig{Storage: durable})
	if err != nil {
		return err
	}
	b.leases, err = b.openBucket(ctx, leaseBucket, jetstream.StreamConfig{
		// The bucket's TTL expires leases, because a key with a TTL of its own loses that TTL when it is renewed.
		MaxAge:  b.options.LeaseTTL,
		Storage: transient,
	})
	if err != nil {
		return err
	}
	b.verdicts, err = b.openBucket(ctx, verdictBucket, b.options.Durability.verdictConfig())
	if err != nil {
		return err
	}
	b.jobs, err = b.openStream(ctx, jetstream.StreamConfig{
		Name:      jobStream,
		Subjects:  []string{jobSubjectPrefix + ">"},
		Retention: jetstream.WorkQueuePolicy,
		// A job only means "look at this again", so one job for each subject is enough.
		MaxMsgsPerSubject: 1,
		MaxMsgs:           maxJobs,
		Storage:           transient,
	})
	if err != nil {
		return err
	}
	b.events, err = b.openStream(ctx, jetstream.StreamConfig{
		Name:       EventStream,
		Subjects:   []string{eventSubjectPrefix + ">"},
		MaxMsgs:    maxEvents,
		MaxBytes:   maxEventBytes,
		Duplicates: eventDuplicateWindow,
		Storage:    durable,
	})
	return err
}

// openStream opens a stream. It leaves creating and updating the stream to the store's owner, so that no other service
// needs the permissions for that.
func (b *Bus) openStream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	config.Replicas = b.options.Replicas
	stream, err := b.js.Stream(ctx, config.Name)
	isMissing := errors.Is(err, jetstream.ErrStreamNotFound)
	switch {
	case isMissing && b.options.AwaitsOwner:
		err = ErrNotSetUp
	case isMissing:
		stream, err = b.js.CreateStream(ctx, config)
	case err == nil && b.options.IsOwner:
		stream, err = b.js.UpdateStream(ctx, config)
	}
	if err != nil {
		return nil, fmt.Errorf("setting up %s: %w", config.Name, err)
	}
	return stream, nil
}

// openBucket opens a bucket, with the limits and the storage type in config. It configures the bucket's stream itself,
// because the buckets that the NATS client creates refuse writes when they are full, and let any replica answer a read.
func (b *Bus) openBucket(ctx context.Context, name string, config jetstream.StreamConfig) (jetstream.KeyValue, error) {
	config.Name = bucketStreamPrefix + name
	config.Subjects = []string{bucketSubject(name, ">")}
	config.MaxMsgsPerSubject = 1
	// A rollup would let a service that may write one key erase all other keys.
	config.AllowRollup = false
	config.DenyDelete = true
	// A direct read may reach a replica that lags, which would say that a suspension or a blob does not exist.
	config.AllowDirect = b.options.Replicas <= 1
	if _, err := b.openStream(ctx, config); err != nil {
		return nil, err
	}
	bucket, err := b.js.KeyValue(ctx, name)
	if err != nil {
		return nil, err
	}
	return timedBucket{KeyValue: bucket, bus: b}, nil
}
