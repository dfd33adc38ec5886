package report

import (
	"fmt"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// Quarantines is the result of pawl quarantines.
type Quarantines struct {
	Quarantines []Quarantine `json:"quarantines"`
	Problems    []Problem    `json:"problems"`
}

// Quarantine is a range of versions that is barred for one release, and the change that moved the release down from
// the highest of those versions.
type Quarantine struct {
	Release   string `json:"release"`
	Name      string `json:"name"`
	Version   string `json:"version"`
	Digest    string `json:"digest,omitempty"`
	LoweredTo string `json:"loweredTo"`
	Cluster   string `json:"cluster"`
	// Above is the range's exclusive lower bound, and Version is its inclusive upper bound. Above is empty for versions
	// that have no order.
	Above string `json:"above,omitempty"`
	// Versions lists the known versions in the range.
	Versions []string `json:"versions"`
	// Commit and Time are empty until the change is committed.
	Commit string    `json:"commit,omitempty"`
	Time   time.Time `json:"time,omitzero"`
	// Direct is true if the version was lowered in the cluster and not in git.
	Direct bool `json:"direct,omitempty"`
	// Failure is Flux's reason, if the upgrade to Version failed.
	Failure string `json:"failure,omitempty"`
	// RunningIn lists the clusters that still have a barred version.
	RunningIn []string `json:"runningIn"`
	// LiftedIn lists the clusters where policy or an approval allows a barred version.
	LiftedIn   []string `json:"liftedIn"`
	Repository string   `json:"repository"`
}

// NewQuarantines returns an empty result.
func NewQuarantines() *Quarantines {
	return &Quarantines{Quarantines: []Quarantine{}, Problems: []Problem{}}
}

// Add adds the quarantine or the problem that a response holds.
func (q *Quarantines) Add(response *pawlv1.ListQuarantinesResponse, repository string) {
	quarantine := response.GetQuarantine()
	if quarantine == nil {
		q.Problems = append(q.Problems, newProblem(response.GetProblem()))
		return
	}
	move := quarantine.GetLowered()
	q.Quarantines = append(q.Quarantines, Quarantine{
		Release:    quarantine.GetRelease(),
		Name:       quarantine.GetName(),
		Version:    move.GetFrom().GetVersion(),
		Digest:     move.GetFrom().GetDigest(),
		LoweredTo:  move.GetTo().GetVersion(),
		Cluster:    move.GetCluster(),
		Above:      quarantine.GetAbove().GetVersion(),
		Versions:   nonNil(quarantine.GetVersions()),
		Commit:     move.GetCommit(),
		Time:       toTime(move.GetTime()),
		Direct:     move.GetDirect(),
		Failure:    move.GetFailure(),
		RunningIn:  nonNil(quarantine.GetRunningIn()),
		LiftedIn:   nonNil(quarantine.GetLiftedIn()),
		Repository: repository,
	})
}

// Show implements ui.Result.
func (q *Quarantines) Show(p *ui.Printer) {
	if len(q.Quarantines) == 0 {
		p.Line(ui.Plain, "No version is quarantined.")
	}
	header := []string{
		"RELEASE", "NAME", "VERSION", "LOWERED-TO", "IN", "COMMIT", "TIME", "BARS", "STILL-IN", "LIFTED-IN", "FAILURE",
	}
	p.Table(header, lists.Map(q.Quarantines, Quarantine.row))
	showProblems(p, q.Problems, Problem.describe)
}

func (q Quarantine) row() ui.Row {
	barred := compactList(q.Versions)
	if q.Above != "" {
		barred = fmt.Sprintf("above %s up to %s", q.Above, q.Version)
	}
	version := q.Version
	if q.Version == q.LoweredTo { // only the digest changed
		version = text.WithDigest(q.Version, q.Digest)
	}
	commit := text.ShortHash(q.Commit)
	if q.Time.IsZero() {
		commit = "uncommitted"
	}
	return ui.Row{Style: ui.Yellow, Cells: []string{
		q.Release, q.Name, version, q.LoweredTo, q.Cluster, commit, formatTime(q.Time), barred,
		compactList(q.RunningIn), compactList(q.LiftedIn), q.Failure,
	}}
}
