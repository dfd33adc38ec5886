package world

import (
	"net/http"
	"slices"
)

func (g *GitLab) discussionRoutes(project string) map[string]endpoint {
	notes := project + "/merge_requests/{number}/notes"
	return map[string]endpoint{
		"GET /api/v4/user":         g.getCurrentUser,
		"GET" + notes:              g.pullEndpoint(g.listComments),
		"POST" + notes:             g.pullEndpoint(g.addComment),
		"PUT" + notes + "/{id}":    g.commentEndpoint(g.editComment),
		"DELETE" + notes + "/{id}": g.commentEndpoint(g.deleteComment),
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
