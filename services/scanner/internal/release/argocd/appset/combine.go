package appset

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// generateMatrix combines each set of the first generator with each set of the second. The second generator is itself
// a template of the first one's parameters.
func (r *run) generateMatrix(spec *yamltree.Node, depth int) ([]parameters, *failure) {
	generators := spec.List("generators")
	if len(generators) != 2 {
		return nil, r.failAt(spec, "a matrix must have two generators, not %d", len(generators))
	}
	firsts, failed := r.generateChild(generators[0], depth)
	if failed != nil {
		return nil, failed
	}
	var sets []parameters
	for _, first := range firsts {
		seconds, failed := r.generateSecond(generators[1], &first, depth)
		if failed == nil {
			failed = r.checkCount(spec, len(sets)+len(seconds))
		}
		if failed != nil {
			return nil, failed
		}
		for _, second := range seconds {
			work := (len(first.node.Fields) + len(second.node.Fields)) * nodeWork
			failed := cmp.Or(r.renderer.charge(spec, work), r.checkNoConflict(first.node, second.node))
			if failed != nil {
				return nil, failed
			}
			sets = append(sets, r.combine(second, first))
		}
	}
	return sets, nil
}

// generateSecond returns the sets that a matrix's second generator gives for one set of the first.
func (r *run) generateSecond(generator *yamltree.Node, first *parameters, depth int) ([]parameters, *failure) {
	if len(first.node.Fields) == 0 {
		return r.generateChild(generator, depth)
	}
	rendered, failed := r.renderGenerator(generator, first.node)
	if failed != nil {
		return nil, failed
	}
	r.noteTestedUnknown(first)
	// Argo CD takes the generator's own selector from before the rendering.
	return r.generateChild(withFields(rendered, fields{"selector": generator.Get("selector")}), depth)
}

// renderGenerator renders an item of a generators list. A value that needs the generator's own parameters is left for
// later.
func (r *run) renderGenerator(generator, set *yamltree.Node) (*yamltree.Node, *failure) {
	selector, failed := r.renderer.renderTree(generator.Get("selector"), set)
	rendered := fields{"selector": selector}
	for _, kind := range kindsIn(generator) {
		if failed != nil {
			break
		}
		rendered[kind] = generator.Get(kind)
		if liveKinds[kind] == "" && isMap(rendered[kind]) {
			rendered[kind], failed = r.renderSpec(rendered[kind], set)
		}
	}
	if len(kindsIn(generator)) == 0 {
		return generator, failed
	}
	return newMap(rendered), failed
}

func (r *run) renderSpec(spec, set *yamltree.Node) (*yamltree.Node, *failure) {
	if len(spec.Fields) == 0 {
		return spec, nil
	}
	plain := withFields(spec, fields{"values": nil, "generators": nil, "template": nil})
	rendered, failed := r.renderer.renderTree(plain, set)
	if failed != nil {
		return nil, failed
	}
	values := yamltree.NewMap()
	for _, key := range spec.Get("values").Keys() {
		values.Fields[key], failed = r.renderer.renderIfComplete(spec.Get("values").Fields[key], set)
		if failed != nil {
			return nil, failed
		}
	}
	children := newList()
	for _, child := range spec.List("generators") {
		child, failed = r.renderGenerator(child, set)
		if failed != nil {
			return nil, failed
		}
		children.Items = append(children.Items, child)
	}
	return withFields(rendered, fields{"values": values, "generators": children}), nil
}

// checkNoConflict fails if, without goTemplate, both generators of a matrix have a key and its values differ.
func (r *run) checkNoConflict(first, second *yamltree.Node) *failure {
	if r.renderer.isGo {
		return nil
	}
	for _, key := range second.Keys() {
		earlier := first.Field(key)
		later := second.Fields[key]
		isUnset := earlier == nil || r.standIns[earlier] || r.standIns[later]
		if isUnset || asString(earlier).Value == asString(later).Value {
			continue
		}
		hint := ""
		if strings.HasPrefix(key, "path") {
			hint = "; give one of them a pathParamPrefix"
		}
		return r.failAt(later, "both generators of a matrix set %s, to different values%s", key, hint)
	}
	return nil
}

