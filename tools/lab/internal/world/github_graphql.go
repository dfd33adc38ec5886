package world

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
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

// graphQLCall is the body of a call to the GraphQL endpoint.
type graphQLCall struct {
	Query     string
	Variables object
}

// argument returns the value of the variable that the query passes for an argument, or "".
func (c graphQLCall) argument(name string) string {
	match := regexp.MustCompile(`\b` + name + `: \$(\w+)`).FindStringSubmatch(c.Query)
	if match == nil || c.Variables[match[1]] == nil {
		return ""
	}
	return fmt.Sprint(c.Variables[match[1]])
}

// runGraphQL is the GraphQL endpoint. It tells calls apart by their main field.
func (g *GitHub) runGraphQL(c apiCall) reply {
	call := decodeBody[graphQLCall](c)
	switch {
	case viewerQuery.MatchString(call.Query):
		return g.getViewer(c)
	case strings.Contains(call.Query, "mergeQueue(branch:"):
		return g.queryQueue(call)
	case strings.Contains(call.Query, "isInMergeQueue"):
		return g.queryQueueState(call)
	case strings.Contains(call.Query, "enqueuePullRequest(input:"):
		return g.enqueuePull(call)
	case strings.Contains(call.Query, "dequeuePullRequest(input:"):
		return g.dequeuePull(call)
	}
	return g.setDraft(call)
}

// setDraft runs the mutations that, as on GitHub, are the only way to make a pull request a draft or ready.
func (g *GitHub) setDraft(params graphQLCall) reply {
	match := draftMutation.FindStringSubmatch(params.Query)
	if match == nil || match[1] != match[3] {
		return graphQLError("Parse error")
	}
	id := params.argument("pullRequestId")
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
