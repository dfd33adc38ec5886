package helm

import (
	"helm.sh/helm/v3/pkg/chart"

	"github.com/pawl-dev/pawl/services/internal/helm/templatecache"
)

// execute returns the output of each template, by name. Helm's engine takes over wherever the template cache fails, so
// every error is Helm's own.
func (p *Prepared) execute(release Release) (map[string]string, error) {
	// The parsed templates know only the usual functions.
	if p.variant.needsHelm || len(release.Functions) > 0 {
		return p.executeWithHelm(release)
	}
	outputs, err := p.executeFromCache(release)
	if err == nil {
		return outputs, nil
	}

	// The templates may have changed the values.
	p.values, err = p.chart.renderer.Coalesce(p.variant.chart, p.givenValues)
	if err != nil {
		return nil, err
	}
	outputs, err = p.executeWithHelm(release)
	if err == nil || p.variant.templates == nil {
		p.variant.needsHelm = true
		p.variant.templates = nil
	}
	return outputs, err
}

func (p *Prepared) executeFromCache(release Release) (map[string]string, error) {
	renderer := p.chart.renderer
	top, err := topContext(renderer, release, p.values)
	if err != nil {
		return nil, err
	}
	functions := renderer.EngineFunctions(deterministicFunctions(release.Revision), release.lookup)
	if p.variant.templates == nil {
		p.variant.templates, err = p.chart.parsedFiles.NewSet(p.variant.chart, helmOf(renderer), functions)
		if err != nil {
			return nil, err
		}
	}
	defer p.chart.restoreMetadata()
	return p.variant.templates.Render(top, p.values, functions)
}

func helmOf(renderer Renderer) templatecache.Helm {
	return templatecache.Helm{
		WrapValues: renderer.WrapValues,
		Render: func(c *chart.Chart, top Values) error {
			_, err := renderer.Render(c, top, nil, nil)
			return err
		},
	}
}
