package manifest

import (
	"cmp"
	"maps"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/pawl-dev/pawl/internal/unidiff"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// A verdict must fit in one message of the bus, so its diffs are limited.
const (
	maxResourceDiffSize = 48 << 10
	maxTotalDiffSize    = 512 << 10
	maxDiffs            = 1000
)

// objectPair is one object in two renders. Either side may be nil.
type objectPair struct{ before, after *Object }

// Diff returns the difference in each resource, without volatile labels and annotations, and without Secrets' data.
func Diff(before, after Set) []*pawlv1.ResourceDiff {
	pairs := map[ID]objectPair{}
	for _, object := range before {
		pairs[object.ID] = objectPair{before: object}
	}
	for _, object := range after {
		pairs[object.ID] = objectPair{before: pairs[object.ID].before, after: object}
	}

	var diffs []*pawlv1.ResourceDiff
	bytesLeft := maxTotalDiffSize
	for _, id := range slices.SortedFunc(maps.Keys(pairs), ID.Compare) {
		if len(diffs) == maxDiffs {
			break
		}
		hunks := pairs[id].hunks()
		if hunks == "" {
			continue
		}
		hunks = unidiff.Truncate(hunks, min(bytesLeft, maxResourceDiffSize))
		bytesLeft -= len(hunks)
		diffs = append(diffs, &pawlv1.ResourceDiff{
			Kind:      id.Kind,
			Namespace: id.Namespace,
			Name:      id.Name,
			Change:    pairs[id].change(),
			Text:      hunks,
		})
	}
	return diffs
}

// hunks returns a unified diff without its header, or "" if nothing has changed.
func (p objectPair) hunks() string {
	if p.before != nil && p.after != nil && slices.Equal(p.before.sections, p.after.sections) {
		return "" // Formatting a large definition takes far longer than rendering it.
	}
	return unidiff.Hunks(formatForDiff(p.before, nil), formatForDiff(p.after, p.before))
}

func (p objectPair) change() pawlv1.ResourceChange {
	switch {
	case p.before == nil:
		return pawlv1.ResourceChange_RESOURCE_CHANGE_ADDED
	case p.after == nil:
		return pawlv1.ResourceChange_RESOURCE_CHANGE_REMOVED
	default:
		return pawlv1.ResourceChange_RESOURCE_CHANGE_CHANGED
	}
}

// formatForDiff returns an object as YAML. earlier, which may be nil, shows which keys of a Secret have changed.
func formatForDiff(object, earlier *Object) string {
	if object == nil {
		return ""
	}
	shown := object.Copy()
	dropVolatileMetadata(shown, "", object.ID.Group == "")
	dropVolatileMetadata(shown.Get("metadata"), "metadata", true)
	hideSecrets(shown, cmp.Or(earlier, object).Value)
	formatted, _ := yaml.Marshal(shown.Raw) // It was decoded from YAML.
	return string(formatted)
}

// hideSecrets hides the data of each Secret in a value, in place. A Secret may be inside another object.
func hideSecrets(v, earlier Value) {
	if v.Get("kind").AsString() == "Secret" {
		hideSecretData(v, earlier)
	}
	for key, raw := range v.Map() {
		hideSecrets(Value{raw}, earlier.Get(key))
	}
	earlierItems := earlier.Items()
	for i, item := range v.Items() {
		var earlierItem Value
		if i < len(earlierItems) {
			earlierItem = earlierItems[i]
		}
		hideSecrets(item, earlierItem)
	}
}

// hideSecretData replaces each value of a Secret, in place, by a text that says only whether the value has changed.
func hideSecretData(secret, earlier Value) {
	// kubectl copies the whole Secret into this annotation, which stays in a manifest that is exported from a cluster.
	const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"
	if annotations := secret.Get("metadata", "annotations"); annotations.Get(lastApplied).Raw != nil {
		annotations.Map()[lastApplied] = "(hidden)"
	}
	for _, field := range []string{"data", "stringData"} {
		data := secret.Get(field)
		if data.Raw != nil && data.Map() == nil {
			secret.Map()[field] = "(hidden)"
		}
		for _, key := range data.Keys() {
			replacement := "(hidden)"
			if previous := earlier.Get(field, key); previous.Raw != nil && previous.Text() != data.Text(key) {
				replacement = "(hidden, changed)"
			}
			data.Map()[key] = replacement
		}
	}
}

// dropVolatileMetadata removes volatile labels and annotations in place, and then any such map that this has emptied.
//
// With emptyIsAbsent, it also removes such a map if the chart has left it empty or null. That suits Kubernetes' own
// types. Inside a custom object an empty field matters, as the object's schema or its operator may refuse the field.
func dropVolatileMetadata(v Value, parentKey string, emptyIsAbsent bool) {
	for key, raw := range v.Map() {
		field := Value{raw}
		countBefore := len(field.Map())
		dropVolatileMetadata(field, key, emptyIsAbsent)
		mayBeDropped := emptyIsAbsent || len(field.Map()) < countBefore
		isEmptyMetadata := (key == "labels" || key == "annotations") && mayBeDropped && field.IsEmpty()
		if isEmptyMetadata || IsVolatileMetadata(parentKey, key, field) {
			delete(v.Map(), key)
		}
	}
	for _, item := range v.Items() {
		dropVolatileMetadata(item, parentKey, emptyIsAbsent)
	}
}
