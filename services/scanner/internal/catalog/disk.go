package catalog

import (
	"errors"
	"os"
	"path/filepath"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/ident"
)

// Disk holds a copy of each source's catalogs. It is how single commands, whose bus
// is in memory, remember first-seen times and make conditional requests.
type Disk struct{ Dir string }

// The format is in the folder's name, so that programs of different ages can share a cache.
func (d Disk) file(fetchedURL string) string {
	return filepath.Join(d.Dir, "catalogs-v1", ident.Of(fetchedURL))
}

// Load returns the copy for a URL, or nil if there is no sound one.
func (d Disk) Load(fetchedURL string) *pawlv1.Catalogs {
	content, err := os.ReadFile(d.file(fetchedURL))
	catalogs := &pawlv1.Catalogs{}
	if err != nil || proto.Unmarshal(content, catalogs) != nil || catalogs.GetFetchedUrl() != fetchedURL {
		return nil
	}
	return catalogs
}

// Save replaces the copy in one step.
func (d Disk) Save(catalogs *pawlv1.Catalogs) error {
	content, err := proto.Marshal(catalogs)
	if err != nil {
		return err
	}
	name := d.file(catalogs.GetFetchedUrl())
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	temporary, err := os.CreateTemp(filepath.Dir(name), "new-")
	if err != nil {
		return err
	}
	_, err = temporary.Write(content)
	if err = errors.Join(err, temporary.Close()); err == nil {
		err = os.Rename(temporary.Name(), name)
	}
	if err != nil {
		_ = os.Remove(temporary.Name())
	}
	return err
}
