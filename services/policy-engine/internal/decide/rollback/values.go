package rollback

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/fix"
)

// Restorer works out the edit that takes a rollback's values back to what the older chart reads. It has package fix
// search in reverse, rather than invert the upgrade's edit, because the values may have changed since the upgrade.
//
// A Restorer serves one round or query. A nil Restorer edits no values.
type Restorer struct {
	fleet  *fleet.Fleet
	mender *fix.Mender
	// restorations is by the ids and targets of the pins that go back together, so that those pins share one fix.
	restorations      map[string]restoration
	readsPullRequests bool
}

// NewRestorer returns nil if there is nothing to render or to edit files with.
func NewRestorer(f *fleet.Fleet, preflights assess.Preflights, files fix.Files) *Restorer {
	if preflights == nil || files == nil {
		return nil
	}
	return &Restorer{fleet: f, mender: fix.NewMender(f, preflights, files), restorations: map[string]restoration{}}
}

// ReadsPullRequests reports whether any result so far has depended on the list of pull requests.
func (r *Restorer) ReadsPullRequests() bool { return r != nil && r.readsPullRequests }

// restoration is what the values of some reversals need. The zero value means that they stay as they are.
type restoration struct {
	fix *fix.Result
	// obstacle is pending, or has an error or an objection, if the reversals must not be made.
	obstacle assess.Result
}

// Assessment is the preflight of some reversals, with any edit of their values.
type Assessment struct {
	// Results has an entry for each reversal. All joins those with whatever else the reversals go together with.
	Results []assess.Result
	All     assess.Result
	// Fix is the proved edit that must be in the same commit as the versions, or nil. FixKey identifies the pins that
	// must all be in that commit, and FixPins is how many there are.
	Fix     *fix.Result
	FixKey  string
	FixPins int
}

// Assess preflights the reversals of one evaluation group.
func (r *Restorer) Assess(own []assess.Reversal, assessor assess.Assessor) Assessment {
	return r.assessTogether(assessor, own, r.withSameRequest(own), false)
}

// AssessForced returns only the edit for some forced reversals, and whether that is pending. Nothing else stops them.
func (r *Restorer) AssessForced(own []assess.Reversal, assessor assess.Assessor) Assessment {
	together := r.withSameRequest(own)
	found := r.restoreOnce(assessor, together, true)
	return found.withFix(together, Assessment{All: assess.Result{IsPending: found.obstacle.IsPending}})
}

func (found restoration) withFix(together []assess.Reversal, assessment Assessment) Assessment {
	assessment.Fix = found.fix
	assessment.FixKey = keyOf(together)
	assessment.FixPins = len(together)
	return assessment
}

// withSameRequest adds the reversals that the same request has in other evaluation groups. Those may share the values,
// and then go back best with one edit.
func (r *Restorer) withSameRequest(own []assess.Reversal) []assess.Reversal {
	if r == nil {
		return own
	}
	together := slices.Clone(own)
	for _, pin := range r.fleet.Pins {
		isOwn := func(reversal assess.Reversal) bool { return reversal.Pin == pin }
		hasSameRequest := func(reversal assess.Reversal) bool {
			sharesCommit := reversal.Pin.Repository == pin.Repository
			return sharesCommit && reversal.Pin.Rollback != nil && reversal.Pin.Rollback.Control == pin.Rollback.Control
		}
		isDue := pin.Rollback != nil && pin.WhyNoRollback() == ""
		if isDue && slices.ContainsFunc(own, hasSameRequest) && !slices.ContainsFunc(own, isOwn) {
			together = append(together, assess.Reversal{Pin: pin, To: pin.Rollback.Reversal.GetTo()})
		}
	}
	return together
}

// assessTogether is given together, which starts with own.
func (r *Restorer) assessTogether(
	assessor assess.Assessor, own, together []assess.Reversal, isForced bool,
) Assessment {
	found := r.restoreOnce(assessor, together, isForced)
	if found.fix == nil {
		results := assessor.Rollback(own)
		all := assess.Join(append([]assess.Result{found.obstacle}, results...)...)
		if found.obstacle.IsPending || found.obstacle.Error != "" {
			all.Objection = "" // an edit may yet answer the objection
		}
		return Assessment{Results: results, All: all}
	}
	assessor.Renders = r.fleet.RendersOf(pinsOf(together))
	assessor.Preflights = editedPreflights{Preflights: assessor.Preflights, outcomes: found.fix.Releases}
	results := assessor.Rollback(together)
	return found.withFix(together, Assessment{Results: results[:len(own)], All: assess.Join(results...)})
}

