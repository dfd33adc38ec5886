package report

import (
	"fmt"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// Finding is one thing that a preflight found.
type Finding struct {
	Version  string `json:"version"`
	Check    string `json:"check"`
	Blocking bool   `json:"blocking"`
	Cluster  string `json:"cluster"`
	Release  string `json:"release"`
	Path     string `json:"path"`
	Location
	Message string `json:"message"`
}

func newFinding(finding *pawlv1.Finding) Finding {
	return Finding{
		Version:  finding.GetVersion(),
		Check:    finding.GetCheck(),
		Blocking: finding.GetBlocking(),
		Cluster:  finding.GetCluster(),
		Release:  finding.GetRelease(),
		Path:     finding.GetPath(),
		Location: newLocation(finding.GetLocation()),
		Message:  finding.GetMessage(),
	}
}

// describe formats the finding without its release, version, cluster and location.
func (f Finding) describe() string {
	if f.Path == "" {
		return f.Check + ": " + f.Message
	}
	return f.Check + " at " + f.Path + ": " + f.Message
}

// showFindings prints a line for each finding, the blocking findings first. Findings that differ only in their cluster
// share a line.
func showFindings(p *ui.Printer, findings []Finding) {
	var distinct []Finding
	clusters := map[Finding][]string{}
	for _, finding := range findings {
		key := finding
		key.Cluster = ""
		if !key.Blocking && key.Path == "" {
			key.Location = Location{}
		}
		if clusters[key] == nil {
			distinct = append(distinct, key)
		}
		clusters[key] = append(clusters[key], finding.Cluster)
	}
	for _, f := range distinct {
		if f.Blocking {
			subject := fmt.Sprintf("%s %s in %s", f.Release, f.Version, compactList(lists.Set(clusters[f])))
			p.Line(ui.Red, f.fileAndLine()+": "+subject+": "+f.describe())
		}
	}
	for _, f := range distinct {
		if !f.Blocking {
			p.Line(ui.Dim, "note: "+f.describe())
		}
	}
}

// showUnansweredFindings lists the blocking findings of each decision's newest version that has findings, if there are
// several, because a decision's reason names only the first. It skips the findings that are shown with a fix.
func showUnansweredFindings(p *ui.Printer, decisions []Decision) {
	for _, decision := range decisions {
		if len(decision.Findings) == 0 {
			continue
		}
		version := decision.Findings[0].Version
		if fix := decision.fixOrSuggestion(); fix != nil && fix.Version == version {
			continue
		}
		if findings := decision.blockingFindings(version); len(findings) > 1 {
			p.Gap()
			showFindings(p, findings)
		}
	}
}
