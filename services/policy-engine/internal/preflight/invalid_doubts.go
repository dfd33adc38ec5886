package preflight

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/services/internal/secretkey"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/validate"
)

// This file finds the refusals that are not certain, because they rest on something that Pawl does not know. A doubt
// completes the words "the API server would refuse ..., unless".

const (
	// A Job that is deleted this soon after it finishes is taken to be gone by the next upgrade.
	shortJobTTL = time.Hour
	// A Job that is kept for longer than this is taken to be there at the next upgrade.
	longJobTTL = 24 * time.Hour

	madeUpDoubt = "the real content of a value that Pawl cannot read avoids that"
	methodDoubt = "the release is applied in a way that allows it, as a like fault in the running version suggests"
)

// standInPattern matches a stand-in or a placeholder that is a string.
var standInPattern = regexp.MustCompile(`(` + secretPrefix + `|` + unknownPrefix + `)[0-9A-Za-z_-]*`)

// jobTTL returns false for anything but a Job that is deleted some time after it finishes.
func jobTTL(object *manifest.Object) (time.Duration, bool) {
	if object == nil || object.ID.Kind != "Job" {
		return 0, false
	}
	ttl, err := time.ParseDuration(object.Text("spec", "ttlSecondsAfterFinished") + "s")
	return ttl, err == nil
}

func isGoneByNextUpgrade(deployed *manifest.Object) bool {
	ttl, expires := jobTTL(deployed)
	return expires && ttl <= shortJobTTL
}

func doubtAboutJob(found refusal) string {
	ttl, expires := jobTTL(found.deployed)
	if found.Change != nil && expires && ttl <= longJobTTL {
		return "the Job has been deleted by then, after its ttlSecondsAfterFinished"
	}
	return ""
}

// doubtAboutMadeUpValues returns a doubt if a refusal may be due to a stand-in or a placeholder. variants returns the
// result of renderWithOtherMadeUpValues.
func (r *run) doubtAboutMadeUpValues(found refusal, variants func() []manifest.Set) string {
	if found.Change != nil {
		if mayBeEqual(found.Change.From, found.Change.To) || mayBeEqual(found.Change.To, found.Change.From) {
			return madeUpDoubt
		}
		return ""
	}
	if showsMadeUpText(found.Value) || showsMaskedKey(found.Field) {
		return madeUpDoubt
	}
	// A stand-in has the type of its real value, so the number itself makes no difference to a field that takes none.
	isAboutType := found.RefusesNumbers && r.isNumberStandIn(found.Value)
	isSame := func(other validate.Problem) bool {
		return found.breaksSameRule(other) && (isAboutType || other.Value == found.Value)
	}
	hasSameProblem := func(object *manifest.Object) bool {
		return slices.ContainsFunc(r.validateObject(found.deployed, object), isSame)
	}
	for _, objects := range variants() {
		counterparts := r.counterpartsOf(found.object, objects)
		if len(counterparts) > 0 && !slices.ContainsFunc(counterparts, hasSameProblem) {
			return madeUpDoubt
		}
	}
	return ""
}

// counterpartsOf finds one of the candidate's objects in a render with other values. If those values have renamed the
// object, it returns all the renamed objects of its kind. It returns nil if the render has dropped the object.
func (r *run) counterpartsOf(object *manifest.Object, render manifest.Set) []*manifest.Object {
	if same := findSameObject(render, object); same != nil {
		return []*manifest.Object{same}
	}
	var renamed []*manifest.Object
	for _, other := range render {
		isOfSameKind := other.ID.Kind == object.ID.Kind && other.ID.Group == object.ID.Group
		if isOfSameKind && findSameObject(r.candidate.objects, other) == nil {
			renamed = append(renamed, other)
		}
	}
	return renamed
}

// findSameObject returns the object or hook of a set that has another's identity, or nil.
func findSameObject(objects manifest.Set, object *manifest.Object) *manifest.Object {
	for _, other := range objects {
		if other.ID == object.ID && other.Hook == object.Hook {
			return other
		}
	}
	return nil
}

