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

// abandonedAfter is how long the charts of a repository that Pawl no longer reads stay pinned on disk.
const abandonedAfter = 365 * 24 * time.Hour

// Disk keeps archives below Dir: a pinned chart for as long as it is pinned, and any other chart for two weeks. Several
// processes may share the directory.
type Disk struct{ Dir string }

func (d Disk) archives() cache.Dir { return cache.Dir(filepath.Join(d.Dir, "archives-v1")) }

// pinLists has a file for each repository, with the names of the archives that the repository pins.
func (d Disk) pinLists() cache.Dir { return cache.Dir(filepath.Join(d.Dir, "pinned-v1")) }

func (d Disk) pinnedBy(repositoryID string) []string {
	return strings.Fields(string(d.pinLists().Get(repositoryID)))
}

// Has reports whether an archive exists, without reading it.
func (d Disk) Has(name string) bool { return d.archives().Has(name) }

// Load returns an archive, or nil. It deletes a damaged archive, so that the archive is downloaded again.
func (d Disk) Load(name string) *pawlv1.CachedArchive {
	stored := d.archives().Get(name)
	if stored == nil {
		return nil
	}
	archive := &pawlv1.CachedArchive{}
	err := proto.Unmarshal(stored, archive)
	if err != nil || !bytes.Equal(archive.GetChecksum(), checksum(archive.GetContent())) {
		d.archives().Delete(name)
		return nil
	}
	return archive
}

func checksum(content []byte) []byte {
	sum := sha256.Sum256(content)
	return sum[:]
}

// Save stores an archive, and prunes the old archives that no repository pins.
func (d Disk) Save(name string, archive *Archive, now time.Time) error {
	d.archives().PruneExcept(now, func() map[string]bool { return d.pinnedNames(now) })
	stored, err := proto.Marshal(&pawlv1.CachedArchive{
		Content:  archive.Content,
		Checksum: checksum(archive.Content),
		Digest:   archive.Digest,
		Artifact: archive.Artifact,
	})
	if err != nil {
		return err
	}
	return d.archives().Put(name, stored)
}

// pinnedNames returns the names of the archives that any repository pins. It deletes abandoned repositories' lists.
func (d Disk) pinnedNames(now time.Time) map[string]bool {
	pinned := map[string]bool{}
	for _, list := range d.pinLists().Files() {
		if now.Sub(list.ModTime()) > abandonedAfter {
			d.pinLists().Delete(list.Name())
			continue
		}
		for _, name := range d.pinnedBy(list.Name()) {
			pinned[name] = true
		}
	}
	return pinned
}

// SetPinned records which archives a repository pins. An archive that the repository stops pinning stays for two more
// weeks, because the cause may be a broken manifest, or a checkout that is on another branch.
func (d Disk) SetPinned(repositoryID string, names []string, now time.Time) error {
	if previous := d.pinnedBy(repositoryID); !slices.Equal(previous, names) {
		for _, name := range previous {
			d.archives().Touch(name, now)
		}
		if err := d.pinLists().Put(repositoryID, []byte(strings.Join(names, "\n"))); err != nil {
			return err
		}
	}
	d.pinLists().Touch(repositoryID, now)
	return nil
}
