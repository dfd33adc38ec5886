package values

import (
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/secret"
)

// StandIn returns a replacement for the content of a Secret's key. The replacement reveals none of the content, but
// for the given use it parses to the same shape, or fails in the same way.
func StandIn(content string, use pawlv1.KeyUse, masker secret.Masker) string {
	opaque := masker.Mask(yamltree.NewString(content)).Value
	switch use {
	case pawlv1.KeyUse_KEY_USE_VALUES:
		layer, err := new(Cache).Parse(yamltree.NewString(content))
		if err != nil {
			return opaque
		}
		return string(masker.MaskWhole(layer).JSON())
	case pawlv1.KeyUse_KEY_USE_VARIABLE:
		return gitops.MaskVariable(content, masker)
	case pawlv1.KeyUse_KEY_USE_TARGET:
		return targetPathStandIn(content, opaque, masker)
	default:
		return opaque
	}
}

// targetPathStandIn is StandIn for content that Helm's --set parser reads. opaque is the stand-in for a plain string.
func targetPathStandIn(content, opaque string, masker secret.Masker) string {
	scratch := tree{}
	if setValue(scratch, scratchKey, content, setSyntax) != nil {
		return "{" // invalid, as the content is
	}
	if len(scratch) > 1 {
		return opaque + ",further=keys"
	}
	value := wrapScalars(scratch[scratchKey], func(leaf *yamltree.Node) *yamltree.Node { return leaf })
	masked := masker.Mask(toNode(value, nil))
	if masked.Kind != yamltree.List {
		return masked.Value
	}
	items := lists.Map(masked.Items, func(item *yamltree.Node) string { return item.Value })
	return "{" + strings.Join(items, ",") + "}"
}
