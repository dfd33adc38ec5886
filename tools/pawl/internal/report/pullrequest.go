package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/internal/timeline"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// actionUnchanged is the Action of a pull request that a round left as it was.
const actionUnchanged = "unchanged"

// PullRequest is a pull request that Pawl opened, and the last thing that happened to it.
type PullRequest struct {
	Number int    `json:"number"`
	URL    string `json:"url"`
	Title  string `json:"title"`
	Branch string `json:"branch"`
	// State is open, merged, declined or withdrawn.
	State string `json:"state"`
	// Action is opened, updated, edited, merged, declined, withdrawn or unchanged.
	Action     string            `json:"action"`
	Note       string            `json:"note,omitempty"`
	Versions   []ProposedVersion `json:"versions"`
	Repository string            `json:"repository"`
	// Releases lists the affected releases, each as NAMESPACE/NAME. Only an event has them.
	Releases []string `json:"releases,omitempty"`
}

// ProposedVersion is one update in a pull request.
type ProposedVersion struct {
	Kind     string   `json:"kind"`
	Name     string   `json:"name"`
	From     []string `json:"from"`
	To       string   `json:"to"`
	Wave     string   `json:"wave,omitempty"`
	Clusters []string `json:"clusters"`
}

// newPullRequests returns the pull request of each pull request event.
func newPullRequests(events []*pawlv1.Deed, repository string) []PullRequest {
	return lists.Map(events, func(event *pawlv1.Deed) PullRequest {
		pullRequest := event.GetRequest()
		return PullRequest{
			Number:     int(pullRequest.GetNumber()),
			URL:        pullRequest.GetUrl(),
			Title:      pullRequest.GetTitle(),
			Branch:     pullRequest.GetBranch(),
			State:      text.Word(pullRequest.GetState(), "PULL_REQUEST_STATE_"),
			Action:     text.Word(event.GetKind(), "DEED_KIND_"),
			Note:       event.GetNote(),
			Versions:   lists.Map(pullRequest.GetMarker().GetVersions(), newProposedVersion),
			Repository: repository,
			Releases:   timeline.Releases(event.GetReaches()),
		}
	})
}

func newProposedVersion(proposed *pawlv1.Proposed) ProposedVersion {
	return ProposedVersion{
		Kind:     text.Word(proposed.GetKind(), "PIN_KIND_"),
		Name:     proposed.GetName(),
		From:     nonNil(proposed.GetFrom()),
		To:       proposed.GetTo(),
		Wave:     proposed.GetWave(),
		Clusters: nonNil(proposed.GetClusters()),
	}
}

// AddPullRequestEvents records what a round did to the current repository's pull requests, and the forge's error if
// there was one. A later round's event replaces an earlier event for the same pull request, but "unchanged" does not
// replace the earlier action.
func (p *Plan) AddPullRequestEvents(events []*pawlv1.Deed, reconciliation *pawlv1.Tending) {
	p.current().PullRequestError = reconciliation.GetError()
	p.current().areMergesForbidden = reconciliation.GetMergesForbidden()
	for _, latest := range newPullRequests(events, p.current().Name) {
		i := slices.IndexFunc(p.pullRequests, func(earlier PullRequest) bool { return earlier.URL == latest.URL })
		if i < 0 {
			p.pullRequests = append(p.pullRequests, latest)
			continue
		}
		if latest.Action == actionUnchanged {
			latest.Action = p.pullRequests[i].Action
		}
		p.pullRequests[i] = latest
	}
	slices.SortFunc(p.pullRequests, func(a, b PullRequest) int {
		return cmp.Or(cmp.Compare(a.Repository, b.Repository), cmp.Compare(a.Number, b.Number))
	})
}

// AddPullRequests adds a page of a repository's open pull requests.
func (s *Status) AddPullRequests(repository *Repository, page *pawlv1.ListPullRequestsResponse) {
	repository.PullRequestError = page.GetError()
	repository.SetOptionalCalls(page.GetIssueUrl(), page.GetOptionalFailures())
	s.PullRequests = append(s.PullRequests, newPullRequests(page.GetDeeds(), repository.Name)...)
}

func showPullRequests(p *ui.Printer, pullRequests []PullRequest) {
	p.TableWithNotes([]string{"REQUEST", "URL", "TITLE"}, lists.Map(pullRequests, PullRequest.row))
}

func (r PullRequest) row() ui.Row {
	title := strings.TrimSuffix(r.Title+"; "+r.Note, "; ")
	if r.Action == actionUnchanged {
		return ui.Row{Style: ui.Plain, Cells: []string{r.State, r.URL, title}}
	}
	return ui.Row{Style: ui.Green, Cells: []string{r.Action, r.URL, title}}
}
