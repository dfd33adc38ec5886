package starter

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	scanned "github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/renovate"
)

// use is the chart of a release, or an image, in one cluster.
type use struct {
	subject    policy.Subject
	pin        *pawlv1.Pin
	dependency renovate.Dependency
	// commonName is that of the release.
	commonName string
	// isWatched is true for an image that has a policy already. isUnidentified is true for an image whose repository
	// is not known from git alone.
	isWatched, isUnidentified bool
	// wanted has what Renovate's configuration does to each size of update.
	wanted outcomes
}

// usesOf returns an inventory's charts and then its images.
func usesOf(inventory *pawlv1.Inventory) []*use {
	pins := map[string]*pawlv1.Pin{}
	for _, pin := range inventory.GetPins() {
		pins[pin.GetId()] = pin
	}
	var uses []*use
	for _, release := range inventory.GetReleases() {
		u := chartUse(release, pins[release.GetPinId()])
		u.commonName = release.GetCommonName()
		uses = append(uses, u)
	}
	for _, image := range inventory.GetImages() {
		u := imageUse(image, pins[image.GetPinId()])
		if image.Release != nil {
			owner := inventory.GetReleases()[image.GetRelease()]
			u.subject.Chart = owner.GetChart()
			u.commonName = owner.GetCommonName()
			if scanned.RenovateManager(owner) != "flux" {
				// Of the managers for charts, only that for Flux reads images.
				u.dependency.Managers = slices.DeleteFunc(u.dependency.Managers, isFluxManager)
			}
		}
		uses = append(uses, u)
	}
	return uses
}

func isFluxManager(manager string) bool { return manager == "flux" }

// chartManagers returns the managers that a chart which is added later is likely to have.
func chartManagers(charts []*use) []string {
	if len(charts) == 0 {
		return []string{"flux"}
	}
	return lists.Set(lists.Map(charts, func(u *use) string { return u.dependency.Managers[0] }))
}

func chartUse(release *pawlv1.Release, pin *pawlv1.Pin) *use {
	manager := scanned.RenovateManager(release)
	dependency := renovate.Dependency{
		DepName:     release.GetChart(),
		PackageName: release.GetChart(),
		Datasources: []string{"helm"},
		Managers:    []string{manager},
		File:        pin.GetLocation().GetFile(),
		Version:     release.GetVersion(),
	}
	if source := release.GetSource(); source.GetKind() == pawlv1.SourceKind_SOURCE_KIND_OCI {
		dependency.Datasources = []string{"docker"}
		dependency.PackageName = strings.TrimPrefix(source.GetAddress(), "oci://")
		if manager == "argocd" || (manager == "flux" && release.GetField() == pawlv1.PinField_PIN_FIELD_TAG) {
			dependency.DepName = dependency.PackageName
		}
	}
	switch {
	case manager == "kustomize":
		dependency.Type = "HelmChart"
	case manager == "argocd" && dependency.File != release.GetLocation().GetFile():
		// The version is probably in a generator's file or in values, where only a custom manager finds it.
		dependency.Managers = append(dependency.Managers, "custom.regex")
	}
	subject := policy.Subject{
		Cluster:   release.GetCluster(),
		Namespace: release.GetNamespace(),
		Release:   release.GetName(),
		Chart:     release.GetChart(),
		Marked:    release.GetMarkedPolicy(),
	}
	return newUse(subject, pin, dependency)
}

func imageUse(image *pawlv1.Image, pin *pawlv1.Pin) *use {
	dependency := renovate.Dependency{
		DepName:     image.GetRepository(),
		PackageName: image.GetRepository(),
		Datasources: []string{"docker"},
		Managers:    []string{"flux", "helm-values"},
		File:        pin.GetLocation().GetFile(),
		Version:     image.GetTag(),
	}
	if image.Release == nil {
		dependency.Managers = []string{"kubernetes", "kustomize"}
	}
	subject := policy.Subject{
		Cluster:   image.GetCluster(),
		Namespace: image.GetNamespace(),
		Release:   image.GetName(),
		Image:     policy.ImageNames(image),
		Marked:    image.GetMarkedPolicy(),
	}
	u := newUse(subject, pin, dependency)
	u.isWatched = image.GetWatched()
	u.isUnidentified = image.GetRepository() == "" || image.GetUnresolved() != nil
	return u
}

