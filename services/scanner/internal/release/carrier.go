package release

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// Carriers says what takes values to one release, for the packages that edit values. Each resolver fills it.
type Carriers struct {
	// Files are the repository's paths of the values files that the release names, from weakest to strongest.
	Files []string
	// Inline leads from the top of the release's object to its map of values, which need not exist. It is nil if such a
	// map would not be merged with the other values.
	Inline yamltree.Path
	// Inputs names, for messages, the fields that bring values from outside that map.
	Inputs string
}

// ValuesForm is how a field holds values.
type ValuesForm int

const (
	// AsMap is a map of values.
	AsMap ValuesForm = iota
	// AsText is a string of YAML.
	AsText
	// AsParameter is a map whose "name" is the path of one value, written as for Helm's --set.
	AsParameter
)

// Pattern matches the end of a path of keys. Its steps are separated by dots, and "*" stands for an item of a list.
type Pattern string

// Matches reports whether a path ends as the pattern says. An index is written as in a JSON patch.
func (p Pattern) Matches(keys []string) bool {
	steps := strings.Split(string(p), ".")
	return len(keys) >= len(steps) && slices.EqualFunc(steps, keys[len(keys)-len(steps):], func(step, key string) bool {
		return step == key || (step == "*" && strings.Trim(key, "-0123456789") == "")
	})
}

var formsOfFields = []struct {
	pattern Pattern
	form    ValuesForm
}{
	{"helm.valuesObject", AsMap},
	{"helm.values", AsText},
	{"helm.parameters.*", AsParameter},
	{"helm.fileParameters.*", AsParameter},
	{"helmCharts.*.valuesInline", AsMap},
}

// FormAt says how the field at a path holds values, if it may hold some. The path may start anywhere above the field,
// because the same fields are written in objects, in templates, in patches and in the values of other charts.
func FormAt(keys []string) (form ValuesForm, holdsValues bool) {
	for _, field := range formsOfFields {
		if field.pattern.Matches(keys) {
			return field.form, true
		}
	}
	return 0, false
}

// FirstValuesAt returns where, below the map at a path, a first map of values would go. It returns nil unless the map
// may name a chart.
func FirstValuesAt(keys []string) []string {
	switch {
	case Pattern("source").Matches(keys) || Pattern("sources.*").Matches(keys):
		return []string{"helm", "valuesObject"}
	case Pattern("helmCharts.*").Matches(keys):
		return []string{"valuesInline"}
	default:
		return nil
	}
}

// IsOnlyTemplate reports whether an object's only effect is the objects that it generates, and all of those are known.
// An edit of such an object is judged by what it does to them.
func IsOnlyTemplate(o *gitops.Object) bool {
	isMadeByIt := func(made *gitops.Object) bool { return made.Generator != nil && made.Generator.ID == o.ID }
	return o.ID.Kind != gitops.FluxInstance && !o.HasGaps() && slices.ContainsFunc(o.Unit.Objects(), isMadeByIt)
}

// carrierFields are the fields through which values reach a release, apart from those of FormAt.
var carrierFields = map[gitops.Kind][]string{
	gitops.HelmRelease:    {"spec.values", "spec.valuesFrom"},
	gitops.Kustomization:  {"spec.patches", "spec.patchesStrategicMerge", "spec.patchesJson6902"},
	gitops.KustomizeChart: {"spec.valuesInline", "valuesFile", "additionalValues"},
}

// WithoutCarriers returns an object without the fields through which values reach a release.
func WithoutCarriers(o *gitops.Object) *yamltree.Node {
	object := withoutValuesFields(o.Node, nil)
	for _, field := range carrierFields[o.ID.Kind] {
		keys := strings.Split(field, ".")
		last := len(keys) - 1
		if parent := object.Get(keys[:last]...); parent != nil {
			delete(parent.Fields, keys[last])
		}
	}
	return object
}

// withoutValuesFields copies a tree without the fields of FormAt. A map or a list that has only such fields equals one
// that is missing, so empty ones are left out too. The result is nil if nothing is left.
func withoutValuesFields(n *yamltree.Node, keys []string) *yamltree.Node {
	if _, holdsValues := FormAt(keys); holdsValues {
		return nil
	}
	if n.Kind != yamltree.Map && n.Kind != yamltree.List && n.Kind != yamltree.Null {
		return n
	}
	rest := &yamltree.Node{Kind: n.Kind, Fields: map[string]*yamltree.Node{}}
	for key, field := range n.Fields {
		rest.Fields[key] = withoutValuesFields(field, append(keys, key))
	}
	maps.DeleteFunc(rest.Fields, func(_ string, field *yamltree.Node) bool { return field == nil })
	for _, item := range n.Items {
		if kept := withoutValuesFields(item, append(keys, "0")); kept != nil {
			rest.Items = append(rest.Items, kept)
		}
	}
	if len(rest.Fields)+len(rest.Items) == 0 {
		return nil
	}
	return rest
}

// Makes reports whether a unit has objects that the release's chart makes, as the chart of an app of apps does.
func (r *Release) Makes(u *gitops.Unit) bool {
	return u.Source != nil && len(u.Objects()) > 0 && r.LocalChart.View != nil &&
		u.Source.Application.Node == r.Object().Node && path.Clean(u.Source.Dir) == path.Clean(r.LocalChart.Dir)
}

// OnlyPassesOn reports whether the release's chart makes objects of the fleet, and makes the same other objects in an
// edited fleet. A change of its values is then judged by what it does to the fleet's objects.
func (r *Release) OnlyPassesOn(fleet *gitops.Fleet, edited *Release, editedFleet *gitops.Fleet) bool {
	before := slices.IndexFunc(fleet.Units, r.Makes)
	after := slices.IndexFunc(editedFleet.Units, edited.Makes)
	return before >= 0 && after >= 0 &&
		fleet.Units[before].Built.OtherOutput == editedFleet.Units[after].Built.OtherOutput
}
