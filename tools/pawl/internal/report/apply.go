package report

import (
	"fmt"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/internal/timeline"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// Applied is the result of pawl apply.
type Applied struct {
	*Plan
	Commits []Commit `json:"commits"`
	// Patches are the updates that were written directly to a cluster. They have no hash.
	Patches []Commit `json:"patches"`
	// Edited lists the files that were changed and not committed.
	Edited       []string      `json:"edited"`
	PullRequests []PullRequest `json:"pullRequests"`
}

// Commit describes the updates of one application, shared pin, group or bundle.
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
	// PullRequest is the URL of the pull request that delivered the commit, if any.
	PullRequest string `json:"pullRequest,omitempty"`
	// Releases lists the affected releases, each as NAMESPACE/NAME.
	Releases []string `json:"releases,omitempty"`

	// caveat says that preflight could not vouch for the commit.
	caveat string
}

func newCommit(commit *pawlv1.Commit, repository string) Commit {
	return Commit{
		Hash:        commit.GetHash(),
		Subject:     commit.GetSubject(),
		Time:        toTime(commit.GetTime()),
		Kind:        text.Word(commit.GetKind(), "PIN_KIND_"),
		Name:        commit.GetName(),
		Charts:      nonNil(commit.GetCharts()),
		Images:      nonNil(commit.GetImages()),
		From:        nonNil(commit.GetFrom()),
		To:          commit.GetTo(),
		Clusters:    nonNil(commit.GetClusters()),
		Files:       commit.GetFiles(),
		Preflight:   text.Word(commit.GetPreflight(), "PREFLIGHT_"),
		Pins:        int(commit.GetPins()),
		Repository:  repository,
		Rollback:    commit.GetRollback(),
		PullRequest: commit.GetPullRequest(),
		Releases:    timeline.Releases(commit.GetReaches()),
		caveat:      timeline.Caveat(commit),
	}
}

// AddOutcome records what was written to the current repository. outcome is nil if there was nothing to write.
func (p *Plan) AddOutcome(outcome *pawlv1.Outcome, commits []*pawlv1.Commit) {
	if outcome == nil {
		return
	}
	repository := p.current()
	repository.setOutcome(outcome)
	repository.hasCommits = len(commits) > 0
	for _, commit := range commits {
		switch {
		case commit.GetDirect():
			p.patches = append(p.patches, newCommit(commit, repository.Name))
		case commit.GetHash() == "":
			p.editedFiles = append(p.editedFiles, commit.GetFiles()...)
		default:
			p.commits = append(p.commits, newCommit(commit, repository.Name))
		}
	}
}

// Applied returns the plan together with what was written.
func (p *Plan) Applied() Applied {
	return Applied{
		Plan:         p,
		Commits:      nonNil(p.commits),
		Patches:      nonNil(p.patches),
		Edited:       nonNil(lists.Set(p.editedFiles)),
		PullRequests: nonNil(p.pullRequests),
	}
}

// Show implements ui.Result.
func (a Applied) Show(p *ui.Printer) {
	a.Plan.Show(p)
	for _, repository := range a.Repositories {
		a.showCommits(p, repository)
	}
	for _, patch := range a.Patches {
		p.Line(ui.Green, fmt.Sprintf("Patched in cluster %s: %s", text.List(patch.Clusters, 5), patch.Subject))
	}
	showPullRequests(p, a.PullRequests)
	a.showOptionalCalls(p)
	if a.isDryRun() {
		p.Line(ui.Yellow, "Nothing was written: this is a dry run.")
	}
	if len(a.Edited) > 0 {
		p.Gap()
		showEditedFiles(p, a.Edited)
	}
}

func (a Applied) showCommits(p *ui.Printer, repository *Repository) {
	var commits []Commit
	for _, commit := range a.Commits {
		if commit.Repository == repository.Name {
			commits = append(commits, commit)
		}
	}
	if len(commits) == 0 {
		return
	}
	format := "Made %s in %s:"
	switch repository.Result {
	case "pushed":
		format = "Pushed %s to %s:"
	case "committed":
		format = "Made %s in %s, not pushed:"
	}
	p.Gap()
	p.Line(ui.Green, fmt.Sprintf(format, text.Count(len(commits), "commit"), repository.Name))
	for _, commit := range commits {
		p.Line(ui.Plain, text.ShortHash(commit.Hash)+" "+commit.Subject)
	}
}

// isDryRun infers a dry run from its effect: updates are due, but no write succeeded and none failed.
func (a Applied) isDryRun() bool {
	for _, repository := range a.Repositories {
		if repository.Result != "" || repository.Error != "" || repository.PullRequestError != "" {
			return false
		}
	}
	return a.HasUpdates() && len(a.PullRequests) == 0
}

func showEditedFiles(p *ui.Printer, files []string) {
	p.Line(ui.Green, fmt.Sprintf("Edited %s, not committed: %s", text.Count(len(files), "file"), text.List(files, 5)))
}
