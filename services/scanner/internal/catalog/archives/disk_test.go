package archives_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/archives"
)

const day = 24 * time.Hour

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestPruningKeepsPinnedArchives(t *testing.T) {
	disk := archives.Disk{Dir: t.TempDir()}
	start := time.Now()
	for _, name := range []string{"pinned", "shared", "candidate"} {
		must(t, disk.Save(name, &archives.Archive{Content: []byte(name)}, start))
	}
	must(t, disk.SetPinned("fleet", []string{"pinned", "shared"}, start))
	must(t, disk.SetPinned("other", []string{"shared"}, start))
	expectAfter := func(age time.Duration, want map[string]bool) {
		t.Helper()
		must(t, disk.Save("new", &archives.Archive{}, start.Add(age)))
		for name, isKept := range want {
			if disk.Has(name) != isKept {
				t.Errorf("after %s, %s is kept: %t", age, name, !isKept)
			}
		}
	}
	expectAfter(100*day, map[string]bool{"pinned": true, "shared": true, "candidate": false})

	must(t, disk.SetPinned("fleet", nil, start.Add(100*day)))
	expectAfter(110*day, map[string]bool{"pinned": true, "shared": true})
	expectAfter(120*day, map[string]bool{"pinned": false, "shared": true})
	expectAfter(400*day, map[string]bool{"shared": false})
}

func TestADamagedArchiveIsDeleted(t *testing.T) {
	disk := archives.Disk{Dir: t.TempDir()}
	archive := &archives.Archive{Content: []byte("the content of a chart"), Digest: "digest"}
	must(t, disk.Save("shop", archive, time.Now()))
	if got := disk.Load("shop"); string(got.GetContent()) != "the content of a chart" || got.GetDigest() != "digest" {
		t.Fatalf("loaded %v", got)
	}
	file := filepath.Join(disk.Dir, "archives-v1", "shop")
	stored, err := os.ReadFile(file)
	must(t, err)
	stored[5] ^= 1
	must(t, os.WriteFile(file, stored, 0o600))
	if got := disk.Load("shop"); got != nil || disk.Has("shop") {
		t.Errorf("loaded %v", got)
	}
}