func pinsOf(reversals []assess.Reversal) []*fleet.Pin {
	return lists.Map(reversals, func(reversal assess.Reversal) *fleet.Pin { return reversal.Pin })
}

func keyOf(reversals []assess.Reversal) string {
	return text.HashID(lists.Set(lists.Map(reversals, func(reversal assess.Reversal) string {
		return reversal.Pin.ID() + " " + reversal.To.GetVersion() + " " + reversal.To.GetDigest()
	}))...)
}

func (r *Restorer) restoreOnce(assessor assess.Assessor, reversals []assess.Reversal, isForced bool) restoration {
	if r == nil {
		return restoration{}
	}
	key := keyOf(reversals)
	found, isKnown := r.restorations[key]
	if !isKnown {
		assessor.Renders = r.fleet.RendersOf(pinsOf(reversals))
		found = r.restore(assessor, reversals, isForced)
		r.restorations[key] = found
	}
	return found
}

// restore searches only if the preflight of the reversals has found something that the values may cause.
func (r *Restorer) restore(assessor assess.Assessor, reversals []assess.Reversal, isForced bool) restoration {
	move := moveOf(assessor, reversals)
	if len(move.Releases) == 0 {
		return restoration{}
	}
	ordinary := preflightOf(assessor.Preflights, move)
	// A forced rollback does not wait for its verdicts, unless the pull requests show that it needs an edit.
	if !isForced && ordinary.isPending {
		return restoration{obstacle: assess.Result{IsPending: true}}
	}
	if !isForced && !ordinary.isBlocked && !ordinary.hasSuperseded && ordinary.notCompared == "" {
		return restoration{}
	}
	r.readsPullRequests = true
	if _, areAllRead := r.fleet.Inputs.AllPullRequests(); !areAllRead {
		return restoration{obstacle: assess.Result{IsPending: true}}
	}
	cameWithEdit := slices.ContainsFunc(reversals, r.cameWithEdit)
	if !cameWithEdit && (isForced || !ordinary.isBlocked || slices.ContainsFunc(reversals, hasFixOff)) {
		return restoration{}
	}

	result := r.mender.Mend(move)
	if result.Fix == nil && !ordinary.isBlocked {
		result = r.mender.RemoveSuperseded(move)
	}
	switch {
	case result.IsPending():
		return restoration{obstacle: assess.Result{IsPending: true}}
	case result.IsTransient:
		return restoration{obstacle: assess.Result{Error: result.Fix.GetReason()}}
	case result.IsProved():
		// The rollback's own rules judge the findings that remain, and no annotation accepts those.
		result.Fix.Remaining = nil
		result.Fix.ManualSteps = nil
		return restoration{fix: &result}
	}
	mayLoseValue := ordinary.blamesValues || ordinary.notCompared != ""
	isNoNewFeature := ordinary.losesRegistry || showsRenamedKey(result.Fix)
	if (cameWithEdit && mayLoseValue) || (ordinary.blamesValues && isNoNewFeature) {
		return refusal(cmp.Or(result.Fix.GetReason(), ordinary.notCompared, "the charts cannot be compared"))
	}
	return restoration{}
}

func refusal(reason string) restoration {
	objection := fmt.Sprintf("the older chart needs other values, "+
		"and Pawl cannot prove the edit that takes them back, so revert the upgrade's commit instead (%s)", reason)
	return restoration{obstacle: assess.Result{Status: pawlv1.Preflight_PREFLIGHT_FAILED, Objection: objection}}
}

// moveOf returns the releases whose charts go back, in an order that does not depend on that of the reversals.
func moveOf(assessor assess.Assessor, reversals []assess.Reversal) fix.Move {
	reversals = slices.SortedFunc(slices.Values(reversals), func(a, b assess.Reversal) int {
		return cmp.Compare(a.Pin.ID(), b.Pin.ID())
	})
	var move fix.Move
	for _, release := range assessor.RollbackReleases(reversals) {
		move.Releases = append(move.Releases, fix.Release{Check: release.Check, Rules: release.Rules})
	}
	for _, reversal := range reversals {
		edits := reversal.Pin.VersionEdits(reversal.To.GetVersion(), reversal.To.GetDigest())
		move.PinEdits = append(move.PinEdits, edits...)
	}
	return move
}

