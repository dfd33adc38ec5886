package controller

import (
	"context"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/precondition"
	"github.com/pawl-dev/pawl/services/internal/affected"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/commitmsg"
)

// loadFleet returns the repository's fleet as the latest round has it.
func (c *Controller) loadFleet(ctx context.Context, repository *pawlv1.Repository) (*affected.Fleet, error) {
	fleet, err := affected.Load(ctx, c.bus, repository.GetId())
	if err != nil {
		return nil, precondition.BusError{Err: err}
	}
	return fleet, nil
}

// describeByRound describes Pawl's commits from their trailers, by round id, and skips other commits. An announcement
// is therefore the same whether the commit was pushed a moment ago or before a crash. The fleet adds only the affected
// releases.
func describeByRound(fleet *affected.Fleet, commits []git.Commit) map[string][]*pawlv1.Commit {
	byRound := map[string][]*pawlv1.Commit{}
	for _, commit := range commits {
		if trailers, isPawls := commitmsg.ReadTrailers(commit.Message); isPawls {
			byRound[trailers.Round] = append(byRound[trailers.Round], describeCommit(fleet, commit, trailers))
		}
	}
	return byRound
}

func describeCommit(fleet *affected.Fleet, commit git.Commit, trailers commitmsg.Trailers) *pawlv1.Commit {
	var clusters, files []string
	for _, pin := range trailers.Pins {
		clusters = append(clusters, pin.Clusters...)
		files = append(files, pin.File)
		files = append(files, pin.OtherFiles...)
	}
	subject, _, _ := strings.Cut(commit.Message, "\n")
	// The description is kept, and a copy of the subject lets the long message be freed.
	subject = strings.Clone(subject)
	leading := trailers.Leading()
	fromVersions := lists.Map(leading, func(pin commitmsg.Pin) string { return pin.From })
	return &pawlv1.Commit{
		Hash:      commit.Hash,
		Subject:   subject,
		Time:      timestamppb.New(commit.Time),
		Kind:      parsePinKind(leading[0].Kind),
		Name:      trailers.Name(),
		From:      lists.Set(fromVersions),
		To:        trailers.To(),
		Clusters:  lists.Set(clusters),
		Files:     lists.Set(files),
		Pins:      int32(len(trailers.Pins)),
		Charts:    trailers.Charts(),
		Images:    trailers.Images(),
		Preflight: parsePreflight(trailers.Preflight()),
		Rollback:  leading[0].Rollback,
		Reaches:   fleet.ReleasesOfMoves(lists.Map(trailers.Pins, moveOfPin)),
	}
}

func moveOfPin(pin commitmsg.Pin) affected.Move {
	return affected.Move{
		Pins:     []string{pin.ID},
		Kind:     parsePinKind(pin.Kind),
		Name:     pin.Name,
		From:     pin.From,
		To:       pin.Target(),
		Clusters: pin.Clusters,
	}
}

func moveOfUpdate(update *pawlv1.Update) affected.Move {
	return affected.Move{
		Pins:     []string{update.GetPinId()},
		Kind:     update.GetKind(),
		Name:     update.GetName(),
		From:     update.GetFrom(),
		To:       update.GetTo(),
		Clusters: update.GetClusters(),
	}
}

func parsePinKind(word string) pawlv1.PinKind {
	return pawlv1.PinKind(pawlv1.PinKind_value["PIN_KIND_"+strings.ToUpper(word)])
}

func parsePreflight(word string) pawlv1.Preflight {
	return pawlv1.Preflight(pawlv1.Preflight_value["PREFLIGHT_"+strings.ToUpper(word)])
}
