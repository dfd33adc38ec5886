package bus

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// withEdit returns a list in which a random item is replaced by an edited copy.
func withEdit[T proto.Message](random *rand.Rand, items []T, edit func(T)) []T {
	items = slices.Clone(items)
	i := random.IntN(len(items))
	items[i] = proto.CloneOf(items[i])
	edit(items[i])
	return items
}

func TestAnEditedInventoryGetsTheIDThatItWouldGetAlone(t *testing.T) {
	writer, reader := openTwoReplicas(t)
	random := rand.New(rand.NewPCG(1, 1)) //nolint:gosec // it must be repeatable
	inventory := fleetOf(2, 3, 1)
	id := mustPutInventory(t, writer, inventory, "")
	resplits := 0
	for i := range 40 {
		text := fmt.Sprint("edit ", i)
		next := shallowCopy(inventory)
		switch i % 8 {
		case 0:
			next.Clusters = withEdit(random, next.GetClusters(), func(c *pawlv1.Cluster) { c.KubeVersion = text })
		case 1:
			next.Releases = withEdit(random, next.GetReleases(), func(r *pawlv1.Release) { r.Version = text })
		case 2:
			next.Images = withEdit(random, next.GetImages(), func(image *pawlv1.Image) { image.Tag = text })
		case 3:
			next.Pins = withEdit(random, next.GetPins(), func(pin *pawlv1.Pin) { pin.Unsafe = text })
		case 4:
			next.Files = withEdit(random, next.GetFiles(), func(file *pawlv1.FileState) { file.Blob = text })
		case 5:
			next.Releases = withEdit(random, next.GetReleases(), func(r *pawlv1.Release) { r.PinId = "cluster2/0" })
		case 6:
			next.Images = withEdit(random, next.GetImages(), func(i *pawlv1.Image) { i.Release = new(int32(0)) })
		case 7:
			next.Structure = append(slices.Clone(next.GetStructure()), text)
		}
		if _, _, isResplit := writer.inventories.byID.Get(id).resplit(next); isResplit {
			resplits++
		}
		id = mustPutInventory(t, writer, next, id)
		expectStoredInventory(t, reader, id, next)
		if alone := mustPutInventory(t, reader, proto.CloneOf(next), ""); alone != id {
			t.Fatalf("%s: the inventory has the id %s, and %s if it is stored alone", text, id, alone)
		}
		inventory = next
	}
	if resplits < 25 {
		t.Errorf("only %d edits kept the other parts", resplits)
	}
}
