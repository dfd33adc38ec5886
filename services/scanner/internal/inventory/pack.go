package inventory

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
)

// packed is a chart of this repository, as preflight gets it.
type packed struct {
	blob  string
	files []string
}

// packCharts stores the charts that are in this repository, so that they can be rendered.
func (s *stock) packCharts(ctx context.Context) error {
	if s.Keep == nil {
		return nil
	}
	done := map[string]packed{}
	for _, t := range s.trails {
		chart := s.ownChart(t)
		if chart.View == nil {
			continue
		}
		key := fmt.Sprintf("%p %q %q", chart.View, chart.dir, t.valuesFiles())
		if _, isDone := done[key]; !isDone {
			archive, paths := s.pack(t, chart)
			result := packed{files: paths}
			if archive != nil {
				var err error
				result.blob, err = s.Keep(ctx, archive)
				if err != nil {
					return err
				}
			}
			done[key] = result
		}
		t.release.ChartBlob = done[key].blob
		t.chartFiles = done[key].files
		// The archive has them in the place of its values.yaml.
		t.setup.ValuesFiles = nil
	}
	return nil
}

// pack returns no archive for what is no chart, or too large a one.
func (s *stock) pack(t *trail, chart chartView) (archive []byte, paths []string) {
	dir, file, err := chart.Resolve(chart.dir)
	if err != nil || file == nil && chart.Entry(path.Join(dir, "Chart.yaml")).Path == "" {
		return nil, nil
	}
	content, err := chart.content()
	if isTooLarge(err) {
		s.report(problem.Warning(t.object().At(), fmt.Sprintf("the chart %s is not rendered: %v", chart.dir, err)))
	}
	if err != nil {
		return nil, nil
	}
	applied := s.appliedFiles()
	for name := range content {
		own, _ := chart.file(path.Join(dir, name))
		if own != nil && mayHoldSecrets(name, own, applied) {
			delete(content, name)
		} else if own != nil {
			paths = append(paths, own.Path)
		}
	}
	if len(t.valuesFiles()) > 0 {
		defaults, _ := s.defaults(t, chart) // its faults have been reported
		content[helm.ValuesFile] = defaults.JSON()
	}
	archive, err = content.Pack()
	if err != nil {
		return nil, nil
	}
	return archive, paths
}

// mayHoldSecrets is for a chart whose folder also has a cluster's own files, which must not leave the scanner.
func mayHoldSecrets(name string, file *origin.File, applied map[*origin.File]bool) bool {
	isCharts := strings.Contains("/"+name, "/templates/") || strings.Contains("/"+name, "/crds/") || path.Base(name) == "Chart.yaml" || path.Base(name) == helm.ValuesFile
	return !isCharts && (applied[file] || bytes.Contains(file.Content, []byte("kind: Secret")))
}
