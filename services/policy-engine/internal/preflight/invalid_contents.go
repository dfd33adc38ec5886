package preflight

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// This file decides how the content of a refused field is shown.

// unreadText takes the place of a stand-in or a placeholder, which a reader would take for the real content.
const unreadText = "<a value that Pawl cannot read>"

// isNumberStandIn reports whether a field's content is a number that stands in for a number in a Secret.
func (r *run) isNumberStandIn(content string) bool {
	number, err := strconv.ParseFloat(content, 64)
	return err == nil && slices.ContainsFunc(r.candidate.input.GetStandIns(), func(name string) bool {
		return r.candidate.knownValues.Get(helm.ParseSetPath(name)...).Raw == number
	})
}

// withoutMadeUpValue returns a refusal that is fit to show. doubt is the doubt about that refusal, if there is one.
func (r *run) withoutMadeUpValue(found refusal, doubt string) refusal {
	switch {
	case r.isNumberStandIn(found.Value):
		found.Value = "a number from a Secret"
	case found.Value != "" && doubt == madeUpDoubt:
		found.Value = unreadText
	default:
		found.Value = withoutStandIns(found.Value)
	}
	return found
}

func withoutStandIns(content string) string {
	return standInPattern.ReplaceAllString(content, unreadText)
}

// describeChange completes the message about an immutable field. A pod's template is too long to show, so for that
// it names the first part that differs.
func (f refusal) describeChange() string {
	var before, after manifest.Value
	isTemplate := f.Field == "spec.template" &&
		json.Unmarshal([]byte(f.Change.From), &before.Raw) == nil &&
		json.Unmarshal([]byte(f.Change.To), &after.Raw) == nil
	if !isTemplate {
		from, to := differingParts(withoutStandIns(f.Change.From), withoutStandIns(f.Change.To))
		return fmt.Sprintf(", from %s to %s", from, to)
	}
	at := firstDifference(nil, before, after)
	from, to := differingParts(withoutStandIns(before.Text(at...)), withoutStandIns(after.Text(at...)))
	return fmt.Sprintf(": its %s goes from %s to %s", at.format(after), from, to)
}

// firstDifference returns the first path at or below parent at which only one side has a content, or a scalar differs.
func firstDifference(parent path, before, after manifest.Value) path {
	if before.Get(parent...).Raw == nil || after.Get(parent...).Raw == nil {
		return parent
	}
	for _, child := range slices.Concat(parent.children(before), parent.children(after)) {
		if !reflect.DeepEqual(before.Get(child...), after.Get(child...)) {
			return firstDifference(child, before, after)
		}
	}
	return parent
}
