package manifest

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"sigs.k8s.io/yaml"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// A verdict must fit in one message of the bus.
const (
	maxResourceDiff = 48 << 10
	maxDiff         = 512 << 10
	maxDiffs        = 1000
)

// Diff returns the difference in each resource, without noise and without the data of Secrets.
func Diff(before, after Set) []*pawlv1.ResourceDiff {
	pairs := map[ID][2]*Object{}
	for side, set := range []Set{before, after} {
		for _, o := range set {
			pair := pairs[o.ID]
			pair[side] = o
			pairs[o.ID] = pair
		}
	}
	var diffs []*pawlv1.ResourceDiff
	room := maxDiff
	for _, id := range slices.SortedFunc(maps.Keys(pairs), ID.Compare) {
		old := pairs[id][0]
		now := pairs[id][1]
		unified := udiff.Unified("a", "b", show(old, nil), show(now, old))
		start := strings.Index(unified, "@@")
		if start < 0 || len(diffs) == maxDiffs {
			continue
		}
		diff := &pawlv1.ResourceDiff{Kind: id.Kind, Namespace: id.Namespace, Name: id.Name, Change: pawlv1.ResourceChange_RESOURCE_CHANGE_CHANGED}
		if old == nil {
			diff.Change = pawlv1.ResourceChange_RESOURCE_CHANGE_ADDED
		} else if now == nil {
			diff.Change = pawlv1.ResourceChange_RESOURCE_CHANGE_REMOVED
		}
		diff.Text = cutLines(unified[start:], max(min(room, maxResourceDiff), 0))
		diffs = append(diffs, diff)
		room = room - len(diff.GetText())
	}
	return diffs
}

func cutLines(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return text[:strings.LastIndex(text[:limit], "\n")+1] + "@@ the rest is too long to show @@\n"
}

// show spells an object. earlier, if there is one, tells which of a Secret's keys have changed.
func show(o, earlier *Object) string {
	if o == nil {
		return ""
	}
	shown := o.Copy()
	dropNoise(shown, "")
	if o.ID.Kind == "Secret" {
		hideData(shown, cmp.Or(earlier, o).Value)
	}
	spelled, _ := yaml.Marshal(shown.Raw) // it came from YAML
	return string(spelled)
}

func hideData(secret, earlier Value) {
	for _, field := range []string{"data", "stringData"} {
		data := secret.Get(field)
		if data.Raw != nil && data.Map() == nil {
			secret.Map()[field] = "(hidden)"
		}
		for _, key := range data.Keys() {
			note := "(hidden)"
			if was := earlier.Get(field, key); was.Raw != nil && was.Text() != data.Text(key) {
				note = "(hidden, changed)"
			}
			data.Map()[key] = note
		}
	}
}

func dropNoise(v Value, parent string) {
	for key, raw := range v.Map() {
		field := Value{raw}
		dropNoise(field, key)
		if isNoise(parent, key, field) || (key == "labels" || key == "annotations") && field.Pruned().Raw == nil {
			delete(v.Map(), key)
		}
	}
	for _, item := range v.Items() {
		dropNoise(item, parent)
	}
}
