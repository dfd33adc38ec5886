package appset

import (
	"slices"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// requirement is one condition of a label selector. Unlike Kubernetes's, its values may be any text, such as a URL.
type requirement struct {
	key string
	// values is empty if only the key's presence counts.
	values    []string
	isNegated bool
	node      *yamltree.Node
}

// parseSelector returns the requirements of a selector, which may be nil.
func (r *run) parseSelector(selector *yamltree.Node) ([]requirement, *failure) {
	const notText = "a selector's value must be a string; put it in quotes"
	var all []requirement
	for _, key := range selector.Get("matchLabels").Keys() {
		value := selector.Get("matchLabels").Fields[key]
		if value.Kind != yamltree.String {
			return nil, r.failAt(value, notText)
		}
		all = append(all, requirement{key: key, values: []string{value.Value}, node: value})
	}
	for _, expression := range selector.List("matchExpressions") {
		operator := expression.Text("operator")
		parsed := requirement{
			key:       expression.Text("key"),
			isNegated: operator == "NotIn" || operator == "DoesNotExist",
			node:      expression,
		}
		for _, value := range expression.List("values") {
			if value.Kind != yamltree.String {
				return nil, r.failAt(value, notText)
			}
			parsed.values = append(parsed.values, value.Value)
		}
		valid := []string{"In", "NotIn"}
		if len(parsed.values) == 0 {
			valid = []string{"Exists", "DoesNotExist"}
		}
		if !slices.Contains(valid, operator) {
			const cause = "a selector's operator must be In or NotIn with values, or Exists or DoesNotExist without"
			return nil, r.failAt(expression, cause)
		}
		all = append(all, parsed)
	}
	return all, nil
}

// matches reports whether a mapping of strings meets all requirements. It is false if that cannot be known.
func (r *run) matches(requirements []requirement, labels *yamltree.Node) bool {
	var undecided *requirement
	for _, required := range requirements {
		label := labels.Field(required.key)
		if r.standIns[label] {
			label = nil
		}
		isMet := label != nil && (len(required.values) == 0 || slices.Contains(required.values, label.Value))
		switch {
		case label != nil && len(required.values) > 0 && (gitops.IsUnknown(label) || gitops.IsUnknown(required.node)):
			undecided = &required
		case isMet == required.isNegated:
			return false
		}
	}
	if undecided != nil {
		const format = "selects by %s, whose value is not in git, so some of its Applications may not be seen"
		r.noteUnseen(undecided.node, format, undecided.key)
	}
	return undecided == nil
}

// keepSelected returns the sets that a generator's selector matches. The selector may be nil.
func (r *run) keepSelected(selector *yamltree.Node, sets []parameters) ([]parameters, *failure) {
	requirements, failed := r.parseSelector(selector)
	if failed != nil {
		return nil, failed
	}
	if len(requirements) == 0 {
		return sets, nil
	}
	var kept []parameters
	for _, set := range sets {
		flat := flattened(set.node)
		if failed := r.renderer.charge(selector, len(flat.Fields)*nodeWork); failed != nil {
			return nil, failed
		}
		if r.matches(requirements, flat) {
			kept = append(kept, set)
		}
	}
	if len(kept) == 0 {
		r.noteEmpty(selector, "its selector matches none of the generator's parameters")
	}
	return kept, nil
}
