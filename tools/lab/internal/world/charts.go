package world

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// Charts is an HTTP chart repository that answers conditional requests.
type Charts struct {
	*Server
	t T

	mutex    sync.Mutex
	versions map[string][]string
	// archives holds the packaged charts by file name.
	archives map[string][]byte
	// downloads counts the replies that contained the index.
	downloads int
}

// NewCharts returns an empty chart repository.
func NewCharts(t T) *Charts {
	c := &Charts{t: t, versions: map[string][]string{}, archives: map[string][]byte{}}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /index.yaml", c.serveIndex)
	routes.HandleFunc("GET /{archive}", c.serveArchive)
	c.Server = NewServer(t, routes)
	return c
}

// Publish adds versions of a chart that renders one ConfigMap, whatever its values are.
func (c *Charts) Publish(chart string, versions ...string) {
	for _, version := range versions {
		c.PublishArchive(chart, version, plainChart(c.t, chart, version))
	}
}

// PublishArchive adds a version. If archive is nil, the version is listed but cannot be downloaded.
func (c *Charts) PublishArchive(chart, version string, archive []byte) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.versions[chart] = append(c.versions[chart], version)
	c.archives[chart+"-"+version+".tgz"] = archive
}

// Unpublish removes a version from the index, and deletes its archive.
func (c *Charts) Unpublish(chart, version string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.versions[chart] = slices.DeleteFunc(c.versions[chart], func(listed string) bool { return listed == version })
	delete(c.archives, chart+"-"+version+".tgz")
}

func (c *Charts) serveArchive(w http.ResponseWriter, r *http.Request) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if archive := c.archives[r.PathValue("archive")]; archive != nil {
		http.ServeContent(w, r, "chart.tgz", time.Time{}, bytes.NewReader(archive))
	} else {
		http.NotFound(w, r)
	}
}

// Downloads counts the index requests that were not answered with "not modified".
func (c *Charts) Downloads() int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.downloads
}

func (c *Charts) serveIndex(w http.ResponseWriter, r *http.Request) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	const entry = "  - apiVersion: v2\n    name: %s\n    version: %q\n    urls:\n    - %[1]s-%[2]s.tgz\n"
	var index strings.Builder
	index.WriteString("apiVersion: v1\nentries:\n")
	for _, chart := range slices.Sorted(maps.Keys(c.versions)) {
		fmt.Fprintf(&index, "  %s:\n", chart)
		for _, version := range c.versions[chart] {
			fmt.Fprintf(&index, entry, chart, version)
			if archive := c.archives[chart+"-"+version+".tgz"]; archive != nil {
				fmt.Fprintf(&index, "    digest: %x\n", sha256.Sum256(archive))
			}
		}
	}
	etag := fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(index.String())))
	w.Header().Set("ETag", etag)
	if r.Header.Get("If-None-Match") != etag {
		c.downloads++
	}
	http.ServeContent(w, r, "index.yaml", time.Time{}, strings.NewReader(index.String()))
}
