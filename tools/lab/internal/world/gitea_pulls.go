package world

import (
	"bytes"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
)

type giteaPull struct {
	Number      int
	State       PullRequestState
	Merged      bool
	Mergeable   bool
	Draft       bool
	Title, Body string
	Head        struct{ Label, SHA string }
	Labels      []struct{ Name string }
	Reviewers   []struct{ Login string } `json:"requested_reviewers"`
	Teams       []struct{ Name string }  `json:"requested_reviewers_teams"`
}

func giteaPullPath(number int) string { return fmt.Sprintf("%s/pulls/%d", giteaRepo, number) }

// PullRequests implements Forge.
func (g *Gitea) PullRequests() (requests []PullRequest) {
	for page := 1; ; page++ {
		pulls := getJSON[[]giteaPull](g, fmt.Sprintf("%s/pulls?state=all&page=%d", giteaRepo, page))
		if len(pulls) == 0 {
			slices.SortFunc(requests, func(a, b PullRequest) int { return a.Number - b.Number })
			return requests
		}
		for _, p := range pulls {
			requests = append(requests, g.readPull(p.Number))
		}
	}
}

// readPull fetches a single pull request, because the list endpoint leaves out the reviewing teams.
func (g *Gitea) readPull(number int) PullRequest {
	p := getJSON[giteaPull](g, giteaPullPath(number))
	request := PullRequest{
		Number:  p.Number,
		State:   p.State,
		Title:   p.Title,
		Body:    p.Body,
		IsDraft: p.Draft,
		Head:    p.Head.Label,
		Commit:  p.Head.SHA,
		Checks:  map[string]Check{},
	}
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
	comments := getJSON[[]struct{ Body string }](g, fmt.Sprintf("%s/issues/%d/comments", giteaRepo, p.Number))
	for _, comment := range comments {
		request.Comments = append(request.Comments, comment.Body)
	}
	type combinedStatus struct {
		Statuses []struct {
			Context, Description string
			Status               CheckState
		}
	}
	combined := getJSON[combinedStatus](g, giteaRepo+"/commits/"+p.Head.SHA+"/status")
	for _, check := range combined.Statuses {
		request.Checks[check.Context] = Check{State: check.Status, Description: check.Description}
	}
	return request
}

// OpenPullRequest implements Forge.
func (g *Gitea) OpenPullRequest(branch, title string) int {
	g.t.Helper()
	g.mustCall(http.MethodPost, giteaRepo+"/pulls", object{"base": "main", "head": branch, "title": title})
	return getJSON[[]giteaPull](g, giteaRepo+"/pulls?state=open&limit=1")[0].Number
}

// Close implements Forge.
func (g *Gitea) Close(number int) {
	g.mustCall(http.MethodPatch, giteaPullPath(number), object{"state": Closed})
}

// Reopen implements Forge.
func (g *Gitea) Reopen(number int) {
	g.mustCall(http.MethodPatch, giteaPullPath(number), object{"state": Open})
}

// MarkReady implements Forge.
func (g *Gitea) MarkReady(number int) {
	title := strings.TrimPrefix(g.readPull(number).Title, "WIP: ")
	g.mustCall(http.MethodPatch, giteaPullPath(number), object{"title": title})
}

// Merge implements Forge.
func (g *Gitea) Merge(number int, method MergeMethod) {
	g.t.Helper()
	fields := object{"Do": method, "force_merge": true}
	Await(g.t, "Gitea finds the pull request mergeable", func() bool {
		status, body := g.callAs(giteaAdmin, http.MethodPost, giteaPullPath(number)+"/merge", fields)
		if status != http.StatusOK && !bytes.Contains(body, []byte("try again later")) {
			g.t.Fatalf("merging pull request %d: %d %s", number, status, body)
		}
		return status == http.StatusOK
	})
}

// SetCheck implements Forge with a commit status. It first waits for Gitea's conflict check, because no webhook
// reports the end of that check. A real build would take longer than the check too.
func (g *Gitea) SetCheck(number int, name string, state CheckState) {
	g.t.Helper()
	var p giteaPull
	Await(g.t, "Gitea has checked the pull request for conflicts", func() bool {
		p = getJSON[giteaPull](g, giteaPullPath(number))
		return p.Mergeable
	})
	g.mustCall(http.MethodPost, giteaRepo+"/statuses/"+p.Head.SHA, object{"context": name, "state": state})
}

// MakePublic lets a browser read the repository's pages without a login.
func (g *Gitea) MakePublic() { g.mustCall(http.MethodPatch, giteaRepo, object{"private": false}) }
