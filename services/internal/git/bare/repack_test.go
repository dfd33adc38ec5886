package bare

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

const testPackLimit = 3

// cloneAfterFetches returns a shallow clone with one more pack than testPackLimit, and the commits that it fetched.
// The repository starts with a file of startBytes that cannot be compressed.
func cloneAfterFetches(t *testing.T, startBytes int) (*Clone, []plumbing.Hash) {
	t.Helper()
	dir := t.TempDir()
	content := make([]byte, startBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content) // it never fails
	must(t, os.WriteFile(filepath.Join(dir, "start"), content, 0o600))
	runGit(t, dir, "init", "--initial-branch=main")
	runGit(t, dir, "commit", "--allow-empty", "--message", "Never fetched")
	clone := openClone(t, "file://"+dir+"/.git")
	var commits []plumbing.Hash
	for i := range testPackLimit + 1 {
		// The contents repeat, so that some objects are in several packs.
		must(t, os.WriteFile(filepath.Join(dir, "value"), fmt.Append(nil, i%2), 0o600))
		runGit(t, dir, "add", ".")
		runGit(t, dir, "commit", "--message", "Change the value")
		must(t, clone.fetch(t.Context(), tipOnly))
		commits = append(commits, clone.tip.Hash)
	}
	return clone, commits
}

func expectPacks(t *testing.T, clone *Clone, want int) {
	t.Helper()
	packs, err := clone.storage.ObjectPacks()
	must(t, err)
	if len(packs) != want {
		t.Errorf("the clone has %d packs, want %d", len(packs), want)
	}
}

func TestALargeClonesSmallPacksAreMerged(t *testing.T) {
	t.Parallel()
	clone, commits := cloneAfterFetches(t, 2*maxSmallPackBytes)
	must(t, clone.limitPacks(testPackLimit+1))
	expectPacks(t, clone, testPackLimit+1)
	must(t, clone.limitPacks(testPackLimit))
	must(t, clone.fetch(t.Context(), tipOnly))
	expectPacks(t, clone, 2)
	for i, hash := range commits {
		commit, err := object.GetCommit(clone.storage, hash)
		must(t, err)
		file, err := commit.File("value")
		must(t, err)
		if got, err := file.Contents(); got != fmt.Sprint(i%2) {
			t.Errorf("commit %d has the value %q, %v", i, got, err)
		}
	}
}

func TestACloneThatHasDoubledIsDiscarded(t *testing.T) {
	t.Parallel()
	clone, _ := cloneAfterFetches(t, 0)
	must(t, clone.limitPacks(testPackLimit))
	expectPacks(t, clone, 0)
}

func TestACloneWhosePacksCannotBeMergedIsFetchedAgain(t *testing.T) {
	t.Parallel()
	clone, commits := cloneAfterFetches(t, 2*maxSmallPackBytes)
	packs, err := clone.storage.ObjectPacks()
	must(t, err)
	small, err := clone.packsToMerge(packs)
	must(t, err)
	index := clone.packFile(small[0], ".idx")
	must(t, os.Remove(index))
	must(t, os.WriteFile(index, []byte("damaged"), 0o600))
	must(t, clone.limitPacks(testPackLimit))
	must(t, clone.fetch(t.Context(), tipOnly))
	expectPacks(t, clone, 1)
	if clone.tip.Hash != commits[testPackLimit] {
		t.Errorf("the tip is %s", clone.tip.Hash)
	}
}
