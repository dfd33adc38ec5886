package bus

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// fleetOf returns an inventory with a cluster for each count, which has that many releases, each with an image.
func fleetOf(releaseCounts ...int) *pawlv1.Inventory {
	inventory := &pawlv1.Inventory{PolicyFile: []byte{}, Problems: []*pawlv1.Problem{{Message: "a problem"}}}
	for i, count := range releaseCounts {
		cluster := fmt.Sprint("cluster", i)
		inventory.Clusters = append(inventory.Clusters, &pawlv1.Cluster{Name: cluster})
		for j := range count {
			id := fmt.Sprint(cluster, "/", j)
			image := &pawlv1.Image{Cluster: cluster, PinId: id, Release: new(int32(len(inventory.GetReleases())))}
			inventory.Images = append(inventory.Images, image)
			inventory.Releases = append(inventory.Releases, &pawlv1.Release{Cluster: cluster, Name: id, PinId: id})
			inventory.Pins = append(inventory.Pins, &pawlv1.Pin{Id: id})
		}
	}
	for i := range 3 * pathsPerPart {
		inventory.Files = append(inventory.Files, &pawlv1.FileState{Path: fmt.Sprint(i), Blob: "blob"})
		inventory.Structure = append(inventory.Structure, fmt.Sprint(i))
	}
	return inventory
}

func mustPutInventory(t *testing.T, b *Bus, inventory *pawlv1.Inventory, currentID string) string {
	t.Helper()
	id, err := b.PutInventory(t.Context(), inventory, currentID)
	must(t, err)
	return id
}

func expectStoredInventory(t *testing.T, b *Bus, id string, want *pawlv1.Inventory) *pawlv1.Inventory {
	t.Helper()
	got, err := GetBlob[*pawlv1.Inventory](t.Context(), b, id)
	must(t, err)
	if !proto.Equal(got, want) {
		t.Fatalf("the inventory has changed on the bus; its images are %v, want %v", got.GetImages(), want.GetImages())
	}
	return got
}

func blobWrites(t *testing.T, b *Bus) uint64 {
	t.Helper()
	stream, err := b.js.Stream(t.Context(), BlobStream)
	must(t, err)
	return stream.CachedInfo().State.LastSeq
}

func TestAnInventoryIsReadAsItWasStored(t *testing.T) {
	writer, reader := openTwoReplicas(t)
	random := rand.New(rand.NewPCG(1, 1)) //nolint:gosec // it must be repeatable
	id := ""
	for range 20 {
		inventory := fleetOf(random.IntN(3), random.IntN(3), random.IntN(3))
		inventory.Images = append(inventory.Images, &pawlv1.Image{Cluster: "unlisted", Name: "a workload"})
		inventory.Pins = append(inventory.Pins, &pawlv1.Pin{Id: "feeds nothing"})
		pins := inventory.GetPins()
		random.Shuffle(len(pins), func(i, j int) { pins[i], pins[j] = pins[j], pins[i] })
		slices.Reverse(inventory.GetImages())
		want := proto.CloneOf(inventory)
		id = mustPutInventory(t, writer, inventory, id)
		expectStoredInventory(t, writer, id, want)
		expectStoredInventory(t, reader, id, want)
	}
}

func TestAChangeToOneClusterStoresAndDecodesOnlyThatCluster(t *testing.T) {
	writer, reader := openTwoReplicas(t)
	firstID := mustPutInventory(t, writer, fleetOf(1, 2, 2), "")
	before := expectStoredInventory(t, reader, firstID, fleetOf(1, 2, 2))
	writes := blobWrites(t, writer)

	// The new release also moves the other clusters' releases to other indexes.
	secondID := mustPutInventory(t, writer, fleetOf(2, 2, 2), firstID)
	const writesPerBlob = 2
	if stored := (blobWrites(t, writer) - writes) / writesPerBlob; stored != 2 {
		t.Errorf("%d blobs were stored, want one cluster and the index", stored)
	}
	after := expectStoredInventory(t, reader, secondID, fleetOf(2, 2, 2))
	if !slices.Equal(after.GetReleases()[2:], before.GetReleases()[1:]) {
		t.Error("the releases of the unchanged clusters were decoded again")
	}
	expectStoredInventory(t, reader, firstID, fleetOf(1, 2, 2))
}