// combine returns a set with the parameters of two sets. Those of strong win.
func (r *run) combine(weak, strong parameters) parameters {
	node := r.mergeNodes(weak.node, strong.node)
	if !r.renderer.isGo {
		// Only elementsYaml gives other scalars than strings, and combining turns them into strings.
		for key, value := range node.Fields {
			if value.Kind != yamltree.Map && value.Kind != yamltree.List {
				node.Fields[key] = asString(value)
			}
		}
	}
	inputs := slices.Concat(weak.inputs, strong.inputs)
	slices.Sort(inputs)
	return parameters{
		node:     node,
		inputs:   slices.Compact(inputs),
		doubt:    cmp.Or(weak.doubt, strong.doubt),
		revision: cmp.Or(weak.revision, strong.revision),
	}
}

// mergeNodes merges mappings at every depth, into a new mapping. Any other value of strong replaces that of weak.
func (r *run) mergeNodes(weak, strong *yamltree.Node) *yamltree.Node {
	if weak != nil && r.standIns[strong] {
		return weak
	}
	if !isMap(weak) || !isMap(strong) {
		return strong
	}
	merged := withFields(weak, nil)
	for key, value := range strong.Fields {
		merged.Fields[key] = r.mergeNodes(weak.Fields[key], value)
	}
	if stringMaps := r.renderer.stringMaps; stringMaps[weak] && stringMaps[strong] {
		stringMaps[merged] = true
	}
	return merged
}

// generateMerge returns the sets of the first generator. A later generator's set overrides the set that has the same
// values for the merge keys.
func (r *run) generateMerge(spec *yamltree.Node, depth int) ([]parameters, *failure) {
	generators := spec.List("generators")
	keys := spec.List("mergeKeys")
	if len(generators) < 2 || len(keys) == 0 {
		return nil, r.failAt(spec, "a merge must have mergeKeys and at least two generators")
	}
	sets, _, failed := r.generateByKey(generators[0], keys, depth)
	if failed != nil {
		return nil, failed
	}
	for _, generator := range generators[1:] {
		seenBefore := len(r.unseen)
		overrides, indexByKey, failed := r.generateByKey(generator, keys, depth)
		if failed != nil {
			return nil, failed
		}
		for i, set := range sets {
			if j, isOverridden := indexByKey[mergeKeyOf(set, keys)]; isOverridden {
				sets[i] = r.combine(set, overrides[j])
			}
			if len(r.unseen) > seenBefore {
				// What Pawl does not see may override any parameter.
				sets[i].doubt = cmp.Or(sets[i].doubt, r.unseen[seenBefore])
			}
		}
	}
	return sets, nil
}

// generateByKey returns the sets of one generator of a merge, with the index of each merge key's set.
func (r *run) generateByKey(
	generator *yamltree.Node, keys []*yamltree.Node, depth int,
) ([]parameters, map[string]int, *failure) {
	sets, failed := r.generateChild(generator, depth)
	indexByKey := map[string]int{}
	for i, set := range sets {
		key := mergeKeyOf(set, keys)
		if _, isTaken := indexByKey[key]; isTaken {
			return nil, nil, r.failAt(generator, "a generator of a merge gives two sets of parameters with %s", key)
		}
		indexByKey[key] = i
	}
	return sets, indexByKey, failed
}

// mergeKeyOf returns the values of a set's merge keys. With goTemplate, a key such as "values.name" finds nothing.
func mergeKeyOf(set parameters, keys []*yamltree.Node) string {
	var parts []string
	for _, key := range keys {
		parts = append(parts, key.Value+" "+string(set.node.Field(key.Value).JSON()))
	}
	return strings.Join(parts, " and ")
}
