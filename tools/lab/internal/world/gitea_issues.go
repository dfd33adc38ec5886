package world

import (
	"fmt"
	"net/http"
	"slices"
)

// Issues implements Forge. It returns the newest 50 issues.
func (g *Gitea) Issues() (issues []Issue) {
	type listed struct {
		Number             int
		Title, Body, State string
	}
	for _, i := range getJSON[[]listed](g, giteaRepo+"/issues?type=issues&state=all&limit=50") {
		issues = append(issues, Issue{Number: i.Number, Title: i.Title, Body: i.Body, IsClosed: i.State == "closed"})
	}
	slices.SortFunc(issues, func(a, b Issue) int { return a.Number - b.Number })
	return issues
}

// OpenIssue implements Forge.
func (g *Gitea) OpenIssue(title, body string) {
	g.mustCall(http.MethodPost, giteaRepo+"/issues", object{"title": title, "body": body})
}

// CloseIssue implements Forge.
func (g *Gitea) CloseIssue(number int) {
	g.mustCall(http.MethodPatch, fmt.Sprintf("%s/issues/%d", giteaRepo, number), object{"state": "closed"})
}
