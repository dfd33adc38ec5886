package pin

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
)

var exactVersion = regexp.MustCompile(`^v?\d+\.\d+\.\d+([-+_][\w.+-]*)?$`)

// mayFloat reports whether the pin may hold a range. That includes "1.2", which only the chart's source can tell
// from an exact version.
func (p *Pin) mayFloat() bool { return !exactVersion.MatchString(p.version.Text) }

// adoptedPolicy returns the policy that stands for an adopted range. A range such as "=1.0.0" gives none, because that
// policy would keep the release at one version for good.
func adoptedPolicy(adoption *pawlv1.Adoption) string {
	if exactVersion.MatchString(strings.TrimLeft(adoption.GetRange(), "= ")) {
		return ""
	}
	return adoption.GetRange()
}

// planAdoption works out the edits that move the pin's range into an annotation and put an exact version in its
// place. It reports whether that is possible. If not, the pin's adoption names the obstacle.
func (p *Pin) planAdoption(snapshot *origin.Snapshot) bool {
	adoption := &pawlv1.Adoption{Range: cmp.Or(p.version.Text, "*")}
	p.Message.Adoption = adoption
	if err := p.planAdoptionEdits(adoption); err != nil {
		adoption.Obstacle = err.Error()
	} else {
		adoption.Obstacle = whySOPSForbids(snapshot, adoption)
	}
	return adoption.GetObstacle() == ""
}

// adoptionTrial returns the trial that confirms a planned adoption.
func adoptionTrial(p *Pin) trial {
	adoption := p.Message.GetAdoption()
	version := &pawlv1.Edit{
		Span:     adoption.GetVersion().GetSpan(),
		Value:    strings.Replace(adoption.GetVersion().GetValue(), "%s", p.token(), 1),
		Verbatim: adoption.GetVersion().GetVerbatim(),
	}
	return trial{
		pin:       p,
		edits:     append(slices.Clone(adoption.GetEdits()), version),
		newPolicy: adoptedPolicy(adoption),
		reject:    func(reason string) { adoption.Obstacle = reason },
	}
}

func (p *Pin) planAdoptionEdits(adoption *pawlv1.Adoption) error {
	if p.Message.GetUnsafe() != "" {
		return errors.New(p.Message.GetUnsafe())
	}
	if why := p.whyDependencyStaysRange(); why != "" {
		return errors.New(why)
	}
	hasNoPlaceForPolicy := func(r *release.Release) bool {
		return r.VersionObject.Generator != nil && release.AnnotatedGenerator(r.VersionObject) == nil
	}
	if slices.ContainsFunc(p.releases, hasNoPlaceForPolicy) {
		return errors.New("a template makes it; write the exact version and pawl.dev/chart in the template")
	}
	versionSite, err := p.planVersionEdit(adoption)
	if err != nil {
		return err
	}
	if _, err := policy.ParseRange(adoption.GetRange()); err != nil {
		return fmt.Errorf("%q is not a range", adoption.GetRange())
	}
	annotated := map[*origin.Site]bool{}
	for _, r := range p.releases {
		// The object or patch that has the version takes the annotation. A variable or a JSON patch cannot, so then
		// the release does. A generator takes it for the objects that it makes.
		generator := release.AnnotatedGenerator(r.VersionObject)
		target := versionSite
		if versionSite.DocumentKind() != cmp.Or(generator, r.VersionObject).Text("kind") {
			target = r.Object().Unit.View.WrittenAt(cmp.Or(generator, r.Object()).Field("kind"))
		}
		if target == nil {
			return errors.New("the place for its annotation cannot be traced")
		}
		if r.ChartPolicy() != "" || annotated[target] || adoptedPolicy(adoption) == "" {
			continue
		}
		edit, err := target.Annotate(policy.ChartAnnotation, adoption.GetRange())
		if err != nil {
			return err
		}
		annotated[target] = true
		adoption.Edits = append(adoption.Edits, edit)
	}
	return nil
}

// planVersionEdit plans how the exact version is written. It returns the site of the version, or of the key that a
// new version field will stand beside.
func (p *Pin) planVersionEdit(adoption *pawlv1.Adoption) (*origin.Site, error) {
	r := p.releases[0]
	switch p.Message.GetField() {
	case pawlv1.PinField_PIN_FIELD_CHART_VERSION:
		if r.Version == nil {
			return planVersionInsertion(r, adoption)
		}
	case pawlv1.PinField_PIN_FIELD_RANGE:
		rename, err := p.renameSemverToTag(r)
		if err != nil {
			return nil, err
		}
		adoption.Edits = append(adoption.Edits, rename)
	default:
		return nil, fmt.Errorf("it follows the tag %s, which is not a range; set ref.tag to a version",
			cmp.Or(p.version.Text, "latest"))
	}
	adoption.Version = &pawlv1.Edit{Span: p.Message.GetVersion(), Value: "%s"}
	return p.version.site, nil
}

// planVersionInsertion adds a version field to a release that has none, in front of the chart's name.
func planVersionInsertion(r *release.Release, adoption *pawlv1.Adoption) (*origin.Site, error) {
	chartName := cmp.Or(r.ChartSpec.Get("chart"), r.ChartSpec.Get("name"))
	site := r.VersionObject.Unit.View.WrittenAt(chartName)
	if site == nil {
		return nil, errors.New("the place for its version cannot be traced")
	}
	var err error
	adoption.Version, err = site.InsertBefore("version", `"%s"`)
	return site, err
}

// renameSemverToTag returns the edit that turns an OCIRepository's ref.semver into ref.tag.
func (p *Pin) renameSemverToTag(r *release.Release) (*pawlv1.Edit, error) {
	if r.ChartSpec.Get("semverFilter") != nil {
		return nil, errors.New("no annotation can stand for ref.semverFilter")
	}
	if p.version.site.Key() != "semver" || r.ChartSpec.Get("tag") != nil {
		return nil, errors.New("ref.semver must become ref.tag, and here that takes more than renaming one key")
	}
	return p.version.site.Rename("tag")
}
