package gitops

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/envsubst"
	"sigs.k8s.io/yaml"

	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

const (
	// substituteKey is the annotation or label that turns substitution off for an object.
	substituteKey = "kustomize.toolkit.fluxcd.io/substitute"
	// maxUnknown limits the unknown variables in one object, because finding each of them costs a parse.
	maxUnknown = 200
)

type substitutionKey struct {
	object    *yamltree.Node
	variables [sha256.Size]byte
	unset     unsetValue
}

// unsetValue says what takes the place of a variable that is needed and not set.
type unsetValue int

const (
	unknownText unsetValue = iota
	emptyText
)

// substitution is the expansion of the variables in one object.
type substitution struct {
	variables *variables
	unset     unsetValue
	result    *yamltree.Node
	err       error
	// unknown has the variables that the object needs and that have no known value.
	unknown []string
}

// substitute expands the variables of an object's unit in the object. It adds any problems to the unit.
func (b *fleetBuilder) substitute(o *Object) {
	u := o.Unit
	if !u.variables.areSubstituted || o.hasAnnotationOrLabel(substituteKey, "disabled") || !o.Any(hasDollar) {
		return
	}
	s := b.substitution(o, unknownText)
	unknown := s.unknown
	if len(unknown) > 0 && u.variables.areOnlyInline {
		if u.unsetRule == nil {
			u.unsetRule = new(b.unsetRuleFor(u))
		}
		if !u.unsetRule.failsBuild {
			s = b.substitution(o, emptyText)
		}
	}
	if s.err != nil {
		message := fmt.Sprintf("the variables in this %s cannot be substituted: %v", o.Text("kind"), s.err)
		failure := problem.Error(o.At(firstLeafWith(o.Node, "${")), message)
		u.problems = append(u.problems, failure)
		o.Uncertainty = cmp.Or(o.Uncertainty, failure)
		return
	}
	for _, name := range unknown {
		reportUnset(o, name)
	}
	o.Node = s.result
	o.Verbatim = false
}

func (b *fleetBuilder) substitution(o *Object, unset unsetValue) *substitution {
	variables := o.Unit.variables
	return b.cache.substitutions.Get(substitutionKey{o.Node, variables.key, unset}, func() *substitution {
		s := &substitution{variables: variables, unset: unset}
		s.result = s.expandLeaves(o.Node)
		if s.result == nil {
			s.unknown = nil
			s.result, s.err = s.expandObject(o.Node)
		}
		return s
	})
}

// reportUnset adds a problem to an object's unit, for a variable that the object needs and that is not set.
func reportUnset(o *Object, name string) {
	u := o.Unit
	// The variable may be set in an input that cannot be read. A missing input is reported once, elsewhere.
	if u.variables.whyUnreadable[name] != "" || u.variables.mayHaveMore {
		return
	}
	subject := "the variable " + name
	if KindOf(o.Node) == Secret {
		subject = "a variable in this Secret" // a Secret's own text is never quoted
	}
	at := o.At(firstLeafWith(o.Node, "${"+name))
	message := fmt.Sprintf("%s is not set by %s, and has no default", subject, u)
	if u.unsetRule == nil {
		u.problems = append(u.problems, problem.Warning(at, message))
		return
	}
	found := u.unsetRule.report(at, message)
	u.problems = append(u.problems, found)
	if u.unsetRule.failsBuild {
		u.buildFailure = cmp.Or(u.buildFailure, found)
	}
}

func hasDollar(leaf *yamltree.Node) bool { return strings.Contains(leaf.Value, "$") }

func firstLeafWith(n *yamltree.Node, substring string) *yamltree.Node {
	for _, leaf := range n.Leaves() {
		if strings.Contains(leaf.Value, substring) {
			return leaf
		}
	}
	return nil
}

var errInvalidYAML = errors.New("their values make the object invalid YAML")

// expandObject does what Flux does: it replaces text in the object's YAML, and parses the result.
func (s *substitution) expandObject(object *yamltree.Node) (*yamltree.Node, error) {
	encoded, err := yaml.JSONToYAML(object.JSON())
	if err != nil {
		return nil, errors.New("it cannot be written as YAML")
	}
	expanded, _, err := s.expand(string(encoded), realValue)
	if err != nil {
		return nil, err
	}
	if yamldoc.CheckText(expanded) != nil {
		return nil, errInvalidYAML
	}
	result, err := yamltree.FromYAML([]byte(expanded))
	if err != nil {
		return nil, errInvalidYAML
	}
	origin.CopyMarkers(result, s.tracedCopy(object))
	return result, nil
}

// tracedCopy returns a copy of a node in which each leaf is replaced by its marked text, with variables expanded.
func (s *substitution) tracedCopy(n *yamltree.Node) *yamltree.Node {
	if n.IsLeaf() {
		return yamltree.NewString(s.tracedText(n))
	}
	traced := &yamltree.Node{Kind: n.Kind, Fields: map[string]*yamltree.Node{}}
	for key, field := range n.Fields {
		if strings.Contains(key, "$") {
			key, _, _ = s.expand(key, realValue)
		}
		traced.Fields[key] = s.tracedCopy(field)
	}
	for _, item := range n.Items {
		traced.Items = append(traced.Items, s.tracedCopy(item))
	}
	return traced
}

func (s *substitution) tracedText(leaf *yamltree.Node) string {
	if !hasDollar(leaf) {
		return leaf.Marked
	}
	traced, usedDefault, err := s.expand(cmp.Or(leaf.Marked, leaf.Value), tracedValue)
	if err != nil {
		traced = origin.Markers(leaf.Marked)
	}
	if usedDefault && s.variables.mayHaveMore {
		traced += origin.MayBeOverridden.Marker()
	}
	return traced
}

// valueForm picks the form of a variable that is substituted.
type valueForm func(variable) string

func realValue(v variable) string   { return v.value }
func tracedValue(v variable) string { return v.traced }

var (
	// notSetMessage captures the variable's name in envsubst's error.
	notSetMessage = regexp.MustCompile(`not set.*"(\w+)"`)
	errTooLong    = fmt.Errorf("they expand the object beyond the limit of %d MiB", git.MaxFileSize>>20)
)

// expand substitutes the variables in a template. envsubst stops at the first variable that is needed but not set, so
// expand adds that variable to s.unknown and tries again.
func (s *substitution) expand(template string, form valueForm) (expanded string, usedDefault bool, err error) {
	defer func() {
		if recover() != nil { // envsubst panics on a substring that is out of range
			expanded = ""
			err = errors.New("bad substitution")
		}
	}()
	for {
		size := 0
		usedDefault = false
		expanded, err = envsubst.Eval(template, func(name string) (string, bool) {
			v, isSet := s.lookUp(name)
			size += len(form(v))
			if size > git.MaxFileSize {
				return "", true
			}
			usedDefault = usedDefault || !isSet
			return form(v), isSet
		})
		if size > git.MaxFileSize {
			return "", usedDefault, errTooLong
		}
		if err == nil {
			return expanded, usedDefault, nil
		}
		found := notSetMessage.FindStringSubmatch(err.Error())
		if found == nil || len(s.unknown) == maxUnknown {
			return "", usedDefault, err
		}
		s.unknown = append(s.unknown, found[1])
	}
}

func (s *substitution) lookUp(name string) (v variable, isSet bool) {
	v, isSet = s.variables.values[name]
	if !isSet && s.unset == emptyText {
		return variable{}, true
	}
	if !isSet && slices.Contains(s.unknown, name) {
		return unknownVariable(name), true
	}
	return v, isSet
}
