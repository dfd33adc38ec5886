package cache

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestPruneKeepsTheNewestThatFit(t *testing.T) {
	d := Dir(t.TempDir())
	now := time.Now()
	for name, file := range map[string]struct{ days, size int64 }{"new": {0, maxBytes / 2}, "small": {1, 1}, "beyond": {2, maxBytes / 2}, "old": {15, 0}} {
		path := filepath.Join(string(d), name)
		stored := now.AddDate(0, 0, -int(file.days))
		if err := errors.Join(d.Put(name, nil), os.Truncate(path, file.size), os.Chtimes(path, stored, stored)); err != nil {
			t.Fatal(err)
		}
	}
	d.Prune(now)
	if left, _ := os.ReadDir(string(d)); len(left) != 3 || left[0].Name() != "new" || left[2].Name() != "small" {
		t.Errorf("left: %v", left)
	}
}
