package values

import (
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
	"github.com/pawl-dev/pawl/services/scanner/internal/secret"
)

// Need is one key that a release reads, and how.
type Need struct {
	ID  flux.ID
	Key string
	Use pawlv1.KeyUse
}

// Needs returns what a release reads of ConfigMaps and Secrets, weakest first.
func Needs(release *flux.Object, options Options) (needs []Need) {
	for _, ref := range referencesOf(release) {
		if ref.id.Kind != "" && (ref.id.Namespace == release.ID.Namespace || options.AllowCrossNamespace) {
			needs = append(needs, Need{ref.id, ref.key, ref.use()})
		}
	}
	return needs
}

// StandIn returns a text that has none of a Secret's, and that parses to the same shape in that use, faults included.
func StandIn(text string, use pawlv1.KeyUse, masker secret.Masker) string {
	opaque := masker.Mask(yamltree.NewString(text)).Value
	switch use {
	case pawlv1.KeyUse_KEY_USE_VALUES:
		if parsed, fault := new(Cache).Parse(yamltree.NewString(text)); fault == nil {
			return string(masker.MaskWhole(parsed).JSON())
		}
	case pawlv1.KeyUse_KEY_USE_VARIABLE:
		return flux.MaskVariable(text, masker)
	case pawlv1.KeyUse_KEY_USE_TARGET:
		alone := tree{}
		if assign(alone, "x", text, false) != nil {
			return "{"
		}
		if len(alone) > 1 {
			return opaque + ",further=keys"
		}
		masked := masker.Mask(freeze(adopt(alone["x"], func(leaf *yamltree.Node) *yamltree.Node { return leaf })))
		if masked.Kind == yamltree.List {
			return "{" + strings.Join(lists.Map(masked.Items, func(item *yamltree.Node) string { return item.Value }), ",") + "}"
		}
		return masked.Value
	default:
	}
	return opaque
}
