package world

import (
	"net/http"
	"regexp"
)

var viewerQuery = regexp.MustCompile(`^(query\s*)?{\s*viewer\s*{(\s*(login|databaseId))+\s*}\s*}$`)

// discussionRoutes has no /user, which GitHub refuses to the tokens of Apps and of Actions.
func (g *GitHub) discussionRoutes(repo string) map[string]endpoint {
	return map[string]endpoint{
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
