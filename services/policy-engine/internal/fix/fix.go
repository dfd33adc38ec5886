// Package fix works out the edit of the values that lets some releases take another version of their chart. It is a
// pure function of the answers of preflight and of the scanner, and reports a pending result until it has them all.
//
// Mender.Mend lists the steps:
//
//  1. Search (search.go): for each blocked release, a renderer looks for edits of its values. See package search.
//  2. Place (place.go): the scanner turns the edits into edits of files, and builds the repository with them.
//  3. Prove (prove.go): a renderer compares each release that the build has changed with what the release was. See
//     package proof.
//
// Steps 2 and 3 are repeated for each placement, until a placement is proved. Package decide chooses the releases and
// the version.
package fix

import (
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// Files turns edits of values into edits of files. Place returns at once, with nil while the answer is still to come.
// It fills in the request's repository, inventory and revision itself.
type Files interface {
	Place(request *pawlv1.FileEditRequest) *pawlv1.FileEditAnswer
}

// Mender works out the fixes of one round or query.
type Mender struct {
	fleet      *fleet.Fleet
	preflights assess.Preflights
	files      Files
	// renders has the render of every release of the fleet. It is nil until a release that stays is looked up.
	renders map[releaseID]*fleet.Render
}

// NewMender returns a Mender for the releases of a fleet.
func NewMender(f *fleet.Fleet, preflights assess.Preflights, files Files) *Mender {
	return &Mender{fleet: f, preflights: preflights, files: files}
}

// Move is some releases that change their versions in one commit.
type Move struct {
	Releases []Release
	// PinEdits are the edits of the versions.
	PinEdits []*pawlv1.Edit
}

// Release is one release's move, with its values as they are in git.
type Release struct {
	// Check is the ordinary preflight of the move, and Rules say what an answer means for the release.
	Check assess.Check
	Rules assess.Rules
	// Edits are the edits of its values. Mend finds them itself, and Prove must be given them.
	Edits []*pawlv1.ValueEdit
}

type releaseID struct{ cluster, namespace, name string }

func idOf(release *pawlv1.Release) releaseID {
	return releaseID{cluster: release.GetCluster(), namespace: release.GetNamespace(), name: release.GetName()}
}

func (r Release) id() releaseID { return idOf(r.Check.After) }

// String names the release for people.
func (id releaseID) String() string { return id.namespace + "/" + id.name + " in " + id.cluster }

// Result is what an edit of the values can do for a Move. The zero value means that there is nothing to edit, either
// because nothing is blocked or because the versions could not be compared.
type Result struct {
	// Fix is the result as people are shown it, without its version.
	Fix *pawlv1.Fix
	// IsTransient is true if an error has kept Pawl from knowing the result. The reason of Fix has the error.
	IsTransient bool
	// Releases has an entry for each release of the move, unless the result is pending or transient.
	Releases []Outcome

	// The other fields are set only for a proved edit. Edits are the edits of the values' files.
	Edits []*pawlv1.Edit
	// Files and Names are what the proof rests on, as in pawlv1.Preconditions.
	Files, Names []string
}

// Outcome is the preflight of one release that moves: with the edit if that is proved, and otherwise without it.
type Outcome struct {
	Release
	Verdict *pawlv1.Verdict
	Result  assess.Result
	// BlockingBefore has the findings that block the release without the edit.
	BlockingBefore []*pawlv1.Finding
}

// IsPending reports whether an answer is still to come.
func (r Result) IsPending() bool { return r.Fix.GetStatus() == pawlv1.FixStatus_FIX_STATUS_PENDING }

// IsProved reports whether the edits may be written. Findings that no value can mend may remain.
func (r Result) IsProved() bool { return r.Fix.GetStatus() == pawlv1.FixStatus_FIX_STATUS_PROVED }

// IsReady reports whether the edits leave nothing for a person to do.
func (r Result) IsReady() bool { return r.IsProved() && len(r.Fix.GetRemaining()) == 0 }

func pending() Result {
	return Result{Fix: &pawlv1.Fix{Status: pawlv1.FixStatus_FIX_STATUS_PENDING}}
}

func transient(err string) Result {
	reason := "the edit cannot be worked out for now: " + err
	return Result{Fix: &pawlv1.Fix{Status: pawlv1.FixStatus_FIX_STATUS_NONE, Reason: reason}, IsTransient: true}
}

// Mend searches for the edits that unblock a move, places them in the files, and proves them.
func (m *Mender) Mend(move Move) Result {
	found := m.Search(move.Releases)
	if !found.IsProved() {
		return found
	}
	return m.placeAndProve(found.Releases, move.PinEdits, allPlacements)
}

// Prove places and proves the edits that a move's releases come with.
func (m *Mender) Prove(move Move) Result {
	outcomes, stop := m.preflight(move.Releases)
	if stop != nil {
		return *stop
	}
	return m.placeAndProve(outcomes, move.PinEdits, allPlacements)
}

// RemoveSuperseded deletes the old keys that an earlier fix has left beside the new keys. It is for a move that passes
// preflight as it is. It returns the zero Result if there are no such keys, or if a release that stays still reads any
// of them.
func (m *Mender) RemoveSuperseded(move Move) Result {
	outcomes, stop := m.preflight(move.Releases)
	if stop != nil {
		return *stop
	}
	for i, outcome := range outcomes {
		outcomes[i].Edits = nil
		for _, path := range outcome.Verdict.GetSupersededValues() {
			deletion := &pawlv1.ValueEdit{Action: pawlv1.ValueAction_VALUE_ACTION_DELETE, Source: path}
			outcomes[i].Edits = append(outcomes[i].Edits, deletion)
		}
	}
	if !slices.ContainsFunc(outcomes, Outcome.hasEdits) {
		return Result{}
	}
	result := m.placeAndProve(outcomes, move.PinEdits, []pawlv1.Placement{pawlv1.Placement_PLACEMENT_IN_PLACE})
	switch {
	case result.IsPending(), result.IsTransient:
		return result
	case !result.IsReady():
		return Result{}
	}
	result.Fix.Notes = append(result.Fix.Notes, "the old keys are removed, as no release reads them after this update")
	return result
}

func (o Outcome) hasEdits() bool { return len(o.Edits) > 0 }

func (o Outcome) isBlocked() bool { return o.Result.Objection != "" }

// preflight returns the ordinary preflight of each release. It returns a result instead while one is not known.
func (m *Mender) preflight(releases []Release) ([]Outcome, *Result) {
	outcomes := make([]Outcome, len(releases))
	var all assess.Result
	for i, release := range releases {
		outcomes[i] = Outcome{Release: release, Result: assess.Result{Status: pawlv1.Preflight_PREFLIGHT_SKIPPED}}
		if release.Rules.Mode == assess.Off {
			continue
		}
		answer := m.preflights.Ask(release.Check)
		outcomes[i].Verdict = answer.Verdict
		outcomes[i].Result = release.Rules.Apply(answer)
		outcomes[i].BlockingBefore = blockingOf(outcomes[i].Result.Findings)
		all = assess.Join(all, outcomes[i].Result)
	}
	return outcomes, Unknown(all.IsPending, all.Error)
}

// Unknown returns the result for answers that are pending or have a transient error, and otherwise nil.
func Unknown(isPending bool, err string) *Result {
	switch {
	case isPending:
		return new(pending())
	case err != "":
		return new(transient(err))
	}
	return nil
}
