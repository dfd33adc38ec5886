package bus

import (
	"maps"
	"testing"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestBothWaysOfListingBlobsAgree(t *testing.T) {
	t.Parallel()
	b, _ := openTwoReplicas(t)
	expectKeys := func(want int) {
		t.Helper()
		watched, err := b.listBlobKeys(t.Context())
		must(t, err)
		inTurn, err := b.listBlobKeysInTurn(t.Context())
		must(t, err)
		if len(watched) != want || !maps.EqualFunc(watched, inTurn, time.Time.Equal) {
			t.Errorf("want %d keys; a watch lists %v, and requests list %v", want, watched, inTurn)
		}
	}
	expectKeys(0)
	var ids []string
	for seed := range byte(5) {
		ids = append(ids, mustPut(t, b, &pawlv1.Archive{Content: randomBytes(seed, 10)}))
	}
	mustPut(t, b, &pawlv1.Archive{Content: randomBytes(0, chunkSize)})
	expectKeys(13)

	stream, err := b.js.Stream(t.Context(), BlobStream)
	must(t, err)
	for _, id := range []string{ids[0], ids[2]} {
		must(t, purgeBelow(t.Context(), stream, bucketSubject(blobBucket, id+".*"), 100))
	}
	b.markAsLost(t.Context(), ids[3])
	expectKeys(9)
}
