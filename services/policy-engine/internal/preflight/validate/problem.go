package validate

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Problem is one reason for which the API server would refuse an object.
type Problem struct {
	// Field is a path such as spec.ports[0].name.
	Field string
	// Reason completes a sentence that starts with the field. It never holds any of the object's content.
	Reason string
	// Value is the content that is at fault, if the reason is about a content. It may come from a Secret.
	Value string
	// RefusesNumbers is set if the content has the wrong type, and any number would have too.
	RefusesNumbers bool
	// Change is set if the content is valid, but the field cannot change.
	Change *Change
	// Doubt is set if the server may accept the object after all. It says when.
	Doubt string
}

// Change is the content of a field before and after an update. An absent content is empty. Both may come from a Secret.
type Change struct {
	From, To string
}

var indexPattern = regexp.MustCompile(`\[\d+\]`)

// Rule identifies what the problem is, whichever item of a list has it and whatever the content is.
func (p Problem) Rule() string {
	return indexPattern.ReplaceAllString(p.Field, "[]") + " " + p.Reason
}

// report collects the problems of one object.
type report struct {
	options  Options
	isUpdate bool
	problems []Problem
	// unread has the fields whose content has the wrong type. The rules see these fields as empty.
	unread []string
	// unknown has the fields that the kind does not have.
	unknown []string
	// decoded is how many of the problems were found while decoding.
	decoded int
	// hasAmbiguousList is set if the items of a list cannot be told apart by their merge key.
	hasAmbiguousList bool
}

func (r *report) root() place {
	return place{report: r}
}

// unreadIn returns the unread fields at or below a field.
func (r *report) unreadIn(parent string) []string {
	return slices.DeleteFunc(slices.Clone(r.unread), func(unread string) bool {
		return !isWithin(unread, parent)
	})
}

// withoutConsequences returns the problems, except for those that arise because a rule saw an unread field as empty.
func (r *report) withoutConsequences() []Problem {
	kept := slices.Clone(r.problems[:r.decoded])
	for _, problem := range r.problems[r.decoded:] {
		isRelated := func(unread string) bool {
			return isWithin(unread, problem.Field) || isWithin(problem.Field, unread)
		}
		if problem.Change != nil || !slices.ContainsFunc(r.unread, isRelated) {
			kept = append(kept, problem)
		}
	}
	return kept
}

func isWithin(path, parent string) bool {
	rest, hasPrefix := strings.CutPrefix(path, parent)
	return hasPrefix && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// place is a field of the object under validation. Rules report their problems through it.
type place struct {
	report *report
	path   *field.Path
}

func (p place) child(name string, more ...string) place {
	return place{report: p.report, path: p.path.Child(name, more...)}
}

func (p place) index(i int) place {
	return place{report: p.report, path: p.path.Index(i)}
}

func (p place) key(key string) place {
	return place{report: p.report, path: p.path.Key(key)}
}

// minor returns the cluster's minor version of Kubernetes.
func (p place) minor() int {
	return p.report.options.Minor
}

func (p place) add(problem Problem) {
	problem.Field = p.path.String()
	p.report.problems = append(p.report.problems, problem)
}

func (p place) refuse(reason string) {
	p.add(Problem{Reason: reason})
}

func (p place) refuseIf(isBroken bool, reason string) {
	if isBroken {
		p.refuse(reason)
	}
}

func (p place) refuseValue(value any, reason string) {
	p.add(Problem{Reason: reason, Value: fmt.Sprint(value)})
}

// refuseUnknown reports a field or a value that the libraries do not know, but that a newer cluster may know.
func (p place) refuseUnknown(problem Problem) {
	if p.minor() > LibraryMinor {
		problem.Doubt = fmt.Sprintf("it was added after Kubernetes 1.%d", LibraryMinor)
	}
	p.add(problem)
}

// require reports a field that is not set, and returns isSet.
func (p place) require(isSet bool) bool {
	p.refuseIf(!isSet, "is required")
	return isSet
}

// keep reports a change to an immutable field.
func (p place) keep(before, after any) {
	p.keepUnless("", before, after)
}

// keepUnless is keep for a change that the server allows under a condition that Pawl cannot see.
func (p place) keepUnless(doubt string, before, after any) {
	if equality.Semantic.DeepEqual(before, after) {
		return
	}
	change := &Change{From: contentText(before), To: contentText(after)}
	p.add(Problem{Reason: "cannot change", Change: change, Doubt: doubt})
}

// contentText returns a string as it is, an absent content as "", and anything else as JSON with sorted keys.
func contentText(content any) string {
	encoded, _ := json.Marshal(content) // All types of the API can be encoded.
	var generic any
	_ = json.Unmarshal(encoded, &generic)
	switch plain := generic.(type) {
	case nil:
		return ""
	case string:
		return plain
	default:
		encoded, _ = json.Marshal(plain)
		return string(encoded)
	}
}
