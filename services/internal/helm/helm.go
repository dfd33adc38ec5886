// Package helm is the only one that uses Helm's chart library, so that another major
// version can sit beside it.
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

// ValuesFile holds a chart's defaults.
const ValuesFile = "values.yaml"

// Files is a chart's content, by path below its folder.
type Files map[string][]byte

// Unpack reads a chart's archive.
func Unpack(archive []byte) (Files, error) {
	if err := newScale().addArchive(bytes.NewReader(archive), 0); err != nil {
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

// Computed is all that a chart's templates see.
type Computed struct {
	JSON []byte
	// Absent names the subcharts that the chart asks for and does not hold.
	Absent []string
}

// Compute lays values, given as JSON, over the defaults of a chart and its enabled subcharts.
func (f Files) Compute(values []byte) (Computed, error) {
	loaded, err := f.Load()
	if err != nil {
		return Computed{}, fmt.Errorf("the chart is invalid: %w", err)
	}
	var given Values
	if err := json.Unmarshal(values, &given); err != nil {
		return Computed{}, err
	}
	prepared, err := loaded.With(given)
	if err != nil {
		return Computed{}, err
	}
	spelled, err := json.Marshal(prepared.values)
	return Computed{JSON: spelled, Absent: loaded.AbsentSubcharts()}, err
}

// Pack returns a chart's archive. The same files give the same bytes.
func (f Files) Pack() ([]byte, error) {
	var archive bytes.Buffer
	compressed, _ := gzip.NewWriterLevel(&archive, gzip.BestSpeed) // the level is valid
	packed := tar.NewWriter(compressed)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		if err := packed.WriteHeader(&tar.Header{Name: "chart/" + name, Mode: 0o644, Size: int64(len(f[name]))}); err != nil {
			return nil, err
		}
		if _, err := packed.Write(f[name]); err != nil {
			return nil, err
		}
	}
	err := errors.Join(packed.Close(), compressed.Close())
	return archive.Bytes(), err
}

// AllDefaults returns a chart's default values as JSON, with those of every subchart, on or off.
func (f Files) AllDefaults(valuesFiles []string) ([]byte, error) {
	loaded, err := f.Load()
	if err == nil {
		loaded, err = loaded.WithDefaults(valuesFiles, true)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(defaultsOf(loaded.loaded))
}

func defaultsOf(c *chart.Chart) Values {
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
			own, _ := all[name].(Values)
			all[name] = chartutil.MergeTables(own, defaultsOf(subchart))
		}
	}
	return all
}
