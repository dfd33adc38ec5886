package forge

import (
	"context"
	"net/http"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
)

// graphQLVariables has the variables of all queries. Each query sets only those that it declares.
type graphQLVariables struct {
	ID     string `json:"id,omitempty"`
	Owner  string `json:"owner,omitempty"`
	Name   string `json:"name,omitempty"`
	Branch string `json:"branch,omitempty"`
	Commit string `json:"commit,omitempty"`
	Number int    `json:"number,omitempty"`
}

// graphQLError is a failure that GraphQL reports in a successful response.
type graphQLError struct{ Message string }

func (e *graphQLError) Error() string {
	return "GitHub answered: " + text.Cut(text.Line(e.Message), maxErrorMessageLength)
}

// callGraphQL runs a query or a mutation, and returns its data.
func callGraphQL[T any](ctx context.Context, g *gitHubForge, query string, variables graphQLVariables) (T, error) {
	call := struct {
		Query     string           `json:"query"`
		Variables graphQLVariables `json:"variables"`
	}{query, variables}
	var answer struct {
		Data   T
		Errors []graphQLError
	}
	// GitHub Enterprise Server has REST at /api/v3 and GraphQL at /api/graphql.
	address := strings.TrimSuffix(g.apiRoot, "/v3") + "/graphql"
	request, err := g.api.NewRequest(ctx, http.MethodPost, address, call)
	if err != nil {
		return answer.Data, err
	}
	if _, err := g.api.Do(request, &answer); err != nil {
		return answer.Data, err
	}
	if len(answer.Errors) > 0 {
		return answer.Data, &answer.Errors[0]
	}
	return answer.Data, nil
}
