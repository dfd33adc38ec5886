package bus

import (
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pawl-dev/pawl/internal/testutil/natstest"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// sharedStore is a store on an external server, with controls, a round, and an archive of two chunks.
type sharedStore struct {
	t      *testing.T
	open   func(isKeeper bool) (*Bus, error)
	keeper *Bus
	blob   string
}

var twoChunks = &pawlv1.Archive{Content: make([]byte, chunkSize+1)}

func newSharedStore(t *testing.T) sharedStore {
	t.Helper()
	connect := natstest.Start(t)
	s := sharedStore{t: t, open: func(isKeeper bool) (*Bus, error) {
		return Open(t.Context(), connect(), Options{
			Replicas: 1, LeaseTTL: time.Second, IsKeeper: isKeeper, AwaitsKeeper: !isKeeper, Log: slog.New(slog.DiscardHandler),
		})
	}}
	s.keeper = s.mustOpen(true)
	var err error
	s.blob, err = s.keeper.PutBlob(t.Context(), twoChunks)
	must(t, err)
	_, controlsErr := Controls.Swap(t.Context(), s.keeper, ControlsKey, &pawlv1.Controls{Revision: 1}, 0)
	_, archiveErr := Archives.Swap(t.Context(), s.keeper, "a", &pawlv1.ArchiveHead{ArchiveBlob: s.blob}, 0)
	_, roundErr := Rounds.Swap(t.Context(), s.keeper, "r", &pawlv1.Round{Id: "r"}, 0)
	must(t, errors.Join(controlsErr, archiveErr, roundErr))
	return s
}

func (s sharedStore) mustOpen(isKeeper bool) *Bus {
	s.t.Helper()
	opened, err := s.open(isKeeper)
	must(s.t, err)
	return opened
}

func (s sharedStore) lose(bucket, key string) {
	s.t.Helper()
	stream, err := s.keeper.js.Stream(s.t.Context(), "KV_"+bucket)
	must(s.t, err)
	must(s.t, stream.Purge(s.t.Context(), jetstream.WithPurgeSubject("$KV."+bucket+"."+key)))
}

func TestTheKeeperRepairsADamagedStore(t *testing.T) {
	for name, test := range map[string]struct {
		damage func(sharedStore)
		want   damageError
	}{
		"the controls":       {func(s sharedStore) { s.lose(stateBucket, "controls.all") }, errControlsLost},
		"the store's record": {func(s sharedStore) { s.lose(stateBucket, "store.self") }, errStoreLost},
		"a blob":             {func(s sharedStore) { s.lose(blobBucket, s.blob+".*") }, errBlobLost},
		"a chunk":            {func(s sharedStore) { s.lose(blobBucket, s.blob+".1") }, errBlobLost},
		"a chunk's content": {func(s sharedStore) {
			_, err := s.keeper.blobs.Put(s.t.Context(), s.blob+".1", []byte("x"))
			must(s.t, err)
			if _, err := GetBlob[*pawlv1.Archive](s.t.Context(), s.mustOpen(false), s.blob); err == nil {
				s.t.Error("a corrupt blob was read")
			}
		}, errBlobLost},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSharedStore(t)
			if sound := s.mustOpen(true); sound.StoreID != s.keeper.StoreID || sound.Damage != "" {
				t.Fatalf("a sound store was repaired: %s", sound.Damage)
			}
			test.damage(s)
			s.keeper.options.LeaseTTL = 10 * time.Millisecond
			if err := s.keeper.Guard(t.Context()); !errors.Is(err, test.want) && !errors.Is(err, errReplaced) {
				t.Errorf("the running keeper ended with %v", err)
			}

			repaired := s.mustOpen(true)
			if repaired.StoreID == s.keeper.StoreID || repaired.Damage != string(test.want) {
				t.Errorf("the store has the id %s and the damage %q", repaired.StoreID, repaired.Damage)
			}
			round, roundErr := Rounds.Get(t.Context(), repaired, "r")
			archive, archiveErr := Archives.Get(t.Context(), repaired, "a")
			controls, controlsErr := Controls.Get(t.Context(), repaired, ControlsKey)
			must(t, errors.Join(roundErr, archiveErr, controlsErr))
			keepsArchive := test.want != errBlobLost
			keepsControls := test.want != errControlsLost
			if round != nil || (archive != nil) != keepsArchive || (controls != nil) != keepsControls {
				t.Errorf("left are the round %v, the archive %v and the controls %v", round, archive, controls)
			}

			_, err := repaired.PutBlob(t.Context(), twoChunks)
			must(t, err)
			_, err = GetBlob[*pawlv1.Archive](t.Context(), s.mustOpen(false), s.blob)
			must(t, err)
			if again := s.mustOpen(true); again.StoreID != repaired.StoreID {
				t.Errorf("it was repaired twice: %s", again.Damage)
			}
		})
	}
}

func TestAskingForABlobAsAnotherTypeDoesNoHarm(t *testing.T) {
	t.Parallel()
	s := newSharedStore(t)
	if _, err := GetBlob[*pawlv1.Inventory](t.Context(), s.keeper, s.blob); err == nil {
		t.Error("an archive was read as an inventory")
	}
	must(t, s.keeper.findDamage(t.Context()))
}

func TestNoServiceGoesOnWithoutTheControls(t *testing.T) {
	t.Parallel()
	s := newSharedStore(t)
	running := s.mustOpen(false)
	s.lose(stateBucket, "controls.all")
	if _, err := s.open(false); !errors.Is(err, ErrNotSetUp) {
		t.Errorf("a service that starts gets %v", err)
	}
	_, err := Controls.Swap(t.Context(), running, ControlsKey, &pawlv1.Controls{Revision: 1}, 0)
	if !errors.Is(err, errControlsLost) {
		t.Errorf("a write of new controls gets %v", err)
	}
}
