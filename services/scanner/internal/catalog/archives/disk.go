// Package archives keeps charts on the scanner's disk: the pinned ones for as long as they are pinned,
// and the others for two weeks.
package archives

import (
	"bytes"
	"crypto/sha256"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/cache"
)

// abandonedAfter is how long a repository that Pawl no longer reads keeps its charts on the disk.
const abandonedAfter = 365 * 24 * time.Hour

// Disk is the archives below one folder. Several processes may share it.
type Disk struct{ Dir string }

func (d Disk) archives() cache.Dir { return cache.Dir(filepath.Join(d.Dir, "archives-v1")) }

// lists has a file for each repository, with the names of the archives that it pins.
func (d Disk) lists() cache.Dir { return cache.Dir(filepath.Join(d.Dir, "pinned-v1")) }

// Has reports whether an archive is there, without reading it.
func (d Disk) Has(name string) bool { return d.archives().Has(name) }

// Load returns an archive, or nil. It deletes a damaged one, so that it is downloaded again.
func (d Disk) Load(name string) *pawlv1.CachedArchive {
	stored := d.archives().Get(name)
	if stored == nil {
		return nil
	}
	archive := &pawlv1.CachedArchive{}
	if proto.Unmarshal(stored, archive) != nil || !bytes.Equal(archive.GetChecksum(), checksum(archive.GetContent())) {
		d.archives().Delete(name)
		return nil
	}
	return archive
}

func checksum(content []byte) []byte {
	sum := sha256.Sum256(content)
	return sum[:]
}

// Save stores an archive, and prunes the old ones that no repository pins.
func (d Disk) Save(name string, content []byte, digest string, now time.Time) error {
	d.archives().PruneExcept(now, func() map[string]bool { return d.pinned(now) })
	stored, err := proto.Marshal(&pawlv1.CachedArchive{Content: content, Checksum: checksum(content), Digest: digest})
	if err != nil {
		return err
	}
	return d.archives().Put(name, stored)
}

func (d Disk) pinned(now time.Time) map[string]bool {
	pinned := map[string]bool{}
	for _, list := range d.lists().Files() {
		if now.Sub(list.ModTime()) > abandonedAfter {
			d.lists().Delete(list.Name())
			continue
		}
		for _, name := range strings.Fields(string(d.lists().Get(list.Name()))) {
			pinned[name] = true
		}
	}
	return pinned
}

// SetPinned records which archives a repository pins. One that it has stopped pinning stays for two more weeks,
// as the cause may be a broken manifest, or another branch of a checkout.
func (d Disk) SetPinned(repository string, names []string, now time.Time) error {
	before := strings.Fields(string(d.lists().Get(repository)))
	if slices.Equal(before, names) {
		d.lists().Touch(repository, now)
		return nil
	}
	for _, name := range before {
		d.archives().Touch(name, now)
	}
	if err := d.lists().Put(repository, []byte(strings.Join(names, "\n"))); err != nil {
		return err
	}
	d.lists().Touch(repository, now)
	return nil
}
