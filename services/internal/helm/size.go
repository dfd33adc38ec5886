package helm

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"

	"helm.sh/helm/v3/pkg/chart/loader"

	"github.com/pawl-dev/pawl/services/internal/sizelimit"
)

const (
	maxFiles   = 100_000
	maxNesting = 16
)

// Helm's own limits start afresh in each subchart's archive, and allow a file only 5 MiB. A scale takes their place.
func init() { //nolint:gochecknoinits // Helm takes them only as variables
	loader.MaxDecompressedChartSize = sizelimit.Chart + 1
	loader.MaxDecompressedFileSize = sizelimit.Chart
}

var errTooIntricate = fmt.Errorf("the chart is above the limit of %d files, or of archives %d deep", maxFiles, maxNesting)

// scale weighs a chart without holding it. It reports only limits: Helm explains damage better.
type scale struct {
	content sizelimit.Budget
	// streams has the archives' headers too, and a subchart once for each archive around it.
	streams sizelimit.Budget
	files   int
}

func newScale() *scale {
	return &scale{content: sizelimit.Budget{What: "the unpacked chart", Bytes: sizelimit.Chart}, streams: sizelimit.Budget{What: "the chart, with its archives' own bytes,", Bytes: 4 * sizelimit.Chart}}
}

// CheckSize says why a chart is too large, if it is.
func (f Files) CheckSize() error {
	s := newScale()
	for name, content := range f {
		if err := s.addFile(name, int64(len(content)), bytes.NewReader(content), 0); err != nil {
			return err
		}
	}
	return nil
}

func (s *scale) addFile(name string, size int64, content io.Reader, depth int) error {
	s.files++
	if s.files > maxFiles || depth > maxNesting {
		return errTooIntricate
	}
	if strings.HasSuffix(name, ".tgz") && strings.Contains(name, "charts/") && size <= sizelimit.Chart {
		before := s.content.Spent()
		if err := s.addArchive(content, depth+1); err != nil {
			return err
		}
		// It weighs at least its own bytes, as it may be no archive at all.
		size = max(size-(s.content.Spent()-before), 0)
	}
	return s.content.Spend(size)
}

func (s *scale) addArchive(archive io.Reader, depth int) error {
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return s.streams.Spend(0)
	}
	for entries := tar.NewReader(s.streams.Reader(unzipped)); ; {
		header, err := entries.Next()
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return s.streams.Spend(0)
		}
		if err := s.addFile(strings.ReplaceAll(header.Name, `\`, "/"), max(header.Size, 0), entries, depth); err != nil {
			return err
		}
	}
}
