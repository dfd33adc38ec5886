package forge

import (
	"context"
	"net/http"
	"slices"
	"strings"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"
)

var gitLabStates = map[Result]gitlab.BuildStateValue{Pending: gitlab.Pending, Passed: gitlab.Success, Failed: gitlab.Failed}

// pipeline returns the one in which GitLab's own CI tests the request's head, or nil.
func (g *gitLab) pipeline(ctx context.Context, request Request) (*gitlab.PipelineInfo, error) {
	pipelines, _, err := g.api.MergeRequests.ListMergeRequestPipelines(g.path, int64(request.Number), gitlab.WithContext(ctx))
	if err != nil {
		return nil, failure("listing pipelines", err)
	}
	// A merged-results pipeline runs on a trial merge, which has the head as a parent. Only the newest can be current.
	isTrial := func(pipeline *gitlab.PipelineInfo) bool {
		return strings.HasPrefix(pipeline.Ref, "refs/merge-requests/") && strings.HasSuffix(pipeline.Ref, "/merge")
	}
	newestTrial := slices.IndexFunc(pipelines, isTrial)
	for at, pipeline := range pipelines {
		if pipeline.SHA == request.Commit && pipeline.Source != "external" {
			return pipeline, nil
		}
		if at == newestTrial {
			trial, _, err := g.api.Commits.GetCommit(g.path, pipeline.SHA, nil, gitlab.WithContext(ctx))
			if _, isGone := refusedWith(err, http.StatusNotFound); !isGone && (err != nil || slices.Contains(trial.ParentIDs, request.Commit)) {
				return pipeline, failure("reading a pipeline's commit", err)
			}
		}
	}
	return nil, nil
}

func (g *gitLab) statuses(ctx context.Context, commits ...string) ([]Check, error) {
	var statuses []*gitlab.CommitStatus
	for _, commit := range slices.Compact(commits) {
		found, err := all(func(page int) ([]*gitlab.CommitStatus, bool, error) {
			options := &gitlab.GetCommitStatusesOptions{ListOptions: gitlab.ListOptions{Page: int64(page), PerPage: pageSize}}
			return gitLabPage(g.api.Commits.GetCommitStatuses(g.path, commit, options, gitlab.WithContext(ctx)))
		})
		if err != nil {
			return nil, failure("reading statuses", err)
		}
		statuses = append(statuses, found...)
	}
	return latest(statuses, func(status *gitlab.CommitStatus) int64 { return status.ID }, func(status *gitlab.CommitStatus) Check {
		check := Check{Name: status.Name, Description: status.Description, Result: resultOf(status.Status)}
		if status.AllowFailure {
			check.Result = Passed
		}
		return check
	}), nil
}

func (g *gitLab) Checks(ctx context.Context, request Request) ([]Check, error) {
	pipeline, err := g.pipeline(ctx, request)
	if err != nil {
		return nil, err
	}
	if pipeline == nil {
		return g.statuses(ctx, request.Commit)
	}
	checks, err := g.statuses(ctx, request.Commit, pipeline.SHA)
	if err != nil {
		return nil, err
	}
	// A pipeline can wait or fail with no job to show for it, as when its YAML is wrong.
	if whole := resultOf(pipeline.Status); whole != Passed && !slices.ContainsFunc(checks, func(check Check) bool { return check.Result == whole || check.Result == Failed }) {
		checks = append(checks, Check{Name: "pipeline", Description: pipeline.Status, Result: whole})
	}
	return checks, nil
}

// SetCheck joins the request's pipeline. Otherwise GitLab would make one for this status
// alone, and its success would stand in for the real one's under "pipelines must succeed".
func (g *gitLab) SetCheck(ctx context.Context, request Request, check Check) error {
	pipeline, err := g.pipeline(ctx, request)
	if err != nil {
		return err
	}
	check.Description = check.shortDescription()
	commit := request.Commit
	options := gitlab.SetCommitStatusOptions{Name: &check.Name, Description: &check.Description, Ref: &request.Head}
	if pipeline != nil {
		commit = pipeline.SHA
		options.Ref = &pipeline.Ref
		options.PipelineID = &pipeline.ID
	}
	set := func(state gitlab.BuildStateValue) error {
		options.State = state
		_, _, err := g.api.Commits.SetCommitStatus(g.path, commit, &options, gitlab.WithContext(ctx))
		return failure("setting a status", err)
	}
	err = set(gitLabStates[check.Result])
	if words, _ := refusedWith(err, http.StatusBadRequest); check.Result != Pending || !strings.Contains(words, "Cannot transition") {
		return err
	}
	// A pending status cannot be made pending again, so to reword it is to end it and start another.
	if checks, err := g.statuses(ctx, commit); err != nil || slices.Contains(checks, check) {
		return err
	}
	if err := set(gitlab.Canceled); err != nil {
		return err
	}
	return set(gitlab.Pending)
}
