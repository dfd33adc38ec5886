package git

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// treeObjects has the children of each tree object, by hash.
type treeObjects map[string][]Child

// addRandom adds a folder whose names are sometimes files and sometimes folders, and returns its hash.
func (o treeObjects) addRandom(random *rand.Rand, depth int) string {
	var children []Child
	for _, name := range []string{"a", "a.yaml", "b"} {
		switch choice := random.IntN(4); {
		case choice == 0 && depth > 0:
			children = append(children, Child{Name: name, IsFolder: true, Hash: o.addRandom(random, depth-1)})
		case choice < 3:
			children = append(children, Child{Name: name, Kind: Kind(random.IntN(2)), Hash: fmt.Sprint(random.IntN(2))})
		}
	}
	hash := BlobID(fmt.Append(nil, children))
	o[hash] = children
	return hash
}

func (o treeObjects) read(hash string) ([]Child, error) {
	children, exists := o[hash]
	if !exists {
		return nil, errors.New("no such object")
	}
	return children, nil
}

func TestAListingEqualsListingFromScratch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1)) //nolint:gosec // it must be repeatable
	objects := treeObjects{}
	listing := &Listing{}
	for i := range 300 {
		if i%20 == 0 {
			clear(objects) // as when a clone is replaced
		}
		hash := objects.addRandom(random, 3)
		got, err := listing.Entries(objects.read, hash)
		want, wantErr := TreeReader(objects.read).Entries(hash)
		if err != nil || wantErr != nil || !slices.Equal(got, want) {
			t.Fatalf("tree %d has %v (%v), want %v (%v)", i, got, err, want, wantErr)
		}
	}
}

func TestAListingReadsOnlyTheFoldersThatDiffer(t *testing.T) {
	rootWith := func(blob string) []Child {
		return []Child{{Name: "apps", IsFolder: true, Hash: "apps"}, {Name: "file", Hash: blob}}
	}
	objects := treeObjects{"apps": {{Name: "shop", Hash: "1"}}, "old": rootWith("1"), "new": rootWith("2")}
	listing := &Listing{}
	if _, err := listing.Entries(objects.read, "old"); err != nil {
		t.Fatal(err)
	}
	delete(objects, "apps")
	got, err := listing.Entries(objects.read, "new")
	if want := []Entry{{Path: "apps/shop", Blob: "1"}, {Path: "file", Blob: "2"}}; !slices.Equal(got, want) {
		t.Errorf("got %v (%v), want %v", got, err, want)
	}
}
