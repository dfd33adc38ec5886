// Package setedit proposes the edits of an ApplicationSet that give some of its Applications a version of their own.
//
// A version that is written in the template first becomes a parameter (parameter.go). A parameter that several
// Applications share is then overridden for those that are leaving (override.go). Nothing here is proved: package split
// builds each proposal.
package setedit

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/internal/yamldoc/valuetext"
	"github.com/pawl-dev/pawl/services/scanner/internal/draft"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/overlay"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// Splitter implements release.Splitter for ApplicationSets.
type Splitter struct{}

// step is a part of a rewrite.
type step func(*draft.Draft) error

// editor proposes the edits for one request.
type editor struct {
	release.SplitRequest
	set      *gitops.Object
	snapshot *origin.Snapshot
	isGo     bool
	// file and document locate the ApplicationSet's manifest, and generators are as that has them.
	file       string
	document   int
	generators []*generator
	// applications are all that the ApplicationSet makes.
	applications []*gitops.Object
}

// Rewrites implements release.Splitter.
func (Splitter) Rewrites(request release.SplitRequest) ([]release.Rewrite, error) {
	e, err := newEditor(request)
	if err != nil {
		return nil, err
	}
	var rewrites []release.Rewrite
	switch at := e.parameterWithPin(); {
	case at != nil:
		rewrites = e.rewritesOfParameter(at)
	case !e.hasPin(e.set.Node):
		return nil, nil // The pin is in something that the Applications read, such as a values file.
	case e.isPinInAction():
		for _, at := range e.parametersInAction() {
			rewrites = append(rewrites, e.rewritesOfParameter(at)...)
		}
	default:
		rewrites = e.rewritesOfLiteral()
	}
	if len(rewrites) == 0 {
		return nil, e.refusal("has no generator in which Pawl can tell its Applications apart")
	}
	return rewrites, nil
}

func newEditor(request release.SplitRequest) (*editor, error) {
	set := request.Leaving[0].Generator
	e := &editor{SplitRequest: request, set: set, snapshot: set.Unit.View.Snapshot, file: set.At().GetFile()}
	e.isGo = set.Spec("goTemplate").IsTrue()
	definition, document := overlay.Definition(set)
	e.document = document
	e.generators = generatorsIn(yamldoc.Get(definition, "spec"), keyPath("spec"), nil)
	switch {
	case !release.IsOnlyTemplate(set):
		return nil, e.refusal("may make Applications that Pawl cannot see, and an edit would reach those too")
	case definition == nil:
		return nil, e.refusal("is itself made by a template, which Pawl does not restructure")
	case len(e.generators) != len(set.Spec().List("generators")):
		return nil, e.refusal("gets its generators from a patch, which Pawl does not restructure")
	}
	for _, o := range set.Unit.Objects() {
		if o.Generator != nil && o.Generator.ID == set.ID {
			e.applications = append(e.applications, o)
		}
	}
	// Each top-level generator needs an edit of its own.
	e.Leaving = slices.DeleteFunc(slices.Clone(e.Leaving), func(o *gitops.Object) bool { return !e.isBeside(o) })
	return e, nil
}

func (e *editor) refusal(why string) error {
	return fmt.Errorf("%s %s; make the version a parameter, and set that for each wave", e.set.ID, why)
}

// own returns the top-level generator of the leaving Applications.
func (e *editor) own() *generator { return e.generators[e.Leaving[0].Details.GeneratorIndex] }

// isBeside reports whether an Application comes from the same top-level generator as the leaving ones.
func (e *editor) isBeside(o *gitops.Object) bool {
	return o.Details.GeneratorIndex == e.Leaving[0].Details.GeneratorIndex
}

// besides returns the Applications of the leaving ones' top-level generator, including those.
func (e *editor) besides() []*gitops.Object {
	return slices.DeleteFunc(slices.Clone(e.applications), func(o *gitops.Object) bool { return !e.isBeside(o) })
}

func (e *editor) isLeaving(o *gitops.Object) bool {
	return slices.ContainsFunc(e.Leaving, func(leaving *gitops.Object) bool { return leaving.Node == o.Node })
}

func (e *editor) hasPin(n *yamltree.Node) bool {
	for _, leaf := range n.Leaves() {
		isPin := func(piece origin.Piece) bool { return piece.Site == e.Site }
		if slices.ContainsFunc(e.snapshot.Pieces(leaf.Marked), isPin) {
			return true
		}
	}
	return false
}

// parameter is the keys that lead to a parameter. Without goTemplate, only "values" has keys below it.
type parameter []string

func (p parameter) isInValues() bool { return len(p) == 2 && p[0] == "values" }

// parameterWithPin returns the parameter whose whole value is written at the pin's site, or nil.
func (e *editor) parameterWithPin() parameter {
	for at, leaf := range e.Leaving[0].Details.Parameters.Leaves() {
		hasIndex := slices.ContainsFunc(at, func(step yamltree.Step) bool { return step.Index >= 0 })
		if hasIndex || leaf.Value != e.Site.Value || !e.hasPin(leaf) {
			continue
		}
		if name, isInValues := strings.CutPrefix(at[0].Key, "values."); isInValues && !e.isGo {
			return parameter{"values", name}
		}
		return at.Keys()
	}
	return nil
}

