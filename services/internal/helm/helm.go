// Package helm is the only one that uses Helm's chart library, so that another major
// version can sit beside it.
package helm

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
)

// MaxArchiveSize is source-controller's default limit.
const MaxArchiveSize = 10 << 20

// ValuesFile holds a chart's defaults.
const ValuesFile = "values.yaml"

// Files is a chart's content, by path below its folder.
type Files map[string][]byte

// Unpack reads a chart's archive.
func Unpack(archive []byte) (Files, error) {
	unpacked, err := loader.LoadArchiveFiles(bytes.NewReader(archive))
	if err != nil {
		return nil, fmt.Errorf("not a chart's archive: %w", err)
	}
	files := Files{}
	for _, file := range unpacked {
		files[file.Name] = file.Data
	}
	return files, nil
}

func (f Files) load() (*chart.Chart, error) {
	var buffered []*loader.BufferedFile
	for _, name := range slices.Sorted(maps.Keys(f)) {
		buffered = append(buffered, &loader.BufferedFile{Name: name, Data: f[name]})
	}
	return loader.LoadFiles(buffered)
}

// Computed is all that a chart's templates see.
type Computed struct {
	JSON []byte
	// Absent names the subcharts that the chart asks for and does not hold.
	Absent []string
}

// Compute lays values, given as JSON, over the defaults of a chart and its enabled subcharts.
func (f Files) Compute(values []byte) (Computed, error) {
	loaded, err := f.load()
	if err != nil {
		return Computed{}, fmt.Errorf("the chart is invalid: %w", err)
	}
	given, err := chartutil.ReadValues(values)
	if err != nil {
		return Computed{}, err
	}
	var computed Computed
	for _, wanted := range loaded.Metadata.Dependencies {
		if !slices.ContainsFunc(loaded.Dependencies(), func(held *chart.Chart) bool { return held.Name() == wanted.Name }) {
			computed.Absent = append(computed.Absent, wanted.Name)
		}
	}
	if err := chartutil.ProcessDependenciesWithMerge(loaded, given); err != nil {
		return Computed{}, err
	}
	all, err := chartutil.CoalesceValues(loaded, given)
	if err == nil {
		computed.JSON, err = json.Marshal(all)
	}
	return computed, err
}
