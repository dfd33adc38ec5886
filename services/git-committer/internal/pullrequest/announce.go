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

// deedOf is what must have happened for a request to be as it is.
func deedOf(request *pawlv1.PullRequest) pawlv1.DeedKind {
	return map[pawlv1.PullRequestState]pawlv1.DeedKind{
		pawlv1.PullRequestState_PULL_REQUEST_STATE_OPEN:      pawlv1.DeedKind_DEED_KIND_OPENED,
		pawlv1.PullRequestState_PULL_REQUEST_STATE_MERGED:    pawlv1.DeedKind_DEED_KIND_MERGED,
		pawlv1.PullRequestState_PULL_REQUEST_STATE_DECLINED:  pawlv1.DeedKind_DEED_KIND_DECLINED,
		pawlv1.PullRequestState_PULL_REQUEST_STATE_WITHDRAWN: pawlv1.DeedKind_DEED_KIND_WITHDRAWN,
	}[request.GetState()]
}

func spellVersions(marker *pawlv1.Marker) string {
	return strings.Join(lists.Map(marker.GetVersions(), func(p *pawlv1.Proposed) string { return p.GetName() + " " + p.GetTo() + p.GetDigest() }), ", ")
}

// announce gives a deed the same event whether it was done here or found by a later survey.
func (j *job) announce(ctx context.Context, deeds ...*pawlv1.Deed) error {
	load := sync.OnceValues(func() (*affected.Fleet, error) { return affected.Load(ctx, j.Bus, j.id()) })
	for _, deed := range deeds {
		request := deed.GetRequest()
		if j.Mode.DryRun || deed.GetKind() == pawlv1.DeedKind_DEED_KIND_UNCHANGED {
			continue
		}
		j.Log.InfoContext(ctx, "pull request "+text.Word(deed.GetKind(), "DEED_KIND_"), "repository", j.target.Repository.GetName(), "title", request.GetTitle(), "url", request.GetUrl())
		event := &pawlv1.Event{Id: text.HashID(j.id(), fmt.Sprint(request.GetNumber(), deed.GetKind()), spellVersions(request.GetMarker()))}
		fleet, err := load()
		if err != nil {
			return precondition.BusError{Err: err}
		}
		if reaches := fleet.OfRequest(request); deed.GetKind() == pawlv1.DeedKind_DEED_KIND_MERGED {
			event.Kind = pawlv1.EventKind_EVENT_KIND_COMMITTED
			event.Commits = []*pawlv1.Commit{commitOf(request)}
			event.Commits[0].Reaches = reaches
		} else {
			event.Kind = pawlv1.EventKind_EVENT_KIND_PULL_REQUEST
			event.Deeds = []*pawlv1.Deed{proto.CloneOf(deed)}
			event.Deeds[0].Reaches = reaches
		}
		fleet.Label(event)
		if err := j.publish(ctx, event); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) publish(ctx context.Context, event *pawlv1.Event) error {
	event.Time = timestamppb.New(j.Clock.Now())
	event.Repository = j.target.Repository
	if err := j.Bus.Publish(ctx, event); err != nil {
		return precondition.BusError{Err: err}
	}
	return nil
}

// commitOf describes a merge from the request, as a squash may keep no trailer.
func commitOf(request *pawlv1.PullRequest) *pawlv1.Commit {
	marker := request.GetMarker()
	c := &pawlv1.Commit{
		Hash: request.GetMergeCommit(), Subject: request.GetTitle(), Time: request.GetMergedAt(), PullRequest: request.GetUrl(),
		Preflight: marker.GetPreflight(), Rollback: marker.GetRollback(),
	}
	var targets []string
	for _, version := range marker.GetVersions() {
		if version.GetKind() == pawlv1.PinKind_PIN_KIND_CHART {
			c.Charts = append(c.Charts, version.GetName())
		} else {
			c.Images = append(c.Images, version.GetName())
		}
		// Charts come first, and it is named for them.
		c.Kind = cmp.Or(c.GetKind(), version.GetKind())
		if c.GetKind() == version.GetKind() {
			c.From = append(c.From, version.GetFrom()...)
			targets = append(targets, text.WithDigest(version.GetTo(), version.GetDigest()))
		}
		c.Clusters, c.Pins = append(c.Clusters, version.GetClusters()...), c.GetPins()+int32(len(version.GetPins()))
	}
	c.Charts, c.Images, c.From, c.Clusters = lists.Set(c.GetCharts()), lists.Set(c.GetImages()), lists.Set(c.GetFrom()), lists.Set(c.GetClusters())
	c.Name = cmp.Or(marker.GetGroup(), strings.Join(c.GetCharts(), ", "), strings.Join(c.GetImages(), ", "))
	c.To = strings.Join(lists.Set(targets), ", ")
	return c
}
