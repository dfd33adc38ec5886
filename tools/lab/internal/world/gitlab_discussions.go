package world

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

func (g *GitLab) discussionRoutes(project string) map[string]endpoint {
	notes := project + "/merge_requests/{number}/notes"
	return map[string]endpoint{
		"GET" + project + "/issues":          g.listIssues,
		"POST" + project + "/issues":         g.createIssue,
		"GET" + project + "/issues/{number}": g.issueEndpoint(g.getIssue),
		"PUT" + project + "/issues/{number}": g.issueEndpoint(g.updateIssue),
		"GET /api/v4/user":                   g.getCurrentUser,
		"GET" + notes:                        g.pullEndpoint(g.listComments),
		"POST" + notes:                       g.pullEndpoint(g.addComment),
		"PUT" + notes + "/{id}":              g.commentEndpoint(g.editComment),
		"DELETE" + notes + "/{id}":           g.commentEndpoint(g.deleteComment),
	}
}

func gitLabAccountJSON(user account) object { return object{"id": user.id, "username": user.login} }

func (g *GitLab) getCurrentUser(c apiCall) reply {
	return reply{http.StatusOK, gitLabAccountJSON(g.caller(c))}
}

func gitLabNoteJSON(posted *comment) object {
	return object{"id": posted.id, "body": posted.body, "author": gitLabAccountJSON(posted.author), "system": false}
}

func (g *GitLab) listComments(c apiCall, p *pull) reply {
	notes := g.commentsOn(p.Number)
	if c.FormValue("sort") != "asc" {
		slices.Reverse(notes)
	}
	return reply{http.StatusOK, paginate(c, gitLabPageSize, notes, gitLabNoteJSON)}
}

func (g *GitLab) addComment(c apiCall, p *pull) reply {
	body := g.runQuickActions(p, decodeBody[struct{ Body string }](c).Body)
	return reply{http.StatusCreated, gitLabNoteJSON(g.recordComment(p, g.caller(c), body))}
}

func (g *GitLab) editComment(c apiCall, posted *comment) reply {
	posted.body = g.runQuickActions(g.pulls[posted.number-1], decodeBody[struct{ Body string }](c).Body)
	return reply{http.StatusOK, gitLabNoteJSON(posted)}
}

func gitLabIssueState(i *issue) string {
	if i.IsClosed {
		return "closed"
	}
	return "opened"
}

func (g *GitLab) issueJSON(i *issue) object {
	return object{
		"id":    1000 + i.Number,
		"iid":   i.Number,
		"state": gitLabIssueState(i),
		"title": i.Title,
		// GitLab drops the white space at the end of a description.
		"description": strings.TrimSpace(i.Body),
		"author":      gitLabAccountJSON(i.author),
		"web_url":     fmt.Sprintf("%s/%s/-/issues/%d", g.URL, ForgeProject, i.Number),
	}
}

func (g *GitLab) listIssues(c apiCall) reply {
	if g.LacksIssues {
		return messageReply(http.StatusForbidden, "403 Forbidden")
	}
	found := filter(g.issuesByUpdate(), func(i *issue) bool {
		return c.matchesQuery("state", gitLabIssueState(i)) && c.matchesQuery("author_id", strconv.Itoa(i.author.id))
	})
	return reply{http.StatusOK, paginate(c, gitLabPageSize, found, g.issueJSON)}
}

func (g *GitLab) createIssue(c apiCall) reply {
	if g.LacksIssues {
		return messageReply(http.StatusForbidden, "403 Forbidden")
	}
	params := decodeBody[struct{ Title, Description string }](c)
	return reply{http.StatusCreated, g.issueJSON(g.addIssue(g.caller(c), params.Title, params.Description))}
}

func (g *GitLab) getIssue(_ apiCall, i *issue) reply { return reply{http.StatusOK, g.issueJSON(i)} }

func (g *GitLab) updateIssue(c apiCall, i *issue) reply {
	params := decodeBody[struct {
		Description *string
		Event       string `json:"state_event"`
	}](c)
	setIfPresent(&i.Body, params.Description)
	if params.Event != "" {
		i.IsClosed = params.Event == "close"
	}
	return g.getIssue(c, i)
}
