package report

import (
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// Finding is one thing that preflight found.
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

func finding(f *pawlv1.Finding) Finding {
	return Finding{f.GetVersion(), f.GetCheck(), f.GetBlocking(), f.GetCluster(), f.GetRelease(), f.GetPath(), location(f.GetLocation()), f.GetMessage()}
}

// showFindings prints a line for each, blocking ones first. Those that differ only in their cluster share one.
func showFindings(p *ui.Printer, findings []Finding) {
	var distinct []Finding
	clusters := map[Finding][]string{}
	for _, f := range findings {
		cluster := f.Cluster
		f.Cluster = ""
		if !f.Blocking && f.Path == "" {
			f.Location = Location{}
		}
		if clusters[f] == nil {
			distinct = append(distinct, f)
		}
		clusters[f] = append(clusters[f], cluster)
	}
	for _, isBlocking := range []bool{true, false} {
		for _, f := range slices.DeleteFunc(slices.Clone(distinct), func(f Finding) bool { return f.Blocking != isBlocking }) {
			style := ui.Red
			what := f.Check
			if f.Path != "" {
				what += " at " + f.Path
			}
			line := fmt.Sprintf("%s: %s %s in %s: %s: %s", f.where(), f.Release, f.Version, compactList(lists.Set(clusters[f])), what, f.Message)
			if !isBlocking {
				style = ui.Dim
				line = fmt.Sprintf("note: %s: %s", what, f.Message)
			}
			p.Line(style, line)
		}
	}
}
