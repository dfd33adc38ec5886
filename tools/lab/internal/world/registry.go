package world

import (
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/google/go-containerregistry/pkg/registry"
)

// Registry is an OCI registry in memory, speaking plain HTTP.
type Registry struct {
	*Server
	// Address is its oci:// URL.
	Address string

	t       T
	handler http.Handler
}

// NewRegistry returns an empty registry.
func NewRegistry(t T) *Registry {
	r := &Registry{t: t, handler: registry.New(registry.Logger(log.New(io.Discard, "", 0)))}
	r.Server = newServer(t, r.handler, false)
	r.Address = "oci://" + r.Listener.Addr().String()
	return r
}

// Push stores a chart's manifest under a tag, with a layer for each archive, and returns its digest.
func (r *Registry) Push(repository, tag string, archives ...[]byte) string {
	r.t.Helper()
	var layers []string
	for _, archive := range archives {
		digest := fmt.Sprintf("sha256:%x", sha256.Sum256(archive))
		r.upload(http.MethodPost, "/v2/"+repository+"/blobs/uploads/?digest="+digest, string(archive))
		layers = append(layers, fmt.Sprintf(`{"mediaType":"application/vnd.cncf.helm.chart.content.v1.tar+gzip","digest":%q,"size":%d}`, digest, len(archive)))
	}
	return r.upload(http.MethodPut, "/v2/"+repository+"/manifests/"+tag, fmt.Sprintf(
		`{"schemaVersion":2,"mediaType":%q,"config":{"mediaType":"application/vnd.cncf.helm.config.v1+json","digest":"sha256:%x","size":%d},"layers":[%s]}`,
		manifestType, sha256.Sum256([]byte(tag)), len(tag), strings.Join(layers, ",")))
}

const manifestType = "application/vnd.oci.image.manifest.v1+json"

func (r *Registry) upload(method, target, content string) (digest string) {
	r.t.Helper()
	request, reply := httptest.NewRequest(method, target, strings.NewReader(content)), httptest.NewRecorder()
	request.Header.Set("Content-Type", manifestType)
	if r.handler.ServeHTTP(reply, request); reply.Code != http.StatusCreated {
		r.t.Fatalf("%s %s: %d %s", method, target, reply.Code, reply.Body)
	}
	return reply.Header().Get("Docker-Content-Digest")
}
