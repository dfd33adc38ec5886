package cache

import (
	"errors"
	"os"
	"slices"
	"testing"
	"time"
)

func TestPruneKeepsTheNewestFilesThatFit(t *testing.T) {
	dir := Dir(t.TempDir())
	now := time.Now()
	for _, file := range []struct {
		name    string
		daysOld int
		size    int64
	}{
		{name: "new", daysOld: 0, size: maxDirBytes / 2},
		{name: "small", daysOld: 1, size: 1},
		{name: "beyond-the-limit", daysOld: 2, size: maxDirBytes / 2},
		{name: "old", daysOld: 15, size: 0},
	} {
		if err := errors.Join(dir.Put(file.name, nil), os.Truncate(dir.path(file.name), file.size)); err != nil {
			t.Fatal(err)
		}
		dir.Touch(file.name, now.AddDate(0, 0, -file.daysOld))
	}
	dir.Prune(now)
	var left []string
	for _, file := range dir.Files() {
		left = append(left, file.Name())
	}
	if want := []string{"new", pruneStampFile, "small"}; !slices.Equal(left, want) {
		t.Errorf("got the files %q, want %q", left, want)
	}
}
