package controller

import (
	"context"
	"strconv"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/precondition"
)

// maxEventSize stays well under the bus's limit of 1 MiB for a message.
const maxEventSize = 512 << 10

// announceCommits publishes the commits of a round. The event's id depends only on the repository and the round, so
// the bus drops a repeated announcement.
func (w *writeAttempt) announceCommits(ctx context.Context, roundID string, commits []*pawlv1.Commit) error {
	return w.publish(ctx, w.round.GetRepository(), &pawlv1.Event{
		Id:       text.HashID(w.round.GetRepository().GetId(), roundID),
		Kind:     pawlv1.EventKind_EVENT_KIND_COMMITTED,
		RoundId:  roundID,
		Commits:  commits,
		Unpushed: w.leavesCommitsUnpushed(),
	})
}

// announceFailure publishes a failed outcome with the commits that were intended. Without such commits, the event lists
// the releases that the change would have affected.
func (w *writeAttempt) announceFailure(
	ctx context.Context, outcome *pawlv1.Outcome, change *pawlv1.Change, intended []*pawlv1.Commit,
) error {
	repository := w.round.GetRepository()
	// A whole series of failures shares one id, and so is announced once, unless the updates change.
	idParts := []string{w.bus.StoreID, repository.GetId(), outcome.GetFailingSince().AsTime().String()}
	for _, update := range change.GetUpdates() {
		idParts = append(idParts, update.GetPinId(), update.GetTo())
	}
	event := &pawlv1.Event{
		Id:      text.HashID(idParts...),
		Kind:    pawlv1.EventKind_EVENT_KIND_WRITE_FAILED,
		RoundId: w.round.GetId(),
		Commits: intended,
		Reason:  outcome.GetReason(),
	}
	if len(intended) == 0 {
		fleet, err := w.loadFleet(ctx, repository)
		if err != nil {
			return err
		}
		event.Reaches = fleet.ReleasesOfMoves(lists.Map(change.GetUpdates(), moveOfUpdate))
	}
	return w.publish(ctx, repository, event)
}

// publish publishes an event about a repository. If its commits do not fit in one message, it publishes several events,
// with the ids ID, ID-2, ID-3 and so on.
func (c *Controller) publish(ctx context.Context, repository *pawlv1.Repository, event *pawlv1.Event) error {
	fleet, err := c.loadFleet(ctx, repository)
	if err != nil {
		return err
	}
	event.Time = timestamppb.New(c.clock.Now())
	event.Repository = repository
	id := event.GetId()
	for i, commits := range splitForEvents(event.GetCommits()) {
		event.Commits = commits
		if i > 0 {
			event.Id = id + "-" + strconv.Itoa(i+1)
		}
		fleet.SetClusterLabels(event)
		if err := c.bus.Publish(ctx, event); err != nil {
			return precondition.BusError{Err: err}
		}
	}
	return nil
}

// splitForEvents copies commits, without their lists of files, into parts of about maxEventSize bytes.
// It returns one empty part if there are no commits.
func splitForEvents(commits []*pawlv1.Commit) [][]*pawlv1.Commit {
	var parts [][]*pawlv1.Commit
	var part []*pawlv1.Commit
	size := 0
	for _, commit := range commits {
		if size >= maxEventSize {
			parts = append(parts, part)
			part = nil
			size = 0
		}
		trimmed := proto.CloneOf(commit)
		trimmed.Files = nil
		part = append(part, trimmed)
		size += proto.Size(trimmed)
	}
	return append(parts, part)
}
