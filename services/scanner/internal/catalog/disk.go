package catalog

import (
	"path/filepath"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/cache"
)

// Disk holds a copy of each source's catalogs. It is how single commands remember
// first-seen times and make conditional requests.
type Disk struct{ Dir string }

func (d Disk) cache() cache.Dir { return cache.Dir(filepath.Join(d.Dir, "catalogs-v1")) }

// Load returns the copy for a URL, or nil if there is no sound one.
func (d Disk) Load(fetchedURL string) *pawlv1.Catalogs {
	catalogs := &pawlv1.Catalogs{}
	if proto.Unmarshal(d.cache().Get(text.HashID(fetchedURL)), catalogs) != nil || catalogs.GetFetchedUrl() != fetchedURL {
		return nil
	}
	return catalogs
}

// Save replaces the copy.
func (d Disk) Save(catalogs *pawlv1.Catalogs) error {
	content, err := proto.Marshal(catalogs)
	if err != nil {
		return err
	}
	return d.cache().Put(text.HashID(catalogs.GetFetchedUrl()), content)
}
