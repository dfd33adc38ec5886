package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// PullRequest is one of Pawl's, and what last happened to it.
type PullRequest struct {
	Number int    `json:"number"`
	URL    string `json:"url"`
	Title  string `json:"title"`
	Branch string `json:"branch"`
	// State is open, merged, declined or withdrawn.
	State string `json:"state"`
	// Action is one of those, opened, updated, edited or unchanged.
	Action     string     `json:"action"`
	Note       string     `json:"note,omitempty"`
	Versions   []Proposed `json:"versions"`
	Repository string     `json:"repository"`
}

// Proposed is one version in a pull request.
type Proposed struct {
	Kind     string   `json:"kind"`
	Name     string   `json:"name"`
	From     []string `json:"from"`
	To       string   `json:"to"`
	Wave     string   `json:"wave,omitempty"`
	Clusters []string `json:"clusters"`
}

// OpenRequest names a pull request that is open for a pin.
type OpenRequest struct {
	Number  int    `json:"number"`
	URL     string `json:"url"`
	Version string `json:"version"`
}

func pullRequest(deed *pawlv1.Deed, repository string) PullRequest {
	r := deed.GetRequest()
	return PullRequest{
		Number: int(r.GetNumber()), URL: r.GetUrl(), Title: r.GetTitle(), Branch: r.GetBranch(), State: text.Word(r.GetState(), "PULL_REQUEST_STATE_"),
		Action: text.Word(deed.GetKind(), "DEED_KIND_"), Note: deed.GetNote(), Repository: repository,
		Versions: lists.Map(r.GetMarker().GetVersions(), func(p *pawlv1.Proposed) Proposed {
			return Proposed{text.Word(p.GetKind(), "PIN_KIND_"), p.GetName(), append([]string{}, p.GetFrom()...), p.GetTo(), p.GetWave(), append([]string{}, p.GetClusters()...)}
		}),
	}
}

// AddDeeds records what a round did to the current repository's pull requests. A later round's word replaces an earlier one's, unless it has none.
func (p *Plan) AddDeeds(deeds []*pawlv1.Deed, fault string) {
	p.current().RequestError = fault
	for _, deed := range deeds {
		own := pullRequest(deed, p.current().Name)
		i := slices.IndexFunc(p.requests, func(other PullRequest) bool { return other.URL == own.URL })
		if i < 0 {
			p.requests = append(p.requests, own)
			continue
		}
		if deed.GetKind() == pawlv1.DeedKind_DEED_KIND_UNCHANGED {
			own.Action = p.requests[i].Action
		}
		p.requests[i] = own
	}
	slices.SortFunc(p.requests, func(a, b PullRequest) int {
		return cmp.Or(cmp.Compare(a.Repository, b.Repository), cmp.Compare(a.Number, b.Number))
	})
}

// AddRequests adds a page of a repository's open pull requests.
func (s *Status) AddRequests(repository *Repository, deeds []*pawlv1.Deed, fault string) {
	repository.RequestError = fault
	for _, deed := range deeds {
		s.PullRequests = append(s.PullRequests, pullRequest(deed, repository.Name))
	}
}

func showRequests(p *ui.Printer, requests []PullRequest) {
	p.TableWithNotes([]string{"REQUEST", "URL", "TITLE"}, lists.Map(requests, func(r PullRequest) ui.Row {
		row := ui.Row{Style: ui.Green, Cells: []string{r.Action, r.URL, strings.TrimSuffix(r.Title+"; "+r.Note, "; ")}}
		if r.Action == "unchanged" {
			row.Style = ui.Plain
			row.Cells[0] = r.State
		}
		return row
	}))
}

func (r PullRequest) cells() []string {
	var names, from, to, clusters []string
	for _, version := range r.Versions {
		names = append(names, version.Name)
		from = append(from, version.From...)
		to = append(to, version.To)
		clusters = append(clusters, version.Clusters...)
	}
	return append(lists.Map([][]string{nil, names, from, to, clusters}, func(items []string) string { return compactList(lists.Set(items)) }), r.URL)
}
