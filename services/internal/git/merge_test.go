package git

import (
	"errors"
	"strings"
	"testing"
)

// hashedTree is a Memory whose entries have their blobs.
type hashedTree struct{ Memory }

func (t hashedTree) Entries() ([]Entry, error) {
	entries, err := t.Memory.Entries()
	for i, entry := range entries {
		entries[i].Blob = BlobID(t.Memory[entry.Path])
	}
	return entries, err
}

// parseFiles reads a list such as "a=1 b/c=2".
func parseFiles(written string) Tree {
	files := Memory{}
	for file := range strings.FieldsSeq(written) {
		name, content, _ := strings.Cut(file, "=")
		files[name] = []byte(content)
	}
	return hashedTree{files}
}

func formatFiles(t *testing.T, tree Tree) string {
	t.Helper()
	entries, err := tree.Entries()
	var files []string
	for _, entry := range entries {
		content, readErr := tree.Read(entry)
		err = errors.Join(err, readErr)
		files = append(files, entry.Path+"="+string(content))
	}
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(files, " ")
}

func TestMerge(t *testing.T) {
	const ancestor = "a=1 b=1"
	cases := map[string]struct{ base, head, want, conflicts string }{
		"each side edits its own file":   {base: "a=2 b=1", head: "a=1 b=3", want: "a=2 b=3"},
		"each side adds a file":          {base: "a=1 b=1 c=1", head: "a=1 b=1 d/e=1", want: "a=1 b=1 c=1 d/e=1"},
		"each side deletes a file":       {base: "b=1", head: "a=1", want: ""},
		"both make the same change":      {base: "a=2", head: "a=2", want: "a=2"},
		"both edit a file":               {base: "a=2 b=2", head: "a=3 b=3", conflicts: "a, b"},
		"both add a file":                {base: "a=1 b=1 c=1", head: "a=1 b=1 c=2", conflicts: "c"},
		"the base renames the edit away": {base: "b=1 c=1", head: "a=2 b=1", conflicts: "a"},
		"the head deletes an edit":       {base: "a=2 b=1", head: "b=1", conflicts: "a"},
		"a file meets a folder":          {base: "a=1 b=1 c=1", head: "a=1 b=1 c/d/e=1 c/f=1", conflicts: "c"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			merged, err := Merge(parseFiles(ancestor), parseFiles(c.base), parseFiles(c.head))
			if c.conflicts != "" {
				refusal, isRefused := errors.AsType[*UnmergeableError](err)
				if !isRefused || refusal.Reason != "both branches have changed "+c.conflicts {
					t.Fatalf("got the error %v, want a conflict in %s", err, c.conflicts)
				}
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			if got := formatFiles(t, merged); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
