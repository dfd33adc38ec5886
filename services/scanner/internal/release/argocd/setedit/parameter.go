package setedit

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/draft"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// rewritesOfLiteral returns the rewrites that replace a version in the template by a new parameter. They set it in each
// element or file if that tells the Applications apart, and otherwise in a generator's values, with an override.
func (e *editor) rewritesOfLiteral() []release.Rewrite {
	name := e.freeName()
	version := e.Span.GetValue()
	var inEach, inValues []release.Rewrite
	for _, source := range e.own().sources() {
		if steps := e.defineEverywhere(source, parameter{name}); steps != nil {
			inEach = append(inEach, newRewrite(slices.Insert(steps, 0, e.replacePin(e.reference(name)))...))
		}
		at := parameter{"values", name}
		steps := e.defineEverywhere(source, at)
		if steps == nil {
			continue
		}
		reference := e.replacePin(e.reference(at...))
		if source.kind == "list" {
			inValues = append(inValues, newRewrite(slices.Insert(steps, 0, reference)...))
			continue
		}
		if override := e.overrideByKind(source, at, version); override != nil {
			inValues = append(inValues, newRewrite(slices.Concat([]step{reference}, steps, override)...))
		}
		if e.isGo {
			reference = e.replacePin("{{ " + digExpression(name, e.quoteInAction(e.Span)) + " }}")
			at = parameter{name}
		}
		if override := e.overrideByList(at, version); override != nil {
			inValues = append(inValues, newRewrite(slices.Concat([]step{reference}, steps, override)...))
		}
	}
	rewrites := slices.Concat(inEach, inValues)
	for i := range rewrites {
		rewrites[i].MovesAll = true
	}
	return rewrites
}

// freeName returns a name that no Application has among its parameters.
func (e *editor) freeName() string {
	name := e.Name
	isTaken := func(o *gitops.Object) bool { return e.lookUp(o, name) != nil || e.lookUp(o, "values", name) != nil }
	for number := 2; slices.ContainsFunc(e.applications, isTaken); number++ {
		name = e.Name + strconv.Itoa(number)
	}
	return name
}

// reference returns the action that writes a parameter, with spaces if the manifest's first action has them.
func (e *editor) reference(at ...string) string {
	name := strings.Join(at, ".")
	if e.isGo {
		name = "." + name
	}
	if _, action, _ := strings.Cut(string(e.Site.File().Content), "{{"); strings.HasPrefix(action, " ") {
		return "{{ " + name + " }}"
	}
	return "{{" + name + "}}"
}

// digExpression gives a top-level parameter if there is one, and otherwise the generator's value of the same name.
func digExpression(name, quote string) string {
	return fmt.Sprintf("dig %s%s%s .values.%s .", quote, name, quote, name)
}

// quoteInAction returns the quote for a string in an action at a span, which may be inside YAML's double quotes.
func (e *editor) quoteInAction(span *pawlv1.Span) string {
	before := e.snapshot.Lookup(span.GetLocation().GetFile()).Content[:span.GetOffset()]
	line := string(before[strings.LastIndexByte(string(before), '\n')+1:])
	if strings.Count(line, `"`)%2 == 1 {
		return "`"
	}
	return `"`
}

// replacePin returns the step that writes an action in the pin's place. It must come first, as it goes by an offset.
func (e *editor) replacePin(action string) step {
	whole, err := e.Site.Span()
	if err == nil && whole.GetBare() && whole.GetText() == e.Span.GetText() {
		action = "'" + action + "'"
	}
	return replace(e.Span, action)
}

func replace(span *pawlv1.Span, text string) step {
	return func(d *draft.Draft) error {
		d.Apply([]*pawlv1.Edit{{Span: span, Value: text, Verbatim: true}})
		return nil
	}
}

// defineEverywhere returns the steps that give every Application a new parameter with the present version, or nil. The
// leaving Applications get it from source, and each other top-level generator uses the first source that can have it.
func (e *editor) defineEverywhere(source *generator, at parameter) []step {
	var steps []step
	for index, top := range e.generators {
		candidates := top.sources()
		if top == e.own() {
			candidates = []*generator{source}
		}
		var defined []step
		for _, candidate := range candidates {
			if defined == nil {
				defined = e.define(index, candidate, at)
			}
		}
		if defined == nil {
			return nil
		}
		steps = append(steps, defined...)
	}
	return steps
}

