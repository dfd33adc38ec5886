package setedit

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// rewritesOfParameter returns the rewrites that override a parameter for the leaving Applications: in what they have
// to themselves already, then with a generator of the same kind, and then with a list.
func (e *editor) rewritesOfParameter(at parameter) []release.Rewrite {
	version := e.Site.Value
	var proposals [][]step
	for _, g := range slices.Backward(e.own().terminals()) {
		proposals = append(proposals, e.setInOwnInput(g, at, version))
	}
	for _, g := range e.own().sources() {
		if yamldoc.Get(g.spec, at...) != nil || e.isPinInAction() || g.parent.isMerge() {
			proposals = append(proposals, e.overrideByKind(g, at, version))
		}
	}
	if e.mayHaveInElement(e.own(), at) {
		proposals = append(proposals, e.overrideByList(at, version))
	} else if override := e.overrideByList(at[1:], version); override != nil && at.isInValues() {
		if rewritten, isPossible := e.preferTopLevel(at[1]); isPossible {
			proposals = append(proposals, append(rewritten, override...))
		}
	}
	proposals = slices.DeleteFunc(proposals, func(steps []step) bool { return steps == nil })
	return lists.Map(proposals, func(steps []step) release.Rewrite { return newRewrite(steps...) })
}

func (g *generator) isMerge() bool { return g != nil && g.kind == "merge" }

// preferTopLevel returns the steps after which the version's field takes a top-level parameter, if there is one, in
// place of the generator's value of the same name.
func (e *editor) preferTopLevel(name string) (steps []step, isPossible bool) {
	use := e.snapshot.WrittenAt(e.Version)
	if use == nil {
		return nil, false
	}
	if strings.Contains(use.Value, digExpression(name, `"`)) || strings.Contains(use.Value, digExpression(name, "`")) {
		return nil, true
	}
	span, err := use.Span()
	action := regexp.MustCompile(`\{\{ *\.values\.` + regexp.QuoteMeta(name) + ` *\}\}`)
	if err != nil || !action.MatchString(span.GetText()) {
		return nil, false
	}
	rewritten := "{{ " + digExpression(name, e.quoteInAction(span)) + " }}"
	return []step{replace(span, action.ReplaceAllLiteralString(span.GetText(), rewritten))}, true
}

// setInOwnInput returns the steps that set a parameter in the element, the file or the overriding generator that the
// first leaving Application gets from a terminal, or nil. That input must feed no Application that is staying.
func (e *editor) setInOwnInput(g *generator, at parameter, version string) []step {
	first := e.Leaving[0]
	switch {
	case g.kind == "list" && e.mayHaveInElement(e.own(), at):
		for i, element := range items(g.spec, "elements") {
			isFed := func(o *gitops.Object) bool { return e.agreesWith(o, nil, element) }
			if e.feedsOnlyLeaving(isFed) && yamldoc.Get(element, at...) == nil {
				target := g.at("elements").Join(valueedit.Index(i)).Join(keyPath(at...)...)
				return []step{e.inManifest(setText(target, version))}
			}
		}
	case g.kind == "clusters" && at.isInValues() && yamldoc.Get(g.spec, at...) == nil:
		labels := yamldoc.Get(g.spec, "selector", "matchLabels")
		if e.feedsOnlyLeaving(func(o *gitops.Object) bool { return e.agreesWith(o, labelsAt, labels) }) {
			return []step{e.inManifest(setText(g.at(at...), version))}
		}
	case g.readsFiles() && e.mayHaveInElement(e.own(), at):
		if e.feedsOnlyLeaving(func(o *gitops.Object) bool { return e.fileOf(g, o) == e.fileOf(g, first) }) {
			return e.setInFiles(g, e.Leaving[:1], at, version)
		}
	}
	return nil
}

// feedsOnlyLeaving reports whether a test picks the first leaving Application, and none that stays with the pin.
func (e *editor) feedsOnlyLeaving(isFed func(*gitops.Object) bool) bool {
	return isFed(e.Leaving[0]) && !slices.ContainsFunc(e.besides(), func(o *gitops.Object) bool {
		return isFed(o) && !e.isLeaving(o) && (e.hasPin(o.Node) || e.hasPin(o.Details.Parameters))
	})
}

var labelsAt = []string{"metadata", "labels"}

