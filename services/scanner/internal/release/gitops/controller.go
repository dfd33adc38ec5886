package gitops

import "slices"

// Controller names the program that acts on a kind, for messages.
func (k Kind) Controller() string {
	if k == Application || k == ApplicationSet {
		return "Argo CD"
	}
	return "Flux"
}

// Applier names the program that puts the object in its cluster, for messages. For an entry that has no owner, that is
// guessed from what the entry holds.
func (o *Object) Applier() string {
	if o.Generator != nil {
		return o.Generator.ID.Kind.Controller()
	}
	if owner := o.Unit.Owner(); owner != nil {
		return owner.ID.Kind.Controller()
	}
	hasKind := func(kinds ...Kind) bool {
		return slices.ContainsFunc(o.Unit.Objects(), func(o *Object) bool { return slices.Contains(kinds, o.ID.Kind) })
	}
	if o.ID.Kind == Application || o.ID.Kind == ApplicationSet {
		return Application.Controller()
	}
	if !hasKind(HelmRelease, Kustomization) && hasKind(Application, ApplicationSet) {
		return Application.Controller()
	}
	return Kustomization.Controller()
}
