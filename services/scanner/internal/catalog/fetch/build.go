package fetch

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/sizelimit"
)

// imageManifest is as much of a manifest or an index as leads to a build time.
type imageManifest struct {
	Config      struct{ Digest string }
	Manifests   []platformManifest
	Annotations struct {
		Created string `json:"org.opencontainers.image.created"`
	}
}

type platformManifest struct {
	Digest   string
	Platform struct{ OS, Architecture string }
}

// BuildTime returns when an image was built, or zero if it does not say. Of several platforms, linux/amd64 counts.
func (f *Fetcher) BuildTime(ctx context.Context, source *pawlv1.Source, tag string) (time.Time, error) {
	r, err := f.registry(f.URL(source))
	if err != nil {
		return time.Time{}, err
	}
	top, err := r.imageManifest(ctx, tag)
	image := top
	if platform := top.platform(); platform != "" {
		image, err = r.imageManifest(ctx, platform)
	}
	var config struct{ Created string }
	if err == nil && validDigest.MatchString(image.Config.Digest) {
		var content []byte
		content, err = r.download(ctx, "blobs", image.Config.Digest, sizelimit.Manifest)
		_ = json.Unmarshal(content, &config) // an artifact's may be anything
	}
	// A reproducible build has the epoch in its configuration, and may have the real time in an annotation.
	for _, written := range []string{config.Created, image.Annotations.Created, top.Annotations.Created} {
		if built, fault := time.Parse(time.RFC3339, written); fault == nil && built.Year() >= 2000 {
			return built, err
		}
	}
	return time.Time{}, err
}

func (r *registry) imageManifest(ctx context.Context, reference string) (manifest imageManifest, err error) {
	content, err := r.download(ctx, "manifests", reference, sizelimit.Manifest)
	if err == nil {
		err = json.Unmarshal(content, &manifest)
	}
	return manifest, err
}

// platform returns the digest of the manifest that stands for an index, or "".
func (m imageManifest) platform() string {
	images := slices.DeleteFunc(m.Manifests, func(p platformManifest) bool { return p.Platform.OS == "unknown" || !validDigest.MatchString(p.Digest) })
	if len(images) == 0 {
		return ""
	}
	return images[max(slices.IndexFunc(images, func(p platformManifest) bool { return p.Platform.OS == "linux" && p.Platform.Architecture == "amd64" }), 0)].Digest
}
