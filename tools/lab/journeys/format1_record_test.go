package journeys

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

var recordWith = flag.String("record-format1", "", "record testdata/format1 anew with this `binary` of pawl 1f96fb6")

const format1Policy = `freezes:
  - {from: 2020-01-01, until: 2199-12-31, match: {release: search}, reason: Reindexing}
rules:
  - {chart: patch}
  - {match: {release: [billing, mail]}, delivery: pull-request}
`

const format1Template = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\n"

// format1Charts are the charts of the recorded fleet. Each chart starts at 1.0.0, and later gets a version 1.0.1.
var format1Charts = []string{"shop", "cart", "search", "billing", "mail"}

// recordFormat1 makes an old binary store every kind of state, and saves the result in format1Dir.
func recordFormat1(t *testing.T, binary string) {
	t.Helper()
	files := world.Files{"pawl.yaml": format1Policy}
	for _, cluster := range []string{"staging", "prod"} {
		files["clusters/"+cluster+"/charts.yaml"] = world.HelmRepository("http://charts.example")
		for _, chart := range format1Charts {
			files["clusters/"+cluster+"/"+chart+".yaml"] = world.HelmRelease(chart, "1.0.0")
		}
	}
	f := newFixedFleet(t, binary, files)
	archives := t.TempDir()
	publish := func(version string, charts ...string) {
		for _, chart := range charts {
			archive := world.Archive(t, chart, version, world.Files{"templates/map.yaml": format1Template})
			world.Files{chart + "-" + version + ".tgz": string(archive)}.Write(t, archives)
			f.charts.PublishArchive(chart, version, archive)
		}
	}
	data := t.TempDir()
	publish("1.0.0", format1Charts...)
	running := f.up(data)
	f.run("scan", "--wait")
	publishAndScan := func(charts ...string) {
		publish("1.0.1", charts...)
		f.run("scan", "--wait")
	}

	publishAndScan("cart")
	f.run("rollback", "cart", "--by", "on-call", "--reason", "Checkout errors")

	publishAndScan("billing")
	publishAndScan("mail")
	f.forge.Close(2)

	f.run("suspend", "--cluster", "prod", "--by", "on-call", "--reason", "Incident")
	publishAndScan("shop", "search")
	f.run("approve", "search", "1.0.1", "--cluster", "prod", "--gate", "freeze", "--until", "2199-01-01T00:00:00Z",
		"--by", "platform", "--reason", "Security fix")

	f.run("scan", "--wait")
	saved := world.Files{
		"first-seen.txt": f.firstSeen("shop"),
		"history.json":   f.run("history", "--limit", "0", "-o", "json"),
	}
	if code := running.Stop(); code != 0 {
		t.Fatalf("pawl up exited %d:\n%s", code, running.Log())
	}
	requests, err := json.MarshalIndent(f.forge.PullRequests(), "", "  ")
	world.Must(t, err)
	saved["requests.json"] = string(requests) + "\n"
	saved["data.tar.gz"] = pack(t, data)
	saved["charts.tar.gz"] = pack(t, archives)
	saved.Write(t, format1Dir)
	f.forge.Git("bundle", "create", "--quiet", format1File(t, "fleet.bundle"), "--branches")
}

func pack(t *testing.T, dir string) string {
	t.Helper()
	var archive bytes.Buffer
	compressed := gzip.NewWriter(&archive)
	packed := tar.NewWriter(compressed)
	world.Must(t, packed.AddFS(os.DirFS(dir)))
	world.Must(t, packed.Close())
	world.Must(t, compressed.Close())
	return archive.String()
}

// unpack returns a new directory with the contents of an archive that pack made.
func unpack(t *testing.T, name string) string {
	t.Helper()
	archive, err := os.ReadFile(name)
	world.Must(t, err)
	compressed, err := gzip.NewReader(bytes.NewReader(archive))
	world.Must(t, err)
	dir := t.TempDir()
	packed := tar.NewReader(compressed)
	for {
		header, err := packed.Next()
		if errors.Is(err, io.EOF) {
			return dir
		}
		world.Must(t, err)
		if header.Typeflag == tar.TypeDir {
			world.Must(t, os.MkdirAll(filepath.Join(dir, filepath.Clean(header.Name)), 0o700))
			continue
		}
		content, err := io.ReadAll(packed)
		world.Must(t, err)
		world.Files{header.Name: string(content)}.Write(t, dir)
	}
}
