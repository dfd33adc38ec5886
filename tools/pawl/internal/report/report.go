// Package report defines the results that the pawl command prints, and builds them from API responses.
//
// Scripts depend on the JSON field names, so those never change. Lists are sorted, and an empty list is printed as [],
// not as null.
package report

import (
	"fmt"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// Version is the result of pawl version.
type Version struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// Show implements ui.Result.
func (v Version) Show(p *ui.Printer) {
	p.Line(ui.Plain, fmt.Sprintf("pawl %s (%s, %s)", v.Version, v.Go, v.Platform))
}

// Scan is the result of pawl scan without --wait.
type Scan struct {
	Generation   uint64   `json:"sweep"`
	Repositories []string `json:"repositories"`
}

// NewScan describes a scan that has been requested.
func NewScan(response *pawlv1.ScanResponse) Scan {
	names := lists.Map(response.GetRepositories(), (*pawlv1.Repository).GetName)
	return Scan{Generation: response.GetSweep(), Repositories: lists.Set(names)}
}

// Show implements ui.Result.
func (s Scan) Show(p *ui.Printer) {
	p.Line(ui.Plain, fmt.Sprintf("Scanning %s; see 'pawl status', or use --wait.", text.List(s.Repositories, 5)))
}