func TestAnInventoryThatSharesMessagesWithTheCurrentOneKeepsItsChanges(t *testing.T) {
	writer, reader := openTwoReplicas(t)
	first := fleetOf(1, 1)
	firstID := mustPutInventory(t, writer, first, "")
	second := fleetOf(1, 1)
	second.Clusters = first.GetClusters()
	second.Releases = first.GetReleases()
	second.Images = first.GetImages()
	second.Pins[0] = first.GetPins()[0]
	second.Pins[1].Unsafe = "a new reason"
	expectStoredInventory(t, reader, mustPutInventory(t, writer, second, firstID), second)
}

func TestAnInventoryInOnePieceStillOpens(t *testing.T) {
	writer, reader := openTwoReplicas(t)
	inventory := fleetOf(1, 2)
	data, err := encode(inventory)
	must(t, err)
	id := blobID(inventory, data)
	must(t, writer.putChunks(t.Context(), id, data))
	_, err = Inventories.Swap(t.Context(), writer, "r", &pawlv1.InventoryHead{InventoryBlob: id}, 0)
	must(t, err)
	must(t, writer.findDamage(t.Context()))
	expectStoredInventory(t, reader, id, inventory)
	expectStoredInventory(t, reader, mustPutInventory(t, writer, inventory, id), inventory)
}

func TestCollectionKeepsOnlyThePartsOfReferencedInventories(t *testing.T) {
	writer, reader := openTwoReplicas(t)
	ctx := t.Context()
	oldID := mustPutInventory(t, writer, fleetOf(1, 1), "")
	headID := mustPutInventory(t, writer, fleetOf(2, 1), oldID)
	previewID := mustPutInventory(t, writer, fleetOf(3, 1), headID)
	_, err := Inventories.Swap(ctx, writer, "r", &pawlv1.InventoryHead{InventoryBlob: headID}, 0)
	must(t, err)
	previews := &pawlv1.MergePreviews{Previews: []*pawlv1.MergePreview{{AfterBlob: previewID}}}
	_, err = MergePreviews.Swap(ctx, writer, "r", previews, 0)
	must(t, err)
	oldParts, err := writer.partsOf(ctx, oldID)
	must(t, err)

	unusedSince := map[string]time.Time{}
	must(t, writer.collectOnce(ctx, unusedSince, time.Now()))
	must(t, writer.collectOnce(ctx, unusedSince, time.Now().Add(2*blobGrace)))
	if writer.HasBlob(ctx, oldID) || writer.HasBlob(ctx, oldParts[0]) {
		t.Error("the old index, or the part that only it has, was not collected")
	}
	expectStoredInventory(t, reader, headID, fleetOf(2, 1))
	expectStoredInventory(t, reader, previewID, fleetOf(3, 1))
}

func TestAnInventoryThatHasLostAPartIsStoredAgain(t *testing.T) {
	for name, lostKeys := range map[string]string{"a part": ".*", "a chunk of a part": ".0"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newExternalStore(t)
			reader := s.mustOpen(asOtherService)
			inventory := fleetOf(1, 1)
			id := mustPutInventory(t, s.owner, inventory, "")
			parts, err := s.owner.partsOf(t.Context(), id)
			must(t, err)
			s.purge(blobBucket, parts[1]+lostKeys)

			if _, err := GetBlob[*pawlv1.Inventory](t.Context(), reader, id); !errors.Is(err, ErrNoBlob) {
				t.Errorf("reading the inventory: %v", err)
			}
			if s.owner.HasBlob(t.Context(), id) {
				t.Error("the inventory still counts as stored")
			}
			expectStoredInventory(t, reader, mustPutInventory(t, s.owner, inventory, id), inventory)
		})
	}
}

func TestALostPartOfACurrentInventoryIsDamage(t *testing.T) {
	t.Parallel()
	s := newExternalStore(t)
	id := mustPutInventory(t, s.owner, fleetOf(1, 1), "")
	_, err := Inventories.Swap(t.Context(), s.owner, "r", &pawlv1.InventoryHead{InventoryBlob: id}, 0)
	must(t, err)
	parts, err := s.owner.partsOf(t.Context(), id)
	must(t, err)
	s.purge(blobBucket, parts[1]+".*")
	if err := s.owner.findDamage(t.Context()); !errors.Is(err, errBlobLost) {
		t.Errorf("the check has found %v", err)
	}
}
