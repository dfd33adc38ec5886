package cluster

import (
	"fmt"
	"log/slog"
	"path/filepath"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/config"
)

// HealthDisk keeps each cluster's health history in a file below Dir. A single command needs that, because its bus is
// in memory and ends with the process.
type HealthDisk struct {
	Dir string
	// RepositoryID keeps apart the clusters of different fleets that have the same name.
	RepositoryID string
	Log          *slog.Logger
}

func (d *HealthDisk) files() cache.Dir { return cache.Dir(filepath.Join(d.Dir, "ledgers-v1")) }

func (d *HealthDisk) fileName(cluster config.Cluster) string {
	return text.HashID(cluster.Name, fmt.Sprint(cluster.ReadAccess()), d.RepositoryID)
}

// load returns what an earlier command saved. The result is empty or nil if the file is missing or damaged.
func (d *HealthDisk) load(cluster config.Cluster) *pawlv1.SavedHealthHistory {
	saved := &pawlv1.SavedHealthHistory{}
	if err := proto.Unmarshal(d.files().Get(d.fileName(cluster)), saved); err != nil {
		return nil
	}
	return saved
}

func (d *HealthDisk) save(cluster config.Cluster, saved *pawlv1.SavedHealthHistory) {
	content, err := proto.Marshal(saved)
	if err == nil {
		err = d.files().Put(d.fileName(cluster), content)
	}
	if err != nil {
		d.Log.Warn("cannot keep what a cluster has reported", "cluster", cluster.Name, "error", err)
	}
}
