package storefiles

import (
	"encoding/binary"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withStore runs a real NATS server on a data directory, calls use, and stops the server cleanly.
func withStore(t *testing.T, dataDir string, use func(*bus.Bus, jetstream.JetStream)) *Store {
	t.Helper()
	store, err := Open(dataDir, time.Now())
	must(t, err)
	defer store.WriteLog.Close()
	options := &server.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: store.Dir}
	natsServer, err := server.NewServer(options)
	must(t, err)
	natsServer.Start()
	defer natsServer.WaitForShutdown()
	defer natsServer.Shutdown()
	conn, err := nats.Connect("", nats.InProcessServer(natsServer))
	must(t, err)
	defer conn.Close()
	opened, err := bus.Open(t.Context(), conn, bus.Options{
		Durability: bus.PersistState,
		Replicas:   1,
		LeaseTTL:   time.Minute,
		IsOwner:    true,
		Log:        slog.New(slog.DiscardHandler),
		Damage:     store.Damage,
		WriteLog:   store.WriteLog,
	})
	must(t, err)
	must(t, store.Confirm())
	js, err := jetstream.New(conn)
	must(t, err)
	use(opened, js)
	return store
}

// newStore returns a data directory with a few records in each stream. The controls are written last.
func newStore(t *testing.T) string {
	t.Helper()
	dataDir := t.TempDir()
	withStore(t, dataDir, func(b *bus.Bus, _ jetstream.JetStream) {
		_, err := b.Subscribe(t.Context(), "slack")
		must(t, err)
		for i := range 3 {
			id := fmt.Sprint("id", i)
			blob, err := b.PutBlob(t.Context(), &pawlv1.Archive{Content: []byte(id)})
			must(t, err)
			_, err = bus.Archives.Swap(t.Context(), b, id, &pawlv1.ArchiveHead{ArchiveBlob: blob}, 0)
			must(t, err)
			must(t, b.Publish(t.Context(), &pawlv1.Event{Id: id}))
			_, err = bus.Controls.Update(t.Context(), b, bus.ControlsKey, func(c *pawlv1.Controls) { c.Revision++ })
			must(t, err)
		}
	})
	return dataDir
}

var streams = []string{bus.StateStream, bus.BlobStream, bus.EventStream}

func streamFile(dataDir, stream, name string) string {
	return filepath.Join(dataDir, "bus", streamDir(stream), name)
}

