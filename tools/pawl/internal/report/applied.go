package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// Applied is the result of pawl apply.
type Applied struct {
	*Plan
	Commits []Commit `json:"commits"`
	// Patches are the direct updates, which have no hash.
	Patches []Commit `json:"patches"`
	// Edited holds the files that were changed and not committed.
	Edited       []string      `json:"edited"`
	PullRequests []PullRequest `json:"pullRequests"`
}

// Commit is one chart or image moved to one version, a chart with its images, or one group.
type Commit struct {
	Hash       string    `json:"hash,omitempty"`
	Subject    string    `json:"subject"`
	Time       time.Time `json:"time"`
	Kind       string    `json:"kind"`
	Name       string    `json:"name"`
	Charts     []string  `json:"charts"`
	Images     []string  `json:"images"`
	From       []string  `json:"from"`
	To         string    `json:"to"`
	Clusters   []string  `json:"clusters"`
	Files      []string  `json:"files,omitempty"`
	Preflight  string    `json:"preflight"`
	Pins       int       `json:"pins"`
	Repository string    `json:"repository"`
	Rollback   bool      `json:"rollback,omitempty"`
	// PullRequest is the URL of the one that it came by.
	PullRequest string `json:"pullRequest,omitempty"`
}

func commit(c *pawlv1.Commit, repository string) Commit {
	return Commit{
		Hash: c.GetHash(), Subject: c.GetSubject(), Time: moment(c.GetTime()), Kind: text.Word(c.GetKind(), "PIN_KIND_"), Name: c.GetName(),
		Images: append([]string{}, c.GetImages()...), From: append([]string{}, c.GetFrom()...), To: c.GetTo(), Clusters: append([]string{}, c.GetClusters()...),
		Charts: append([]string{}, c.GetCharts()...), Files: c.GetFiles(), Preflight: text.Word(c.GetPreflight(), "PREFLIGHT_"), Pins: int(c.GetPins()), Repository: repository,
		Rollback: c.GetRollback(), PullRequest: c.GetPullRequest(),
	}
}

// AddOutcome records what became of the current repository's updates, if it had any.
func (p *Plan) AddOutcome(outcome *pawlv1.Outcome, commits []*pawlv1.Commit) {
	if outcome == nil {
		return
	}
	p.current().record(outcome)
	p.current().isPartial = len(commits) > 0
	for _, c := range commits {
		switch {
		case c.GetDirect():
			p.patches = append(p.patches, commit(c, p.current().Name))
		case c.GetHash() == "":
			p.edited = append(p.edited, c.GetFiles()...)
		default:
			p.commits = append(p.commits, commit(c, p.current().Name))
		}
	}
}

func (r *Repository) record(outcome *pawlv1.Outcome) {
	r.Result = text.Word(outcome.GetResult(), "RESULT_")
	r.Reason = outcome.GetReason()
	r.RetryAt = moment(outcome.GetRetryAt())
}

// Applied returns the plan with what was written.
func (p *Plan) Applied() Applied {
	return Applied{
		Plan: p, Commits: append([]Commit{}, p.commits...), Patches: append([]Commit{}, p.patches...), Edited: append([]string{}, lists.Set(p.edited)...),
		PullRequests: append([]PullRequest{}, p.requests...),
	}
}

// Show implements ui.Result.
func (a Applied) Show(p *ui.Printer) {
	a.Plan.Show(p)
	for _, r := range a.Repositories {
		var own []Commit
		for _, c := range a.Commits {
			if c.Repository == r.Name {
				own = append(own, c)
			}
		}
		if len(own) == 0 {
			continue
		}
		p.Gap()
		format := cmp.Or(map[string]string{"pushed": "Pushed %s to %s:", "committed": "Made %s in %s, not pushed:"}[r.Result], "Made %s in %s:")
		p.Line(ui.Green, fmt.Sprintf(format, text.Count(len(own), "commit"), r.Name))
		for _, c := range own {
			p.Line(ui.Plain, text.ShortHash(c.Hash)+" "+c.Subject)
		}
	}
	for _, c := range a.Patches {
		p.Line(ui.Green, fmt.Sprintf("Patched in cluster %s: %s", text.List(c.Clusters, 5), c.Subject))
	}
	showRequests(p, a.PullRequests)
	if a.HasUpdates() && len(a.PullRequests) == 0 && !slices.ContainsFunc(a.Repositories, func(r *Repository) bool { return r.Result+r.Error+r.RequestError != "" }) {
		p.Line(ui.Yellow, "Nothing was written: this is a dry run.")
	}
	if len(a.Edited) > 0 {
		p.Gap()
		p.Line(ui.Green, fmt.Sprintf("Edited %s, not committed: %s", text.Count(len(a.Edited), "file"), text.List(a.Edited, 5)))
	}
}

// Scan is the result of pawl scan, when it does not wait.
type Scan struct {
	Sweep        uint64   `json:"sweep"`
	Repositories []string `json:"repositories"`
}

// NewScan describes a scan that has been asked for.
func NewScan(scan *pawlv1.ScanResponse) Scan {
	return Scan{Sweep: scan.GetSweep(), Repositories: lists.Set(lists.Map(scan.GetRepositories(), (*pawlv1.Repository).GetName))}
}

// Show implements ui.Result.
func (s Scan) Show(p *ui.Printer) {
	p.Line(ui.Plain, fmt.Sprintf("Scanning %s; see 'pawl status', or use --wait.", text.List(s.Repositories, 5)))
}
