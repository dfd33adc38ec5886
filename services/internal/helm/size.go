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
	helm4archive "helm.sh/helm/v4/pkg/chart/loader/archive"

	"github.com/pawl-dev/pawl/services/internal/sizelimit"
)

const (
	maxFiles        = 100_000
	maxArchiveDepth = 16
)

// Helm's own limits start afresh in each subchart's archive, and allow a file only 5 MiB. They are raised here, and
// sizeChecker enforces Pawl's limits instead.
func init() { //nolint:gochecknoinits // Helm takes its limits only as package variables.
	loader.MaxDecompressedChartSize = sizelimit.Chart + 1
	loader.MaxDecompressedFileSize = sizelimit.Chart
	helm4archive.MaxDecompressedChartSize = sizelimit.Chart + 1
	helm4archive.MaxDecompressedFileSize = sizelimit.Chart
}

var errTooManyFiles = fmt.Errorf(
	"the chart is above the limit of %d files, or of archives %d deep", maxFiles, maxArchiveDepth)

// sizeChecker adds up the size of a chart without holding the chart in memory. It reports only a passed limit, and
// leaves a damaged archive to Helm, which explains the damage better.
type sizeChecker struct {
	// content counts the bytes of the chart's files.
	content sizelimit.Budget
	// decompressed counts all bytes that come out of gzip. Those include tar's headers, and a subchart's bytes once
	// for each archive around the subchart.
	decompressed sizelimit.Budget
	fileCount    int
}

func newSizeChecker() *sizeChecker {
	return &sizeChecker{
		content:      sizelimit.Budget{What: "the unpacked chart", Bytes: sizelimit.Chart},
		decompressed: sizelimit.Budget{What: "the chart, with its archives' own bytes,", Bytes: 4 * sizelimit.Chart},
	}
}

// CheckSize returns an error if the chart, with its subcharts' archives unpacked, is too large.
func (f Files) CheckSize() error {
	checker := newSizeChecker()
	for name, content := range f {
		if err := checker.addFile(name, int64(len(content)), bytes.NewReader(content), 0); err != nil {
			return err
		}
	}
	return nil
}

// addFile counts a file that lies within depth archives of subcharts.
func (s *sizeChecker) addFile(name string, size int64, content io.Reader, depth int) error {
	s.fileCount++
	if s.fileCount > maxFiles || depth > maxArchiveDepth {
		return errTooManyFiles
	}
	isSubchartArchive := strings.HasSuffix(name, ".tgz") && strings.Contains(name, "charts/")
	if !isSubchartArchive || size > sizelimit.Chart {
		return s.content.Spend(size)
	}
	spentBefore := s.content.Spent()
	if err := s.addArchive(content, depth+1); err != nil {
		return err
	}
	// The file counts with at least its own size, as it may not be an archive at all.
	unpackedSize := s.content.Spent() - spentBefore
	return s.content.Spend(max(size-unpackedSize, 0))
}

func (s *sizeChecker) addArchive(archive io.Reader, depth int) error {
	// If reading ends or fails, the only error to report is that a limit has been passed.
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return s.decompressed.Err()
	}
	entries := tar.NewReader(s.decompressed.Reader(unzipped))
	for {
		header, err := entries.Next()
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return s.decompressed.Err()
		}
		name := strings.ReplaceAll(header.Name, `\`, "/")
		if err := s.addFile(name, max(header.Size, 0), entries, depth); err != nil {
			return err
		}
	}
}