// ordinaryPreflight is what the verdicts that are known so far say of a move whose values stay as they are.
type ordinaryPreflight struct {
	// isBlocked is true for any blocking finding, and blamesValues for a finding that is about the values themselves.
	isBlocked, blamesValues  bool
	hasSuperseded, isPending bool
	losesRegistry            bool
	notCompared              string
}

func preflightOf(preflights assess.Preflights, move fix.Move) ordinaryPreflight {
	var found ordinaryPreflight
	for _, release := range move.Releases {
		answer := preflights.Ask(release.Check)
		verdict := answer.Verdict
		found.isPending = found.isPending || answer.IsPending()
		found.isBlocked = found.isBlocked || slices.ContainsFunc(verdict.GetFindings(), (*pawlv1.Finding).GetBlocking)
		found.blamesValues = found.blamesValues || slices.ContainsFunc(verdict.GetFindings(), assess.BlamesValues)
		found.losesRegistry = found.losesRegistry || slices.ContainsFunc(verdict.GetFindings(), isAboutRegistry)
		found.hasSuperseded = found.hasSuperseded || len(verdict.GetSupersededValues()) > 0
		found.notCompared = cmp.Or(found.notCompared, verdict.GetNotCompared())
	}
	return found
}

// isAboutRegistry reports whether a finding says that a chart does not take the registry of an image. A fix may have
// split that from the repository, and the search cannot join the two again. The rest would name another image.
func isAboutRegistry(finding *pawlv1.Finding) bool {
	return assess.BlamesValues(finding) && strings.HasSuffix(strings.ToLower(finding.GetPath()), "registry")
}

// cameWithEdit reports whether a pull request in any wave had edits of the values for a version that a reversal undoes.
// The pull requests are asked rather than git, because a squash merge may drop a commit's trailers.
func (r *Restorer) cameWithEdit(reversal assess.Reversal) bool {
	pin := reversal.Pin
	isUndone := func(proposed *pawlv1.Proposed) bool {
		version := &pawlv1.Pinned{Version: proposed.GetTo()}
		return proposed.GetKind() == pin.Spec.GetKind() && proposed.GetName() == pin.Name() &&
			pin.Kind.Outranks(version, reversal.To) &&
			!pin.Kind.Outranks(version, &pawlv1.Pinned{Version: pin.Current()})
	}
	all, _ := r.fleet.Inputs.AllPullRequests()
	return slices.ContainsFunc(all, func(request *pawlv1.PullRequest) bool {
		marker := request.GetMarker()
		hasEdits := marker.GetFix() || (marker.GetDraft() && marker.GetEdited())
		return hasEdits && !marker.GetRollback() && slices.ContainsFunc(marker.GetVersions(), isUndone)
	})
}

func hasFixOff(reversal assess.Reversal) bool {
	size := candidate.SizeBetween(reversal.To.GetVersion(), reversal.Pin.Current())
	return slices.ContainsFunc(reversal.Pin.Members, func(m *fleet.Member) bool {
		return m.Setting(size, policy.KeyFix).Text == policy.FixOff
	})
}

// showsRenamedKey reports whether a search that has proved nothing has still found a key that the older chart reads
// under another name. Such a key differs from a key for a feature that the older chart lacks.
func showsRenamedKey(unproved *pawlv1.Fix) bool {
	hasTarget := func(edit *pawlv1.FixEdit) bool { return edit.GetTo() != "" }
	isAmbiguous := unproved.GetStatus() == pawlv1.FixStatus_FIX_STATUS_AMBIGUOUS
	return isAmbiguous || slices.ContainsFunc(unproved.GetEdits(), hasTarget)
}

// editedPreflights answers for the releases of a proved fix as if their values had been edited.
type editedPreflights struct {
	assess.Preflights
	outcomes []fix.Outcome
}

// Ask implements assess.Preflights.
func (p editedPreflights) Ask(check assess.Check) assess.Answer {
	for _, outcome := range p.outcomes {
		if !check.IsLookUp && check.Before == outcome.Check.Before {
			return assess.Answer{Verdict: outcome.Verdict}
		}
	}
	return p.Preflights.Ask(check)
}
