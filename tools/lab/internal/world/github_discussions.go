package world

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
)

var viewerQuery = regexp.MustCompile(`^(query\s*)?{\s*viewer\s*{(\s*(login|databaseId))+\s*}\s*}$`)

// discussionRoutes has no /user, which GitHub refuses to the tokens of Apps and of Actions.
func (g *GitHub) discussionRoutes(repo string) map[string]endpoint {
	return map[string]endpoint{
		"GET" + repo + "/issues":                    g.listIssues,
		"POST" + repo + "/issues":                   g.createIssue,
		"GET" + repo + "/issues/{number}":           g.issueEndpoint(g.getIssue),
		"PATCH" + repo + "/issues/{number}":         g.issueEndpoint(g.updateIssue),
		"GET" + repo + "/issues/{number}/comments":  g.pullEndpoint(g.listComments),
		"POST" + repo + "/issues/{number}/comments": g.pullEndpoint(g.addComment),
		"PATCH" + repo + "/issues/comments/{id}":    g.commentEndpoint(g.editComment),
		"DELETE" + repo + "/issues/comments/{id}":   g.commentEndpoint(g.deleteComment),
	}
}

func (g *GitHub) getViewer(c apiCall) reply {
	viewer := object{"login": g.caller(c).login, "databaseId": g.caller(c).id}
	return reply{http.StatusOK, object{"data": object{"viewer": viewer}}}
}

func gitHubUserJSON(user account) object { return object{"id": user.id, "login": user.login} }

func gitHubCommentJSON(posted *comment) object {
	return object{"id": posted.id, "body": posted.body, "user": gitHubUserJSON(posted.author)}
}

func (g *GitHub) listComments(c apiCall, p *pull) reply {
	return reply{http.StatusOK, paginate(c, gitHubPageSize, g.commentsOn(p.Number), gitHubCommentJSON)}
}

func (g *GitHub) addComment(c apiCall, p *pull) reply {
	body := decodeBody[struct{ Body string }](c).Body
	if isTooLong(body) {
		return bodyTooLong
	}
	return reply{http.StatusCreated, gitHubCommentJSON(g.recordComment(p, g.caller(c), body))}
}

func (*GitHub) editComment(c apiCall, posted *comment) reply {
	body := decodeBody[struct{ Body string }](c).Body
	if isTooLong(body) {
		return bodyTooLong
	}
	posted.body = body
	return reply{http.StatusOK, gitHubCommentJSON(posted)}
}

func (g *GitHub) issueJSON(i *issue) object {
	state := "open"
	if i.IsClosed {
		state = "closed"
	}
	return object{
		"number":   i.Number,
		"state":    state,
		"title":    i.Title,
		"body":     i.Body,
		"user":     gitHubUserJSON(i.author),
		"html_url": fmt.Sprintf("%s/%s/issues/%d", g.URL, ForgeProject, i.Number),
	}
}

// listIssues puts pull requests among the issues, as GitHub does.
func (g *GitHub) listIssues(c apiCall) reply {
	var entries []object
	for _, p := range g.filterPulls(true, func(p *pull) bool { return !p.isUnrelated }) {
		entry := g.issueJSON(&issue{Issue: Issue{p.Number, p.Title, p.Body, p.State != Open}, author: pawlAccount})
		entry["pull_request"] = object{}
		if c.matchesQuery("creator", pawlAccount.login) {
			entries = append(entries, entry)
		}
	}
	for _, i := range g.issuesByUpdate() {
		if c.matchesQuery("creator", i.author.login) {
			entries = append(entries, g.issueJSON(i))
		}
	}
	state := cmp.Or(c.FormValue("state"), "open")
	entries = filter(entries, func(entry object) bool { return state == "all" || entry["state"] == state })
	return reply{http.StatusOK, paginate(c, gitHubPageSize, entries, func(entry object) object { return entry })}
}

func (g *GitHub) createIssue(c apiCall) reply {
	params := decodeBody[struct{ Title, Body string }](c)
	switch {
	case g.LacksIssues:
		return messageReply(http.StatusGone, "Issues are disabled for this repo")
	case isTooLong(params.Body):
		return bodyTooLong
	}
	return reply{http.StatusCreated, g.issueJSON(g.addIssue(g.caller(c), params.Title, params.Body))}
}

func (g *GitHub) getIssue(_ apiCall, i *issue) reply { return reply{http.StatusOK, g.issueJSON(i)} }

func (g *GitHub) updateIssue(c apiCall, i *issue) reply {
	params := decodeBody[struct{ Body, State *string }](c)
	if params.Body != nil && isTooLong(*params.Body) {
		return bodyTooLong
	}
	setIfPresent(&i.Body, params.Body)
	if params.State != nil {
		i.IsClosed = *params.State == "closed"
	}
	return g.getIssue(c, i)
}
