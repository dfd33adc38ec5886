package helm

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
)

// ValuesFile is the file that holds a chart's defaults.
const ValuesFile = "values.yaml"

// Files is a chart's content, by path below the chart's folder.
type Files map[string][]byte

// Unpack reads a chart's archive. It refuses an archive that is too large before it holds the content in memory.
func Unpack(archive []byte) (Files, error) {
	if err := newSizeChecker().addArchive(bytes.NewReader(archive), 0); err != nil {
		return nil, err
	}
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

// Pack returns a chart's archive. The same files always give the same bytes.
func (f Files) Pack() ([]byte, error) {
	var archive bytes.Buffer
	compressed, _ := gzip.NewWriterLevel(&archive, gzip.BestSpeed) // The level is valid.
	packed := tar.NewWriter(compressed)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		header := &tar.Header{Name: "chart/" + name, Mode: 0o644, Size: int64(len(f[name]))}
		if err := packed.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := packed.Write(f[name]); err != nil {
			return nil, err
		}
	}
	err := errors.Join(packed.Close(), compressed.Close())
	return archive.Bytes(), err
}

// Computed is the values that a chart's templates see.
type Computed struct {
	JSON []byte
	// Absent names the subcharts that the chart depends on and does not hold. JSON lacks their defaults.
	Absent []string
}

// Compute merges values, given as JSON, over the defaults of a chart and its enabled subcharts.
func (f Files) Compute(engine Engine, valuesJSON []byte) (Computed, error) {
	loaded, err := f.LoadWith(engine)
	if err != nil {
		return Computed{}, fmt.Errorf("the chart is invalid: %w", err)
	}
	var values Values
	if err := json.Unmarshal(valuesJSON, &values); err != nil {
		return Computed{}, err
	}
	prepared, err := loaded.Prepare(values)
	if err != nil {
		return Computed{}, err
	}
	encoded, err := json.Marshal(prepared.values)
	return Computed{JSON: encoded, Absent: loaded.AbsentSubcharts()}, err
}

// AllDefaults returns a chart's default values as JSON, with the defaults of every subchart, enabled or not.
// valuesFiles is as for Chart.WithDefaults, and a missing file is skipped.
func (f Files) AllDefaults(engine Engine, valuesFiles []string) ([]byte, error) {
	loaded, err := f.LoadWith(engine)
	if err != nil {
		return nil, err
	}
	const ignoreMissing = true
	loaded, err = loaded.WithDefaults(valuesFiles, ignoreMissing)
	if err != nil {
		return nil, err
	}
	return json.Marshal(allDefaults(loaded.loaded))
}

// allDefaults puts each subchart's defaults under the subchart's name and under each of its aliases.
func allDefaults(c *chart.Chart) Values {
	all := Values{}
	maps.Copy(all, c.Values)
	for _, subchart := range c.Dependencies() {
		names := []string{subchart.Name()}
		for _, dependency := range c.Metadata.Dependencies {
			if dependency.Name == subchart.Name() && dependency.Alias != "" {
				names = append(names, dependency.Alias)
			}
		}
		for _, name := range names {
			overrides, _ := all[name].(Values)
			all[name] = chartutil.MergeTables(overrides, allDefaults(subchart))
		}
	}
	return all
}
