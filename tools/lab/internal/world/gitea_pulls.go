package world

import (
	"bytes"
	"fmt"
	"net/http"
	"path"
	"slices"
)

type giteaPull struct {
	Number      int
	State       RequestState
	Merged      bool
	Mergeable   bool
	Title, Body string
	Head        struct{ Label, SHA string }
	Labels      []struct{ Name string }
	Reviewers   []struct{ Login string } `json:"requested_reviewers"`
	Teams       []struct{ Name string }  `json:"requested_reviewers_teams"`
}

func giteaPullAt(number int) string { return fmt.Sprintf("%s/pulls/%d", giteaRepo, number) }

// Requests implements Forge.
func (g *Gitea) Requests() (requests []PullRequest) {
	for page := 1; ; page++ {
		pulls := decode[[]giteaPull](g.t, g.do(http.MethodGet, fmt.Sprintf("%s/pulls?state=all&page=%d", giteaRepo, page), nil))
		if len(pulls) == 0 {
			slices.SortFunc(requests, func(a, b PullRequest) int { return a.Number - b.Number })
			return requests
		}
		for _, p := range pulls {
			requests = append(requests, g.describe(p.Number))
		}
	}
}

// describe reads a request by itself, as a list leaves out the teams.
func (g *Gitea) describe(number int) PullRequest {
	p := decode[giteaPull](g.t, g.do(http.MethodGet, giteaPullAt(number), nil))
	request := PullRequest{Number: p.Number, State: p.State, Title: p.Title, Body: p.Body, Head: p.Head.Label, Commit: p.Head.SHA, Checks: map[string]Check{}}
	if p.Merged {
		request.State = Merged
	}
	for _, label := range p.Labels {
		request.Labels = append(request.Labels, label.Name)
	}
	for _, user := range p.Reviewers {
		request.Reviewers = append(request.Reviewers, user.Login)
	}
	for _, team := range p.Teams {
		request.Reviewers = append(request.Reviewers, path.Dir(ForgeProject)+"/"+team.Name)
	}
	for _, comment := range decode[[]struct{ Body string }](g.t, g.do(http.MethodGet, fmt.Sprintf("%s/issues/%d/comments", giteaRepo, p.Number), nil)) {
		request.Comments = append(request.Comments, comment.Body)
	}
	type combined struct {
		Statuses []struct {
			Context, Description string
			Status               CheckState
		}
	}
	for _, one := range decode[combined](g.t, g.do(http.MethodGet, giteaRepo+"/commits/"+p.Head.SHA+"/status", nil)).Statuses {
		request.Checks[one.Context] = Check{one.Status, one.Description}
	}
	return request
}

// Close implements Forge.
func (g *Gitea) Close(number int) {
	g.do(http.MethodPatch, giteaPullAt(number), object{"state": Closed})
}

// Reopen implements Forge.
func (g *Gitea) Reopen(number int) {
	g.do(http.MethodPatch, giteaPullAt(number), object{"state": Open})
}

// Merge implements Forge.
func (g *Gitea) Merge(number int, method MergeMethod) {
	g.t.Helper()
	Await(g.t, "Gitea finds the request mergeable", func() bool {
		status, body := g.send(giteaAdmin, http.MethodPost, giteaPullAt(number)+"/merge", object{"Do": method, "force_merge": true})
		if status != http.StatusOK && !bytes.Contains(body, []byte("try again later")) {
			g.t.Fatalf("merging request %d: %d %s", number, status, body)
		}
		return status == http.StatusOK
	})
}

// SetCheck implements Forge, with a status. Like a real build, it outlasts Gitea's check for conflicts, whose end no webhook reports.
func (g *Gitea) SetCheck(number int, name string, state CheckState) {
	g.t.Helper()
	var p giteaPull
	Await(g.t, "Gitea has checked the request for conflicts", func() bool {
		p = decode[giteaPull](g.t, g.do(http.MethodGet, giteaPullAt(number), nil))
		return p.Mergeable
	})
	g.do(http.MethodPost, giteaRepo+"/statuses/"+p.Head.SHA, object{"context": name, "state": state})
}
