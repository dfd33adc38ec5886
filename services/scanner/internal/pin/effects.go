package pin

import (
	"bytes"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/images"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

func hasAnyToken(leaf *yamltree.Node) bool { return strings.Contains(leaf.Value, tokenPrefix) }

// recordChangedValues finds the values of a release that have changed with the pins of some trials.
func recordChangedValues(before, after *release.Release, trials []trial) {
	// The values of an umbrella chart are recorded in the parent.
	if before.IsDependency() || before.Message.GetValuesDigest() == after.Message.GetValuesDigest() {
		return
	}
	for at, leaf := range after.AllValues.Leaves() {
		if leaf.Kind != yamltree.String || !hasAnyToken(leaf) || before.AllValues.At(at) == nil {
			continue
		}
		for _, t := range trials {
			if strings.Contains(leaf.Value, t.pin.token()) {
				t.pin.recordChangedValue(before, at, leaf.Value)
			}
		}
	}
}

// recordChangedValue records that a value changes with the pin. template is the value with the pin's token in it.
func (p *Pin) recordChangedValue(r *release.Release, at yamltree.Path, template string) {
	isInRelease := func(u *images.Use) bool { return u.Owner.Release == r }
	where := r.ValuesName() + "." + at.String()
	isRenderedWith := func(own *release.Release) bool {
		return own == r || r.Umbrella != nil && own.Umbrella == r.Umbrella
	}
	if slices.ContainsFunc(p.releases, isRenderedWith) || slices.ContainsFunc(p.images, isInRelease) {
		r.AddMovingValue(release.InValues, at, template, p.tokenValues())
	} else {
		where += " of " + r.Message.GetNamespace() + "/" + r.Message.GetName()
		p.affectedReleases = append(p.affectedReleases, r)
	}
	isPinnedTag := func(u *images.Use) bool { return isInRelease(u) && slices.Equal(u.Tag.Path, at) }
	if !slices.ContainsFunc(p.images, isPinnedTag) {
		p.Message.AlsoSets = append(p.Message.AlsoSets, where)
	}
}

// versionPathKinds are the kinds through which a version reaches a release, so that a change to them is expected.
var versionPathKinds = []gitops.Kind{
	gitops.HelmRelease, gitops.HelmChart, gitops.OCIRepository, gitops.Kustomization, gitops.ConfigMap,
	gitops.ResourceSet, gitops.InputProvider, gitops.FluxInstance, gitops.Application, gitops.ApplicationSet,
	gitops.KustomizeChart,
}

// recordChangedObjects finds the other objects of an edited fleet that have changed with the pins of some trials.
func recordChangedObjects(edited *gitops.Fleet, trials []trial) {
	for _, cluster := range edited.Clusters {
		for _, o := range cluster.Objects {
			if o.Verbatim || slices.Contains(versionPathKinds, o.ID.Kind) || !o.Any(hasAnyToken) {
				continue
			}
			encoded := o.JSON()
			for _, t := range trials {
				if bytes.Contains(encoded, []byte(t.pin.token())) {
					t.pin.recordChangedObject(o)
				}
			}
		}
	}
}

func (p *Pin) recordChangedObject(o *gitops.Object) {
	if slices.ContainsFunc(p.images, func(u *images.Use) bool { return u.Owner.Object.ID == o.ID }) {
		return
	}
	name := strings.ReplaceAll(o.ID.Name, p.token(), "VERSION")
	p.Message.AlsoSets = append(p.Message.AlsoSets, o.Text("kind")+" "+name)
}
