package git_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/pawl-dev/pawl/services/internal/git"
)

func FuzzTreeAgreesWithGoGit(f *testing.F) {
	hash := strings.Repeat("\x00 ", 10)
	for _, seed := range []string{
		"",
		"100644 a b.yaml\x00" + hash + "40000 dir\x00" + hash,
		"120000 l\x00" + hash + "160000 s\x00" + hash,
		"100644 a\x00short",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		got, err := git.ParseTree(plumbing.ZeroHash.String(), raw)
		stored := &plumbing.MemoryObject{}
		reference := object.Tree{}
		stored.SetType(plumbing.TreeObject)
		_, _ = stored.Write(raw)
		if reference.Decode(stored) != nil {
			return
		}
		isSame := func(child git.Child, want object.TreeEntry) bool {
			isHashAtOffset := bytes.HasPrefix(raw[child.HashOffset:], want.Hash[:])
			return child.Name == want.Name && child.Hash == want.Hash.String() && isHashAtOffset
		}
		if err != nil || !slices.EqualFunc(got, reference.Entries, isSame) {
			t.Errorf("got %+v, %v; want %+v", got, err, reference.Entries)
		}
	})
}