// define returns the steps that set a parameter in all that a terminal of a top-level generator gives, or nil.
func (e *editor) define(index int, g *generator, at parameter) []step {
	version := e.Span.GetValue()
	made := slices.DeleteFunc(slices.Clone(e.applications), func(o *gitops.Object) bool {
		return o.Details.GeneratorIndex != index
	})
	switch {
	case g.kind == "list":
		if yamldoc.Get(g.spec, "elementsYaml") != nil || !e.mayHaveInElement(e.generators[index], at) {
			return nil
		}
		var edits []*pawlv1.ValueEdit
		for i := range items(g.spec, "elements") {
			edits = append(edits, setText(g.at("elements").Join(valueedit.Index(i)).Join(keyPath(at...)...), version))
		}
		return []step{e.inManifest(edits...)}
	case at.isInValues() && g.kind != "":
		hasValues := func(o *gitops.Object) bool { return e.lookUp(o, "values") != nil }
		if e.isGo && yamldoc.Get(g.spec, "values") == nil && slices.ContainsFunc(made, hasValues) {
			return nil // The generator's values would replace those, or would be a map of another type.
		}
		return []step{e.inManifest(setText(g.at(at...), version))}
	case g.readsFiles():
		return e.setInFiles(g, made, at, version)
	default:
		return nil
	}
}

// mayHaveInElement reports whether a list's element or a file below a top-level generator may set a parameter. With
// goTemplate, a generator's values are a map of strings, and Argo CD cannot merge an element's map into that.
func (e *editor) mayHaveInElement(top *generator, at parameter) bool {
	hasValues := func(g *generator) bool { return yamldoc.Get(g.spec, "values") != nil }
	return !e.isGo || at[0] != "values" || !slices.ContainsFunc(top.terminals(), hasValues)
}

// pathParameter returns the keys of a git generator's parameter "path".
func pathParameter(g *generator) []string {
	if prefix := yamldoc.Text(g.spec, "pathParamPrefix"); prefix != "" {
		return []string{prefix, "path"}
	}
	return []string{"path"}
}

// folderOf returns the folder from which a git generator has made an Application's parameters, or "".
func (e *editor) folderOf(g *generator, o *gitops.Object) string {
	if e.isGo {
		return e.lookUp(o, pathParameter(g)...).Text("path")
	}
	return e.lookUp(o, pathParameter(g)...).Text()
}

// fileOf returns the file from which a git generator has read an Application's parameters.
func (e *editor) fileOf(g *generator, o *gitops.Object) string {
	return path.Join(e.folderOf(g, o), e.lookUp(o, append(pathParameter(g), "filename")...).Text())
}

// setInFiles returns the steps that set a parameter in the files of some Applications, or nil if one cannot be read.
func (e *editor) setInFiles(g *generator, applications []*gitops.Object, at parameter, version string) []step {
	var steps []step
	for _, name := range lists.Set(lists.Map(applications, func(o *gitops.Object) string { return e.fileOf(g, o) })) {
		file := e.snapshot.Lookup(name)
		if file == nil {
			return nil
		}
		parsed, err := yamldoc.Parse(file.Content)
		if err != nil {
			return nil
		}
		edits := []*pawlv1.ValueEdit{setText(keyPath(at...), version)}
		switch {
		case len(parsed.Documents) == 0:
		case yamldoc.Get(parsed.Documents[0], "apiVersion") != nil && yamldoc.Get(parsed.Documents[0], "kind") != nil:
			return nil // The file is a manifest too, and cannot take a new field.
		case parsed.Documents[0].Kind == yaml.SequenceNode:
			edits = nil
			for i := range parsed.Documents[0].Content {
				edits = append(edits, setText(valueedit.Path{valueedit.Index(i)}.Join(keyPath(at...)...), version))
			}
		}
		steps = append(steps, inFile(name, 0, edits))
	}
	return steps
}
