package report

import (
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// Cluster is the state of Pawl's observation of one cluster.
type Cluster struct {
	Name        string    `json:"name"`
	Watch       string    `json:"watch"`
	KubeVersion string    `json:"kubeVersion,omitempty"`
	HeardAt     time.Time `json:"heardAt,omitzero"`
	Error       string    `json:"error,omitempty"`
	WriteError  string    `json:"writeError,omitempty"`
}

// AddClusters adds a page of observed clusters.
func (s *Status) AddClusters(heads []*pawlv1.ObservationHead) {
	for _, head := range heads {
		s.Clusters = append(s.Clusters, Cluster{
			Name:        head.GetCluster(),
			Watch:       text.Word(head.GetWatch(), "WATCH_"),
			KubeVersion: head.GetKubeVersion(),
			HeardAt:     toTime(head.GetHeardAt()),
			Error:       head.GetError(),
			WriteError:  head.GetWriteError(),
		})
	}
}

func (s *Status) showClusters(p *ui.Printer) {
	p.TableWithNotes([]string{"CLUSTER", "WATCH", "KUBERNETES", "HEARD", "HEALTH"}, lists.Map(s.Clusters, Cluster.row))
}

func (c Cluster) row() ui.Row {
	style := ui.Red
	var health string
	switch {
	case c.Error != "":
		health = c.Error
	case c.WriteError != "":
		health = "write-backs fail: " + c.WriteError
	default:
		style = ui.Plain
		health = "ok"
	}
	return ui.Row{Style: style, Cells: []string{c.Name, c.Watch, c.KubeVersion, formatTime(c.HeardAt), health}}
}
