package preflight

import (
	"reflect"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/fix/proof"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// fixWork is what the proofs of several edits for one upgrade share.
type fixWork struct {
	// unedited is the preflight of the upgrade without an edit. Its checks have run if isUneditedChecked is true.
	unedited          *run
	isUneditedChecked bool
	// prover holds what the values in provedValues do in the current chart.
	prover       *proof.Prover
	provedValues manifest.Value
}

// proveFix answers a case with FIX_WORK_PROOF, once the checks have run.
func (r *run) proveFix() *pawlv1.FixProof {
	if r.currentObjects() == nil {
		return objection("the current version cannot be rendered, so nothing shows what its values do")
	}
	if r.isSameChart() {
		return r.proveUnchanged()
	}
	input := r.input
	input.SkipsNoteProbes = true
	input.Case = proto.CloneOf(input.Case)
	input.Case.Candidate = proto.CloneOf(r.candidate.input)
	input.Case.Candidate.Values = r.current.input.GetValues()
	input.Case.Candidate.StandIns = r.current.input.GetStandIns()
	work := &fixWork{unedited: startRun(input)}
	return work.prove(r)
}

func objection(reason string) *pawlv1.FixProof {
	return &pawlv1.FixProof{Objections: []string{sanitize(reason)}}
}

func (r *run) proveUnchanged() *pawlv1.FixProof {
	if r.candidate.err != nil {
		return objection("the chart does not render with the edit: " + failureMessage(r.candidate.err))
	}
	again := *r.current
	if again.chart.MayRenderRandomly(again.input.GetValues()) {
		r.renderSide(&again)
	}
	before := proof.Side{Chart: r.current.chart, Values: r.current.values, Objects: r.current.objects}
	after := proof.Side{Chart: r.candidate.chart, Values: r.candidate.values, Objects: r.candidate.objects}
	result := proof.Unchanged(before, after, again.objects, r.candidate.input.GetHasUnknownValues())
	objections := slices.Concat(result.Objections, lists.Map(blockingIn(r.verdict), describeLeft), r.doubtsAboutEdit())
	return &pawlv1.FixProof{Objections: lists.Map(objections, sanitize)}
}

// prove takes the finished preflight of the edited values.
func (w *fixWork) prove(r *run) *pawlv1.FixProof {
	result := &pawlv1.FixProof{}
	for _, finding := range blockingIn(r.verdict) {
		switch {
		case isMendable(finding) || r.isCausedByEdit(finding):
			result.Objections = append(result.Objections, describeLeft(finding))
		case w.isAdded(r, finding):
			result.Objections = append(result.Objections, "the edit adds a finding: "+describeFinding(finding))
		default:
			result.Remaining = append(result.Remaining, finding)
		}
	}
	result.Objections = append(result.Objections, r.doubtsAboutEdit()...)
	if len(result.GetObjections()) == 0 {
		compared := w.compareRenders(r)
		result.Objections = compared.Objections
		result.Fields = int32(compared.Fields)
	}
	result.Objections = lists.Map(result.GetObjections(), sanitize)
	return result
}

// compareRenders runs package proof under each set of placeholders that the cluster may have.
func (w *fixWork) compareRenders(r *run) proof.Result {
	if !r.meets(bothRenders) {
		return proof.Result{Objections: []string{"the chart does not render with the edit"}}
	}
	if w.prover == nil || !reflect.DeepEqual(w.provedValues, r.current.values) {
		w.prover = r.newProver(StageProbe)
		w.provedValues = r.current.values
	}
	result := w.prover.Prove(r.proofEdit(w.unedited))
	for _, assumed := range r.alternatives {
		if len(result.Objections) > 0 {
			break
		}
		if fork := r.forkWith(assumed); fork.meets(bothRenders) {
			edit := fork.proofEdit(w.unedited.forkWith(assumed))
			result.Objections = fork.newProver(StageProbe).Prove(edit).Objections
		} else if !fork.currentFails() {
			result.Objections = []string{"whether the chart renders with the edit depends on values that are unknown"}
		}
	}
	return result
}

func (r *run) newProver(stage Stage) *proof.Prover {
	return proof.New(r.proofSide(r.current, stage), isAPIServerDefault)
}

func (r *run) proofEdit(unedited *run) proof.Edit {
	return proof.Edit{
		Side:             r.proofSide(r.candidate, StageProbe),
		Unedited:         unedited.candidate.chartOutput,
		HasUnknownValues: r.candidate.input.GetHasUnknownValues(),
	}
}

func (r *run) proofSide(s *side, stage Stage) proof.Side {
	return proof.Side{
		Chart:   s.chart,
		Values:  s.values,
		Objects: s.chartOutput,
		Render: func(values manifest.Value) (manifest.Set, error) {
			if !r.mayProbe() || !r.hasCPUFor(stage) {
				return nil, proof.ErrStopped
			}
			return r.render(s, values, upgradeRevision, stage)
		},
	}
}

// doubtsAboutEdit returns why the comparison of edited values rests on something that Pawl does not know.
func (r *run) doubtsAboutEdit() []string {
	var doubts []string
	if reason := r.verdict.GetNotCompared(); reason != "" {
		doubts = append(doubts, "the versions could not be compared: "+reason)
	}
	unknown := r.targets()
	for _, assumed := range append([]assumptions{r.assumed}, r.alternatives...) {
		unknown = append(unknown, lists.Map(assumed.values, func(value assumedValue) path { return value.at })...)
	}
	for _, at := range unknown {
		isEdited := func(edited path) bool { return edited.isWithin(at) || at.isWithin(edited) }
		if slices.ContainsFunc(r.editedPaths(), isEdited) {
			doubts = append(doubts, "the edit touches "+at.format(r.candidate.values)+", whose real value is unknown")
		}
	}
	for _, at := range r.editedPaths() {
		if r.isPartOfStandIn(at) {
			doubts = append(doubts, "the real value for "+at.format(r.candidate.values)+" is unknown")
		}
	}
	return lists.Set(doubts)
}

// editedPaths returns the leaves that the two sides' values do not share.
func (r *run) editedPaths() []path {
	before := r.current.knownValues
	after := r.candidate.knownValues
	return slices.DeleteFunc(slices.Concat(leafPaths(before), leafPaths(after)), func(at path) bool {
		return reflect.DeepEqual(before.Get(at...), after.Get(at...))
	})
}

// isPartOfStandIn reports whether an edited value was made from a stand-in in any other way than by moving all of it.
// The real content may have another form, such as a slash in another place.
func (r *run) isPartOfStandIn(at path) bool {
	content := r.candidate.knownValues.Get(at...).AsString()
	if !containsStandIn(content) {
		return false
	}
	hasContent := func(old path) bool { return r.current.knownValues.Text(old...) == content }
	return !r.candidate.hasStandIn(at) || !slices.ContainsFunc(leafPaths(r.current.knownValues), hasContent)
}

// isMendable reports whether a blocking finding is a matter of the values, so that no proof can hold while it is left.
func isMendable(finding *pawlv1.Finding) bool {
	switch Check(finding.GetCheck()) {
	case Render, Schema, LostValue, Invalid:
		return true
	case Immutable, DataLoss, CRD:
		// The value that such a finding names only turns the object on. The chart has changed the object.
		return false
	default:
		return len(finding.GetKeys()) > 0
	}
}

// isCausedByEdit reports whether a finding names a value that the edit has written, other than a switch.
func (r *run) isCausedByEdit(finding *pawlv1.Finding) bool {
	at := path(finding.GetKeys())
	value := r.candidate.knownValues.Get(at...)
	_, isSwitch := value.Raw.(bool)
	isScalar := value.Raw != nil && len(at.children(r.candidate.knownValues)) == 0
	return isScalar && !isSwitch && slices.ContainsFunc(r.editedPaths(), at.equals)
}

// isAdded reports whether the upgrade has a finding only with the edit. If the chart does not render without the edit,
// then the edit only reveals the finding, and the comparison of the renders shows whether the edit does harm.
func (w *fixWork) isAdded(r *run, finding *pawlv1.Finding) bool {
	if w.unedited.candidate.err != nil {
		return false
	}
	if !w.isUneditedChecked {
		w.unedited.runChecks()
		w.isUneditedChecked = true
	}
	// The edit may change the details that a message quotes, so only the objects that it names must be the same.
	subjects := func(f *pawlv1.Finding) manifest.Set {
		return slices.DeleteFunc(slices.Clone(r.currentObjects()), func(object *manifest.Object) bool {
			return !strings.Contains(f.GetMessage(), object.ID.String())
		})
	}
	return !slices.ContainsFunc(blockingIn(w.unedited.verdict), func(other *pawlv1.Finding) bool {
		return other.GetCheck() == finding.GetCheck() && slices.Equal(subjects(other), subjects(finding))
	})
}

func describeLeft(finding *pawlv1.Finding) string {
	return "a finding is left: " + describeFinding(finding)
}

func describeFinding(finding *pawlv1.Finding) string {
	if finding.GetPath() == "" {
		return finding.GetCheck() + ": " + finding.GetMessage()
	}
	return finding.GetCheck() + " at " + finding.GetPath() + ": " + finding.GetMessage()
}

// CompleteProof returns the verdict on a case with FIX_WORK_PROOF, with a proof that accounts for what was found
// outside the render: a chart that cannot be loaded, a missing image, or a fault in a custom object.
func CompleteProof(verdict *pawlv1.Verdict) *pawlv1.Verdict {
	if len(verdict.GetFixProof().GetObjections()) > 0 {
		return verdict
	}
	verdict = proto.CloneOf(verdict)
	isRendered := verdict.GetFixProof() != nil
	isMended := len(verdict.GetFixProof().GetRemaining()) == 0
	if !isRendered {
		verdict.FixProof = &pawlv1.FixProof{}
	}
	result := verdict.GetFixProof()
	if reason := verdict.GetNotCompared(); reason != "" {
		result.Objections = append(result.Objections, sanitize("the versions could not be compared: "+reason))
	}
	result.Remaining = nil
	for _, finding := range blockingIn(verdict) {
		// The later checks run only after a render without findings, so nothing shows that the edit is not their cause.
		if isMended && Check(finding.GetCheck()) != Signature {
			result.Objections = append(result.Objections, sanitize(describeLeft(finding)))
		} else {
			result.Remaining = append(result.Remaining, finding)
		}
	}
	if !isRendered && len(result.GetObjections()) == 0 {
		result.Objections = []string{"the release could not be rendered"}
	}
	return verdict
}
