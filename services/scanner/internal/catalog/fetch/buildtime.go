package fetch

import (
	"context"
	"encoding/json"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/sizelimit"
)

// minBuildYear is the earliest believable year of a build. Reproducible builds give the Unix epoch.
const minBuildYear = 2000

// imageManifest holds the fields of an image's manifest, or of an index of manifests, that lead to a build time.
type imageManifest struct {
	Config      struct{ Digest string }
	Manifests   []platformManifest
	Annotations struct {
		Created string `json:"org.opencontainers.image.created"`
	}
}

// platformManifest is an index's entry for one platform.
type platformManifest struct {
	Digest   string
	Platform struct{ OS, Architecture string }
}

// BuildTime returns when an image was built, or the zero time if the image does not say. For an image with several
// platforms, it uses linux/amd64.
func (f *Fetcher) BuildTime(ctx context.Context, source *pawlv1.Source, tag string) (time.Time, error) {
	r, err := f.newRegistryClient(f.URL(source))
	if err != nil {
		return time.Time{}, err
	}
	top, err := r.readImageManifest(ctx, tag)
	image := top
	if digest := top.platformDigest(); digest != "" {
		image, err = r.readImageManifest(ctx, digest)
	}
	var config struct{ Created string }
	if err == nil && validDigest.MatchString(image.Config.Digest) {
		var content []byte
		content, err = r.download(ctx, "blobs", image.Config.Digest, sizelimit.Manifest)
		_ = json.Unmarshal(content, &config) // The config of an artifact that is not an image may be anything.
	}
	// A reproducible build has the epoch in its configuration, and may have the real time in an annotation.
	for _, written := range []string{config.Created, image.Annotations.Created, top.Annotations.Created} {
		if built, parseErr := time.Parse(time.RFC3339, written); parseErr == nil && built.Year() >= minBuildYear {
			return built, err
		}
	}
	return time.Time{}, err
}

func (r *registryClient) readImageManifest(ctx context.Context, reference string) (imageManifest, error) {
	var manifest imageManifest
	content, err := r.download(ctx, "manifests", reference, sizelimit.Manifest)
	if err != nil {
		return manifest, err
	}
	err = json.Unmarshal(content, &manifest)
	return manifest, err
}

// platformDigest returns the digest of an index's manifest for linux/amd64, or else of its first image. It returns
// "" if m lists no images.
func (m imageManifest) platformDigest() string {
	first := ""
	for _, manifest := range m.Manifests {
		// Attestations are listed with the platform "unknown".
		if manifest.Platform.OS == "unknown" || !validDigest.MatchString(manifest.Digest) {
			continue
		}
		if manifest.Platform.OS == "linux" && manifest.Platform.Architecture == "amd64" {
			return manifest.Digest
		}
		if first == "" {
			first = manifest.Digest
		}
	}
	return first
}
