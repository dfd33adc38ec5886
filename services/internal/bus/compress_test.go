package bus

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// blobStreamBytes returns the size of all stored blobs.
func blobStreamBytes(t *testing.T, b *Bus) uint64 {
	t.Helper()
	stream, err := b.js.Stream(t.Context(), BlobStream)
	must(t, err)
	return stream.CachedInfo().State.Bytes
}

// randomBytes returns bytes that cannot be compressed.
func randomBytes(seed byte, size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(content) // it never fails
	return content
}

func expectArchive(t *testing.T, b *Bus, id string, want []byte) {
	t.Helper()
	archive, err := GetBlob[*pawlv1.Archive](t.Context(), b, id)
	must(t, err)
	if !bytes.Equal(archive.GetContent(), want) {
		t.Errorf("read %d bytes that differ from the %d that were stored", len(archive.GetContent()), len(want))
	}
}

func TestBlobsAreStoredCompressed(t *testing.T) {
	a, b := openTwoReplicas(t)
	repetitive := bytes.Repeat([]byte("clusters/production/apps/shop.yaml"), 50_000)
	for i, content := range [][]byte{repetitive, randomBytes(1, 2*chunkSize), []byte(compressedPrefix), nil} {
		id, err := a.PutBlob(t.Context(), &pawlv1.Archive{Content: content})
		must(t, err)
		expectArchive(t, b, id, content)
		if stored := blobStreamBytes(t, a); i == 0 && stored > uint64(len(content)/10) {
			t.Errorf("%d repetitive bytes take %d", len(content), stored)
		}
	}
}

// Storing an old blob again replaces its chunks one at a time, so a reader may get chunks of both kinds.
func TestUncompressedChunksAreStillRead(t *testing.T) {
	a, b := openTwoReplicas(t)
	for compressedCount := range 3 {
		archive := &pawlv1.Archive{Content: randomBytes(byte(compressedCount), 2*chunkSize)}
		data, err := encode(archive)
		must(t, err)
		id := blobID(archive, data)
		chunks := slices.Collect(slices.Chunk(data, chunkSize))
		for i, chunk := range chunks {
			if i < compressedCount {
				chunk = compressChunk(chunk)
			}
			_, err := a.blobs.Put(t.Context(), chunkKey(id, i), chunk)
			must(t, err)
		}
		_, err = a.blobs.Put(t.Context(), countKey(id), []byte(strconv.Itoa(len(chunks))))
		must(t, err)
		expectArchive(t, b, id, archive.GetContent())
	}
}

func TestAChunkThatCannotBeDecompressedCountsAsDamage(t *testing.T) {
	a, b := openTwoReplicas(t)
	archive := &pawlv1.Archive{Content: bytes.Repeat([]byte("shop"), 100)}
	for name, chunk := range map[string][]byte{
		"only the prefix": []byte(compressedPrefix),
		"cut short":       compressChunk(randomBytes(1, 100))[:50],
		"too large":       binary.AppendUvarint([]byte(compressedPrefix), 1<<31),
	} {
		id, err := a.PutBlob(t.Context(), archive)
		must(t, err)
		_, err = a.blobs.Put(t.Context(), chunkKey(id, 0), chunk)
		must(t, err)
		_, err = GetBlob[*pawlv1.Archive](t.Context(), b, id)
		if !errors.Is(err, errHashMismatch) || b.HasBlob(t.Context(), id) {
			t.Errorf("%s: got %v, and the blob counts as stored: %t", name, err, b.HasBlob(t.Context(), id))
		}
	}
}