// mendingTest returns a test of whether another render of a refused object is free of the refusal.
func (r *run) mendingTest(found refusal) func(*manifest.Object) bool {
	breaches := func(object *manifest.Object) []validate.Problem {
		return slices.DeleteFunc(r.validateObject(found.deployed, object), func(other validate.Problem) bool {
			// A field that was empty and now holds Pawl's filling has the form that the real value gives it.
			isFilled := strings.Trim(found.Value, `"`) == "" && other.Value != found.Value
			return !found.breaksSameRule(other) || isFilled
		})
	}
	isInSameField := func(other validate.Problem) bool { return other.Field == found.Field }
	return func(object *manifest.Object) bool {
		remaining := breaches(object)
		// The count tells a fault that has gone from a fault that has moved to another index of its list.
		return !slices.ContainsFunc(remaining, isInSameField) && len(remaining) < len(breaches(found.object))
	}
}

// lenientMethod is how the release is applied if neither server-side apply nor strict field validation is in use.
func (r *run) lenientMethod() validate.Method {
	if r.candidate.input.GetForce() {
		return validate.Replace
	}
	return validate.ClientSideApply
}

// dependsOnMethod reports whether the lenient method would avoid a refusal.
func (r *run) dependsOnMethod(found refusal) bool {
	lenient := r.requestFor(found.deployed, found.object)
	lenient.method = r.lenientMethod()
	lenient.refusesUnknownFields = false
	return !slices.ContainsFunc(r.validateRequest(lenient, found.deployed), found.breaksSameRule)
}

// currentContradictsMethod reports whether the running version has a fault that only the assumed method refuses. That
// version is deployed, so the release is evidently applied in another way.
func (r *run) currentContradictsMethod() bool {
	for _, object := range r.currentObjects() {
		application := r.applicationOf(r.current, object)
		if application == notApplied || object.ID.Group != "" {
			continue
		}
		var deployed *manifest.Object
		if application == appliedInRelease {
			deployed = object
		}
		for _, problem := range r.validateObject(deployed, object) {
			if problem.Doubt == "" && r.dependsOnMethod(refusal{Problem: problem, object: object, deployed: deployed}) {
				return true
			}
		}
	}
	return false
}

// mayBeEqual reports whether some real contents for the stand-ins in one text would make it equal to another text.
func mayBeEqual(withStandIns, other string) bool {
	parts := standInPattern.Split(withStandIns, -1)
	if len(parts) < 2 {
		return false
	}
	for i, part := range parts {
		parts[i] = regexp.QuoteMeta(part)
	}
	matches, _ := regexp.MatchString(`^`+strings.Join(parts, `[^"]+`)+`$`, other)
	return matches
}

func showsMadeUpText(content string) bool {
	decoded, _ := base64.StdEncoding.DecodeString(strings.Trim(content, `"`))
	return containsStandIn(strings.ToLower(content)) || containsStandIn(string(decoded)) || showsMaskedKey(content)
}

func showsMaskedKey(content string) bool {
	return strings.Contains(secretkey.FromRender(content), secretkey.Prefix)
}

// renderWithOtherMadeUpValues renders the candidate several times, with other contents for all that Pawl has made up.
// That finds the stand-ins that cannot be told by their text, such as numbers. It returns the renders that succeed.
func (r *run) renderWithOtherMadeUpValues() []manifest.Set {
	s := r.candidate
	madeUp := slices.DeleteFunc(leafPaths(s.values), func(at path) bool { return !r.isMadeUp(at) })
	if len(madeUp) == 0 {
		return nil
	}
	// A chart may fail on every other string, or give two objects one name, so one variant changes only the numbers.
	replaceNumber := func(at path) manifest.Value {
		content := s.values.Get(at...)
		if _, isNumber := content.Raw.(float64); isNumber {
			return manifest.Value{Raw: plausibleNumber}
		}
		return content
	}
	var variants []manifest.Set
	for _, replacer := range append(standInReplacers(s), replaceNumber) {
		values := s.values
		for _, at := range madeUp {
			values = at.setIn(values, replacer(at))
		}
		objects, err := r.probe(s, values)
		if err == nil {
			objects, err = r.postRender(s, objects)
		}
		if err == nil {
			variants = append(variants, objects)
		}
	}
	return variants
}