func newUse(subject policy.Subject, pin *pawlv1.Pin, dependency renovate.Dependency) *use {
	if pin.GetUnquotable() {
		// The version is probably in a variable, where only a custom manager finds it.
		dependency.Managers = append(dependency.Managers, "custom.regex")
	}
	return &use{subject: subject, pin: pin, dependency: dependency}
}

func (u *use) isImage() bool { return u.subject.Image != nil }

// release returns NAMESPACE/NAME, or NAME if git gives no namespace.
func (u *use) release() string {
	return strings.TrimPrefix(u.subject.Namespace+"/"+u.subject.Release, "/")
}

// copiesName returns a name for the release in all its clusters, as a command takes it.
func (u *use) copiesName() string {
	return strings.TrimPrefix(u.subject.Namespace+"/"+cmp.Or(u.commonName, u.subject.Release), "/")
}

// isManaged reports whether the draft gives the use a policy that can apply.
func (u *use) isManaged() bool {
	switch {
	case u.subject.Marked != nil:
		return u.whyNotTakenOver() == ""
	case u.isImage():
		return u.isWatched
	}
	return u.pin.GetExternal() == ""
}

// whyNotTakenOver says why the draft does not take over a line that another updater writes, or returns "".
func (u *use) whyNotTakenOver() string {
	marked := u.subject.Marked
	switch {
	case marked.GetTitle() != "":
		// Such an updater has no switch that stops it and keeps its policies, so a person must hand the line over.
		return marked.GetTitle() + " updates it; a rule with takeOver changes that"
	case marked.GetObstacle() != "":
		return "the ImagePolicy " + marked.GetName() + " " + marked.GetObstacle()
	case u.isUnidentified:
		return "git does not say which image the tag belongs to"
	}
	return ""
}

var exactVersion = regexp.MustCompile(`^v?\d+\.\d+\.\d+([-+][\w.+-]+)?$`)

// isFloating reports whether a range chooses the version of a chart.
func (u *use) isFloating() bool {
	if u.isImage() {
		return false
	}
	if u.pin.GetField() == pawlv1.PinField_PIN_FIELD_TAG {
		return u.dependency.Version == ""
	}
	return u.pin.GetField() == pawlv1.PinField_PIN_FIELD_RANGE || !exactVersion.MatchString(u.dependency.Version)
}

// byName returns a match for the use's chart or image, wherever it is used.
func (u *use) byName() policy.Match {
	if u.isImage() {
		return policy.Match{Image: []policy.Glob{cmp.Or(literal(u.subject.Image[0]), "**")}}
	}
	if u.subject.Chart == "" {
		return policy.Match{Release: []policy.Glob{literal(u.release())}}
	}
	return policy.Match{Chart: []policy.Glob{literal(u.subject.Chart)}}
}

// byPlace returns a match for the use's chart or image in its own release and cluster.
func (u *use) byPlace() policy.Match {
	match := u.byName()
	match.Chart = nil
	match.Cluster = []policy.Glob{literal(u.subject.Cluster)}
	match.Release = []policy.Glob{literal(u.release())}
	return match
}

// specialInGlob matches the characters that have a meaning in a glob, or that pawl.yaml takes for a list's separators.
var specialInGlob = regexp.MustCompile(`[*?\[\]{}\\,;|]`)

// literal returns a glob that matches a name.
func literal(name string) policy.Glob { return policy.Glob(specialInGlob.ReplaceAllString(name, "?")) }
