package bus

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

const minSplitItems = minSplitParts * pathsPerPart

func manyDecisions() *pawlv1.RoundDecisions {
	stored := &pawlv1.RoundDecisions{Problems: []*pawlv1.Problem{{Message: "a problem"}}}
	for i := range minSplitItems {
		stored.Decisions = append(stored.Decisions, &pawlv1.Decision{Id: fmt.Sprint(i), Current: "1.4.2"})
	}
	return stored
}

func manyFiles() []*pawlv1.FileState {
	var files []*pawlv1.FileState
	for i := range minSplitItems {
		files = append(files, &pawlv1.FileState{Path: fmt.Sprint(i), Blob: "blob"})
	}
	return files
}

func mustPut(t *testing.T, b *Bus, message proto.Message, currentIDs ...string) string {
	t.Helper()
	id, err := b.PutSuccessor(t.Context(), message, currentIDs...)
	must(t, err)
	return id
}

func expectStored[T proto.Message](t *testing.T, b *Bus, id string, want T) T {
	t.Helper()
	got, err := GetBlob[T](t.Context(), b, id)
	must(t, err)
	if !proto.Equal(got, want) {
		t.Fatalf("a %s has changed on the bus", proto.MessageName(want))
	}
	return got
}

func expectRoundTripInParts[T proto.Message](t *testing.T, writer, reader *Bus, message T) {
	t.Helper()
	original := proto.CloneOf(message)
	id := mustPut(t, writer, message)
	expectStored(t, writer, id, original)
	expectStored(t, reader, id, original)
	if parts, _ := reader.partsOf(t.Context(), id); len(parts) < 2 {
		t.Errorf("a %s has %d parts", proto.MessageName(message), len(parts))
	}
	if _, err := GetBlob[*pawlv1.History](t.Context(), reader, id); !errors.Is(err, errHashMismatch) {
		t.Errorf("reading a %s as another type: %v", proto.MessageName(message), err)
	}
}

func TestLongListsAreStoredInParts(t *testing.T) {
	t.Parallel()
	writer, reader := openTwoReplicas(t)
	files := manyFiles()
	change := &pawlv1.Change{
		Updates:       []*pawlv1.Update{{PinId: "a"}},
		Preconditions: &pawlv1.Preconditions{Files: files[5:900], Listing: files, Names: []string{"shop"}},
	}
	log := &pawlv1.BranchLog{Deployments: &pawlv1.Deployments{}}
	for _, file := range files {
		log.Deployments.Deployments = append(log.Deployments.Deployments, &pawlv1.Deployment{Cluster: file.GetPath()})
	}
	expectRoundTripInParts(t, writer, reader, manyDecisions())
	expectRoundTripInParts(t, writer, reader, change)
	expectRoundTripInParts(t, writer, reader, log)
	expectRoundTripInParts(t, writer, reader, &pawlv1.Proposals{
		Proposals: []*pawlv1.Proposal{{Key: "no change"}, {Change: change}, {Change: &pawlv1.Change{}}},
		Files:     files,
	})
}

func TestOnlyAChangedPartIsSentAndDecoded(t *testing.T) {
	t.Parallel()
	writer, reader := openTwoReplicas(t)
	first := manyDecisions()
	firstID := mustPut(t, writer, first)
	before := expectStored(t, reader, firstID, first)

	second := shallowCopy(first)
	second.Decisions = append(slices.Clone(first.GetDecisions()), &pawlv1.Decision{Id: "new"})
	second.Decisions[0] = &pawlv1.Decision{Id: "0", Current: "1.4.9"}
	writes := blobWrites(t, writer)
	secondID := mustPut(t, writer, second, firstID)
	if got := blobWrites(t, writer) - writes; got != 6 {
		t.Errorf("%d writes, want two each for the first part, the last part and the index", got)
	}
	after := expectStored(t, reader, secondID, second)
	if middle := minSplitItems / 2; after.GetDecisions()[middle] != before.GetDecisions()[middle] {
		t.Error("an unchanged part was decoded again")
	}
	if mustPut(t, reader, proto.CloneOf(second)) != secondID {
		t.Error("the id depends on what was stored before")
	}
}

