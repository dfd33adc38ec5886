package reference

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

//go:embed all:chart
var chartFiles embed.FS

// archive packages the one chart that the fleet has under many names.
func archive(t world.T, name, version string, rewritesALine bool) []byte {
	files := world.Files{"Chart.yaml": fmt.Sprintf("appVersion: %q\n", version)}
	world.Must(t, fs.WalkDir(chartFiles, "chart", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := chartFiles.ReadFile(path)
		files[strings.TrimPrefix(path, "chart/")] = strings.ReplaceAll(string(content), "apps/APP", "apps/"+name)
		return err
	}))
	if rewritesALine {
		const file = "templates/deployment.yaml"
		files[file] = strings.Replace(files[file], `"--log={{ .Values.logLevel }}"`, `"--log-level", "{{ .Values.logLevel }}"`, 1)
	}
	return world.Archive(t, name, version, files)
}

// Repository is a chart repository that answers conditional requests, from an index that is already written out.
type Repository struct {
	*world.Server
	t world.T

	mutex    sync.Mutex
	index    bytes.Buffer
	archives map[string][]byte
	// downloads counts the replies that had the index in them.
	downloads int
}

func newRepository(t world.T) *Repository {
	r := &Repository{t: t, archives: map[string][]byte{}}
	r.index.WriteString("apiVersion: v1\ngenerated: \"2026-01-01T00:00:00Z\"\nentries:\n")
	r.Server = world.NewServer(t, http.HandlerFunc(r.serve))
	return r
}

func (r *Repository) serve(w http.ResponseWriter, request *http.Request) {
	r.mutex.Lock()
	content := r.archives[request.URL.Path[1:]]
	if request.URL.Path == "/index.yaml" {
		// The index only grows.
		content = r.index.Bytes()
		w.Header().Set("ETag", fmt.Sprintf(`"%d"`, len(content)))
		if request.Header.Get("If-None-Match") != w.Header().Get("ETag") {
			r.downloads++
		}
	}
	r.mutex.Unlock()
	if content == nil {
		http.NotFound(w, request)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, request, "", time.Time{}, bytes.NewReader(content))
}

// Downloads counts the requests that were not answered "not modified".
func (r *Repository) Downloads() int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.downloads
}

// addChart lists 200 versions, newest first. Only those of 1.4 can be downloaded.
func (r *Repository) addChart(name string, isUsed, rewritesALine bool) {
	fmt.Fprintf(&r.index, "  %s:\n", name)
	for n := 199; n >= 0; n-- {
		version := fmt.Sprintf("%d.%d.%d", n/100, n/10%10, n%10)
		if isUsed && strings.HasPrefix(version, "1.4.") {
			r.archives[name+"-"+version+".tgz"] = archive(r.t, name, version, rewritesALine && version == Target)
		}
		r.addEntry(name, version)
	}
}

// padTo adds charts that nobody uses.
func (r *Repository) padTo(size int) {
	for n := r.index.Len(); r.index.Len() < size; n++ {
		r.addChart(fmt.Sprint("other-", n), false, false)
	}
}

// Publish adds a version of the chart that is listed last.
func (r *Repository) Publish(name, version string) {
	content := archive(r.t, name, version, false)
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.archives[name+"-"+version+".tgz"] = content
	r.addEntry(name, version)
}

// addEntry writes about 800 bytes, as helm repo index would.
func (r *Repository) addEntry(name, version string) {
	file := name + "-" + version + ".tgz"
	fmt.Fprintf(&r.index, `  - annotations:
      category: Infrastructure
      images: |
        - name: %[1]s
          image: registry.example/apps/%[1]s:%[2]s
      licenses: Apache-2.0
    apiVersion: v2
    appVersion: %[2]s
    created: "2025-06-01T12:00:00.123456789Z"
    description: A web application with a service, an ingress and its settings, which stands
      for the many charts that a platform team keeps up to date.
    digest: %[3]x
    home: https://apps.example/%[1]s
    icon: https://apps.example/icons/%[1]s.png
    keywords:
    - web
    - application
    maintainers:
    - email: platform@example.org
      name: Platform team
    name: %[1]s
    type: application
    urls:
    - %[4]s/%[5]s
    version: %[2]s
`, name, version, sha256.Sum256(r.archives[file]), r.URL, file)
}
