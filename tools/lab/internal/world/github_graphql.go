package world

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
)

const draftsNotSupported = "Draft pull requests are not supported in this repository."

// draftMutation matches the two mutations that the fake knows. Its groups are the declared variable, the mutation's
// name, and the variable that is used.
var draftMutation = regexp.MustCompile(`^mutation\s*\w*\(\$(\w+): ID!\)\s*{\s*` +
	`(markPullRequestReadyForReview|convertPullRequestToDraft)\(input: {\s*pullRequestId: \$(\w+)\s*}\)\s*{.+}\s*}$`)

func nodeID(p *pull) string { return fmt.Sprint("PR_", p.Number) }

// graphQLError is a failure as GraphQL reports it, with the status of a success.
func graphQLError(message string) reply {
	return reply{http.StatusOK, object{"errors": []object{{"message": message}}}}
}

// runMutation is the GraphQL endpoint. As on GitHub, it is the only way to make a pull request a draft or ready.
func (g *GitHub) runMutation(c apiCall) reply {
	params := decodeBody[struct {
		Query     string
		Variables map[string]string
	}](c)
	if viewerQuery.MatchString(params.Query) {
		return g.getViewer(c)
	}
	match := draftMutation.FindStringSubmatch(params.Query)
	if match == nil || match[1] != match[3] {
		return graphQLError("Parse error")
	}
	id := params.Variables[match[1]]
	mutation := match[2]
	toDraft := mutation == "convertPullRequestToDraft"
	i := slices.IndexFunc(g.pulls, func(p *pull) bool { return nodeID(p) == id })
	switch {
	case i < 0:
		return graphQLError("Could not resolve to a node with the global id of '" + id + "'")
	case toDraft && g.LacksDrafts:
		return graphQLError(draftsNotSupported)
	}
	g.pulls[i].IsDraft = toDraft
	g.pulls[i].updated = g.nextSequence()
	return reply{http.StatusOK, object{"data": object{mutation: object{"clientMutationId": nil}}}}
}
