package bus

import (
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pawl-dev/pawl/internal/testutil/natstest"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// role says whether a service is the store's owner.
type role int

const (
	asOwner role = iota
	asOtherService
)

// externalStore is a store on an external server, with controls, a round, and an archive of two chunks.
type externalStore struct {
	t       *testing.T
	connect func() *nats.Conn
	owner   *Bus
	// blob is the id of the archive's blob.
	blob string
}

var archiveOfTwoChunks = &pawlv1.Archive{Content: make([]byte, chunkSize+1)}

func newExternalStore(t *testing.T) externalStore {
	t.Helper()
	s := externalStore{t: t, connect: natstest.Start(t)}
	s.owner = s.mustOpen(asOwner)
	var err error
	s.blob, err = s.owner.PutBlob(t.Context(), archiveOfTwoChunks)
	must(t, err)
	_, err = Controls.Swap(t.Context(), s.owner, ControlsKey, &pawlv1.Controls{Revision: 1}, 0)
	must(t, err)
	_, err = Archives.Swap(t.Context(), s.owner, "a", &pawlv1.ArchiveHead{ArchiveBlob: s.blob}, 0)
	must(t, err)
	_, err = Rounds.Swap(t.Context(), s.owner, "r", &pawlv1.Round{Id: "r"}, 0)
	must(t, err)
	return s
}

func (s externalStore) open(as role) (*Bus, error) {
	return Open(s.t.Context(), s.connect(), Options{
		Replicas:    1,
		LeaseTTL:    time.Second,
		IsOwner:     as == asOwner,
		AwaitsOwner: as != asOwner,
		Log:         slog.New(slog.DiscardHandler),
	})
}

func (s externalStore) mustOpen(as role) *Bus {
	s.t.Helper()
	opened, err := s.open(as)
	must(s.t, err)
	return opened
}

// purge removes a key without leaving a delete marker, as damage would.
func (s externalStore) purge(bucket, key string) {
	s.t.Helper()
	stream, err := s.owner.js.Stream(s.t.Context(), bucketStreamPrefix+bucket)
	must(s.t, err)
	must(s.t, stream.Purge(s.t.Context(), jetstream.WithPurgeSubject(bucketSubject(bucket, key))))
}

// corruptChunk overwrites a chunk of the archive, and lets a reader discover that.
func (s externalStore) corruptChunk() {
	s.t.Helper()
	_, err := s.owner.blobs.Put(s.t.Context(), s.blob+".1", []byte("x"))
	must(s.t, err)
	if _, err := GetBlob[*pawlv1.Archive](s.t.Context(), s.mustOpen(asOtherService), s.blob); err == nil {
		s.t.Error("a corrupt blob was read")
	}
}

func TestTheOwnerRepairsADamagedStore(t *testing.T) {
	for name, test := range map[string]struct {
		damage func(externalStore)
		want   damageError
	}{
		"the controls":       {func(s externalStore) { s.purge(stateBucket, "controls.all") }, errControlsLost},
		"the store's record": {func(s externalStore) { s.purge(stateBucket, "store.self") }, errStoreLost},
		"a blob":             {func(s externalStore) { s.purge(blobBucket, s.blob+".*") }, errBlobLost},
		"a chunk":            {func(s externalStore) { s.purge(blobBucket, s.blob+".1") }, errBlobLost},
		"a chunk's content":  {externalStore.corruptChunk, errBlobLost},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newExternalStore(t)
			if intact := s.mustOpen(asOwner); intact.StoreID != s.owner.StoreID || intact.Damage != "" {
				t.Fatalf("an intact store was repaired: %s", intact.Damage)
			}
			test.damage(s)
			s.owner.options.LeaseTTL = 10 * time.Millisecond
			err := s.owner.MonitorStore(t.Context())
			if !errors.Is(err, test.want) && !errors.Is(err, errStoreReplaced) {
				t.Errorf("the running owner ended with %v", err)
			}

			repaired := s.mustOpen(asOwner)
			if repaired.StoreID == s.owner.StoreID || repaired.Damage != string(test.want) {
				t.Errorf("the store has the id %s and the damage %q", repaired.StoreID, repaired.Damage)
			}
			round, roundErr := Rounds.Get(t.Context(), repaired, "r")
			archive, archiveErr := Archives.Get(t.Context(), repaired, "a")
			controls, controlsErr := Controls.Get(t.Context(), repaired, ControlsKey)
			must(t, errors.Join(roundErr, archiveErr, controlsErr))
			keepsArchive := test.want != errBlobLost
			keepsControls := test.want != errControlsLost
			if round != nil || (archive != nil) != keepsArchive || (controls != nil) != keepsControls {
				t.Errorf("the repair left the round %v, the archive %v and the controls %v", round, archive, controls)
			}

			_, err = repaired.PutBlob(t.Context(), archiveOfTwoChunks)
			must(t, err)
			_, err = GetBlob[*pawlv1.Archive](t.Context(), s.mustOpen(asOtherService), s.blob)
			must(t, err)
			if again := s.mustOpen(asOwner); again.StoreID != repaired.StoreID {
				t.Errorf("the store was repaired twice: %s", again.Damage)
			}
		})
	}
}

func TestReadingABlobAsAnotherTypeDoesNotDamageIt(t *testing.T) {
	t.Parallel()
	s := newExternalStore(t)
	if _, err := GetBlob[*pawlv1.Inventory](t.Context(), s.owner, s.blob); err == nil {
		t.Error("an archive was read as an inventory")
	}
	must(t, s.owner.findDamage(t.Context()))
}

func TestNoServiceContinuesWithoutTheControls(t *testing.T) {
	t.Parallel()
	s := newExternalStore(t)
	running := s.mustOpen(asOtherService)
	s.purge(stateBucket, "controls.all")
	if _, err := s.open(asOtherService); !errors.Is(err, ErrNotSetUp) {
		t.Errorf("a service that starts gets %v", err)
	}
	_, err := Controls.Swap(t.Context(), running, ControlsKey, &pawlv1.Controls{Revision: 1}, 0)
	if !errors.Is(err, errControlsLost) {
		t.Errorf("a write of new controls gets %v", err)
	}
}
