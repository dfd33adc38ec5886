package inventory

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
)

// storedChart is a chart of this repository that has been stored as an archive.
type storedChart struct {
	// blob is empty if the chart could not be packed.
	blob string
	// files are the repository's files in the archive.
	files []string
}

// storeLocalCharts stores an archive of each chart that is in this repository, so that a preflight can render it.
func (b *builder) storeLocalCharts(ctx context.Context) error {
	if b.reader.StoreChart == nil {
		return nil
	}
	stored := map[string]storedChart{}
	for _, r := range b.releases {
		if r.LocalChart.View == nil {
			continue
		}
		key := fmt.Sprintf("%p %q %q %s", r.LocalChart.View, r.LocalChart.Dir, r.ValuesFilePaths(), keptDefaults(r))
		if _, isStored := stored[key]; !isStored {
			chart, err := b.storeChart(ctx, r)
			if err != nil {
				return err
			}
			stored[key] = chart
		}
		r.Message.ChartBlob = stored[key].blob
		r.LocalChartFiles = stored[key].files
		// The archive has the values files merged, in place of its values.yaml.
		r.RenderInput.ValuesFiles = nil
		shareWithDependencies(r)
	}
	return nil
}

func (b *builder) storeChart(ctx context.Context, r *release.Release) (storedChart, error) {
	archive, files := b.packChart(r)
	if archive == nil {
		return storedChart{}, nil
	}
	blob, err := b.reader.StoreChart(ctx, archive)
	return storedChart{blob: blob, files: files}, err
}

// packChart returns an archive of a release's local chart, and the repository's files in it. It returns no archive
// if the path holds no chart, or if the chart is too large.
func (b *builder) packChart(r *release.Release) (archive []byte, paths []string) {
	files, paths := b.chartFiles(r, r.LocalChart)
	if files == nil {
		return nil, nil
	}
	if kept := keptDefaults(r); kept != nil {
		files[helm.ValuesFile] = kept
	} else if len(r.ValuesFiles) > 0 {
		defaults, _ := r.ChartDefaults(r.LocalChart, &b.reader.values) // the resolver has reported the problems
		files[helm.ValuesFile] = defaults.JSON()
	}
	paths = append(paths, b.addLocalDependencies(r, files)...)
	archive, err := files.Pack()
	if err != nil {
		return nil, nil
	}
	return archive, paths
}

// chartFiles returns the files of a chart that a release uses, and their paths in the repository. It returns nil if
// the chart cannot be read.
func (b *builder) chartFiles(r *release.Release, chart release.Chart) (_ helm.Files, paths []string) {
	dir, packaged, err := chart.View.Resolve(chart.Dir)
	if err != nil {
		return nil, nil
	}
	if packaged == nil && chart.View.Entry(path.Join(dir, "Chart.yaml")).Path == "" {
		return nil, nil
	}
	files, err := chart.Files()
	if release.IsTooLarge(err) {
		b.report.Add(problem.Warning(r.Object().At(), fmt.Sprintf("the chart %s is not rendered: %v", chart.Dir, err)))
	}
	if err != nil {
		return nil, nil
	}
	isApplied := b.fleet.FilesRead()
	for name := range files {
		file, err := chart.File(path.Join(dir, name))
		if err != nil {
			continue // the file comes from inside an archive
		}
		// A chart's folder may also hold a cluster's own manifests, whose Secrets must not leave the scanner.
		mayHoldSecrets := isApplied[file] || bytes.Contains(file.Content, []byte("kind: Secret"))
		if mayHoldSecrets && !isStandardChartFile(name) {
			delete(files, name)
		} else {
			paths = append(paths, file.Path)
		}
	}
	return files, paths
}

// isStandardChartFile reports whether Helm gives a meaning to a path in a chart or in one of its subcharts.
func isStandardChartFile(name string) bool {
	return strings.Contains("/"+name, "/templates/") ||
		strings.Contains("/"+name, "/crds/") ||
		path.Base(name) == "Chart.yaml" ||
		path.Base(name) == helm.ValuesFile
}