// removeIndexes deletes the index files, which the server does not write when it is killed.
func removeIndexes(t *testing.T, dataDir string) {
	t.Helper()
	for _, stream := range streams {
		must(t, os.Remove(streamFile(dataDir, stream, "msgs/index.db")))
	}
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

// problemsWith inspects a store while the file at path has the given content. Nil content removes the file.
func problemsWith(t *testing.T, dataDir, path string, content []byte) []problem {
	t.Helper()
	original := readFile(t, path)
	defer func() { must(t, os.WriteFile(path, original, 0o600)) }()
	if content == nil {
		must(t, os.Remove(path))
	} else {
		must(t, os.WriteFile(path, content, 0o600))
	}
	found, err := inspect(filepath.Join(dataDir, "bus"), true)
	must(t, err)
	return found.problems
}

func hasLoss(problems []problem) bool {
	return slices.ContainsFunc(problems, func(p problem) bool { return p.isLoss })
}

// withFlippedBit returns a copy of content in which a random bit of one byte is flipped.
func withFlippedBit(content []byte, at int, random *rand.Rand) []byte {
	changed := slices.Clone(content)
	changed[at] ^= 1 << random.IntN(8)
	return changed
}

// isSubjectLength reports whether a byte of the blobs' block is one of the two bytes of a subject's length.
func isSubjectLength(content []byte, at int) bool {
	distance := strings.Index(string(content[at:]), "$KV.")
	return distance == 1 || distance == 2
}

func TestEveryTruncationAndBitFlipOfARecordIsALoss(t *testing.T) {
	t.Parallel()
	dataDir := newStore(t)
	removeIndexes(t, dataDir)
	random := rand.New(rand.NewPCG(1, 0)) //nolint:gosec // it must be repeatable
	for _, stream := range streams {
		path := streamFile(dataDir, stream, "msgs/1.blk")
		content := readFile(t, path)
		if found := problemsWith(t, dataDir, path, content); found != nil {
			t.Fatalf("an undamaged store has %v", found)
		}
		if !hasLoss(problemsWith(t, dataDir, path, nil)) {
			t.Errorf("%s without its block passes", stream)
		}
		for at := range content {
			if !hasLoss(problemsWith(t, dataDir, path, content[:at])) {
				t.Fatalf("%s cut to %d of %d bytes passes", stream, at, len(content))
			}
			// NATS's checksum does not cover a subject's length, so a flip there renames a blob without being detected.
			// The bus notices that the blob is missing once it is open.
			isRenamedBlob := stream == bus.BlobStream && isSubjectLength(content, at)
			if !isRenamedBlob && !hasLoss(problemsWith(t, dataDir, path, withFlippedBit(content, at, random))) {
				t.Fatalf("%s with a bit of byte %d flipped passes", stream, at)
			}
		}
	}
}

func TestInterruptedWritesAreNotDamage(t *testing.T) {
	t.Parallel()
	dataDir := newStore(t)
	expectNoProblems := func(path string, content []byte) {
		t.Helper()
		if found := problemsWith(t, dataDir, path, content); found != nil {
			t.Fatalf("%s with %d bytes has %v", path, len(content), found)
		}
	}
	for _, stream := range streams {
		path := streamFile(dataDir, stream, "msgs/1.blk")
		content := readFile(t, path)
		firstSize := int(binary.LittleEndian.Uint32(content) &^ hasHeadersBit)
		for size := range firstSize {
			expectNoProblems(path, slices.Concat(content, content[:size]))
		}
		expectNoProblems(path, slices.Concat(content, make([]byte, 100)))
		expectNoProblems(streamFile(dataDir, stream, "msgs/index.db"), []byte{})
	}
	log := filepath.Join(dataDir, "bus", writeLogName)
	expectNoProblems(log, append(readFile(t, log), bus.BlobStream+" 99"...))
}

func TestAStoreWithoutAWriteLogIsCheckedByItsIndex(t *testing.T) {
	t.Parallel()
	dataDir := newStore(t)
	must(t, os.Remove(filepath.Join(dataDir, "bus", writeLogName)))
	path := streamFile(dataDir, bus.StateStream, "msgs/1.blk")
	content := readFile(t, path)
	if found := problemsWith(t, dataDir, path, content); found != nil {
		t.Fatalf("an undamaged store has %v", found)
	}
	for at := range content {
		if !hasLoss(problemsWith(t, dataDir, path, content[:at])) {
			t.Fatalf("the state cut to %d of %d bytes passes", at, len(content))
		}
	}
	removeIndexes(t, dataDir)
	if found := problemsWith(t, dataDir, path, content[:len(content)-1]); len(found) != 1 || hasLoss(found) {
		t.Errorf("a last record that may be torn gives %v, want a problem that keeps the records", found)
	}
}

func TestDamagedIndexOrMetadataKeepsTheRecords(t *testing.T) {
	t.Parallel()
	original := newStore(t)
	paths := []string{writeLogName}
	for _, name := range []string{"msgs/index.db", "meta.inf", "meta.sum"} {
		for _, stream := range streams {
			paths = append(paths, filepath.Join(streamDir(stream), name))
		}
	}
	paths = append(paths, filepath.Join(streamDir(bus.EventStream), "obs/slack/meta.inf"))
	for _, path := range paths {
		dataDir := t.TempDir()
		must(t, os.CopyFS(dataDir, os.DirFS(original)))
		content := readFile(t, filepath.Join(dataDir, "bus", path))
		content[3] ^= 1
		must(t, os.WriteFile(filepath.Join(dataDir, "bus", path), content, 0o600))
		store := withStore(t, dataDir, func(b *bus.Bus, _ jetstream.JetStream) {
			controls, err := bus.Controls.Get(t.Context(), b, bus.ControlsKey)
			must(t, err)
			archives, err := bus.Archives.List(t.Context(), b)
			must(t, err)
			events, _, err := b.ListEvents(t.Context(), 0, 10, func(*pawlv1.Event) bool { return true })
			must(t, err)
			if b.Damage == "" || controls.GetRevision() != 3 || len(archives) != 3 || len(events) != 3 {
				t.Errorf("with %s damaged: damage %q, controls %v, archives %v, %d events",
					path, b.Damage, controls, archives, len(events))
			}
		})
		if kept := readFile(t, filepath.Join(store.KeptIn, path)); !slices.Equal(kept, content) {
			t.Errorf("%s was not kept as it was found", path)
		}
		if again := withStore(t, dataDir, func(*bus.Bus, jetstream.JetStream) {}); again.Damage != "" {
			t.Errorf("after %s was repaired: %s", path, again.Damage)
		}
	}
}

// The store of this test has several blocks in a stream, and records that were replaced and purged.
func TestDamageIsFoundInAStoreWithSeveralBlocks(t *testing.T) {
	t.Parallel()
	dataDir := newStore(t)
	withStore(t, dataDir, func(b *bus.Bus, js jetstream.JetStream) {
		padding := strings.Repeat("x", 500<<10)
		for i := range 40 {
			id := fmt.Sprint("large", i)
			_, err := bus.Sources.Swap(t.Context(), b, id, &pawlv1.SourceHead{Error: padding}, 0)
			must(t, err)
			must(t, b.Publish(t.Context(), &pawlv1.Event{Id: id, Control: &pawlv1.Control{Version: padding}}))
		}
		unused, err := b.PutBlob(t.Context(), &pawlv1.Archive{Content: []byte(padding)})
		must(t, err)
		blobs, err := js.Stream(t.Context(), bus.BlobStream)
		must(t, err)
		must(t, blobs.Purge(t.Context(), jetstream.WithPurgeSubject("$KV.pawl_blobs."+unused+".*")))
	})
	removeIndexes(t, dataDir)
	for _, stream := range []string{bus.StateStream, bus.EventStream} {
		for _, block := range []string{"msgs/1.blk", "msgs/2.blk"} {
			path := streamFile(dataDir, stream, block)
			content := readFile(t, path)
			if found := problemsWith(t, dataDir, path, content); found != nil {
				t.Fatalf("an undamaged store has %v", found)
			}
			firstSize := binary.LittleEndian.Uint32(content) &^ hasHeadersBit
			if problemsWith(t, dataDir, path, nil) == nil {
				t.Errorf("%s passes with %s missing", stream, block)
			}
			if problemsWith(t, dataDir, path, content[:firstSize]) == nil {
				t.Errorf("%s passes with %s cut to its first record", stream, block)
			}
		}
	}
}

func TestDamageIsRememberedAfterACrashBeforeItIsRecorded(t *testing.T) {
	t.Parallel()
	dataDir := newStore(t)
	must(t, os.Truncate(streamFile(dataDir, bus.BlobStream, "msgs/1.blk"), 0))
	first, err := Open(dataDir, time.Now())
	must(t, err)
	first.WriteLog.Close()
	withStore(t, dataDir, func(b *bus.Bus, _ jetstream.JetStream) {
		if !strings.Contains(b.Damage, bus.BlobStream) {
			t.Errorf("the store's damage is %q, want %q", b.Damage, first.Damage)
		}
	})
}
