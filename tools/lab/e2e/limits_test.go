//go:build e2e

package e2e

import (
	"compress/gzip"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const mebibyte = 1 << 20

// expectOutput runs pawl and checks that its output matches each pattern. In a pattern, ^ and $ match at each line.
func expectOutput(t *testing.T, dir string, args []string, patterns ...string) {
	t.Helper()
	result := runPawl(t, dir, args...)
	for _, pattern := range patterns {
		if !matches("(?m)"+pattern, result.Stdout+result.Stderr) {
			t.Errorf("no %q in:\n%s%s", pattern, result.Stdout, result.Stderr)
		}
	}
}

// serveIndex answers with start, padded with YAML comments to size bytes. The response is compressed, so its headers
// do not reveal the size.
func serveIndex(start string, size int) world.Interceptor {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Content-Encoding", "gzip")
		packed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
		padding := strings.Repeat("#"+strings.Repeat(" ", 1022)+"\n", 1024)
		_, err := io.WriteString(packed, start)
		for left := size - len(start); left > 0 && err == nil; left -= len(padding) {
			_, err = io.WriteString(packed, padding[:min(left, len(padding))])
		}
		_ = packed.Close()
	}
}

// releaseWithSource returns the manifests of a release at 1.0.0 and of a HelmRepository with the same name.
func releaseWithSource(url, name string, annotations ...string) string {
	release := world.HelmRelease(name, "1.0.0", append(annotations, "chart=patch")...)
	return strings.ReplaceAll(world.HelmRepository(url)+"---\n"+release, "name: charts", "name: "+name)
}

func TestLimitsOfAnIndex(t *testing.T) {
	t.Parallel()
	yamlIndex := func(name, note string, count int) string {
		entry := "  - {name: " + name + ", version: 1.0.1, note: " + note + "}\n"
		return "apiVersion: v1\nentries:\n  " + name + ":\n" + strings.Repeat(entry, count)
	}
	jsonIndex := func(name string, count int) string {
		const entry = `{"name": "a", "version": "1.0.1"},`
		return `{"apiVersion": "v1", "entries": {"` + name + `": [` + strings.Repeat(entry, count) + "null]}}"
	}
	huge := strings.Repeat("x", 33*mebibyte)
	files := world.Files{}
	patterns := []string{}
	for name, c := range map[string]struct {
		index   string
		size    int
		wantErr string
	}{
		"fits": {index: yamlIndex("fits", "x", 1) + "generated: today\n", size: 256 * mebibyte},
		"over": {
			index:   yamlIndex("over", "x", 1) + "generated: today\n",
			size:    256*mebibyte + 1,
			wantErr: "the index is above the limit of 256 MiB",
		},
		"wordy": {index: yamlIndex("wordy", huge[:mebibyte/4], 132)},
		"many":  {index: jsonIndex("many", 100_000)},
		"too-many": {
			index:   jsonIndex("too-many", 100_001),
			wantErr: "chart too-many has more than the limit of 100000 versions",
		},
		"entry": {
			index:   yamlIndex("entry", huge, 1),
			wantErr: "the part of chart entry that must be parsed at once is above the limit of 32 MiB",
		},
		"value": {
			index:   `{"generated": "` + huge,
			wantErr: "one value in the index is above the limit of 32 MiB",
		},
		"flow": {
			index:   huge,
			wantErr: "an index that is malformed or not in the usual layout is above the limit of 32 MiB",
		},
	} {
		charts := world.NewCharts(t)
		charts.Intercept(serveIndex(c.index, c.size))
		files[name+".yaml"] = releaseWithSource(charts.URL, name, "preflight=off")
		if c.wantErr == "" {
			patterns = append(patterns, "^update +"+name+" +1.0.0 +1.0.1")
		} else {
			patterns = append(patterns, "^error +"+name+" .*"+charts.URL+"/index.yaml: "+c.wantErr)
		}
	}
	dir := t.TempDir()
	files.Write(t, dir)
	expectOutput(t, dir, []string{"plan"}, patterns...)
}

func TestLimitOfAChart(t *testing.T) {
	t.Parallel()
	noise := make([]byte, 12*mebibyte)
	_, _ = rand.Read(noise)
	charts := world.NewCharts(t)
	dir := t.TempDir()
	for name, size := range map[string]int{"fits": 100*mebibyte - 1000, "over": 100 * mebibyte} {
		charts.Publish(name, "1.0.0")
		files := world.Files{"noise": string(noise), "data": strings.Repeat("x", size-len(noise))}
		charts.PublishArchive(name, "1.0.1", world.Archive(t, name, "1.0.1", files))
		world.Files{name + ".yaml": releaseWithSource(charts.URL, name)}.Write(t, dir)
	}
	expectOutput(t, dir, []string{"plan"},
		"^blocked +fits .*1.0.1.*render: the chart's archive has grown past 10 MiB",
		"^blocked +over .*1.0.1.*the unpacked chart is above the limit of 100 MiB")
}

func TestLimitOfAManifest(t *testing.T) {
	t.Parallel()
	charts := world.NewCharts(t)
	files := world.Files{}
	for name, size := range map[string]int{"fits": 16 * mebibyte, "over": 16*mebibyte + 1} {
		charts.Publish(name, "1.0.0", "1.0.1")
		release := releaseWithSource(charts.URL, name) + "  values:\n    data: "
		files[name+".yaml"] = release + strings.Repeat("x", size-len(release)-1) + "\n"
	}
	dir := t.TempDir()
	remote := world.NewRemote(t, files)
	files.Write(t, dir)
	const refused = "over.yaml:1: .*the file is above the limit of 16 MiB"
	expectOutput(t, dir, []string{"list"}, "fits +1.0.0", refused)
	expectOutput(t, dir, []string{"apply", remote.Address}, refused)
	if remote.File("fits.yaml")+"\n" != strings.Replace(files["fits.yaml"], "1.0.0", "1.0.1", 1) {
		t.Errorf("fits.yaml was not updated; the commits are %q", remote.Subjects())
	}
}

func TestChartsInGitKeepToLimitsAndAllowedHosts(t *testing.T) {
	t.Parallel()
	chart := world.Files{
		"shop/Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0}",
		"shop/data":       strings.Repeat("x", 16*mebibyte+1),
	}
	other := world.NewRemote(t, chart)
	dir := t.TempDir()
	release := func(name, url string) string {
		return fmt.Sprintf("{apiVersion: helm.fluxcd.io/v1, kind: HelmRelease, metadata: {name: %s}, "+
			"spec: {chart: {git: %q, ref: main, path: shop}}}", name, url)
	}
	world.Files{
		"web.yaml": release("web", other.Address),
		"ssh.yaml": release("ssh", other.ServeSSH().Address),
		"config":   "network: {allowedHosts: charts.invalid}",
	}.Write(t, dir)
	for _, name := range []string{"web", "ssh"} {
		expectOutput(t, dir, []string{"values", name, "--all", "--config", "config"},
			`the host 127.0.0.1:\d+ is not in network.allowedHosts`)
	}
	if count := other.Count(""); count > 0 {
		t.Errorf("the host got %d requests", count)
	}
	const refused = "shop/data: the file is above the limit of 16 MiB"
	expectOutput(t, dir, []string{"values", "web", "--all"}, refused)
	chart.Write(t, dir)
	expectOutput(t, dir, []string{"plan"}, "the chart shop is not rendered: "+refused)
}
