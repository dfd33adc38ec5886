package fix

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
)

// maxNamed bounds the clusters or releases in one sentence.
const maxNamed = 5

// suggest returns the result for edits that Pawl does not write. If described is nil, it describes the edits itself.
func suggest(outcomes []Outcome, described []*pawlv1.FixEdit, reason string) Result {
	if described == nil {
		described = describeEdits(outcomes)
	}
	fix := &pawlv1.Fix{Status: pawlv1.FixStatus_FIX_STATUS_PARTIAL, Edits: described, Reason: text.Line(reason)}
	setRemaining(fix, blockingIn(outcomes))
	return Result{Fix: fix, Releases: outcomes}
}

// describeEdits lists each different edit once, with the place where its key is written.
func describeEdits(outcomes []Outcome) []*pawlv1.FixEdit {
	var all []*pawlv1.FixEdit
	for _, outcome := range outcomes {
		for _, edit := range outcome.Edits {
			described := describeEdit(outcome.Check.After, edit)
			if !slices.ContainsFunc(all, func(other *pawlv1.FixEdit) bool { return proto.Equal(other, described) }) {
				all = append(all, described)
			}
		}
	}
	return all
}

func describeEdit(release *pawlv1.Release, edit *pawlv1.ValueEdit) *pawlv1.FixEdit {
	key := keyOf(edit)
	described := &pawlv1.FixEdit{
		Location:   cmp.Or(assess.LocateValue(release, key.Keys()), release.GetLocation()),
		Action:     edit.GetAction(),
		Path:       key.String(),
		Conversion: edit.GetConversion(),
	}
	switch {
	case edit.GetAction() != pawlv1.ValueAction_VALUE_ACTION_SET:
		described.To = valueedit.PathOf(edit.GetTarget()).String()
	case !release.GetHasPrivateText():
		described.Value = string(edit.GetJson())
	}
	return described
}

// notesOn says what people should know about a placement, given the releases whose values change although they stay.
func notesOn(placement pawlv1.Placement, staying []*pawlv1.Release) []string {
	var notes []string
	switch placement {
	case pawlv1.Placement_PLACEMENT_BESIDE:
		notes = append(notes, "the old keys stay for the releases that keep the old chart, "+
			"and are removed with the last of those releases' updates")
	case pawlv1.Placement_PLACEMENT_OVERLAY:
		notes = append(notes, "the edit is in an overlay, so that the shared values stay as they are")
	default:
	}
	if len(staying) > 0 {
		names := lists.Map(staying, func(release *pawlv1.Release) string { return idOf(release).String() })
		notes = append(notes, fmt.Sprintf("the edit also changes the values, but not the render, of %s",
			text.List(lists.Set(names), maxNamed)))
	}
	return notes
}

// setRemaining gives a fix its remaining findings, and the manual steps for them.
func setRemaining(fix *pawlv1.Fix, findings []*pawlv1.Finding) {
	fix.Remaining = findings[:min(len(findings), assess.MaxFindings)]
	fix.ManualSteps = manualSteps(fix.GetRemaining())
}

// stepsByCheck has the manual steps for the findings that no edit of git mends. Each step names the clusters.
var stepsByCheck = []struct {
	check string
	steps []string
}{
	{"data-loss", []string{
		"In %s, back up the data of each object that a data-loss finding names",
		"In %s, keep that data through the upgrade: set each volume's reclaim policy to Retain, " +
			"or annotate the object with helm.sh/resource-policy: keep (for a HelmRelease) or " +
			"argocd.argoproj.io/sync-options: Prune=false (for an Application)",
	}},
	{"immutable", []string{
		"In %s, delete each object that an immutable finding names just before the upgrade is applied, " +
			"so that the upgrade creates the object again",
		"In %s, if you kept a workload's pods running with kubectl delete --cascade=orphan, " +
			"delete those that the new selector does not match",
	}},
}

// manualSteps says what a person must do in the clusters about some findings, in order.
func manualSteps(findings []*pawlv1.Finding) []string {
	var steps []string
	version := ""
	for _, entry := range stepsByCheck {
		var clusters []string
		for _, finding := range findings {
			if finding.GetCheck() == entry.check {
				clusters = append(clusters, finding.GetCluster())
				version = finding.GetVersion()
			}
		}
		if clusters == nil {
			continue
		}
		for _, step := range entry.steps {
			steps = append(steps, fmt.Sprintf(step, text.List(lists.Set(clusters), maxNamed)))
		}
	}
	if steps == nil {
		return nil
	}
	return append(steps, fmt.Sprintf("Once no other finding is left, add the annotation pawl.dev/accept: %q "+
		"to the release, in the same commit as the version", version))
}
