package forge

import (
	"context"
	"regexp"
	"strings"

	"github.com/google/go-github/v93/github"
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
	query := "mutation($id: ID!) { " + mutation + "(input: {pullRequestId: $id}) { clientMutationId } }"
	_, err := callGraphQL[struct{}](ctx, g, query, graphQLVariables{ID: pull.GetNodeID()})
	return err
}
