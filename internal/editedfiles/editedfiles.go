// Package editedfiles says which files the edits of an update change.
package editedfiles

import (
	"path"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// Companions returns the paths of the lock file and of the Chart.yaml that change when a span is edited. Each is "" if
// it does not change.
func Companions(span *pawlv1.Span) (lock, chart string) {
	folder := path.Dir(span.GetLocation().GetFile())
	if name := span.GetDependency().GetLockFile(); name != "" {
		lock = path.Join(folder, name)
	}
	if span.GetDependency().GetRaisesVersion() {
		chart = path.Join(folder, "Chart.yaml")
	}
	return lock, chart
}

// Of returns the path of each file that some edits change, with their companions. The paths are sorted.
func Of(edits []*pawlv1.Edit) []string {
	var paths []string
	for _, edit := range edits {
		lock, chart := Companions(edit.GetSpan())
		paths = append(paths, edit.GetSpan().GetLocation().GetFile(), lock, chart)
	}
	return slices.DeleteFunc(lists.Set(paths), func(name string) bool { return name == "" })
}
