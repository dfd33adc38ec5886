package forge

import (
	"context"
	"net/http"
	"slices"
	"strings"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"
)

// findPipeline returns the pipeline in which GitLab's own CI tests pull.Commit, or nil.
func (g *gitLabForge) findPipeline(ctx context.Context, pull PullRequest) (*gitlab.PipelineInfo, error) {
	number := int64(pull.Number)
	pipelines, _, err := g.api.MergeRequests.ListMergeRequestPipelines(g.path, number, gitlab.WithContext(ctx))
	if err != nil {
		return nil, wrapError("listing pipelines", err)
	}
	// A merged-results pipeline runs on a trial merge, which has the tested commit as a parent. The list is newest
	// first, and only the newest trial merge can be current.
	newestTrial := slices.IndexFunc(pipelines, isMergedResultsPipeline)
	for i, pipeline := range pipelines {
		if pipeline.SHA == pull.Commit && pipeline.Source != "external" {
			return pipeline, nil
		}
		if i != newestTrial {
			continue
		}
		trialMerge, _, err := g.api.Commits.GetCommit(g.path, pipeline.SHA, nil, gitlab.WithContext(ctx))
		if hasStatus(err, http.StatusNotFound) {
			continue
		}
		if err != nil {
			return nil, wrapError("reading a pipeline's commit", err)
		}
		if slices.Contains(trialMerge.ParentIDs, pull.Commit) {
			return pipeline, nil
		}
	}
	return nil, nil
}

func isMergedResultsPipeline(pipeline *gitlab.PipelineInfo) bool {
	return strings.HasPrefix(pipeline.Ref, "refs/merge-requests/") && strings.HasSuffix(pipeline.Ref, "/merge")
}

func (g *gitLabForge) listStatuses(ctx context.Context, commit string) ([]*gitlab.CommitStatus, error) {
	statuses, err := fetchAll(func(page int) ([]*gitlab.CommitStatus, bool, error) {
		options := &gitlab.GetCommitStatusesOptions{
			ListOptions: gitlab.ListOptions{Page: int64(page), PerPage: maxPageSize},
		}
		return gitLabPage(g.api.Commits.GetCommitStatuses(g.path, commit, options, gitlab.WithContext(ctx)))
	})
	return statuses, wrapError("reading statuses", err)
}

// statuses returns the latest status of each name on any of the commits. Pipeline jobs are statuses too.
func (g *gitLabForge) statuses(ctx context.Context, commits ...string) ([]Check, error) {
	var statuses []*gitlab.CommitStatus
	for _, commit := range slices.Compact(commits) {
		found, err := g.listStatuses(ctx, commit)
		if err != nil {
			return nil, err
		}
		statuses = append(statuses, found...)
	}
	return latestByName(statuses, gitLabStatusID, checkFromGitLab), nil
}

func gitLabStatusID(status *gitlab.CommitStatus) int64 { return status.ID }

func checkFromGitLab(status *gitlab.CommitStatus) Check {
	check := Check{Name: status.Name, Description: status.Description, Result: parseResult(status.Status)}
	if status.AllowFailure {
		check.Result = Passed
	}
	return check
}

func (g *gitLabForge) Checks(ctx context.Context, pull PullRequest) ([]Check, error) {
	pipeline, err := g.findPipeline(ctx, pull)
	if err != nil {
		return nil, err
	}
	if pipeline == nil {
		return g.statuses(ctx, pull.Commit)
	}
	checks, err := g.statuses(ctx, pull.Commit, pipeline.SHA)
	if err != nil {
		return nil, err
	}
	// A pipeline can be pending or failed without any job that shows it, for example when its YAML is invalid.
	pipelineResult := parseResult(pipeline.Status)
	isShownByJob := slices.ContainsFunc(checks, func(check Check) bool {
		return check.Result == pipelineResult || check.Result == Failed
	})
	if pipelineResult != Passed && !isShownByJob {
		checks = append(checks, Check{Name: "pipeline", Description: pipeline.Status, Result: pipelineResult})
	}
	return checks, nil
}
