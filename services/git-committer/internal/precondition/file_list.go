package precondition

import (
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// fileList is sorted by path, and has each path once.
type fileList []*pawlv1.FileState

// newFileList copies the files only if they are not in that order yet.
func newFileList(files []*pawlv1.FileState) fileList {
	for i := 1; i < len(files); i++ {
		if files[i-1].GetPath() >= files[i].GetPath() {
			byPath := func(a, b *pawlv1.FileState) int { return comparePath(a, b.GetPath()) }
			sorted := slices.SortedStableFunc(slices.Values(files), byPath)
			return slices.CompactFunc(sorted, func(a, b *pawlv1.FileState) bool { return byPath(a, b) == 0 })
		}
	}
	return files
}

func comparePath(file *pawlv1.FileState, path string) int {
	return strings.Compare(file.GetPath(), path)
}

// find returns nil if the list lacks the path.
func (l fileList) find(path string) *pawlv1.FileState {
	if i, isFound := slices.BinarySearchFunc(l, path, comparePath); isFound {
		return l[i]
	}
	return nil
}

// cursor finds paths in a list, which must be asked for in ascending order.
type cursor struct {
	files fileList
	// position is that of the file that was last found.
	position int
}

// advanceTo returns nil if the list lacks the path.
func (c *cursor) advanceTo(path string) *pawlv1.FileState {
	for ; c.position < len(c.files); c.position++ {
		switch order := comparePath(c.files[c.position], path); {
		case order == 0:
			return c.files[c.position]
		case order > 0:
			return nil
		}
	}
	return nil
}
