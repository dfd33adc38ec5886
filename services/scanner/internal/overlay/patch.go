package overlay

import (
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// Target is the object that a patch changes, as kustomize knows it.
type Target struct {
	APIVersion, Kind, Name string
	// Namespace may be empty if no other object of the build has the same kind and name.
	Namespace string
}

// Patch is a strategic merge patch or a JSON patch for one object.
type Patch struct {
	target  Target
	content *yamltree.Node
}

// MergePatch returns the patch that merges fields into an object's spec. A null removes its field, and does no harm if
// the field is missing.
func MergePatch(target Target, spec *yamltree.Node) Patch {
	content := stringMap(map[string]string{"apiVersion": target.APIVersion, "kind": target.Kind})
	content.Fields["metadata"] = stringMap(map[string]string{"name": target.Name})
	content.Fields["spec"] = spec
	return Patch{target: target, content: content}
}

// Field is a value with the keys that lead to it from the top of an object.
type Field struct {
	Keys  []string
	Value *yamltree.Node
}

// OverwritePatch returns the JSON patch that overwrites whole fields. Unlike a merge patch, it can turn a scalar into a
// map or a list. The parent of each field must exist.
func OverwritePatch(target Target, fields []Field) Patch {
	content := &yamltree.Node{Kind: yamltree.List}
	for _, field := range fields {
		operation := stringMap(map[string]string{"op": "add", "path": Pointer(field.Keys)})
		operation.Fields["value"] = field.Value
		content.Items = append(content.Items, operation)
	}
	return Patch{target: target, content: content}
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

// Pointer returns the path by which a JSON patch names a field.
func Pointer(keys []string) string {
	var pointer strings.Builder
	for _, key := range keys {
		pointer.WriteString("/" + pointerEscaper.Replace(key))
	}
	return pointer.String()
}

func (p Patch) text() (string, error) {
	text, err := yaml.JSONToYAML(p.content.JSON())
	return string(text), err
}

// selector returns the target of an entry of patches. Kustomize reads its names as regular expressions.
func (t Target) selector() *yamltree.Node {
	fields := map[string]string{"kind": t.Kind, "name": regexp.QuoteMeta(t.Name)}
	if t.Namespace != "" {
		fields["namespace"] = regexp.QuoteMeta(t.Namespace)
	}
	return stringMap(fields)
}

func stringMap(fields map[string]string) *yamltree.Node {
	n := yamltree.NewMap()
	for key, value := range fields {
		n.Fields[key] = yamltree.NewString(value)
	}
	return n
}
