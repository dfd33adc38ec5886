package pin

import (
	"slices"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// checkNotIgnored marks the pin as unsafe if a Kustomization's spec.ignore keeps an edit of a field from reaching the
// cluster. The field is the owner's, or is in one of the inputs from which the owner takes values. It may be nil.
func (p *Pin) checkNotIgnored(field *yamltree.Node, owner *gitops.Object, inputs []*gitops.Object) {
	if field == nil || field.Marked == "" {
		return
	}
	// The owner may use the same variable in another field, and it does no harm if Flux ignores that field.
	view := owner.Unit.View
	p.checkIgnoredFields(owner, func(leaf *yamltree.Node) bool {
		return leaf.Marked == field.Marked || slices.ContainsFunc(view.Pieces(origin.TracedYAML(leaf)), p.isAt)
	})
	for _, carrier := range slices.Concat(inputs, owner.Upstream()) {
		p.checkIgnoredFields(carrier, func(leaf *yamltree.Node) bool {
			return slices.ContainsFunc(view.Pieces(leaf.Marked), p.isAt)
		})
	}
}

func (p *Pin) checkIgnoredFields(o *gitops.Object, holdsPin func(leaf *yamltree.Node) bool) {
	for _, ignored := range o.IgnoredFields() {
		if ignored.Node.Any(holdsPin) {
			p.markUnsafe(o.Applier() + " would not apply the change, as " + ignored.Rule)
		}
	}
}

// isAt reports whether a piece of text comes from the pin's version or from its digest.
func (p *Pin) isAt(piece origin.Piece) bool {
	return piece.Site != nil && (piece.Site == p.version.site || piece.Site == p.digest.site)
}
