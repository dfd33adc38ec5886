package world

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Archive packages files as a chart. It generates the Chart.yaml, and appends files["Chart.yaml"] to that.
func Archive(t T, name, version string, files Files) []byte {
	t.Helper()
	all := Files{}
	maps.Copy(all, files)
	all["Chart.yaml"] = fmt.Sprintf("apiVersion: v2\nname: %s\nversion: %q\n%s", name, version, files["Chart.yaml"])
	var archive bytes.Buffer
	compressed := gzip.NewWriter(&archive)
	packed := tar.NewWriter(compressed)
	for _, file := range slices.Sorted(maps.Keys(all)) {
		Must(t, packed.WriteHeader(&tar.Header{Name: name + "/" + file, Mode: 0o644, Size: int64(len(all[file]))}))
		_, err := packed.Write([]byte(all[file]))
		Must(t, err)
	}
	Must(t, errors.Join(packed.Close(), compressed.Close()))
	return archive.Bytes()
}

// plainChart packages a chart that renders one ConfigMap, whatever its values are.
func plainChart(t T, name, version string) []byte {
	t.Helper()
	const configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\n"
	return Archive(t, name, version, Files{"templates/map.yaml": configMap})
}
