package validate

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// definitionChanges returns the changes to a CustomResourceDefinition's immutable fields. It reads just those fields,
// because a definition may be megabytes long. Package crd has the other rules.
func definitionChanges(before, after Object) []Problem {
	found := &report{isUpdate: true}
	for _, keys := range [][]string{{"spec", "scope"}, {"spec", "names", "kind"}} {
		from, _, _ := unstructured.NestedString(before, keys...)
		to, _, _ := unstructured.NestedString(after, keys...)
		found.root().child(keys[0], keys[1:]...).keep(from, to)
	}
	return found.problems
}
