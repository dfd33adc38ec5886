package forge

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"slices"
	"strings"

	"code.gitea.io/sdk/gitea"
	"github.com/Masterminds/semver/v3"
)

// maxSearchCandidates is how many pull requests are fetched one by one. Beyond that, the whole list takes fewer calls.
const maxSearchCandidates = 100

var errSearchUnfit = errors.New("the search cannot take the place of the whole list")

// listDeclined yields the pull requests from query.Head that were closed without a merge. It reads all closed pull
// requests only if the server's search cannot be relied on.
func (g *giteaForge) listDeclined(ctx context.Context, query Query) iter.Seq2[PullRequest, error] {
	return func(yield func(PullRequest, error) bool) {
		found, err := g.searchDeclined(ctx, query)
		if err != nil {
			g.listAll(ctx, query)(yield)
			return
		}
		for _, pull := range found {
			if query.matches(pull) && !yield(pull, nil) {
				return
			}
		}
	}
}

// searchDeclined returns some pull requests, among which are all that were declined on query.Head.
func (g *giteaForge) searchDeclined(ctx context.Context, query Query) ([]PullRequest, error) {
	// This call gives only one of the branch's pull requests, however many there are.
	sample, _, err := g.api(ctx).GetPullRequestByBaseHead(g.owner, g.name, query.Base, query.Head)
	// A proxy may unescape a slash in the base, and Gitea then looks for other branches.
	if hasStatus(err, http.StatusNotFound) && !strings.Contains(query.Base, "/") && g.findsPullsByBranch(ctx) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	// The state is not filtered, because the search index learns of a close only later.
	options := gitea.ListIssueOption{State: gitea.StateAll, Type: gitea.IssueTypePull, KeyWord: query.Word}
	fetch := func(page gitea.ListOptions) ([]*gitea.Issue, *gitea.Response, error) {
		options.ListOptions = page
		return g.api(ctx).ListRepoIssues(g.owner, g.name, options)
	}
	hits, err := fetchAll(giteaPages(maxPageSize, fetch))
	if err != nil {
		return nil, err
	}
	// A search that misses the sample has no complete index, or splits words in another way.
	hasSample := slices.ContainsFunc(hits, func(hit *gitea.Issue) bool { return hit.Index == sample.Index })
	hits = slices.DeleteFunc(hits, func(hit *gitea.Issue) bool {
		return hit.State != gitea.StateClosed || hit.PullRequest == nil || hit.PullRequest.HasMerged
	})
	if !hasSample || len(hits) > maxSearchCandidates {
		return nil, errSearchUnfit
	}
	var found []PullRequest
	for _, hit := range hits {
		pull, err := g.Get(ctx, int(hit.Index))
		if err != nil {
			return nil, err
		}
		found = append(found, pull)
	}
	return found, nil
}

// findsPullsByBranch reports whether the server is Gitea 1.22, Forgejo 7 or later. An older server answers 404 for
// every branch.
func (g *giteaForge) findsPullsByBranch(ctx context.Context) bool {
	reported, _, err := g.api(ctx).ServerVersion()
	if err != nil {
		return false
	}
	version, err := semver.NewVersion(reported)
	return err == nil && version.GreaterThanEqual(semver.New(1, 22, 0, "", ""))
}
