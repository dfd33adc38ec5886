package forge

import (
	"context"
	"net/http"
	"strings"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/pawl-dev/pawl/internal/lists"
)

func (g *gitLabForge) Queue(ctx context.Context, branch string) ([]QueueEntry, error) {
	cars, err := fetchAll(func(page int) ([]*gitlab.MergeTrain, bool, error) {
		options := &gitlab.ListMergeTrainsOptions{
			ListOptions: gitlab.ListOptions{Page: int64(page), PerPage: maxPageSize},
			Scope:       new("active"),
			Sort:        new("asc"),
		}
		trains := g.api.MergeTrains
		return gitLabPage(trains.ListMergeRequestInMergeTrain(g.path, branch, options, gitlab.WithContext(ctx)))
	})
	// Only the paid tiers have merge trains.
	if err != nil && !hasStatus(err, http.StatusNotFound, http.StatusForbidden) {
		return nil, wrapError("reading the merge train", err)
	}
	return lists.Map(cars, entryOfCar), nil
}

func entryOfCar(car *gitlab.MergeTrain) QueueEntry {
	var entry QueueEntry
	if car.MergeRequest != nil {
		entry.Number = int(car.MergeRequest.IID)
	}
	if pipeline := car.Pipeline; pipeline != nil {
		entry.Trial = PullRequest{Commit: pipeline.SHA, Head: pipeline.Ref, trainPipeline: pipeline.ID}
	}
	return entry
}

// Dequeue cancels the auto-merge, which is how a merge request leaves its train.
func (g *gitLabForge) Dequeue(ctx context.Context, number int) error {
	//nolint:staticcheck // its successor needs GitLab 19.5
	_, _, err := g.api.MergeRequests.CancelMergeWhenPipelineSucceeds(g.path, int64(number), gitlab.WithContext(ctx))
	return wrapError("leaving the merge train", err)
}

// hasLeftTrain reports whether a merge request is on no train, and is still judged by the pipeline that it had there.
func hasLeftTrain(mergeRequest *gitlab.MergeRequest) bool {
	head := mergeRequest.HeadPipeline
	isTrainPipeline := head != nil && strings.HasPrefix(head.Ref, "refs/") && strings.HasSuffix(head.Ref, "/train")
	return isTrainPipeline && !mergeRequest.MergeWhenPipelineSucceeds
}

// joinTrain adds a merge request to the merge train. It does not add one again that has left the train, because each
// attempt would hold up everybody behind it.
func (g *gitLabForge) joinTrain(ctx context.Context, mergeRequest *gitlab.MergeRequest, squash bool) error {
	if mergeRequest.MergeWhenPipelineSucceeds {
		return ErrQueued
	}
	if hasLeftTrain(mergeRequest) {
		return &UnmergeableError{Reason: "it has left the merge train; run a new pipeline for it"}
	}
	if err := checkGitLabMergeable(mergeRequest.DetailedMergeStatus); err != nil {
		return err
	}
	options := &gitlab.AddMergeRequestToMergeTrainOptions{SHA: &mergeRequest.SHA, Squash: &squash}
	_, _, err := g.api.MergeTrains.AddMergeRequestToMergeTrain(
		g.path, mergeRequest.IID, options, gitlab.WithContext(ctx))
	if hasStatus(err, http.StatusBadRequest, http.StatusUnauthorized) {
		return &UnmergeableError{Reason: wrapError("joining the merge train", err).Error()}
	}
	if err != nil {
		return mergeError(err)
	}
	return ErrQueued
}