// agreesWith reports whether an Application's parameters have each scalar of a mapping, below a path.
func (e *editor) agreesWith(o *gitops.Object, at []string, mapping *yaml.Node) bool {
	return !slices.ContainsFunc(yamldoc.Entries(mapping), func(entry yamldoc.Entry) bool {
		value := yamldoc.Resolve(entry.Value)
		got := e.lookUp(o, append(slices.Clip(at), entry.Key.Value)...)
		return value.Kind == yaml.ScalarNode && !strings.Contains(value.Value, "{{") && got.Text() != value.Value
	})
}

// overrideByKind returns the steps that merge a terminal with a second generator of its kind, which selects the leaving
// Applications and has the parameter in its values. It returns nil if there is no such generator.
func (e *editor) overrideByKind(g *generator, at parameter, version string) []step {
	if !at.isInValues() {
		return nil
	}
	values := newMap(at[1], yamltree.NewString(version))
	switch {
	case g.kind == "clusters":
		key, value := e.labelOfLeaving()
		if key == "" {
			return nil
		}
		spec := newMap("selector", newMap("matchLabels", newMap(key, yamltree.NewString(value))))
		spec.Fields["values"] = values
		return e.mergeWith(g, []string{"server"}, newMap("clusters", spec))
	case g.kind == "git" && !g.readsFiles():
		spec := newMap("values", values)
		for _, key := range []string{"repoURL", "revision", "pathParamPrefix"} {
			if text := yamldoc.Text(g.spec, key); text != "" {
				spec.Fields[key] = yamltree.NewString(text)
			}
		}
		folders := lists.Set(lists.Map(e.Leaving, func(o *gitops.Object) string { return e.folderOf(g, o) }))
		spec.Fields["directories"] = newList(lists.Map(folders, func(folder string) *yamltree.Node {
			return newMap("path", yamltree.NewString(folder))
		})...)
		key := strings.Join(pathParameter(g), ".")
		if e.isGo {
			key = pathParameter(g)[0]
		}
		return e.mergeWith(g, []string{key}, newMap("git", spec))
	default:
		return nil
	}
}

var stageLabel = regexp.MustCompile(`(?i)(^|[/_.-])(env|environment|stage|tier|ring|wave)$`)

// labelOfLeaving returns a label that selects only leaving clusters, or "". It must be meant to name a stage or the
// cluster, as a label that merely happens to differ would later select the wrong clusters.
func (e *editor) labelOfLeaving() (key, value string) {
	labels := e.labelsOf(e.Leaving[0])
	mostSelected := 0
	for _, candidate := range slices.Sorted(maps.Keys(labels)) {
		isSelected := func(o *gitops.Object) bool { return e.labelsOf(o)[candidate] == labels[candidate] }
		names := []string{e.Wave, e.lookUp(e.Leaving[0], "name").Text()}
		isMeant := stageLabel.MatchString(candidate) || slices.Contains(names, labels[candidate])
		if !isMeant || !e.feedsOnlyLeaving(isSelected) {
			continue
		}
		selected := slices.DeleteFunc(slices.Clone(e.Leaving), func(o *gitops.Object) bool { return !isSelected(o) })
		if len(selected) > mostSelected {
			key = candidate
			mostSelected = len(selected)
		}
	}
	return key, labels[key]
}

// labelsOf returns the known labels of an Application's cluster.
func (e *editor) labelsOf(o *gitops.Object) map[string]string {
	holder := o.Details.Parameters
	prefix := "metadata.labels."
	if e.isGo {
		holder = holder.Get(labelsAt...)
		prefix = ""
	}
	labels := map[string]string{}
	for _, key := range holder.Keys() {
		if name, isLabel := strings.CutPrefix(key, prefix); isLabel && isKnownText(holder.Field(key)) {
			labels[name] = holder.Text(key)
		}
	}
	return labels
}

func isKnownText(n *yamltree.Node) bool {
	return n != nil && n.Kind == yamltree.String && n.Value != "" && !gitops.IsUnknown(n)
}

