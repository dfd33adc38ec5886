package appset

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gotemplate"
)

const (
	// maxWork limits the work of one ApplicationSet. It is enough for some thousands of Applications.
	maxWork = 256 << 20
	// nodeWork is what handling one field counts as.
	nodeWork = 64

	refuseMissingKeys = "missingkey=error"
)

var validOptions = []string{"missingkey=default", "missingkey=invalid", "missingkey=zero", refuseMissingKeys}

// renderer puts parameters into the strings of one ApplicationSet, in either of the two dialects.
type renderer struct {
	set *gitops.Object
	// isGo is true for Go templates, and false for plain {{name}} parameters.
	isGo               bool
	refusesMissingKeys bool
	// engine has the ApplicationSet's options. strict fails on a missing key, whatever those options say.
	engine, strict *gotemplate.Engine
	// stringMaps are the mappings of parameters that Argo CD holds as a map[string]string.
	stringMaps map[*yamltree.Node]bool
}

func newRenderer(set *gitops.Object) (*renderer, *failure) {
	r := &renderer{set: set, isGo: set.Spec().IsTrue("goTemplate"), stringMaps: map[*yamltree.Node]bool{}}
	dialect := gotemplate.Dialect{
		Left:          "{{",
		Right:         "}}",
		HasOnlyFloats: true,
		StringMaps:    r.stringMaps,
		MaxWork:       maxWork,
	}
	if r.isGo {
		dialect.Functions = functions()
		for _, option := range set.Spec().List("goTemplateOptions") {
			if !slices.Contains(validOptions, option.Value) {
				cause := "each of goTemplateOptions must be one of " + strings.Join(validOptions, ", ")
				return nil, &failure{at: set.At(option), cause: cause}
			}
			dialect.Options = []string{option.Value}
			r.refusesMissingKeys = option.Value == refuseMissingKeys
		}
	}
	r.engine = gotemplate.New(dialect)
	dialect.Options = []string{refuseMissingKeys}
	r.strict = gotemplate.New(dialect)
	return r, nil
}

// charge counts work that is done for a node outside any template.
func (r *renderer) charge(node *yamltree.Node, work int) *failure {
	if err := r.engine.Charge(work); err != nil {
		return &failure{at: r.set.At(node), cause: err.Error()}
	}
	return nil
}

// takeTestedUnknown reports whether a template has compared an unknown value since the last call.
func (r *renderer) takeTestedUnknown() bool {
	hasTested := r.engine.HasTestedUnknown || r.strict.HasTestedUnknown
	r.engine.HasTestedUnknown = false
	r.strict.HasTestedUnknown = false
	return hasTested
}

// renderTree renders every string and key below a node, which may be nil. Argo CD drops each null field on the way.
func (r *renderer) renderTree(node, set *yamltree.Node) (*yamltree.Node, *failure) {
	if node == nil {
		return nil, nil
	}
	if failed := r.charge(node, nodeWork); failed != nil {
		return nil, failed
	}
	if node.IsLeaf() {
		return r.renderString(node, set)
	}
	rendered := &yamltree.Node{Kind: node.Kind}
	for _, item := range node.Items {
		item, failed := r.renderTree(item, set)
		if failed != nil {
			return nil, failed
		}
		rendered.Items = append(rendered.Items, item)
	}
	if node.Kind == yamltree.Map {
		rendered.Fields = fields{}
	}
	for _, key := range node.Keys() {
		field := node.Get(key)
		if field == nil {
			continue
		}
		name, err := r.run(r.engine, key, set)
		if err != nil {
			return nil, &failure{at: r.set.At(field), cause: gotemplate.Describe(err)}
		}
		var failed *failure
		rendered.Fields[name], failed = r.renderTree(field, set)
		if failed != nil {
			return nil, failed
		}
	}
	return rendered, nil
}

// renderString renders one leaf. A leaf without an action is returned as it is.
func (r *renderer) renderString(leaf, set *yamltree.Node) (*yamltree.Node, *failure) {
	rendered, err := r.renderWith(r.engine, leaf, set)
	return rendered, r.failureIn(leaf, err)
}

var missingKey = regexp.MustCompile(`map has no entry for key|can't evaluate field`)

// renderIfComplete is renderString, but returns a Go template as it is if the template needs another parameter.
func (r *renderer) renderIfComplete(leaf, set *yamltree.Node) (*yamltree.Node, *failure) {
	rendered, err := r.renderWith(r.strict, leaf, set)
	if err != nil && missingKey.MatchString(err.Error()) {
		return leaf, nil
	}
	return rendered, r.failureIn(leaf, err)
}

