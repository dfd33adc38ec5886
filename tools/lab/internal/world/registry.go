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

// Push stores a chart's manifest under a tag, and returns its digest.
func (r *Registry) Push(repository, tag string) string {
	r.t.Helper()
	const mediaType = "application/vnd.oci.image.manifest.v1+json"
	manifest := fmt.Sprintf(`{"schemaVersion":2,"mediaType":%q,"config":{"mediaType":"application/vnd.cncf.helm.config.v1+json","digest":"sha256:%x","size":%d},"layers":[]}`,
		mediaType, sha256.Sum256([]byte(tag)), len(tag))
	request, reply := httptest.NewRequest(http.MethodPut, "/v2/"+repository+"/manifests/"+tag, strings.NewReader(manifest)), httptest.NewRecorder()
	request.Header.Set("Content-Type", mediaType)
	if r.handler.ServeHTTP(reply, request); reply.Code != http.StatusCreated {
		r.t.Fatalf("pushing %s:%s: %d %s", repository, tag, reply.Code, reply.Body)
	}
	return reply.Header().Get("Docker-Content-Digest")
}
