package validate_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/validate"
)

// The mutations know nothing of Kubernetes or of the validator's rules. They only walk JSON.

// node is one place in an object, with the means to change it.
type node struct {
	// path has [] in the place of each index.
	path    string
	content any
	set     func(content any)
	remove  func()
}

func nodesOf(path string, content any, set func(any)) []node {
	var nodes []node
	switch parent := content.(type) {
	case validate.Object:
		for _, key := range slices.Sorted(maps.Keys(parent)) {
			child := node{
				path:    path + "." + key,
				content: parent[key],
				set:     func(content any) { parent[key] = content },
				remove:  func() { delete(parent, key) },
			}
			nodes = append(append(nodes, child), nodesOf(child.path, child.content, child.set)...)
		}
	case []any:
		for i := range parent {
			child := node{
				path:    path + "[]",
				content: parent[i],
				set:     func(content any) { parent[i] = content },
				remove:  func() { set(slices.Delete(slices.Clone(parent), i, i+1)) },
			}
			nodes = append(append(nodes, child), nodesOf(child.path, child.content, child.set)...)
		}
	}
	return nodes
}

// mutator makes random changes to objects.
type mutator struct {
	random *rand.Rand
	// donors has the nodes of all objects by the last key of their paths, as a source of plausible contents.
	donors map[string][]node
}

func newMutator(seed uint64, objects []validate.Object) *mutator {
	m := &mutator{random: rand.New(rand.NewPCG(seed, 0)), donors: map[string][]node{}} //nolint:gosec // It is seeded.
	for _, object := range objects {
		for _, n := range nodesOf("", object, nil) {
			m.donors[lastKey(n.path)] = append(m.donors[lastKey(n.path)], n)
		}
	}
	return m
}

func lastKey(path string) string {
	return path[strings.LastIndex(path, ".")+1:]
}

// donorFor returns a node with the same last key as target, or else target itself.
func (m *mutator) donorFor(target node) node {
	donors := m.donors[lastKey(target.path)]
	if len(donors) == 0 {
		return target
	}
	return pick(m, donors...)
}

func pick[T any](m *mutator, choices ...T) T {
	return choices[m.random.IntN(len(choices))]
}

// mutate returns a changed copy of an object, and says what has changed. An update must keep the object's name.
func (m *mutator) mutate(original validate.Object, keepsName bool) (validate.Object, string) {
	for {
		object := runtime.DeepCopyJSON(original)
		nodes := slices.DeleteFunc(nodesOf("", object, nil), func(n node) bool {
			isIdentity := n.path == ".apiVersion" || n.path == ".kind" || n.path == ".metadata"
			return isIdentity || (keepsName && n.path == ".metadata.name")
		})
		if len(nodes) == 0 {
			return object, "nothing is left to change"
		}
		target := pick(m, nodes...)
		description := pick(m,
			m.remove, m.retype, m.empty, m.badName, m.outOfRange, m.duplicate, m.unknownField, m.swap, m.vary, m.graft,
		)(target, nodes)
		if description != "" && asJSON(object) != asJSON(original) {
			return object, target.path + ": " + description
		}
	}
}

func asJSON(content any) string {
	encoded, _ := json.Marshal(content) // It was decoded from JSON.
	return string(encoded)
}

func replace(target node, content any) string {
	target.set(runtime.DeepCopyJSONValue(content))
	return fmt.Sprintf("%.60s becomes %.100s", asJSON(target.content), asJSON(content))
}

// Each mutation returns "" if it does not apply to the node.

func (m *mutator) remove(target node, _ []node) string {
	target.remove()
	return "removed"
}

func (m *mutator) retype(target node, _ []node) string {
	return replace(target, pick[any](m,
		true, 7.0, 1.5, "text", asJSON(target.content), []any{target.content}, validate.Object{"name": "x"}))
}

func (m *mutator) empty(target node, _ []node) string {
	var empty any
	switch target.content.(type) {
	case string:
		empty = ""
	case float64:
		empty = 0.0
	case []any:
		empty = []any{}
	case validate.Object:
		empty = validate.Object{}
	}
	return replace(target, pick(m, nil, empty))
}

// badName spoils a string, or one of a map's keys.
func (m *mutator) badName(target node, _ []node) string {
	spoil := func(text string) string {
		return pick(m, "Bad_Name", "-"+text, text+"-", text+" x", text+"+1", "a/b/c", "../"+text, "9"+text, text+".x",
			strings.ToUpper(text), strings.Repeat("a", 20), strings.Repeat("a", 64), strings.Repeat("a", 254))
	}
	switch content := target.content.(type) {
	case string:
		return replace(target, spoil(content))
	case validate.Object:
		key := pick(m, append(slices.Sorted(maps.Keys(content)), "")...)
		if key == "" {
			return ""
		}
		moved := content[key]
		spoiled := spoil(key)
		delete(content, key)
		content[spoiled] = moved
		return fmt.Sprintf("the key %s becomes %.40s", key, spoiled)
	}
	return ""
}

func (m *mutator) outOfRange(target node, _ []node) string {
	switch content := target.content.(type) {
	case float64:
		return replace(target, pick(m, -1, -content, 101, 70000, 2e9, 3e9))
	case string:
		if content != "" && content[0] >= '0' && content[0] <= '9' {
			return replace(target, pick(m, "-"+content, "9999"+content, "0"))
		}
	}
	return ""
}

func (m *mutator) duplicate(target node, _ []node) string {
	items, _ := target.content.([]any)
	if len(items) == 0 {
		return ""
	}
	repeated := runtime.DeepCopyJSONValue(pick(m, items...))
	target.set(append(slices.Clone(items), repeated))
	return fmt.Sprintf("repeats %.100s", asJSON(repeated))
}

// unknownField adds a new field to a map, or a field from elsewhere in the object, as wrong indentation does.
func (m *mutator) unknownField(target node, nodes []node) string {
	fields, isMap := target.content.(validate.Object)
	other := pick(m, pick(m, nodes...), node{path: "surprise", content: "x"})
	key := lastKey(other.path)
	if !isMap || strings.HasSuffix(key, "]") {
		return ""
	}
	fields[key] = runtime.DeepCopyJSONValue(other.content)
	return fmt.Sprintf("gets %s: %.100s", key, asJSON(fields[key]))
}

// swap exchanges two scalars of one type.
func (m *mutator) swap(target node, nodes []node) string {
	other := pick(m, nodes...)
	switch target.content.(type) {
	case string, float64:
		if fmt.Sprintf("%T", other.content) == fmt.Sprintf("%T", target.content) {
			other.set(target.content)
			return replace(target, other.content) + ", swapped with " + other.path
		}
	}
	return ""
}

// vary gives a node a content that is likely to be valid, such as another object has under the same key.
func (m *mutator) vary(target node, _ []node) string {
	switch content := target.content.(type) {
	case bool:
		return replace(target, !content)
	case float64:
		return replace(target, pick(m, content+1, content*2))
	}
	return replace(target, m.donorFor(target).content)
}

// graft copies a field into a map from a map that another object has at the same path.
func (m *mutator) graft(target node, _ []node) string {
	fields, isMap := target.content.(validate.Object)
	donor := m.donorFor(target)
	offered, _ := donor.content.(validate.Object)
	if !isMap || len(offered) == 0 || donor.path != target.path {
		return ""
	}
	key := pick(m, slices.Sorted(maps.Keys(offered))...)
	fields[key] = runtime.DeepCopyJSONValue(offered[key])
	return fmt.Sprintf("gets %s: %.100s", key, asJSON(offered[key]))
}
