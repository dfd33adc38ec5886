package validate

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

// merge returns the object that the server validates in an update. live is before with the server's defaults. Unless
// the object is replaced, those defaults stay although Helm never sent them. merge returns nil if the update fails
// before validation.
func (k *kind) merge(found *report, live any, before, after Object) any {
	merged := k.decode(found, after)
	switch found.options.Method {
	case ServerSideApply:
		mergeApplied(reflect.ValueOf(live), reflect.ValueOf(merged), before, after)
	case ClientSideApply:
		// Patching is slow, and most upgrades only change some strings, so that the result is plainly after.
		isPlain := hasSameShape(before, after) && !found.hasAmbiguousList
		if isPlain || len(found.unread) > 0 || k.isPartial {
			return merged
		}
		patched, err := patch(live, before, after)
		if err != nil {
			return refusePatch(found, merged)
		}
		return k.decode(found, patched)
	}
	return merged
}

// refusePatch reports a patch that fails because of a list's keys. After any other failure, the best guess at the
// result is the object as the chart has it.
func refusePatch(found *report, rendered any) any {
	if !found.hasAmbiguousList {
		return rendered
	}
	found.problems = append(found.problems, Problem{
		Field:  "a list",
		Reason: "has items whose names or other keys are missing or repeated, so the patch cannot be applied",
	})
	return nil
}

// mergeApplied changes merged, which has been decoded from after, in the two ways in which server-side apply leaves
// something other than what was sent. A default that neither before nor after sets stays as it is in live. And a map
// that loses all its fields goes, although after still has the empty map.
func mergeApplied(live, merged reflect.Value, before, after Object) {
	live = reflect.Indirect(live)
	merged = reflect.Indirect(merged)
	if live.Kind() != reflect.Struct || merged.Kind() != reflect.Struct || isAtomic(live.Type()) {
		return
	}
	for name, f := range fieldsOf(live.Type()) {
		inLive := live.FieldByIndex(f.Index)
		inMerged := merged.FieldByIndex(f.Index)
		_, wasSent := before[name]
		switch sent := after[name].(type) {
		case nil:
			if !wasSent {
				inMerged.Set(inLive)
			}
		case Object:
			earlier, _ := before[name].(Object)
			if isHollow(f.Type, sent) && !isHollow(f.Type, earlier) {
				inMerged.SetZero()
				continue
			}
			mergeApplied(inLive, inMerged, earlier, sent)
		case []any:
			earlier, _ := before[name].([]any)
			mergeAppliedItems(inLive, inMerged, earlier, sent, keysUnderApply(live.Type(), name))
		}
	}
}

// mergeAppliedItems is mergeApplied for the items that are in both versions of a list. A list without keys is replaced
// as a whole.
func mergeAppliedItems(live, merged reflect.Value, before, after []any, keys []string) {
	if len(keys) == 0 {
		return
	}
	indexes := make(map[string]int, len(before))
	for i, item := range before {
		indexes[identify(item, keys)] = i
	}
	for i, item := range after {
		if earlier, isKept := indexes[identify(item, keys)]; isKept {
			earlierFields, _ := before[earlier].(Object)
			fields, _ := item.(Object)
			mergeApplied(live.Index(earlier), merged.Index(i), earlierFields, fields)
		}
	}
}

// isHollow reports whether the content of a struct holds nothing but other hollow structs. An atomic struct is a value
// in itself, even if it is empty.
func isHollow(goType reflect.Type, fields Object) bool {
	if goType.Kind() == reflect.Pointer {
		goType = goType.Elem()
	}
	if goType.Kind() != reflect.Struct {
		return len(fields) == 0
	}
	for name, content := range fields {
		f, isKnown := fieldsOf(goType)[name]
		if inner, isMap := content.(Object); !isKnown || !isMap || !isHollow(f.Type, inner) {
			return false
		}
	}
	return !isAtomic(goType)
}

// hasSameShape reports whether two contents differ in nothing but their scalars.
func hasSameShape(before, after any) bool {
	switch before := before.(type) {
	case Object:
		after, isMap := after.(Object)
		if !isMap || len(before) != len(after) {
			return false
		}
		for key, content := range before {
			other, isPresent := after[key]
			if !isPresent || !hasSameShape(content, other) {
				return false
			}
		}
		return true
	case []any:
		after, isList := after.([]any)
		return isList && slices.EqualFunc(before, after, hasSameShape)
	default:
		return reflect.TypeOf(before) == reflect.TypeOf(after)
	}
}

// patch makes the patch that Helm would make, and applies it as the server would.
func patch(live any, before, after Object) (patched Object, err error) {
	defer func() {
		// The library compares merge keys with ==, which panics if an unknown field has put a map there.
		if recover() != nil {
			err = errors.New("the patch cannot be made")
		}
	}()
	// All three were decoded from JSON.
	liveJSON, _ := json.Marshal(live)
	beforeJSON, _ := json.Marshal(before)
	afterJSON, _ := json.Marshal(after)
	schema, err := strategicpatch.NewPatchMetaFromStruct(live)
	if err != nil {
		return nil, err
	}
	changes, err := strategicpatch.CreateThreeWayMergePatch(beforeJSON, afterJSON, liveJSON, schema, true)
	if err != nil {
		return nil, err
	}
	patchedJSON, err := strategicpatch.StrategicMergePatchUsingLookupPatchMeta(liveJSON, changes, schema)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(patchedJSON, &patched)
	return patched, err
}
