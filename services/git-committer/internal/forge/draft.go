package forge

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/google/go-github/v93/github"

	"github.com/pawl-dev/pawl/internal/text"
)

// draftTitles is how a forge marks a draft in a pull request's title.
type draftTitles struct {
	// prefix is what Pawl writes. pattern matches every prefix that the forge accepts.
	prefix  string
	pattern *regexp.Regexp
}

var (
	gitLabDrafts = draftTitles{"Draft: ", regexp.MustCompile(`(?i)^(?:(?:draft:|\[draft\]|\(draft\))\s*)+`)}
	// giteaDrafts has the default WORK_IN_PROGRESS_PREFIXES of Gitea and Forgejo.
	giteaDrafts = draftTitles{"WIP: ", regexp.MustCompile(`(?i)^(?:(?:wip:|\[wip\]:?)\s*)+`)}
)

// title returns the title to send to the forge.
func (d draftTitles) title(content Content) string {
	if content.IsDraft {
		return d.prefix + content.Title
	}
	return content.Title
}

// content returns the content of a pull request that the forge has sent.
func (d draftTitles) content(title, body string) Content {
	prefix := d.pattern.FindString(title)
	return Content{Title: title[len(prefix):], Body: body, IsDraft: prefix != ""}
}

// lacksDrafts reports whether err is GitHub's answer for a repository whose plan has no drafts. GitHub has no call that
// would tell beforehand.
func lacksDrafts(err error) bool {
	return err != nil && strings.Contains(err.Error(), "Draft pull requests are not supported")
}

// setDraft makes an open pull request a draft or ready. GitHub offers that only in its GraphQL API.
func (g *gitHubForge) setDraft(ctx context.Context, number int, isDraft bool) error {
	pull, err := g.getRaw(ctx, number)
	if err != nil || pull.GetDraft() == isDraft || fromGitHub(pull).State != Open {
		return err
	}
	if !isDraft {
		return wrapError("marking the pull request as ready", g.mutate(ctx, "markPullRequestReadyForReview", pull))
	}
	err = g.mutate(ctx, "convertPullRequestToDraft", pull)
	if lacksDrafts(err) {
		return nil
	}
	return wrapError("making the pull request a draft", err)
}

// mutate calls a GraphQL mutation whose only input is a pull request.
func (g *gitHubForge) mutate(ctx context.Context, mutation string, pull *github.PullRequest) error {
	call := struct {
		Query     string            `json:"query"`
		Variables map[string]string `json:"variables"`
	}{
		Query:     "mutation($id: ID!) { " + mutation + "(input: {pullRequestId: $id}) { clientMutationId } }",
		Variables: map[string]string{"id": pull.GetNodeID()},
	}
	// GitHub Enterprise Server has REST at /api/v3 and GraphQL at /api/graphql.
	address := strings.TrimSuffix(g.apiRoot, "/v3") + "/graphql"
	request, err := g.api.NewRequest(ctx, http.MethodPost, address, call)
	if err != nil {
		return err
	}
	// GraphQL reports errors in a successful response.
	var answer struct{ Errors []struct{ Message string } }
	if _, err := g.api.Do(request, &answer); err != nil {
		return err
	}
	if len(answer.Errors) > 0 {
		return errors.New("GitHub answered: " + text.Cut(text.Line(answer.Errors[0].Message), maxErrorMessageLength))
	}
	return nil
}
