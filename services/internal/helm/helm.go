// Package helm is the only one that uses Helm's chart library, so that another major
// version can sit beside it.
package helm

import (
	"bytes"
	"encoding/json"
	"fmt"

	"helm.sh/helm/v3/pkg/chart/loader"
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
