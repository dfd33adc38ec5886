package world

import (
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"
)

const manifestType = "application/vnd.oci.image.manifest.v1+json"

// The formats of the OCI manifests that a Registry stores.
const (
	chartManifest = `{"schemaVersion":2,"mediaType":%q,` +
		`"config":{"mediaType":"application/vnd.cncf.helm.config.v1+json","digest":"sha256:%x","size":%d},` +
		`"layers":[{"mediaType":"application/vnd.cncf.helm.chart.content.v1.tar+gzip","digest":%q,"size":%d}]}`
	imageManifest = `{"schemaVersion":2,"mediaType":%q,` +
		`"config":{"mediaType":"application/vnd.oci.image.config.v1+json","digest":%q,"size":%d},"layers":[]}`
)

// Registry is an in-memory OCI registry that speaks plain HTTP.
type Registry struct {
	*Server
	// Address is the registry's oci:// URL.
	Address string

	t       T
	handler http.Handler
	builds  atomic.Int64
}

// NewRegistry returns an empty registry.
func NewRegistry(t T) *Registry {
	r := &Registry{t: t, handler: registry.New(registry.Logger(log.New(io.Discard, "", 0)))}
	r.Server = NewServer(t, r.handler)
	r.Address = "oci://" + r.Listener.Addr().String()
	return r
}

// Push stores a chart that renders with any values, and returns its manifest's digest.
func (r *Registry) Push(repository, tag string) string {
	r.t.Helper()
	return r.PushArchive(repository, tag, plainChart(r.t, path.Base(repository), strings.ReplaceAll(tag, "_", "+")))
}

// PushArchive stores a chart under a tag, and returns its manifest's digest.
func (r *Registry) PushArchive(repository, tag string, archive []byte) string {
	r.t.Helper()
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256(archive))
	r.upload(http.MethodPost, "/v2/"+repository+"/blobs/uploads/?digest="+digest, string(archive))
	configHash := sha256.Sum256([]byte(tag))
	manifest := fmt.Sprintf(chartManifest, manifestType, configHash, len(tag), digest, len(archive))
	return r.upload(http.MethodPut, "/v2/"+repository+"/manifests/"+tag, manifest)
}

// PushForHelm is like PushArchive, but also stores the chart's configuration, without which Helm pulls no chart.
func (r *Registry) PushForHelm(repository, tag string, archive []byte) string {
	r.t.Helper()
	config := fmt.Sprintf(`{"name":%q,"version":%q}`, path.Base(repository), tag)
	for _, content := range []string{config, string(archive)} {
		target := fmt.Sprintf("/v2/%s/blobs/uploads/?digest=sha256:%x", repository, sha256.Sum256([]byte(content)))
		r.upload(http.MethodPost, target, content)
	}
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256(archive))
	configHash := sha256.Sum256([]byte(config))
	manifest := fmt.Sprintf(chartManifest, manifestType, configHash, len(config), digest, len(archive))
	return r.upload(http.MethodPut, "/v2/"+repository+"/manifests/"+tag, manifest)
}

// PushImage stores an image with no layers, and returns its manifest's digest.
func (r *Registry) PushImage(repository, tag string, built time.Time) string {
	r.t.Helper()
	created := built.Format(time.RFC3339)
	config := fmt.Sprintf(`{"created":%q,"os":"linux","architecture":"amd64","author":%q}`, created, tag)
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(config)))
	r.upload(http.MethodPost, "/v2/"+repository+"/blobs/uploads/?digest="+digest, config)
	manifest := fmt.Sprintf(imageManifest, manifestType, digest, len(config))
	return r.upload(http.MethodPut, "/v2/"+repository+"/manifests/"+tag, manifest)
}

// PushImages stores an image for each tag, and returns the last image's digest. The build dates follow the order of
// the tags, and are later than those of earlier calls.
func (r *Registry) PushImages(repository string, tags ...string) (digest string) {
	r.t.Helper()
	for _, tag := range tags {
		built := time.Date(2026, 1, 1, int(r.builds.Add(1)), 0, 0, 0, time.UTC)
		digest = r.PushImage(repository, tag, built)
	}
	return digest
}

func (r *Registry) upload(method, target, content string) (digest string) {
	r.t.Helper()
	request := httptest.NewRequest(method, target, strings.NewReader(content))
	reply := httptest.NewRecorder()
	request.Header.Set("Content-Type", manifestType)
	r.handler.ServeHTTP(reply, request)
	if reply.Code != http.StatusCreated {
		r.t.Fatalf("%s %s: %d %s", method, target, reply.Code, reply.Body)
	}
	return reply.Header().Get("Docker-Content-Digest")
}