// lookUp returns a parameter of an Application, or nil.
func (e *editor) lookUp(o *gitops.Object, at ...string) *yamltree.Node {
	if e.isGo {
		return o.Details.Parameters.Get(at...)
	}
	return o.Details.Parameters.Get(strings.Join(at, "."))
}

// actionAroundPin returns the text of an action before and after the pin. before is "" outside an action.
func (e *editor) actionAroundPin() (before, after string) {
	content := string(e.Site.File().Content)
	before = content[:e.Span.GetOffset()]
	start := strings.LastIndex(before, "{{")
	if start < 0 || strings.Contains(before[start:], "}}") {
		return "", ""
	}
	after, _, _ = strings.Cut(content[e.Span.GetOffset():], "}}")
	return before[start:], after
}

func (e *editor) isPinInAction() bool {
	before, _ := e.actionAroundPin()
	return before != ""
}

var (
	fieldReference = regexp.MustCompile(`[\s({]\.([A-Za-z_][\w.]*)`)
	keyReference   = regexp.MustCompile(`\b(?:dig|index \.) +"(\w+)"`)
)

// parametersInAction returns the parameters of which the pin may be the default, as in {{ default "1.2.3" .version }}.
func (e *editor) parametersInAction() []parameter {
	before, after := e.actionAroundPin()
	action := before + after
	references := slices.Concat(
		fieldReference.FindAllStringSubmatch(action, -1), keyReference.FindAllStringSubmatch(action, -1))
	return lists.Map(references, func(found []string) parameter { return strings.Split(found[1], ".") })
}

// generator is an item of a generators list, as the manifest has it.
type generator struct {
	// kind is the item's key, such as "list", and spec is the value of that key.
	kind string
	spec *yaml.Node
	// item leads from the top of the manifest to the item.
	item     valueedit.Path
	parent   *generator
	children []*generator
}

var generatorKinds = []string{"list", "clusters", "git", "matrix", "merge"}

func generatorsIn(spec *yaml.Node, at valueedit.Path, parent *generator) []*generator {
	var found []*generator
	for i, item := range items(spec, "generators") {
		g := &generator{item: at.Join(valueedit.Key("generators"), valueedit.Index(i)), parent: parent}
		for _, kind := range generatorKinds {
			if own := yamldoc.Get(item, kind); own != nil {
				g.kind = kind
				g.spec = own
			}
		}
		g.children = generatorsIn(g.spec, g.at(), g)
		found = append(found, g)
	}
	return found
}

// at returns the path to the generator's spec, or to something below it.
func (g *generator) at(keys ...string) valueedit.Path {
	return g.item.Join(valueedit.Key(g.kind)).Join(keyPath(keys...)...)
}

// terminals returns the generators below a matrix or a merge, or else the generator itself.
func (g *generator) terminals() []*generator {
	if len(g.children) == 0 {
		return []*generator{g}
	}
	return slices.Concat(lists.Map(g.children, (*generator).terminals)...)
}

// sources returns the terminals that go into every set of parameters, so not those with which a merge overrides.
func (g *generator) sources() []*generator {
	switch {
	case len(g.children) == 0:
		return []*generator{g}
	case g.kind == "merge":
		return g.children[0].sources()
	default:
		return slices.Concat(lists.Map(g.children, (*generator).sources)...)
	}
}

func (g *generator) readsFiles() bool {
	return g.kind == "git" && len(items(g.spec, "directories")) == 0
}

func items(mapping *yaml.Node, key string) []*yaml.Node {
	if list := yamldoc.Get(mapping, key); list != nil && list.Kind == yaml.SequenceNode {
		return list.Content
	}
	return nil
}

func keyPath(keys ...string) valueedit.Path { return lists.Map(keys, valueedit.Key) }

// setText returns the edit that writes a string at a path.
func setText(at valueedit.Path, version string) *pawlv1.ValueEdit {
	return valueedit.Set(at, yamltree.NewString(version).JSON())
}

// inManifest returns the step that makes some edits of the ApplicationSet's manifest.
func (e *editor) inManifest(edits ...*pawlv1.ValueEdit) step {
	return inFile(e.file, e.document, edits)
}

func inFile(file string, document int, edits []*pawlv1.ValueEdit) step {
	return func(d *draft.Draft) error {
		content, _ := d.Read(file)
		root := valuetext.Address{Document: document}
		made, err := valuetext.Edit(valuetext.Request{File: file, Content: content, Root: root, Edits: edits})
		d.Apply(made)
		return err
	}
}

func newRewrite(steps ...step) release.Rewrite {
	return release.Rewrite{Write: func(d *draft.Draft) error {
		for _, write := range steps {
			if err := write(d); err != nil {
				return err
			}
		}
		return nil
	}}
}
