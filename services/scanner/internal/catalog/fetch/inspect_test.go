package fetch_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"
	"time"
)

func TestInspect(t *testing.T) {
	stored := map[string]string{}
	store := func(content string) string {
		digest := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(content)))
		stored[digest] = content
		return digest
	}
	manifest := func(configType, config string) string {
		return fmt.Sprintf(`{"config":{"mediaType":%q,"digest":%q}}`, configType, store(config))
	}
	entry := func(digest, platform string) string {
		parts := strings.Split(platform+"/", "/")
		return fmt.Sprintf(`{"digest":%q,"platform":{"os":%q,"architecture":%q,"variant":%q}}`,
			digest, parts[0], parts[1], parts[2])
	}
	index := func(entries ...string) string { return `{"manifests":[` + strings.Join(entries, ",") + `]}` }
	const imageType = "application/vnd.oci.image.config.v1+json"
	image := manifest(imageType, `{"created":"2025-05-04T10:00:00Z","os":"linux","architecture":"amd64"}`)
	absent := "sha256:" + strings.Repeat("0", 64)
	refused := "sha256:" + strings.Repeat("1", 64)

	cases := map[string]struct{ content, want string }{
		"image": {image, "[linux/amd64] 2025-05-04"},
		"index": {
			index(entry(absent, "linux/arm64/v8"), entry(absent, "linux/arm"), entry(store(image), "linux/amd64"),
				entry(absent, "unknown/unknown")),
			"[linux/amd64 linux/arm/v7 linux/arm64] 2025-05-04",
		},
		"partly-mirrored": {index(entry(absent, "linux/amd64")), "[linux/amd64] 0001-01-01"},
		"reproducible": {
			manifest(imageType, `{"created":"1970-01-01T00:00:00Z","os":"linux","architecture":"arm64"}`),
			"[linux/arm64] 0001-01-01",
		},
		"chart": {
			manifest("application/vnd.cncf.helm.config.v1+json", `{"name":"shop"}`),
			"application/vnd.cncf.helm.config.v1+json[] 0001-01-01",
		},
		"artifact": {
			`{"artifactType":"application/spdx+json","config":{"mediaType":"application/vnd.oci.empty.v1+json"}}`,
			"application/spdx+json[] 0001-01-01",
		},
		"build-cache": {
			index(`{"mediaType":"application/vnd.buildkit.cacheconfig.v0"}`),
			"application/vnd.buildkit.cacheconfig.v0[] 0001-01-01",
		},
		"markup-in-the-type": {`{"artifactType":"[x](y) @all"}`, "unknown[] 0001-01-01"},
		"schema-1":           {`{"schemaVersion":1,"architecture":"amd64","fsLayers":[]}`, "[] 0001-01-01"},
		"refused":            {index(entry(refused, "linux/amd64")), "403"},
	}
	for tag, c := range cases {
		stored[tag] = c.content
	}
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch name := path.Base(r.URL.Path); {
		case name == refused:
			w.WriteHeader(http.StatusForbidden)
		case stored[name] == "" && r.URL.Path != "/v2/":
			w.WriteHeader(http.StatusNotFound)
		default:
			reply(w, stored[name])
		}
	})
	f := newFetcher(t, "")
	for tag, c := range cases {
		found, err := f.Inspect(t.Context(), f.source(oci(server)), tag)
		got := fmt.Sprintf("%s%v %s",
			found.Contents.GetArtifactType(), found.Contents.GetPlatforms(), found.Built.Format(time.DateOnly))
		if got != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: got %s (%v), want %s", tag, got, err, c.want)
		}
	}
}
