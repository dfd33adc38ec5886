package propose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// batch is the due pins of one evaluation group that go in one commit, each with its update.
type batch struct {
	pins    []*fleet.Pin
	updates []*pawlv1.Update
}

// commitUpdates returns the updates that are due on the base branch.
func commitUpdates(round *decide.Round) []*pawlv1.Update {
	commitOf := func(decided *decide.Decided) *decide.RouteDecision { return &decided.Commit }
	var updates []*pawlv1.Update
	for _, group := range round.Groups {
		for _, b := range batchesOf(round, group, commitOf) {
			updates = append(updates, b.updates...)
		}
	}
	return updates
}

// batchesOf returns the batches of an evaluation group on the route that decisionOf selects.
func batchesOf(
	round *decide.Round, group []*decide.Decided, decisionOf func(*decide.Decided) *decide.RouteDecision,
) []batch {
	var due []*fleet.Pin
	decisions := map[*fleet.Pin]*decide.RouteDecision{}
	for _, decided := range group {
		if decision := decisionOf(decided); decision.IsDue() {
			due = append(due, decided.Pin)
			decisions[decided.Pin] = decision
		}
	}
	if due == nil {
		return nil
	}
	all := lists.Map(group, func(decided *decide.Decided) *fleet.Pin { return decided.Pin })
	return lists.Map(round.Fleet.Batches(all, due), func(pins []*fleet.Pin) batch {
		updates := lists.Map(pins, func(pin *fleet.Pin) *pawlv1.Update {
			return newUpdate(pin, decisions[pin], round.IsAdoption)
		})
		return newBatch(pins, updates)
	})
}

// newBatch gives some updates one batch id. Equal batches, such as those of several clusters, get the same id and so
// share a commit.
func newBatch(pins []*fleet.Pin, updates []*pawlv1.Update) batch {
	moves := lists.Map(updates, func(update *pawlv1.Update) string {
		return fmt.Sprint(update.GetKind(), update.GetCharts(), update.GetTo(), update.GetRollback())
	})
	group := strings.Join(fleet.GroupNames(pins), ", ")
	id := text.HashID(append(lists.Set(moves), group)...)
	for _, update := range updates {
		update.Group = group
		update.Batch = id
	}
	return batch{pins: pins, updates: updates}
}

func newUpdate(pin *fleet.Pin, due *decide.RouteDecision, isAdoption bool) *pawlv1.Update {
	decision := due.Decision
	update := &pawlv1.Update{
		PinId:     decision.GetId(),
		Kind:      decision.GetKind(),
		Name:      decision.GetName(),
		Source:    decision.GetSource(),
		Location:  decision.GetLocation(),
		From:      decision.GetCurrent(),
		To:        decision.GetTarget(),
		Digest:    decision.GetTargetDigest(),
		Policy:    decision.GetPolicy(),
		Preflight: decision.GetPreflight(),
		Rollback:  decision.GetRollback(),
		Forced:    due.IsForced,
		Remarks:   due.Remarks,
		Clusters:  fleet.ClustersOf(pin.Members),
		Charts:    lists.Set(lists.Map(pin.Members, func(m *fleet.Member) string { return m.Subject })),
	}
	update.WatchedNames = due.WatchedNames
	if isAdoption {
		update.Edits = adoptionEdits(pin.Spec.GetAdoption(), update.GetTo())
	} else {
		update.Edits = pin.VersionEdits(update.GetTo(), update.GetDigest())
	}
	if pin.IsDirect() {
		update.Live = pin.Spec.GetLive()
		update.LiveCluster = pin.Spec.GetLiveCluster()
		update.VersionChanges = versionChanges(pin, update.GetTo(), update.GetDigest())
	}
	return update
}

func adoptionEdits(adoption *pawlv1.Adoption, target string) []*pawlv1.Edit {
	version := adoption.GetVersion()
	return append(slices.Clone(adoption.GetEdits()), &pawlv1.Edit{
		Span:     version.GetSpan(),
		Value:    strings.Replace(version.GetValue(), "%s", target, 1),
		Verbatim: version.GetVerbatim(),
	})
}

// versionChanges is what a direct update records in the cluster, in place of git's history.
func versionChanges(pin *fleet.Pin, target, digest string) []*pawlv1.VersionChange {
	return lists.Map(pin.Members, func(m *fleet.Member) *pawlv1.VersionChange {
		to := &pawlv1.Pinned{Version: m.Format.Wrap(target), Digest: candidate.DigestText(pin.Spec, digest)}
		return &pawlv1.VersionChange{Field: m.Field(), From: m.Pinned(), To: to}
	})
}
