package helm

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"path"
	"strings"
)

// LargestFile returns the path and the size of the largest file in the chart or in any of its subcharts. A subchart's
// archive counts as a file too.
func (c *Chart) LargestFile() (name string, size int) {
	for _, member := range withSubcharts(c.loaded) {
		for _, file := range member.Raw {
			if len(file.Data) > size {
				name = path.Join(member.ChartFullPath(), file.Name)
				size = len(file.Data)
			}
		}
	}
	return name, size
}

// TotalSize returns the bytes of all the chart's files, with its subcharts' files.
func (c *Chart) TotalSize() int {
	total := 0
	for _, member := range withSubcharts(c.loaded) {
		for _, file := range member.Raw {
			total += len(file.Data)
		}
	}
	return total
}

// StoredSize returns how many bytes the chart takes up in the Secret in which Helm records a release. That record has
// the chart's own templates and files, and of the subcharts only the defaults of those that the values enable.
func (c *Chart) StoredSize(values Values) (int, error) {
	selected, err := c.variantFor(values)
	if err != nil {
		return 0, err
	}
	if selected.storedSize > 0 {
		return selected.storedSize, nil
	}
	stored := *selected.chart
	stored.Templates = nil // The loaded templates may have been rewritten.
	for _, file := range stored.Raw {
		if strings.HasPrefix(file.Name, "templates/") {
			stored.Templates = append(stored.Templates, file)
		}
	}
	selected.storedSize, err = StoredSize(&stored, gzip.BestCompression)
	return selected.storedSize, err
}

// StoredSize returns how many bytes a part of a release takes up in Helm's Secret, which holds the release as JSON,
// compressed and then in base64. Helm's level is gzip.BestCompression. A lower level gives a quick overestimate.
func StoredSize[Part any](part Part, gzipLevel int) (int, error) {
	var compressed bytes.Buffer
	writer, err := gzip.NewWriterLevel(&compressed, gzipLevel)
	if err != nil {
		return 0, err
	}
	if err := json.NewEncoder(writer).Encode(part); err != nil {
		return 0, err
	}
	if err := writer.Close(); err != nil {
		return 0, err
	}
	return base64.StdEncoding.EncodedLen(compressed.Len()), nil
}