func TestAListingSharesTheInventorysParts(t *testing.T) {
	t.Parallel()
	writer, reader := openTwoReplicas(t)
	inventory := &pawlv1.Inventory{Files: manyFiles()}
	inventoryID := mustPutInventory(t, writer, inventory, "")
	change := &pawlv1.Change{Preconditions: &pawlv1.Preconditions{Listing: inventory.GetFiles()}}
	writes := blobWrites(t, writer)
	id := mustPut(t, writer, change, inventoryID)
	if got := blobWrites(t, writer) - writes; got != 2 {
		t.Errorf("%d writes, want only the two of the index", got)
	}
	expectStored(t, reader, id, change)
}

func TestALongListInOnePieceStillOpens(t *testing.T) {
	t.Parallel()
	writer, reader := openTwoReplicas(t)
	id, err := writer.putWhole(t.Context(), manyDecisions())
	must(t, err)
	expectStored(t, reader, id, manyDecisions())
}

func TestALostPartIsStoredAgain(t *testing.T) {
	t.Parallel()
	writer, reader := openTwoReplicas(t)
	decisions := manyDecisions()
	id := mustPut(t, writer, decisions)
	parts, err := writer.partsOf(t.Context(), id)
	must(t, err)
	must(t, writer.blobs.Delete(t.Context(), chunkKey(parts[1], 0)))
	if _, err := GetBlob[*pawlv1.RoundDecisions](t.Context(), reader, id); !errors.Is(err, ErrNoBlob) {
		t.Fatalf("got %v, want ErrNoBlob", err)
	}
	expectStored(t, reader, mustPut(t, writer, decisions, id), decisions)
}

func TestALostPartIsStoredAgainAlthoughAnotherBlobNamesIt(t *testing.T) {
	t.Parallel()
	writer, reader := openTwoReplicas(t)
	inventory := &pawlv1.Inventory{Files: manyFiles()}
	inventoryID := mustPutInventory(t, writer, inventory, "")
	change := &pawlv1.Change{Preconditions: &pawlv1.Preconditions{Listing: inventory.GetFiles()}}
	id := mustPut(t, writer, change, inventoryID)
	parts, err := writer.partsOf(t.Context(), id)
	must(t, err)
	must(t, writer.blobs.Delete(t.Context(), chunkKey(parts[1], 0)))
	if _, err := GetBlob[*pawlv1.Change](t.Context(), reader, id); !errors.Is(err, ErrNoBlob) {
		t.Fatalf("got %v, want ErrNoBlob", err)
	}
	expectStored(t, reader, mustPut(t, writer, change, inventoryID, id), change)
}

func TestThePartsOfARoundOutliveGarbageCollection(t *testing.T) {
	t.Parallel()
	writer, reader := openTwoReplicas(t)
	decisions := manyDecisions()
	change := &pawlv1.Change{Preconditions: &pawlv1.Preconditions{Listing: manyFiles()}}
	round := &pawlv1.Round{JudgementBlob: mustPut(t, writer, decisions), ChangeBlob: mustPut(t, writer, change)}
	_, err := Rounds.Update(t.Context(), writer, "r", func(stored *pawlv1.Round) { proto.Merge(stored, round) })
	must(t, err)
	unusedSince := map[string]time.Time{}
	for i := range 3 {
		must(t, reader.collectOnce(t.Context(), unusedSince, time.Now().Add(time.Duration(i)*blobGrace)))
	}
	expectStored(t, reader, round.GetJudgementBlob(), decisions)
	expectStored(t, reader, round.GetChangeBlob(), change)
}

func TestServicesOfOneProcessShareDecodedBlobs(t *testing.T) {
	t.Parallel()
	writer, reader := openTwoReplicas(t)
	reader.BlobCaches = writer.BlobCaches
	inventory := fleetOf(2, 3)
	if expectStored(t, reader, mustPutInventory(t, writer, inventory, ""), inventory) != inventory {
		t.Error("the inventory was decoded again")
	}
	if decisions := manyDecisions(); expectStored(t, reader, mustPut(t, writer, decisions), decisions) != decisions {
		t.Error("the decisions were decoded again")
	}
}