// overrideByList returns the steps that merge the top-level generator with a list, which has an element for each
// leaving Application. It returns nil if no parameters name those Applications.
func (e *editor) overrideByList(at parameter, version string) []step {
	top := e.own()
	keys := e.mergeKeys()
	var elements []*yamltree.Node
	for _, o := range e.Leaving {
		element := yamltree.NewString(version)
		for _, key := range slices.Backward(at) {
			element = newMap(key, element)
		}
		for _, key := range keys {
			value := o.Details.Parameters.Field(key)
			if !isKnownText(value) {
				return nil
			}
			element.Fields[key] = yamltree.NewString(value.Value)
		}
		elements = append(elements, element)
	}
	if len(keys) == 0 {
		return nil
	}
	if !top.isMerge() {
		return e.wrap(top, keys, newMap("list", newMap("elements", newList(elements...))))
	}
	last := top.children[len(top.children)-1]
	if last.kind != "list" || len(top.children) == 1 {
		return e.appendTo(top, newMap("list", newMap("elements", newList(elements...))))
	}
	var edits []*pawlv1.ValueEdit
	for i, element := range elements {
		end := valueedit.Index(len(items(last.spec, "elements")) + i)
		edits = append(edits, valueedit.Set(last.at("elements").Join(end), element.JSON()))
	}
	return []step{e.inManifest(edits...)}
}

// mergeKeys returns top-level parameters that name one set of the leaving Applications' top-level generator, or nil.
// There is one for each source, so they stay unique when a source gives more.
func (e *editor) mergeKeys() []string {
	if e.own().isMerge() {
		return lists.Map(items(e.own().spec, "mergeKeys"), func(key *yaml.Node) string { return yamldoc.Text(key) })
	}
	var keys []string
	for _, g := range e.own().sources() {
		key := e.keyOf(g)
		if key == "" {
			return nil
		}
		keys = append(keys, key)
	}
	return lists.Set(keys)
}

// keyOf returns a top-level parameter that names one set of a terminal, or "".
func (e *editor) keyOf(g *generator) string {
	var candidates []string
	var sets int
	switch elements := items(g.spec, "elements"); {
	case g.kind == "clusters":
		return "name"
	case len(elements) > 0:
		sets = len(elements)
		candidates = lists.Map(yamldoc.Entries(elements[0]), func(e yamldoc.Entry) string { return e.Key.Value })
	case g.kind == "git":
		sets = len(lists.Set(lists.Map(e.besides(), func(o *gitops.Object) string { return e.fileOf(g, o) })))
		candidates = []string{strings.Join(pathParameter(g), ".")}
		if file := e.snapshot.Lookup(e.fileOf(g, e.Leaving[0])); file != nil {
			content, _ := file.Parameters() // The expansion has reported any problem.
			candidates = append(candidates, content.Keys()...)
		}
	}
	for _, key := range candidates {
		values := lists.Map(e.besides(), func(o *gitops.Object) *yamltree.Node {
			return o.Details.Parameters.Field(key)
		})
		// A version changes, so it cannot name anything.
		isUnfit := func(n *yamltree.Node) bool { return !isKnownText(n) || e.hasPin(n) }
		texts := lists.Set(lists.Map(values, func(n *yamltree.Node) string { return n.Text() }))
		if !slices.ContainsFunc(values, isUnfit) && len(texts) == sets {
			return key
		}
	}
	return ""
}

// mergeWith returns the steps that make one more generator override a terminal. keys are for a new merge.
func (e *editor) mergeWith(g *generator, keys []string, override *yamltree.Node) []step {
	if g.parent.isMerge() {
		return e.appendTo(g.parent, override)
	}
	return e.wrap(g, keys, override)
}

func (e *editor) appendTo(merge *generator, override *yamltree.Node) []step {
	end := merge.at("generators").Join(valueedit.Index(len(merge.children)))
	return []step{e.inManifest(valueedit.Set(end, override.JSON()))}
}

// wrap returns the steps that put a generator into a new merge, with its text as it is.
func (e *editor) wrap(g *generator, keys []string, override *yamltree.Node) []step {
	merge := &generator{kind: "merge", item: g.item, children: []*generator{g}}
	inner := merge.at("generators").Join(valueedit.Index(0), valueedit.Key(g.kind))
	return append([]step{
		e.inManifest(valueedit.Set(merge.at("mergeKeys"), newList(lists.Map(keys, yamltree.NewString)...).JSON())),
		e.inManifest(valueedit.Move(g.at(), inner)),
	}, e.appendTo(merge, override)...)
}

func newMap(key string, value *yamltree.Node) *yamltree.Node {
	return &yamltree.Node{Kind: yamltree.Map, Fields: map[string]*yamltree.Node{key: value}}
}

func newList(nodes ...*yamltree.Node) *yamltree.Node {
	return &yamltree.Node{Kind: yamltree.List, Items: nodes}
}
