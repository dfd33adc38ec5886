package propose

import (
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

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
	update.Applications = pin.Applications()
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
