package overlay

import (
	"maps"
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

// AdditionPatch returns the patch that merges a map into the one at a path of a built object. It is a merge patch, in
// which a null removes its field and does no harm if the field is missing. Kustomize would replace a list as a whole,
// so a path through a list gets a JSON patch, which removes nothing.
func AdditionPatch(target Target, built *yamltree.Node, at yamltree.Path, added *yamltree.Node) Patch {
	for len(at) > 0 && at[len(at)-1].Index < 0 {
		parent := yamltree.NewMap()
		parent.Fields[at[len(at)-1].Key] = added
		added = parent
		at = at[:len(at)-1]
	}
	if len(at) == 0 {
		return MergeObjectPatch(target, added)
	}
	return OverwritePatch(target, fieldsToAdd(built, at, added))
}

// fieldsToAdd divides a map into fields whose parents exist, because a JSON patch cannot create those.
func fieldsToAdd(built *yamltree.Node, at yamltree.Path, added *yamltree.Node) []Field {
	if existing := built.At(at); existing == nil || existing.Kind != yamltree.Map || added.Kind != yamltree.Map {
		return []Field{{Keys: at.Keys(), Value: added}}
	}
	var fields []Field
	for _, key := range added.Keys() {
		fields = append(fields, fieldsToAdd(built, at.Below(key), added.Field(key))...)
	}
	return fields
}

// MergeObjectPatch returns the patch that merges fields into the top of an object.
func MergeObjectPatch(target Target, top *yamltree.Node) Patch {
	content := stringMap(map[string]string{"apiVersion": target.APIVersion, "kind": target.Kind})
	content.Fields["metadata"] = stringMap(map[string]string{"name": target.Name})
	maps.Copy(content.Fields, top.Fields)
	return Patch{target: target, content: content}
}

// Field is a value with the keys that lead to it from the top of an object.
type Field struct {
	Keys  []string
	Value *yamltree.Node
}

// OverwritePatch returns the JSON patch that overwrites whole fields. Unlike a merge patch, it can turn a scalar into a
// map or a list. The parent of each field must exist.
func OverwritePatch(target Target, fields []Field) Patch { return jsonPatch(target, "add", fields) }

// ReplacePatch returns the JSON patch that replaces fields. The build fails if one of the fields is missing.
func ReplacePatch(target Target, fields []Field) Patch { return jsonPatch(target, "replace", fields) }

func jsonPatch(target Target, op string, fields []Field) Patch {
	content := &yamltree.Node{Kind: yamltree.List}
	for _, field := range fields {
		operation := stringMap(map[string]string{"op": op, "path": Pointer(field.Keys)})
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

// InlineEntry returns the patch as an entry of a list of patches.
func (p Patch) InlineEntry() (*yamltree.Node, error) {
	text, err := yaml.JSONToYAML(p.content.JSON())
	entry := stringMap(map[string]string{"patch": string(text)})
	entry.Fields["target"] = p.target.selector()
	return entry, err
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
