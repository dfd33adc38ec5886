package proof

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// Unchanged is the proof for a release that keeps its chart: the edit must change nothing at all, as even a checksum
// restarts pods. again is a second render of the present values, which shows the fields that are random.
func Unchanged(before, after Side, again manifest.Set, hasUnknownValues bool) Result {
	var objections []string
	for _, object := range before.Objects {
		edited := find(after.Objects, object)
		if edited == nil {
			objections = append(objections, fmt.Sprintf("the edit removes %s", object.ID))
		} else if differs(object.Value, edited.Value, cmp.Or(find(again, object), object).Value) {
			objections = append(objections, fmt.Sprintf("the edit changes %s", object.ID))
		}
	}
	for _, object := range after.Objects {
		if find(before.Objects, object) == nil {
			objections = append(objections, fmt.Sprintf("the edit adds %s", object.ID))
		}
	}
	removed := changedLeaves(before.Values, after.Values)
	for _, at := range slices.Concat(removed, changedLeaves(after.Values, before.Values)) {
		if hasUnknownValues && mayRead(before, at) {
			objections = append(objections, fmt.Sprintf("%s may have an effect together with %s", at, unknownInput))
		}
	}
	return Result{Objections: objections[:min(len(objections), maxObjections)]}
}

func find(objects manifest.Set, wanted *manifest.Object) *manifest.Object {
	for _, object := range objects {
		if object.ID == wanted.ID && object.Hook == wanted.Hook {
			return object
		}
	}
	return nil
}

// differs reports whether before and after differ anywhere but in a scalar in which before and again differ too.
func differs(before, after, again manifest.Value) bool {
	if reflect.DeepEqual(before.Raw, after.Raw) {
		return false
	}
	children := childrenOf(before, nil)
	if len(children) == 0 {
		return reflect.DeepEqual(before.Raw, again.Raw)
	}
	if !reflect.DeepEqual(children, childrenOf(after, nil)) {
		return true
	}
	return slices.ContainsFunc(children, func(at valueedit.Path) bool {
		keys := at.Keys()
		return differs(before.Get(keys...), after.Get(keys...), again.Get(keys...))
	})
}
