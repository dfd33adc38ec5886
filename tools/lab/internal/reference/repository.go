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

// archive packages the embedded chart under a name and version. With rewritesALine, one line of the Deployment's
// template differs from the other versions'.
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
		const oldArgument = `"--log={{ .Values.logLevel }}"`
		const newArguments = `"--log-level", "{{ .Values.logLevel }}"`
		files[file] = strings.Replace(files[file], oldArgument, newArguments, 1)
	}
	return world.Archive(t, name, version, files)
}

// Repository is a chart repository that answers conditional requests. Its index is generated ahead of time.
type Repository struct {
	*world.Server
	t world.T

	mutex    sync.Mutex
	index    bytes.Buffer
	archives map[string][]byte
	// downloads counts the replies that contained the index.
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
		// The index only grows, so its length can serve as its ETag.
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

// Downloads counts the index requests that were not answered with "not modified".
func (r *Repository) Downloads() int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.downloads
}

type chartOptions struct {
	// hasArchives makes the 1.4 versions downloadable. Other versions are only listed.
	hasArchives bool
	// targetRewritesLine gives the version Target a template that differs from the other versions'.
	targetRewritesLine bool
}

// addChart lists 200 versions of a chart, newest first.
func (r *Repository) addChart(name string, options chartOptions) {
	fmt.Fprintf(&r.index, "  %s:\n", name)
	for n := 199; n >= 0; n-- {
		version := fmt.Sprintf("%d.%d.%d", n/100, n/10%10, n%10)
		if options.hasArchives && strings.HasPrefix(version, "1.4.") {
			rewritesALine := options.targetRewritesLine && version == Target
			r.archives[name+"-"+version+".tgz"] = archive(r.t, name, version, rewritesALine)
		}
		r.addEntry(name, version)
	}
}

// padTo adds unused charts until the index has at least size bytes.
func (r *Repository) padTo(size int) {
	for n := r.index.Len(); r.index.Len() < size; n++ {
		r.addChart(fmt.Sprint("other-", n), chartOptions{})
	}
}

// Publish appends a version to the index, so name must be the chart that the index lists last.
func (r *Repository) Publish(name, version string) {
	content := archive(r.t, name, version, false)
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.archives[name+"-"+version+".tgz"] = content
	r.addEntry(name, version)
}

// addEntry appends an index entry of about 800 bytes, like those that helm repo index writes.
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
