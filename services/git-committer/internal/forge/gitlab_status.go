package forge

import (
	"context"
	"net/http"
	"slices"
	"strings"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"
)

// gitLabStates has the state of a commit status for each result.
var gitLabStates = map[Result]gitlab.BuildStateValue{
	Pending: gitlab.Pending,
	Passed:  gitlab.Success,
	Failed:  gitlab.Failed,
}

// statusPlace is where a status goes. A pipeline of 0 means the newest on the ref, which GitLab creates if need be.
type statusPlace struct {
	commit, ref string
	pipeline    int64
}

// LosesStatuses is true, because GitLab judges a merge request by one pipeline, and a new pipeline starts empty.
func (*gitLabForge) LosesStatuses() bool { return true }

// RequiresStatus is false, because GitLab can require a pipeline, but no status by its name.
func (*gitLabForge) RequiresStatus(context.Context, string, string) (bool, error) { return false, nil }

// SetCheck adds the status to the merge request's pipeline. Otherwise GitLab would create a pipeline for this status
// alone, and that pipeline's success would satisfy "pipelines must succeed" in place of the real pipeline's.
func (g *gitLabForge) SetCheck(ctx context.Context, pull PullRequest, check Check) error {
	places, err := g.findStatusPlaces(ctx, pull)
	if err != nil {
		return err
	}
	check.Description = FitDescription(check.Description)
	for _, place := range places {
		err = joinOnOneLine(err, g.ensureStatus(ctx, place, check))
	}
	return err
}

func (g *gitLabForge) FindStatus(ctx context.Context, pull PullRequest, name string) (*Check, error) {
	places, err := g.findStatusPlaces(ctx, pull)
	if err != nil {
		return nil, err
	}
	commits := []string{pull.Commit}
	for _, place := range places {
		commits = append(commits, place.commit)
	}
	statuses, err := g.statuses(ctx, commits...)
	return findByName(statuses, name), err
}

// findStatusPlaces returns the pipelines by which GitLab may judge the merge request. Those are the newest pipeline of
// its CI, and its head pipeline. They differ for a moment after a pipeline starts, and for good after another system
// has reported a status to the branch's pipeline or the merge request has left a merge train.
func (g *gitLabForge) findStatusPlaces(ctx context.Context, pull PullRequest) ([]statusPlace, error) {
	if pull.trainPipeline != 0 {
		return []statusPlace{{commit: pull.Commit, ref: pull.Head, pipeline: pull.trainPipeline}}, nil
	}
	newest, err := g.findPipeline(ctx, pull)
	if err != nil {
		return nil, err
	}
	mergeRequest, err := g.getRaw(ctx, pull.Number)
	if err != nil {
		return nil, err
	}
	place := statusPlace{commit: pull.Commit, ref: pull.Head}
	if newest != nil {
		place = statusPlace{commit: newest.SHA, ref: newest.Ref, pipeline: newest.ID}
	}
	head := mergeRequest.HeadPipeline
	if head == nil || head.ID == place.pipeline {
		return []statusPlace{place}, nil
	}
	headPlace := statusPlace{commit: head.SHA, ref: head.Ref, pipeline: head.ID}
	switch {
	case head.SHA == pull.Commit && newest == nil:
		return []statusPlace{headPlace}, nil
	case head.SHA == pull.Commit, hasLeftTrain(mergeRequest):
		return []statusPlace{headPlace, place}, nil
	}
	return []statusPlace{place}, nil
}

// ensureStatus sets a status unless the pipeline has it already. A needless write would start a webhook, and so a scan.
func (g *gitLabForge) ensureStatus(ctx context.Context, place statusPlace, check Check) error {
	statuses, err := g.listStatuses(ctx, place.commit)
	if err != nil {
		return err
	}
	statuses = slices.DeleteFunc(statuses, func(status *gitlab.CommitStatus) bool {
		if place.pipeline == 0 || status.PipelineID == 0 {
			return status.Ref != place.ref
		}
		return status.PipelineID != place.pipeline
	})
	if slices.Contains(latestByName(statuses, gitLabStatusID, checkFromGitLab), check) {
		return nil
	}

	options := gitlab.SetCommitStatusOptions{Name: &check.Name, Description: &check.Description, Ref: &place.ref}
	if place.pipeline != 0 {
		options.PipelineID = &place.pipeline
	}
	setState := func(state gitlab.BuildStateValue) error {
		options.State = state
		_, _, err := g.api.Commits.SetCommitStatus(g.path, place.commit, &options, gitlab.WithContext(ctx))
		return wrapError("setting a status", err)
	}
	err = setState(gitLabStates[check.Result])
	message, _ := messageForStatus(err, http.StatusBadRequest)
	wasAlreadyPending := check.Result == Pending && strings.Contains(message, "Cannot transition")
	if !wasAlreadyPending {
		return err
	}
	// GitLab cannot set a pending status to pending again. To change its description, cancel it and start another.
	if err := setState(gitlab.Canceled); err != nil {
		return err
	}
	return setState(gitlab.Pending)
}
