package preflight

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/validate"
)

// maxShownValue bounds the length of a field's content in a message.
const maxShownValue = 120

// refusal is a reason for which the API server would refuse one of the candidate's objects.
type refusal struct {
	validate.Problem
	object *manifest.Object
	// deployed is the object that the upgrade would update. It is nil if the upgrade would create the object.
	deployed *manifest.Object
}

// checkInvalid blocks an object of a built-in kind that the API server would refuse to create or to update. A refusal
// to change a field is the finding immutable, and any other refusal is the finding invalid.
func (r *run) checkInvalid() {
	if r.currentObjects() == nil && !r.isNewRelease() {
		return // Nothing shows which faults are the upgrade's. The versions are reported as not compared.
	}
	refusals := r.findRefusals()
	nextUpgrade := sync.OnceValue(r.renderNextUpgrade)
	variants := sync.OnceValue(r.renderWithOtherMadeUpValues)
	isMethodInDoubt := sync.OnceValue(r.currentContradictsMethod)
	emptyValues := r.newEmptyValueSearch()
	for _, found := range refusals[:min(len(refusals), 2*maxFindings)] {
		// A name with the revision or something random in it changes at every upgrade, whatever the version. Such an
		// object is created anew, and is never updated.
		if found.Change != nil && nextUpgrade()[found.object.ID] == nil {
			continue
		}
		if found.Change != nil && r.requestFor(found.deployed, found.object).recreation == recreatedIfRefused {
			r.reportRecreation(found)
			continue
		}
		doubt := cmp.Or(found.Doubt, r.doubtAboutHook(found), doubtAboutJob(found),
			r.doubtAboutMadeUpValues(found, variants))
		if doubt == "" && r.dependsOnMethod(found) && isMethodInDoubt() {
			doubt = methodDoubt
		}
		if doubt == "" && found.Change == nil {
			doubt = emptyValues.doubtAbout(found.object, r.mendingTest(found))
		}
		if doubt != "" {
			r.markUnverified(r.withoutMadeUpValue(found, doubt).message() + ", unless " + doubt)
			continue
		}
		check := Invalid
		if found.Change != nil {
			check = Immutable
		}
		r.block(check, r.findCauseOfRefusal(found), r.withoutMadeUpValue(found, "").message())
	}
}

// renderNextUpgrade returns the candidate's objects at the following revision. If that render fails, it returns the
// objects of this revision.
func (r *run) renderNextUpgrade() map[manifest.ID]*manifest.Object {
	objects, err := r.render(r.candidate, r.candidate.values, nextUpgradeRevision, StageCandidate)
	if err == nil {
		objects, err = r.postRender(r.candidate, objects)
	}
	if err != nil {
		return r.candidate.objects.ByID()
	}
	return objects.ByID()
}

// findRefusals validates the objects that the upgrade adds or changes. It leaves out a rule that an object of the same
// kind, other than a hook, breaks in the running version too, because the cluster has evidently let that pass.
func (r *run) findRefusals() []refusal {
	deployedByID := r.currentObjects().ByID()
	brokenRules := map[string]map[string]bool{} // By kind.
	var refusals []refusal
	for _, object := range r.candidate.objects {
		var deployed *manifest.Object
		application := r.applicationOf(r.candidate, object)
		if application == appliedInRelease && !isGoneByNextUpgrade(deployedByID[object.ID]) {
			deployed = deployedByID[object.ID]
		}
		// Renders share an object that has the same text.
		if application == notApplied || object == deployed || object.ID.Group != "" {
			continue
		}
		for _, problem := range r.validateObject(deployed, object) {
			kind := object.ID.Kind
			if brokenRules[kind] == nil {
				brokenRules[kind] = r.rulesBrokenByCurrent(kind)
			}
			if !brokenRules[kind][problem.Rule()] {
				refusals = append(refusals, refusal{Problem: problem, object: object, deployed: deployed})
			}
		}
	}
	return refusals
}

// rulesBrokenByCurrent returns the rules that the running version's objects of one kind break.
func (r *run) rulesBrokenByCurrent(kind string) map[string]bool {
	broken := map[string]bool{}
	for _, object := range r.currentObjects() {
		if object.ID.Kind != kind || !r.showsWhatClusterAccepts(object) {
			continue
		}
		for _, problem := range slices.Concat(r.validateObject(nil, object), r.validateObject(object, object)) {
			broken[problem.Rule()] = true
		}
	}
	return broken
}

