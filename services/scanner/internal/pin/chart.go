package pin

import (
	"fmt"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/imagepolicy"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// FindChartPins gives each release a pin. Releases whose version comes from the same bytes share their pin.
func (f Finder) FindChartPins() []*Pin {
	var pins []*Pin
	byPlace := map[placeKey]*Pin{}
	byDigest := map[placeKey]*Pin{}
	for _, r := range f.Releases {
		version, digest := f.TraceRelease(r)
		p := byPlace[version.key()]
		if p == nil {
			p = newChartPin(r, version, digest)
			byPlace[version.key()] = p
			pins = append(pins, p)
		}
		p.addRelease(r, version)
		p.markExternal(r.External, version.external, digest.external)
		p.Message.SplitByHand = r.SplitByHand
		if marker := markerOf(version, digest); marker != "" {
			f.readChartMarker(p, r, marker)
		}
		p.checkDigest(digest, r.Message.GetSource(), byDigest)
	}
	return pins
}

func newChartPin(r *release.Release, version, digest Place) *Pin {
	message := &pawlv1.Pin{
		Kind:     pawlv1.PinKind_PIN_KIND_CHART,
		Field:    r.Message.GetField(),
		Location: version.at,
		Version:  version.span,
		Digest:   digest.span,
	}
	if r.Version != nil && version.span == nil {
		message.Version = &pawlv1.Span{Value: version.Text}
	}
	return &Pin{Message: message, version: version, digest: digest}
}

// addRelease adds a release that takes its version from the pin. version is the place as that release reads it.
func (p *Pin) addRelease(r *release.Release, version Place) {
	p.releases = append(p.releases, r)
	p.markUnsafe(version.unsafe)
	if version.isUnquotable() {
		p.Message.Unquotable = true
	}
	if field := r.Message.GetField(); field != p.Message.GetField() {
		hasRange := field == pawlv1.PinField_PIN_FIELD_RANGE || p.Message.GetField() == pawlv1.PinField_PIN_FIELD_RANGE
		if hasRange && p.mayFloat() {
			p.markUnsafe("it serves as a range for one release, and as a version for another")
		} else {
			p.Message.Field = pawlv1.PinField_PIN_FIELD_MIXED
		}
	}
	p.checkApplied(r.Objects, r.VersionObject, r)
	p.checkNotIgnored(r.Version, r.VersionObject, nil)
	p.checkNotIgnored(r.Digest, r.VersionObject, nil)
	isFiltered := r.Message.GetField() == pawlv1.PinField_PIN_FIELD_RANGE && r.ChartSpec.Text("semverFilter") != ""
	if isFiltered && !p.mayFloat() {
		p.markUnsafe("ref.semverFilter may keep Flux from finding a new version; " +
			"remove the filter, which an exact version does not need")
	}
}

// readChartMarker records the ImagePolicy that a marker names, and leaves the pin to Flux unless it is taken over.
func (f Finder) readChartMarker(p *Pin, resolved *release.Release, marker string) {
	marked, objects := f.findMarked(marker, resolved.Object(), imagepolicy.ForChart)
	p.imagePolicies = append(p.imagePolicies, objects...)
	r := resolved.Message
	r.MarkedPolicy = marked
	subject := policy.Subject{
		Cluster:   r.GetCluster(),
		Namespace: r.GetNamespace(),
		Release:   r.GetName(),
		Chart:     r.GetChart(),
		Files:     []string{r.GetLocation().GetFile(), r.GetPin().GetFile()},
		Marked:    marked,
	}
	bySize := f.settingsFor(subject, policy.ReadAnnotations(r.GetAnnotations()))
	p.markExternal(whyMarkerIsObeyed(subject, bySize))
}

// TraceRelease returns where a release's version and digest are written. It also records the version, its location
// and any suspension on the way to it in the release's message.
func (f Finder) TraceRelease(r *release.Release) (version, digest Place) {
	o := r.VersionObject
	if r.Version == nil {
		return Place{at: o.At(r.ChartSpec)}, Place{}
	}
	version = traceField(o, r.Version, versionField)
	version.isGenerated = version.isGenerated && !r.IsDependency() // no template makes a Chart.yaml
	r.Message.Version = version.Text
	if version.span != nil || version.external == "" {
		r.Message.Pin = version.at
	} else if strings.Contains(r.Version.Value, "${") {
		message := fmt.Sprintf("the version is %s, and %s substitutes no variables", version.Text, o.Unit)
		f.Report.Add(problem.Warning(version.at, message))
	}
	upstream := f.checkUpstream(o, &version)
	if r.Message.GetSuspended() == nil {
		r.Message.Suspended = upstream.At
		r.Message.SuspendedBy = upstream.Setting
	}
	if r.Digest != nil {
		digest = traceField(o, r.Digest, digestField)
	}
	return version, digest
}

// checkUpstream handles a version in a file that the object's own build does not read, such as a parent's variable.
// It marks the version as external if git does not apply that file. It returns the suspension of any
// Kustomization or Application above the object.
func (f Finder) checkUpstream(o *gitops.Object, version *Place) release.Suspension {
	if version.site == nil || o.Unit.Reads(version.site.File()) {
		return release.Suspension{}
	}
	file := version.site.File()
	isInLiveManifest := o.Unit.Live != nil && file.Path == o.At().GetFile()
	for cluster, live := range f.Fleet.Repository().Live {
		if !isInLiveManifest && live.Contains(file) {
			version.external = "the version is set in cluster " + cluster + ", in a ConfigMap that git does not have"
		}
	}
	readsFile := func(u *gitops.Unit) bool { return u.Reads(file) }
	if slices.ContainsFunc(f.Fleet.Assumed, readsFile) && !slices.ContainsFunc(f.Fleet.Units, readsFile) {
		version.external = "the version is set in the cluster; this line only tells Pawl which version to assume"
	}
	if f.Fleet.IsUnappliedSyncFile(file) {
		version.external = "the version is set in a FluxInstance that Flux does not apply from git"
	}
	for u := o.Unit; u != nil && u.Owner() != nil; u = u.Parent {
		if suspension := release.SuspensionOf(u.Owner()); suspension.At != nil {
			return suspension
		}
	}
	return release.Suspension{}
}
