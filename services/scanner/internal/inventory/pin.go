package inventory

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
)

// pin is the releases, or the images, that take their version from the same bytes.
type pin struct {
	*pawlv1.Pin
	version, digest place
	trails          []*trail
	uses            []*use
	// riders are images whose tag is this chart's version.
	riders []*use
	// bystanders are other releases whose values change with it.
	bystanders []*trail
}

func (p *pin) distrust(reason string) { p.Unsafe = cmp.Or(p.GetUnsafe(), reason) }

func (s *stock) findPins() []*pin {
	var pins []*pin
	byPlace := map[placeKey]*pin{}
	byDigest := map[placeKey]*pin{}
	for _, t := range s.trails {
		version, digest := s.placesOf(t)
		p := byPlace[version.key()]
		if p == nil {
			p = &pin{version: version, digest: digest, Pin: &pawlv1.Pin{
				Kind: pawlv1.PinKind_PIN_KIND_CHART, Field: t.field, Location: version.at, Version: version.span, Digest: digest.span,
			}}
			if t.version != nil && version.span == nil {
				p.Version = &pawlv1.Span{Value: version.text}
			}
			byPlace[version.key()] = p
			pins = append(pins, p)
		}
		p.add(t, version)
		p.External = cmp.Or(p.GetExternal(), t.external, version.external, digest.external)
		if (version.isMarked || digest.isMarked) && !s.takesChartOver(t) {
			p.External = cmp.Or(p.GetExternal(), markedByFlux)
		}
		p.addDigest(digest, t.release.GetSource().GetId() == p.trails[0].release.GetSource().GetId(), byDigest)
	}
	return pins
}

func (s *stock) takesChartOver(t *trail) bool {
	r := t.release
	return takesOver(s.settingsFor(policy.Subject{
		Cluster: r.GetCluster(), Namespace: r.GetNamespace(), Release: r.GetName(), Chart: r.GetChart(), Files: []string{r.GetLocation().GetFile(), r.GetPin().GetFile()},
	}, policy.Annotated{}))
}

// addDigest checks that a digest can move with the pin. byDigest has the pins seen so far.
func (p *pin) addDigest(digest place, hasSameSource bool, byDigest map[placeKey]*pin) {
	p.distrust(digest.unsafe)
	if digest.key() != p.digest.key() {
		p.distrust("what it feeds does not take its digest from one place")
	}
	if digest.span != nil && !hasSameSource {
		p.distrust("one digest cannot serve its several repositories")
	}
	if other := cmp.Or(byDigest[digest.key()], p); digest.span != nil && other != p {
		reason := fmt.Sprintf("the digest at %s also serves a tag that is set elsewhere", problem.Where(digest.at))
		p.distrust(reason)
		other.distrust(reason)
	}
	byDigest[digest.key()] = p
}

func (s *stock) placesOf(t *trail) (version, digest place) {
	if t.version == nil {
		return place{at: t.holder.At(t.chart)}, place{}
	}
	version = locate(t.holder, t.version, "version")
	t.release.Version = version.text
	if version.span != nil || version.external == "" {
		t.release.Pin = version.at
	} else if strings.Contains(t.version.Value, "${") {
		s.report(problem.Warning(version.at, fmt.Sprintf("the version is %s, and %s substitutes no variables", version.text, t.holder.Unit)))
	}
	t.release.Suspended = cmp.Or(t.release.GetSuspended(), s.followUpstream(t.holder, &version))
	if t.digest != nil {
		digest = locate(t.holder, t.digest, "digest")
	}
	return version, digest
}

// followUpstream looks at what must apply a version that the object's own build does not read. It returns where that is suspended, if it is.
func (s *stock) followUpstream(o *flux.Object, version *place) (at *pawlv1.Location) {
	reads := func(u *flux.Unit) bool { return u.Built != nil && slices.Contains(u.Built.Read, version.site.File()) }
	if version.site == nil || reads(o.Unit) {
		return nil
	}
	if file := version.site.File(); o.Unit.Live == nil || file.Path != o.At().GetFile() {
		for name, live := range s.repository.Live {
			if live.Holds(file) {
				version.external = "the version is set in cluster " + name + ", in a ConfigMap that git does not have"
			}
		}
	}
	if slices.ContainsFunc(s.fleet.Assumed, reads) && !slices.ContainsFunc(s.fleet.Units, reads) {
		version.external = "the version is set in the cluster; this line only says what to assume of it"
	}
	for u := o.Unit; u != nil && u.Owner != nil; u = u.Parent {
		at = cmp.Or(at, suspended(u.Owner))
	}
	return at
}

func (p *pin) add(t *trail, version place) {
	p.trails = append(p.trails, t)
	p.distrust(version.unsafe)
	p.Unquotable = p.GetUnquotable() || version.isSubstituted || version.site != nil && !version.site.TakesAnyText()
	switch {
	case t.field == p.GetField():
	case t.field == pawlv1.PinField_PIN_FIELD_RANGE || p.GetField() == pawlv1.PinField_PIN_FIELD_RANGE:
		p.distrust("it serves as a range for one release, and as a version for another")
	default:
		p.Field = pawlv1.PinField_PIN_FIELD_MIXED
	}
	p.distrustUnapplied(t.objects, t.holder, t.values.Broken)
}

// distrustUnapplied blocks a pin whose edit may not reach the cluster as it is meant to.
func (p *pin) distrustUnapplied(objects []*flux.Object, holder *flux.Object, brokenValues []*pawlv1.Problem) {
	for _, o := range objects {
		if o.Doubt != nil {
			p.distrust("what the cluster gets is in doubt: " + problem.String(o.Doubt))
		}
	}
	if mark := holder.LeftAlone(); mark != "" {
		p.distrust(fmt.Sprintf("Flux would not apply the change, as %s has %s", holder.ID, mark))
	}
	if len(brokenValues) > 0 {
		p.distrust("Flux cannot work out the values: " + problem.String(brokenValues[0]))
	}
}

// fed names what the pin feeds.
func (p *pin) fed() []string {
	return append(lists.Map(p.trails, (*trail).name), lists.Map(p.uses, (*use).name)...)
}

func (s *stock) publish(pins []*pin) {
	slices.SortStableFunc(pins, func(a, b *pin) int { return problem.CompareLocations(a.GetLocation(), b.GetLocation()) })
	sources := sourceFiles{}
	for _, p := range pins {
		p.Id = text.HashID(lists.Set(p.fed())...)
		for _, u := range slices.Concat(p.uses, p.riders) {
			u.image.PinId = p.GetId()
		}
		for _, t := range p.trails {
			t.release.PinId = p.GetId()
			s.addDetail(t)
		}
		p.AlsoSets = lists.Set(p.GetAlsoSets())
		p.addGrounds(sources)
		s.inventory.Pins = append(s.inventory.Pins, p.Pin)
	}
	for _, p := range pins {
		p.AffectedPins = lists.Set(lists.Map(p.bystanders, func(t *trail) string { return t.release.GetPinId() }))
	}
	s.inventory.Releases = lists.Map(s.trails, func(t *trail) *pawlv1.Release { return t.release })
	s.inventory.Images = lists.Map(s.uses, func(u *use) *pawlv1.Image { return u.image })
	s.inventory.Structure = s.structure(sources)
}
