package world

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"path"
)

// provenanceFirstManifest is the format of a signed chart's manifest. Helm sorts the layers by their digests, so the
// provenance is the first layer of about half of all signed charts.
const provenanceFirstManifest = `{"schemaVersion":2,"mediaType":%q,` +
	`"config":{"mediaType":"application/vnd.cncf.helm.config.v1+json","digest":%q,"size":2},"layers":[` +
	`{"mediaType":"application/vnd.cncf.helm.chart.provenance.v1.prov","digest":%q,"size":%d},` +
	`{"mediaType":"application/vnd.cncf.helm.chart.content.v1.tar+gzip","digest":%q,"size":%d}]}`

// PushVersion stores a plain chart of one version under a tag that may name another version.
func (r *Registry) PushVersion(repository, tag, version string) {
	r.t.Helper()
	r.PushArchive(repository, tag, plainChart(r.t, path.Base(repository), version))
}

// PushWithProvenanceFirst is like PushVersion, but the chart is the second layer, after its provenance.
func (r *Registry) PushWithProvenanceFirst(repository, tag, version string) {
	r.t.Helper()
	store := func(content string) string {
		digest := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(content)))
		r.upload(http.MethodPost, "/v2/"+repository+"/blobs/uploads/?digest="+digest, content)
		return digest
	}
	const provenance = "-----BEGIN PGP SIGNED MESSAGE-----\n"
	archive := string(plainChart(r.t, path.Base(repository), version))
	manifest := fmt.Sprintf(provenanceFirstManifest,
		manifestType, store("{}"), store(provenance), len(provenance), store(archive), len(archive))
	r.upload(http.MethodPut, "/v2/"+repository+"/manifests/"+tag, manifest)
}