// failureIn returns the failure for an error of a leaf's template, or nil if there is no error.
func (r *renderer) failureIn(leaf *yamltree.Node, err error) *failure {
	if err == nil {
		return nil
	}
	at := cmp.Or(r.set.Unit.View.LineIn(leaf, gotemplate.LineOf(err)), r.set.At())
	return &failure{at: at, cause: gotemplate.Describe(err)}
}

func (r *renderer) renderWith(engine *gotemplate.Engine, leaf, set *yamltree.Node) (*yamltree.Node, error) {
	if leaf.Kind != yamltree.String || !strings.Contains(leaf.Value, "{{") {
		return leaf, nil
	}
	value, err := r.run(engine, leaf.Value, set)
	if err != nil {
		return nil, err
	}
	template, own := splitMarked(leaf)
	if origin.Unmarked(template) != leaf.Value {
		// An earlier template has made this one, and its traced run has not explained it.
		own = origin.Markers(template) + own
		template = leaf.Value
	}
	var traced string
	if r.isGo {
		traced, err = engine.RunTraced(template, set)
	} else {
		traced, err = r.substitute(template, set, gotemplate.MarkedInput)
	}
	if err != nil {
		traced = value // If the markers break the run, the value leads to no pin.
	}
	rendered := yamltree.NewString(value)
	switch {
	case origin.TracedYAML(leaf) != "" || strings.Contains(value, "\n"):
		rendered.Marked = origin.MarkExpandedYAML(traced, own)
	case origin.Unmarked(traced) == value:
		rendered.Marked = traced + own
	default:
		rendered.Marked = value + origin.Markers(traced) + own
	}
	return rendered, nil
}

// splitMarked returns a string's text with the markers inside it, and the markers of the string as a whole.
func splitMarked(leaf *yamltree.Node) (inner, own string) {
	inner = origin.TracedYAML(leaf)
	if inner != "" {
		return inner, origin.Markers(leaf.Marked[len(inner):])
	}
	own = origin.LastSiteMarkers(leaf.Marked)
	return cmp.Or(strings.TrimSuffix(leaf.Marked, own), leaf.Value), own
}

// run is the real run of a text.
func (r *renderer) run(engine *gotemplate.Engine, text string, set *yamltree.Node) (string, error) {
	switch {
	case !strings.Contains(text, "{{"):
		return text, nil
	case r.isGo:
		return engine.Run(text, set)
	default:
		return r.substitute(text, set, func(leaf *yamltree.Node) string { return leaf.Value })
	}
}

var (
	actionOnOneLine = regexp.MustCompile(`\{\{.*\}\}`)
	errUnclosed     = errors.New("a {{ has no }} after it")
)

// substitute replaces each {{name}} with the parameter of that name. Any other action stays as it is.
func (r *renderer) substitute(text string, set *yamltree.Node, textOf func(*yamltree.Node) string) (string, error) {
	if !actionOnOneLine.MatchString(text) {
		return text, nil
	}
	var output strings.Builder
	for {
		before, rest, hasAction := strings.Cut(text, "{{")
		output.WriteString(before)
		if !hasAction {
			return output.String(), r.engine.Charge(len(before))
		}
		name, after, isClosed := strings.Cut(rest, "}}")
		if !isClosed {
			return "", errUnclosed
		}
		replacement := "{{" + name + "}}"
		if value := set.Field(strings.TrimSpace(name)); value != nil && value.Kind == yamltree.String {
			replacement = textOf(value)
		}
		if err := r.engine.Charge(len(before) + len(replacement)); err != nil {
			return "", err
		}
		output.WriteString(replacement)
		text = after
	}
}

// parseYAML parses the YAML in a string, and keeps the markers. An error continues a sentence about the string.
func parseYAML(text *yamltree.Node) (*yamltree.Node, error) {
	if err := yamldoc.CheckText(text.Value); err != nil {
		return nil, errors.New("gives invalid YAML: " + err.Message)
	}
	parsed, err := yamltree.FromYAML([]byte(text.Value))
	if err != nil {
		return nil, errors.New("gives YAML that Argo CD cannot read")
	}
	inner, own := splitMarked(text)
	traced, err := yamltree.FromYAML([]byte(inner))
	if err != nil {
		gotemplate.CopyMarkers("", parsed, nil, origin.Flags(inner)+own)
		return parsed, nil
	}
	gotemplate.CopyMarkers("", parsed, traced.MapKeys(origin.Unmarked), own)
	return parsed, nil
}
