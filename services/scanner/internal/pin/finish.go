package pin

import (
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// Finish sorts the pins, gives each its id and its preconditions, and links their releases and images to them. It
// returns the pins as the inventory lists them.
func Finish(pins []*Pin, sources gitops.SourceFiles) []*pawlv1.Pin {
	slices.SortStableFunc(pins, func(a, b *Pin) int {
		return problem.CompareLocations(a.Message.GetLocation(), b.Message.GetLocation())
	})
	for _, p := range pins {
		p.assignID()
		p.Message.AlsoSets = lists.Set(p.Message.GetAlsoSets())
		if !p.isUnmanagedImage() {
			p.recordPreconditions(sources)
		}
	}
	var messages []*pawlv1.Pin
	for _, p := range pins {
		affected := lists.Map(p.affectedReleases, func(r *release.Release) string { return r.Message.GetPinId() })
		p.Message.AffectedPins = lists.Set(affected)
		messages = append(messages, p.Message)
	}
	return messages
}

// assignID derives the pin's id from what it feeds, so that the id survives the pin's line moving.
func (p *Pin) assignID() {
	id := text.HashID(lists.Set(p.consumerNames())...)
	p.Message.Id = id
	for _, r := range p.releases {
		r.Message.PinId = id
	}
	for _, u := range slices.Concat(p.images, p.imagesAtChartVersion) {
		u.Message.PinId = id
	}
}

// recordPreconditions records the files, and the names of the objects and variables, that the pin depends on.
func (p *Pin) recordPreconditions(sources gitops.SourceFiles) {
	var files, names []string
	if p.version.site != nil {
		files = append(files, p.version.at.GetFile())
	}
	if name := p.variableName(); name != "" {
		names = append(names, name)
	}
	for _, follower := range p.Message.GetFollowers() {
		files = append(files, follower.GetLocation().GetFile())
	}
	releases := slices.Clone(p.releases)
	objects := slices.Clone(p.imagePolicies)
	for _, u := range p.images {
		objects = append(objects, u.Owner.Object)
		if r := u.Owner.Release; r != nil {
			releases = append(releases, r)
			files = append(files, r.LocalChartFiles...)
		}
	}
	for _, r := range releases {
		if r.Umbrella != nil {
			files = slices.Concat(files, r.Umbrella.Files, r.Umbrella.Parent.LocalChartFiles)
		}
		objects = append(objects, r.Objects...)
		objects = append(objects, r.Values.Inputs...)
		names = append(names, r.Values.InputNames...)
		files = append(files, r.Values.Paths...)
		for _, controller := range r.Object().Unit.Cluster.HelmControllerGates().SetBy {
			files = append(files, sources.For(controller)...)
		}
		if r.VerificationSecretName != "" {
			names = append(names, r.VerificationSecretName)
		}
		if r.VerificationSecret != nil {
			objects = append(objects, r.VerificationSecret)
		}
	}
	for _, o := range objects {
		objects = append(objects, o.MadeFrom()...)
	}
	for _, o := range objects {
		if o.Spec("inputsFrom") != nil {
			names = append(names, string(gitops.InputProvider)) // A selector may match a provider of any name.
		}
		files = append(files, sources.For(o)...)
		names = append(names, o.ID.Name)
	}
	p.Message.DependsOn = lists.Set(files)
	p.Message.ObjectNames = lists.Set(names)
}
