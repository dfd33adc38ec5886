package flux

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
	optOut = "kustomize.toolkit.fluxcd.io/substitute"
	// maxUnknown bounds the unknown variables in one object, as each costs a parse.
	maxUnknown = 200
)

type substitutionKey struct {
	object    *yamltree.Node
	variables [sha256.Size]byte
}

// substitution is one object's.
type substitution struct {
	*variables
	result *yamltree.Node
	err    error
	// unknown has the variables that it needs and that have no known value.
	unknown []string
	// size counts the bytes put in, and tookDefault tells of the text last expanded.
	size        int
	tookDefault bool
}

// substitute expands an object's variables, and says what stands in the way.
func (b *build) substitute(o *Object, v *variables) {
	if !v.areUsed || o.Text("metadata", "annotations", optOut) == "disabled" || o.Text("metadata", "labels", optOut) == "disabled" ||
		!o.Any(func(leaf *yamltree.Node) bool { return strings.Contains(leaf.Value, "$") }) {
		return
	}
	s := b.cache.substitutions.Get(substitutionKey{o.Node, v.key}, func() *substitution {
		s := &substitution{variables: v}
		s.result, s.err = s.expandObject(o.Node)
		return s
	})
	at := func(text string) *yamltree.Node {
		for _, leaf := range o.Leaves() {
			if strings.Contains(leaf.Value, text) {
				return leaf
			}
		}
		return nil
	}
	if s.err != nil {
		fault := problem.Error(o.At(at("${")), fmt.Sprintf("the variables in this %s cannot be substituted: %v", o.Text("kind"), s.err))
		o.Unit.problems, o.Doubt = append(o.Unit.problems, fault), cmp.Or(o.Doubt, fault)
		return
	}
	for _, name := range s.unknown {
		// A missing input has been reported once already, and a Secret's own text is not to be quoted.
		if v.hidden[name] != "" || v.areOpen {
			continue
		}
		shown := "the variable " + name
		if KindOf(o.Node) == Secret {
			shown = "a variable in this Secret"
		}
		o.Unit.problems = append(o.Unit.problems, problem.Warning(o.At(at("${"+name)), fmt.Sprintf("%s is not set by %s, and has no default", shown, o.Unit)))
	}
	o.Node = s.result
	o.Verbatim = false
}

// expandObject does as Flux does: it replaces text in the object's YAML, and parses that again.
func (s *substitution) expandObject(object *yamltree.Node) (*yamltree.Node, error) {
	spelled, err := yaml.JSONToYAML(object.JSON())
	if err != nil {
		return nil, errors.New("it cannot be written as YAML")
	}
	expanded, err := s.expand(string(spelled), func(v variable) string { return v.value })
	if err != nil {
		return nil, err
	}
	if fault := yamldoc.CheckText(expanded); fault != nil {
		return nil, errors.New("their values make it invalid YAML")
	}
	result, err := yamltree.FromYAML([]byte(expanded))
	if err != nil {
		return nil, errors.New("their values make it invalid YAML")
	}
	origin.Zip(result, s.trace(object))
	return result, nil
}

// trace returns the object with each leaf's marked text, expanded, in the leaf's place.
func (s *substitution) trace(n *yamltree.Node) *yamltree.Node {
	if n.IsLeaf() {
		if !strings.Contains(n.Value, "$") {
			return yamltree.NewString(n.Marked)
		}
		traced, err := s.expand(cmp.Or(n.Marked, n.Value), func(v variable) string { return v.traced })
		if err != nil {
			traced = origin.Markers(n.Marked)
		}
		if s.tookDefault && s.areOpen {
			traced += origin.Doubtful.Marker()
		}
		return yamltree.NewString(traced)
	}
	traced := &yamltree.Node{Kind: n.Kind, Fields: map[string]*yamltree.Node{}}
	for key, field := range n.Fields {
		if strings.Contains(key, "$") {
			key, _ = s.expand(key, func(v variable) string { return v.value })
		}
		traced.Fields[key] = s.trace(field)
	}
	for _, item := range n.Items {
		traced.Items = append(traced.Items, s.trace(item))
	}
	return traced
}

var (
	notSet     = regexp.MustCompile(`not set.*"(\w+)"`)
	errTooLong = fmt.Errorf("they expand it beyond the limit of %d MiB", git.MaxFileSize>>20)
)

// expand learns which variables are needed but unset from the library's complaints, one at a time.
func (s *substitution) expand(text string, spell func(variable) string) (expanded string, err error) {
	defer func() {
		if recover() != nil { // a substring out of range
			expanded = ""
			err = errors.New("bad substitution")
		}
	}()
	for {
		s.size = 0
		s.tookDefault = false
		expanded, err = envsubst.Eval(text, func(name string) (string, bool) {
			v, isSet := s.values[name]
			if !isSet && slices.Contains(s.unknown, name) {
				v = unknownVariable(name)
				isSet = true
			}
			s.size += len(spell(v))
			if s.size > git.MaxFileSize {
				return "", true
			}
			s.tookDefault = s.tookDefault || !isSet
			return spell(v), isSet
		})
		if s.size > git.MaxFileSize {
			return "", errTooLong
		}
		if err == nil {
			return expanded, nil
		}
		found := notSet.FindStringSubmatch(err.Error())
		if found == nil || len(s.unknown) == maxUnknown {
			return "", err
		}
		s.unknown = append(s.unknown, found[1])
	}
}
