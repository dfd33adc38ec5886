package report

import (
	"cmp"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// Sighting is what an observed cluster says of a release.
type Sighting struct {
	Running      string `json:"running,omitempty"`
	Health       string `json:"health,omitempty"`
	HealthReason string `json:"healthReason,omitempty"`
}

func sighting(r *pawlv1.ReleaseRef) Sighting {
	if r.GetHealth() == pawlv1.Health_HEALTH_UNSPECIFIED {
		return Sighting{}
	}
	return Sighting{r.GetRunning(), text.Word(r.GetHealth(), "HEALTH_"), r.GetHealthReason()}
}

// running has each version that a pin's clusters run, with its health unless that is good.
func (d Decision) running() string {
	var all []string
	for _, r := range d.Releases {
		switch r.Health {
		case "":
		case "healthy":
			all = append(all, cmp.Or(r.Running, "?"))
		default:
			all = append(all, r.Running+"("+r.Health+")")
		}
	}
	return compactList(lists.Set(all))
}

// Cluster is how observing one is going.
type Cluster struct {
	Name        string    `json:"name"`
	Watch       string    `json:"watch"`
	KubeVersion string    `json:"kubeVersion,omitempty"`
	HeardAt     time.Time `json:"heardAt,omitzero"`
	Error       string    `json:"error,omitempty"`
	WriteError  string    `json:"writeError,omitempty"`
}

// AddClusters adds a page of clusters.
func (s *Status) AddClusters(heads []*pawlv1.ObservationHead) {
	for _, h := range heads {
		s.Clusters = append(s.Clusters, Cluster{h.GetCluster(), text.Word(h.GetWatch(), "WATCH_"), h.GetKubeVersion(), moment(h.GetHeardAt()), h.GetError(), h.GetWriteError()})
	}
}

func (s *Status) showClusters(p *ui.Printer) {
	p.TableWithNotes([]string{"CLUSTER", "WATCH", "KUBERNETES", "HEARD", "HEALTH"}, lists.Map(s.Clusters, func(c Cluster) ui.Row {
		if c.Error == "" && c.WriteError != "" {
			c.Error = "write-backs fail: " + c.WriteError
		}
		row := ui.Row{Cells: []string{c.Name, c.Watch, c.KubeVersion, localTime(c.HeardAt), cmp.Or(c.Error, "ok")}}
		if c.Error != "" {
			row.Style = ui.Red
		}
		return row
	}))
}