// validateObject validates an update of deployed, or a create if deployed is nil.
func (r *run) validateObject(deployed, object *manifest.Object) []validate.Problem {
	sent := r.requestFor(deployed, object)
	if sent.recreation == alwaysRecreated || !reflect.DeepEqual(sent.content, object.Map()) {
		return r.validateRequest(sent, deployed)
	}
	key := validatedRequest{deployed: deployed, object: object, options: r.validationOptions(sent)}
	if r.input.Cache.accepted[key] {
		return nil
	}
	problems := r.validateRequest(sent, deployed)
	if len(problems) == 0 {
		r.input.Cache.addAccepted(key)
	}
	return problems
}

func (r *run) validationOptions(sent request) validate.Options {
	return validate.Options{
		Minor:                r.kubeVersion.Minor,
		Method:               sent.method,
		RefusesUnknownFields: sent.refusesUnknownFields,
	}
}

func (r *run) validateRequest(sent request, deployed *manifest.Object) []validate.Problem {
	options := r.validationOptions(sent)
	if deployed == nil || sent.recreation == alwaysRecreated {
		return validate.Create(sent.content, options)
	}
	return validate.Update(deployed.Map(), sent.content, options)
}

// reportRecreation reports an object that is deleted and created again because one of its fields cannot change.
func (r *run) reportRecreation(found refusal) {
	message := fmt.Sprintf("%s cannot change, so %s would delete %s", found.Field, r.deployer.words().deleter,
		found.object.ID)
	if consequence := consequenceOfRecreating(found.deployed); consequence != "" {
		r.block(DataLoss, r.findCauseOfRefusal(found), message+", "+consequence)
	} else {
		r.note(Immutable, message+" and create it again")
	}
}

// findCauseOfRefusal returns the value without which the object is rendered and is not refused for this reason.
func (r *run) findCauseOfRefusal(found refusal) path {
	isFixed := func(objects manifest.Set, err error) bool {
		problems, isRendered := r.revalidate(found, objects)
		return err == nil && isRendered && !slices.ContainsFunc(problems, found.breaksSameRule)
	}
	// Probes leave out the post-renderers, so any probe would seem to mend a fault that a post-renderer has made.
	if isFixed(r.candidate.chartOutput, nil) {
		return nil
	}
	return r.findCause(r.candidate, isFixed)
}

// revalidate validates a refused object as another render has it. It returns false if that render lacks the object.
func (r *run) revalidate(found refusal, objects manifest.Set) ([]validate.Problem, bool) {
	i := slices.IndexFunc(objects, func(object *manifest.Object) bool { return object.ID == found.object.ID })
	if i < 0 {
		return nil, false
	}
	return r.validateObject(found.deployed, objects[i]), true
}

func (f refusal) breaksSameRule(other validate.Problem) bool {
	return other.Rule() == f.Rule()
}

// message never shows what is in a Secret's data.
func (f refusal) message() string {
	isSecret := f.object.ID.Kind == "Secret" && f.Field != "type" && f.Field != "immutable" &&
		!strings.HasPrefix(f.Field, "metadata")
	if f.Change != nil {
		message := fmt.Sprintf("the API server would refuse to change %s of %s", f.Field, f.object.ID)
		if isSecret {
			return message
		}
		return message + f.describeChange()
	}
	message := fmt.Sprintf("the API server would refuse %s: %s %s", f.object.ID, f.Field, f.Reason)
	if isSecret || f.Value == "" {
		return message
	}
	return fmt.Sprintf("%s (found: %s)", message, text.Cut(f.Value, maxShownValue))
}

// differingParts shortens two long texts to the part where they begin to differ.
func differingParts(a, b string) (string, string) {
	const contextLength = 30
	commonLength := 0
	for commonLength < min(len(a), len(b)) && a[commonLength] == b[commonLength] {
		commonLength++
	}
	skipsStart := max(len(a), len(b)) > maxShownValue && commonLength > contextLength
	shorten := func(s string) string {
		if s == "" {
			return "nothing"
		}
		if skipsStart {
			s = "…" + strings.ToValidUTF8(s[commonLength-contextLength:], "")
		}
		return text.Cut(s, maxShownValue)
	}
	return shorten(a), shorten(b)
}
