package appset

import (
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

const (
	// maxSets limits the sets of parameters that one generator gives.
	maxSets = 10_000
	// setWork is what one set of parameters counts as, towards the limit on work.
	setWork = 512
)

// parameters is one set of values for the template. Without goTemplate, its keys are flat, as "values.version".
type parameters struct {
	node *yamltree.Node
	// inputs has the index, among the expansion's inputs, of each cluster's Secret that has gone into the set.
	inputs []int
	// doubt is why Argo CD may have other values. It is usually nil.
	doubt *pawlv1.Problem
	// revision is that of the gitops.Artifact that the set was read from.
	revision string
}

var (
	// readableKinds are the generators that Pawl works out.
	readableKinds = []string{"list", "clusters", "git", "matrix", "merge"}
	// liveKinds says what each of the other generators asks.
	liveKinds = map[string]string{
		"scmProvider":             "a forge for its repositories",
		"pullRequest":             "a forge for its pull requests",
		"clusterDecisionResource": "the cluster for a resource's status",
		"plugin":                  "a plugin's server",
	}
)

// kindsIn returns the kinds of generator that an item of a generators list has. There is usually one.
func kindsIn(generator *yamltree.Node) []string {
	return slices.DeleteFunc(generator.Keys(), func(key string) bool {
		return generator.Get(key) == nil || (liveKinds[key] == "" && !slices.Contains(readableKinds, key))
	})
}

// generateKind returns the parameters of a generator, before its selector. depth counts the generators around it.
func (r *run) generateKind(kind string, generator *yamltree.Node, depth int) (sets []parameters, failed *failure) {
	spec := generator.Get(kind)
	if asks := liveKinds[kind]; asks != "" {
		r.noteUnseen(spec, "has a %s generator, which asks %s, so the Applications from it are not seen", kind, asks)
		return nil, nil
	}
	const maxDepth = 1
	switch {
	case !isMap(spec):
		failed = r.failAt(spec, "a %s generator must be a mapping", kind)
	case kind == "list":
		sets, failed = r.generateList(spec)
	case kind == "clusters":
		sets, failed = r.generateClusters(spec)
	case kind == "git":
		sets, failed = r.generateGit(spec)
	case depth > maxDepth:
		failed = r.failAt(spec, "matrix and merge generators can be nested only once")
	case kind == "matrix":
		sets, failed = r.generateMatrix(spec, depth)
	default:
		sets, failed = r.generateMerge(spec, depth)
	}
	if failed == nil {
		failed = r.checkCount(spec, len(sets))
	}
	if failed == nil {
		failed = r.renderer.charge(spec, len(sets)*setWork)
	}
	if failed != nil {
		return nil, failed
	}
	return sets, nil
}

func (r *run) checkCount(spec *yamltree.Node, count int) *failure {
	if count > maxSets {
		return r.failAt(spec, "a generator is above the limit of %d sets of parameters", maxSets)
	}
	return nil
}

// generateChild returns the parameters of one of the generators of a matrix or a merge.
func (r *run) generateChild(generator *yamltree.Node, depth int) ([]parameters, *failure) {
	kinds := kindsIn(generator)
	if len(kinds) != 1 {
		return nil, r.failAt(generator, "each item of generators must have one generator that Argo CD knows")
	}
	sets, failed := r.generateKind(kinds[0], generator, depth+1)
	if failed != nil {
		return nil, failed
	}
	return r.keepSelected(generator.Get("selector"), sets)
}

// generateList returns the elements of a list generator, and then those of its elementsYaml.
func (r *run) generateList(spec *yamltree.Node) ([]parameters, *failure) {
	var sets []parameters
	for _, element := range spec.List("elements") {
		if !isMap(element) {
			return nil, r.failAt(element, "each of a list's elements must be a mapping")
		}
		if !r.renderer.isGo {
			if failed := r.checkFlatElement(element); failed != nil {
				return nil, failed
			}
			element = flattened(element)
		}
		sets = append(sets, parameters{node: element})
	}
	more, failed := r.readElementsYAML(spec.Get("elementsYaml"))
	sets = append(sets, more...)
	if len(sets) == 0 {
		r.noteEmpty(spec, "its list has no elements")
	}
	return sets, failed
}

// checkFlatElement accepts only strings, and a mapping of strings under the key "values".
func (r *run) checkFlatElement(element *yamltree.Node) *failure {
	const format = "without goTemplate, %s in a list's element must be a string; put it in quotes"
	for _, key := range element.Keys() {
		value := element.Fields[key]
		switch {
		case key != "values" && value.Kind != yamltree.String:
			return r.failAt(value, format, key)
		case key == "values" && !isMap(value):
			return r.failAt(value, "without goTemplate, values in a list's element must be a mapping")
		}
		for _, name := range value.Keys() {
			if value.Fields[name].Kind != yamltree.String {
				return r.failAt(value.Fields[name], format, "values."+name)
			}
		}
	}
	return nil
}

func (r *run) readElementsYAML(text *yamltree.Node) ([]parameters, *failure) {
	if text == nil {
		return nil, nil
	}
	elements, err := parseYAML(text)
	switch {
	case err == nil && elements.Kind == yamltree.Null:
		return nil, nil
	case (err != nil || elements.IsLeaf()) && gitops.IsUnknown(text):
		r.noteUnseen(text, "takes a list's elements from a value that is not in git, so its Applications are not seen")
		return nil, nil
	case err != nil:
		return nil, r.failAt(text, "elementsYaml %v", err)
	case !isListOfMaps(elements):
		return nil, r.failAt(text, "elementsYaml must be a list of mappings")
	}
	var sets []parameters
	for _, element := range elements.Items {
		sets = append(sets, parameters{node: element})
	}
	return sets, nil
}

func isListOfMaps(node *yamltree.Node) bool {
	isOther := func(item *yamltree.Node) bool { return !isMap(item) }
	return node.Kind == yamltree.List && !slices.ContainsFunc(node.Items, isOther)
}

// withValues returns a set with a generator's values, each of which is a template of the set's other parameters.
func (r *run) withValues(set parameters, values *yamltree.Node) (parameters, *failure) {
	if len(values.Keys()) == 0 {
		return set, nil
	}
	rendered := yamltree.NewMap()
	for _, key := range values.Keys() {
		value := values.Fields[key]
		if value.Kind == yamltree.Null {
			continue // The API server removes it.
		}
		if value.Kind != yamltree.String {
			return set, r.failAt(value, "values.%s of a generator must be a string; put it in quotes", key)
		}
		var failed *failure
		rendered.Fields[key], failed = r.renderer.renderString(value, set.node)
		if failed != nil {
			return set, failed
		}
	}
	r.noteTestedUnknown(&set)
	r.renderer.stringMaps[rendered] = true
	set.node = withFields(set.node, r.inDialect(fields{"values": rendered}))
	return set, nil
}

// inDialect returns parameters as they are with goTemplate, and with flat keys without it.
func (r *run) inDialect(nested fields) fields {
	if r.renderer.isGo {
		return newMap(nested).Fields
	}
	return flattened(newMap(nested)).Fields
}

// noteTestedUnknown puts a set in doubt if the templates that have just run have compared an unknown value.
func (r *run) noteTestedUnknown(set *parameters) {
	if r.renderer.takeTestedUnknown() && set.doubt == nil {
		set.doubt = r.warn(nil, "has a condition on a value that comes from a Secret or is not in git")
	}
}
