package history

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/pawl-dev/pawl/internal/buildinfo"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/scanner/internal/history/outline"
)

func TestASavedIndexSharesOnlyEqualChanges(t *testing.T) {
	const kinds = 3
	var files []fileChange
	for i := range 100 * kinds {
		change := &outline.Change{}
		if i%kinds > 0 {
			change.Edits = []outline.Edit{{From: "1.0.0", To: outline.Value(fmt.Sprint("1.0.", i%kinds))}}
		}
		files = append(files, fileChange{Path: fmt.Sprint(i), Change: change})
	}
	dir := cache.Dir(t.TempDir())
	saved := &index{Program: buildinfo.Version(), Commits: []*commit{{Files: files}}, unsaved: 1}
	if err := saved.save(dir, "index"); err != nil {
		t.Fatal(err)
	}
	loaded := &index{}
	loaded.load(dir, "index")
	if !reflect.DeepEqual(loaded.Commits, saved.Commits) {
		t.Fatal("the index has changed on disk")
	}
	distinct := map[*outline.Change]bool{}
	for _, file := range loaded.Commits[0].Files {
		distinct[file.Change] = true
	}
	if len(distinct) != kinds {
		t.Errorf("the index has %d changes in memory, want %d", len(distinct), kinds)
	}
}

func TestFilesThatShareAChangeEachHaveItsEdits(t *testing.T) {
	subject := outline.Chart("shop")
	shared := &outline.Change{Edits: []outline.Edit{{Subject: outline.Chart("db")}, {Subject: subject, To: "2.0.0"}}}
	files := []fileChange{{Path: "a", Change: shared}, {Path: "b", Change: shared}}
	changes := newTimeline(&fleetCommits{commits: []*commit{{}, {Files: files}}})
	want := []timedEdit{
		{edit: edit{file: "a", to: "2.0.0"}, position: 1, order: 1},
		{edit: edit{file: "b", to: "2.0.0"}, position: 1, order: 3},
	}
	if got := changes.editsOf(subject); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
