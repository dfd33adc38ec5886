package inventory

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
)

var exactVersion = regexp.MustCompile(`^v?\d+\.\d+\.\d+([-+_][\w.+-]*)?$`)

// mayFloat is also true of "1.2", which only the source can tell from a version.
func (p *pin) mayFloat() bool {
	return p.GetField() == pawlv1.PinField_PIN_FIELD_RANGE || !exactVersion.MatchString(p.version.text)
}

func chartPolicy(t *trail) string {
	for _, annotation := range slices.Backward(t.release.GetAnnotations()) {
		if annotation.GetKey() == policy.ChartAnnotation {
			return annotation.GetValue()
		}
	}
	return ""
}

// proposeAdoption returns the trial that must confirm it, if it can be done at all.
func (s *stock) proposeAdoption(p *pin) []trial {
	adoption := &pawlv1.Adoption{Range: cmp.Or(p.version.text, "*")}
	p.Adoption = adoption
	if err := p.planAdoption(); err != nil {
		adoption.Obstacle = err.Error()
		return nil
	}
	adoption.Obstacle = s.whySOPSForbids(adoption)
	if adoption.GetObstacle() != "" {
		return nil
	}
	t := trial{pin: p, policy: adoption.GetRange(), refuse: func(reason string) { adoption.Obstacle = reason }}
	version := adoption.GetVersion()
	t.edits = append(slices.Clone(adoption.GetEdits()),
		&pawlv1.Edit{Span: version.GetSpan(), Value: strings.Replace(version.GetValue(), "%s", p.GetToken(), 1), Verbatim: version.GetVerbatim()})
	return []trial{t}
}

func (p *pin) planAdoption() error {
	if p.GetUnsafe() != "" {
		return errors.New(p.GetUnsafe())
	}
	site, err := p.planVersion()
	if err != nil {
		return err
	}
	if _, err := policy.ParseRange(p.Adoption.GetRange()); err != nil {
		return fmt.Errorf("%q is not a range", p.Adoption.GetRange())
	}
	// A patch or an object takes the annotation itself. A variable or a JSON patch cannot, so the releases do.
	annotated := map[*origin.Site]bool{}
	for _, t := range p.trails {
		target := site
		if kind := site.DocumentKind(); kind != t.holder.Text("kind") {
			target = t.object().Unit.View.Written(t.object().Field("kind"))
		}
		if target == nil {
			return errors.New("the place for its annotation cannot be traced")
		}
		if chartPolicy(t) != "" || annotated[target] {
			continue
		}
		edit, err := target.Annotate(policy.ChartAnnotation, p.Adoption.GetRange())
		if err != nil {
			return err
		}
		annotated[target] = true
		p.Adoption.Edits = append(p.Adoption.Edits, edit)
	}
	return nil
}

// planVersion returns the site of the version, or of the key that it will stand beside.
func (p *pin) planVersion() (site *origin.Site, err error) {
	t := p.trails[0]
	switch isRange := p.GetField() == pawlv1.PinField_PIN_FIELD_RANGE; {
	case t.version == nil && p.GetField() == pawlv1.PinField_PIN_FIELD_CHART_VERSION:
		site = t.holder.Unit.View.Written(cmp.Or(t.chart.Get("chart"), t.chart.Get("name")))
		if site == nil {
			return nil, errors.New("the place for its version cannot be traced")
		}
		p.Adoption.Version, err = site.InsertBefore("version", `"%s"`)
		return site, err
	case p.GetField() != pawlv1.PinField_PIN_FIELD_CHART_VERSION && !isRange:
		return nil, fmt.Errorf("it follows the tag %s, which is not a range; set ref.tag to a version", cmp.Or(p.version.text, "latest"))
	case isRange && t.chart.Get("semverFilter") != nil:
		return nil, errors.New("no annotation can stand for ref.semverFilter")
	case isRange && (p.version.site.Key() != "semver" || t.chart.Get("tag") != nil):
		return nil, errors.New("ref.semver must become ref.tag, and here that takes more than renaming one key")
	case isRange:
		rename, err := p.version.site.Rename("tag")
		if err != nil {
			return nil, err
		}
		p.Adoption.Edits = append(p.Adoption.Edits, rename)
	}
	p.Adoption.Version = &pawlv1.Edit{Span: p.GetVersion(), Value: "%s"}
	return p.version.site, nil
}
