package pullrequest

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/precondition"
	"github.com/pawl-dev/pawl/services/internal/affected"
)

// eventKindForState returns what must have happened for a pull request to enter a state.
func eventKindForState(state pawlv1.PullRequestState) pawlv1.DeedKind {
	switch state {
	case pawlv1.PullRequestState_PULL_REQUEST_STATE_OPEN:
		return pawlv1.DeedKind_DEED_KIND_OPENED
	case pawlv1.PullRequestState_PULL_REQUEST_STATE_MERGED:
		return pawlv1.DeedKind_DEED_KIND_MERGED
	case pawlv1.PullRequestState_PULL_REQUEST_STATE_DECLINED:
		return pawlv1.DeedKind_DEED_KIND_DECLINED
	case pawlv1.PullRequestState_PULL_REQUEST_STATE_WITHDRAWN:
		return pawlv1.DeedKind_DEED_KIND_WITHDRAWN
	default:
		return pawlv1.DeedKind_DEED_KIND_UNSPECIFIED
	}
}

// formatVersions lists the versions that a marker proposes. The text is hashed into event ids.
func formatVersions(marker *pawlv1.Marker) string {
	versions := lists.Map(marker.GetVersions(), func(version *pawlv1.Proposed) string {
		return version.GetName() + " " + version.GetTo() + version.GetDigest()
	})
	return strings.Join(versions, ", ")
}

// announce logs and publishes pull request events. It skips events of the kind "unchanged".
func (j *job) announce(ctx context.Context, pullEvents ...*pawlv1.Deed) error {
	if j.dryRun {
		return nil
	}
	loadFleet := sync.OnceValues(func() (*affected.Fleet, error) {
		return affected.Load(ctx, j.bus, j.repositoryID())
	})
	for _, pullEvent := range pullEvents {
		if pullEvent.GetKind() == pawlv1.DeedKind_DEED_KIND_UNCHANGED {
			continue
		}
		j.log.InfoContext(ctx, "pull request "+text.Word(pullEvent.GetKind(), "DEED_KIND_"),
			"repository", j.target.Repository.GetName(),
			"title", pullEvent.GetRequest().GetTitle(),
			"url", pullEvent.GetRequest().GetUrl())
		fleet, err := loadFleet()
		if err != nil {
			return precondition.BusError{Err: err}
		}
		if err := j.publish(ctx, j.newBusEvent(fleet, pullEvent)); err != nil {
			return err
		}
	}
	return nil
}

// newBusEvent returns the event to publish for a pull request event. A merge is published as a commit. The id is the
// same whether a task caused the event or a later listing found it, so the bus drops the repeat.
func (j *job) newBusEvent(fleet *affected.Fleet, pullEvent *pawlv1.Deed) *pawlv1.Event {
	pull := pullEvent.GetRequest()
	numberAndKind := fmt.Sprint(pull.GetNumber(), pullEvent.GetKind())
	event := &pawlv1.Event{Id: text.HashID(j.repositoryID(), numberAndKind, formatVersions(pull.GetMarker()))}
	affectedReleases := fleet.ReleasesOfPullRequest(pull)
	if pullEvent.GetKind() == pawlv1.DeedKind_DEED_KIND_MERGED {
		commit := describeMerge(pull)
		commit.Reaches = affectedReleases
		event.Kind = pawlv1.EventKind_EVENT_KIND_COMMITTED
		event.Commits = []*pawlv1.Commit{commit}
	} else {
		published := proto.CloneOf(pullEvent)
		published.Reaches = affectedReleases
		kind := pullEvent.GetKind()
		if kind == pawlv1.DeedKind_DEED_KIND_OPENED || kind == pawlv1.DeedKind_DEED_KIND_UPDATED {
			published.Fixes = fleet.FixesOfPullRequest(pull)
		}
		event.Kind = pawlv1.EventKind_EVENT_KIND_PULL_REQUEST
		event.Deeds = []*pawlv1.Deed{published}
	}
	fleet.SetClusterLabels(event)
	return event
}

// announceFailure publishes the error in the head. A whole series of failures shares one id, and so is announced once.
func (j *job) announceFailure(ctx context.Context) error {
	if j.dryRun {
		return nil
	}
	failingSince := j.head.GetFailingSince().AsTime().String()
	return j.publish(ctx, &pawlv1.Event{
		Id:     text.HashID(j.bus.StoreID, j.repositoryID(), "requests", failingSince),
		Kind:   pawlv1.EventKind_EVENT_KIND_WRITE_FAILED,
		Reason: "pull requests: " + j.head.GetError(),
	})
}

func (j *job) publish(ctx context.Context, event *pawlv1.Event) error {
	event.Time = timestamppb.New(j.clock.Now())
	event.Repository = j.target.Repository
	if err := j.bus.Publish(ctx, event); err != nil {
		return precondition.BusError{Err: err}
	}
	return nil
}

// describeMerge describes a merged pull request as a commit. It uses the marker, because a squash may drop the commit's
// trailers.
func describeMerge(pull *pawlv1.PullRequest) *pawlv1.Commit {
	marker := pull.GetMarker()
	var (
		kind                               pawlv1.PinKind
		charts, images, from, to, clusters []string
		pinCount                           int
	)
	for _, version := range marker.GetVersions() {
		if version.GetKind() == pawlv1.PinKind_PIN_KIND_CHART {
			charts = append(charts, version.GetName())
		} else {
			images = append(images, version.GetName())
		}
		// A marker lists charts before images. The commit takes its kind and its versions from the first kind.
		kind = cmp.Or(kind, version.GetKind())
		if version.GetKind() == kind {
			from = append(from, version.GetFrom()...)
			to = append(to, text.WithDigest(version.GetTo(), version.GetDigest()))
		}
		clusters = append(clusters, version.GetClusters()...)
		pinCount += len(version.GetPins())
	}
	charts = lists.Set(charts)
	images = lists.Set(images)
	return &pawlv1.Commit{
		Hash:        pull.GetMergeCommit(),
		Subject:     pull.GetTitle(),
		Time:        pull.GetMergedAt(),
		Kind:        kind,
		Name:        cmp.Or(marker.GetGroup(), strings.Join(charts, ", "), strings.Join(images, ", ")),
		From:        lists.Set(from),
		To:          strings.Join(lists.Set(to), ", "),
		Clusters:    lists.Set(clusters),
		Pins:        int32(pinCount),
		Charts:      charts,
		Images:      images,
		Preflight:   marker.GetPreflight(),
		Rollback:    marker.GetRollback(),
		PullRequest: pull.GetUrl(),
	}
}
