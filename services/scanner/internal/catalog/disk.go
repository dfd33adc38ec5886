package catalog

import (
	"path/filepath"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/cache"
)

// Disk holds a copy of each source's catalogs below Dir. The copy lets a single command remember first-seen times and
// make conditional requests.
type Disk struct{ Dir string }

func (d Disk) files() cache.Dir { return cache.Dir(filepath.Join(d.Dir, "catalogs-v1")) }

// Load returns the catalogs that were fetched from a URL, or nil if the copy is missing or damaged.
func (d Disk) Load(fetchedURL string) *pawlv1.Catalogs {
	catalogs := &pawlv1.Catalogs{}
	content := d.files().Get(text.HashID(fetchedURL))
	if err := proto.Unmarshal(content, catalogs); err != nil || catalogs.GetFetchedUrl() != fetchedURL {
		return nil
	}
	return catalogs
}

// Save replaces the copy of a source's catalogs.
func (d Disk) Save(catalogs *pawlv1.Catalogs) error {
	content, err := proto.Marshal(catalogs)
	if err != nil {
		return err
	}
	return d.files().Put(text.HashID(catalogs.GetFetchedUrl()), content)
}
