package controller

import (
	"context"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/precondition"
	"github.com/pawl-dev/pawl/services/internal/affected"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/commitmsg"
)

// maxEventSize stays well under the bus's limit of 1 MiB a message.
const maxEventSize = 512 << 10

// describe reads Pawl's commits back from their trailers, by round. What is announced
// thus comes from git, whether it was pushed a moment ago or before a crash; the fleet adds only whom it concerns.
func describe(fleet *affected.Fleet, commits []git.Commit) map[string][]*pawlv1.Commit {
	rounds := map[string][]*pawlv1.Commit{}
	for _, commit := range commits {
		trailers, ours := commitmsg.ReadTrailers(commit.Message)
		if !ours {
			continue
		}
		first := trailers.Leading()[0]
		subject, _, _ := strings.Cut(commit.Message, "\n")
		described := &pawlv1.Commit{
			Hash: commit.Hash, Subject: subject, Time: timestamppb.New(commit.Time), Pins: int32(len(trailers.Pins)),
			Kind: kindOf(first), Name: trailers.Name(), To: trailers.To(),
			Charts: trailers.Charts(), Preflight: pawlv1.Preflight(pawlv1.Preflight_value["PREFLIGHT_"+strings.ToUpper(trailers.Preflight())]),
			From: lists.Set(lists.Map(trailers.Leading(), func(pin commitmsg.Pin) string { return pin.From })), Images: trailers.Images(), Rollback: first.Rollback,
		}
		for _, pin := range trailers.Pins {
			described.Clusters = append(described.Clusters, pin.Clusters...)
			described.Files = append(append(described.Files, pin.File), pin.OtherFiles...)
		}
		described.Clusters, described.Files = lists.Set(described.GetClusters()), lists.Set(described.GetFiles())
		described.Reaches = fleet.Of(lists.Map(trailers.Pins, func(pin commitmsg.Pin) affected.Move {
			return affected.Move{Pins: []string{pin.ID}, Kind: kindOf(pin), Name: pin.Name, From: pin.From, To: pin.Target(), Clusters: pin.Clusters}
		}))
		rounds[trailers.Round] = append(rounds[trailers.Round], described)
	}
	return rounds
}

func kindOf(pin commitmsg.Pin) pawlv1.PinKind {
	return pawlv1.PinKind(pawlv1.PinKind_value["PIN_KIND_"+strings.ToUpper(pin.Kind)])
}

func (w *writer) fleet(ctx context.Context) (*affected.Fleet, error) {
	fleet, err := affected.Load(ctx, w.Bus, w.round.GetRepository().GetId())
	if err != nil {
		return nil, precondition.BusError{Err: err}
	}
	return fleet, nil
}

// describe takes the fleet as it is now.
func (w *writer) describe(ctx context.Context, commits []git.Commit) (map[string][]*pawlv1.Commit, error) {
	fleet, err := w.fleet(ctx)
	if err != nil {
		return nil, err
	}
	return describe(fleet, commits), nil
}

func (w *writer) announceCommits(ctx context.Context, roundID string, commits []*pawlv1.Commit) error {
	return w.announce(ctx, &pawlv1.Event{
		Id: text.HashID(w.round.GetRepository().GetId(), roundID), Kind: pawlv1.EventKind_EVENT_KIND_COMMITTED, RoundId: roundID, Commits: commits,
		Unpushed: w.landedResult() == pawlv1.Result_RESULT_COMMITTED,
	})
}

// announceFailure says whom the change was for, if the event has no commits that do.
func (w *writer) announceFailure(ctx context.Context, change *pawlv1.Change, event *pawlv1.Event) error {
	if len(event.GetCommits()) == 0 {
		fleet, err := w.fleet(ctx)
		if err != nil {
			return err
		}
		event.Reaches = fleet.Of(lists.Map(change.GetUpdates(), func(u *pawlv1.Update) affected.Move {
			return affected.Move{Pins: []string{u.GetPinId()}, Kind: u.GetKind(), Name: u.GetName(), From: u.GetFrom(), To: u.GetTo(), Clusters: u.GetClusters()}
		}))
	}
	return w.announce(ctx, event)
}

// announce publishes an event; one too large for a message goes in parts.
func (w *writer) announce(ctx context.Context, event *pawlv1.Event) error {
	fleet, err := w.fleet(ctx)
	if err != nil {
		return err
	}
	event.Time = timestamppb.New(w.Clock.Now())
	event.Repository = w.round.GetRepository()
	left := event.GetCommits()
	id := event.GetId()
	for part := 1; part == 1 || len(left) > 0; part++ {
		event.Commits = nil
		for size := 0; len(left) > 0 && size < maxEventSize; left = left[1:] {
			commit := proto.CloneOf(left[0])
			commit.Files = nil
			event.Commits = append(event.Commits, commit)
			size = size + proto.Size(commit)
		}
		if part > 1 {
			event.Id = id + "-" + strconv.Itoa(part)
		}
		fleet.Label(event)
		if err := w.Bus.Publish(ctx, event); err != nil {
			return precondition.BusError{Err: err}
		}
	}
	return nil
}
