package fetch

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/sizelimit"
)

const (
	// minBuildYear is the earliest believable year of a build. Reproducible builds give the Unix epoch.
	minBuildYear = 2000
	maxPlatforms = 100
)

// imageConfigTypes are the media types of an image's configuration. Early versions of Docker gave none, or the last.
var imageConfigTypes = []string{
	"application/vnd.oci.image.config.v1+json",
	"application/vnd.docker.container.image.v1+json",
	"",
	"application/octet-stream",
}

// printableName matches the media types and platforms that are safe to show. A publisher may write any text there.
var printableName = regexp.MustCompile(`^[\w.+/-]{1,127}$`)

// imageManifest holds the fields of an image's manifest, or of an index of manifests, that say what the image is.
type imageManifest struct {
	ArtifactType string
	Config       struct{ MediaType, Digest string }
	Manifests    []platformManifest
	Annotations  struct {
		Created string `json:"org.opencontainers.image.created"`
	}
}

// platformManifest is an index's entry for one platform.
type platformManifest struct {
	MediaType string
	Digest    string
	Platform  platform
}

type platform struct{ OS, Architecture, Variant string }

// imageConfig holds the fields of an image's configuration that say when and for what it was built.
type imageConfig struct {
	platform
	Created string
}

// Image is what a registry holds under a tag or a digest.
type Image struct {
	Contents *pawlv1.ManifestContents
	// Built is zero if the image does not say when it was built.
	Built time.Time
}

// Inspect reads the manifest of a tag or a digest. For an image with several platforms, the build time is that of
// linux/amd64. Docker Hub counts a call as one pull.
func (f *Fetcher) Inspect(ctx context.Context, source *pawlv1.Source, reference string) (Image, error) {
	r, err := f.newRegistryClient(f.URL(source))
	if err != nil {
		return Image{}, err
	}
	top, err := r.readImageManifest(ctx, reference)
	if err != nil {
		return Image{}, err
	}
	image, config, err := r.readOnePlatform(ctx, top)
	// A mirror may have copied only some platforms of an index. What the index itself says is still known then.
	if err != nil && ErrorKind(err) != pawlv1.ArchiveError_ARCHIVE_ERROR_MISSING {
		return Image{}, err
	}
	contents := &pawlv1.ManifestContents{
		ArtifactType: cmp.Or(top.artifactType(), image.artifactType()),
		Platforms:    top.platforms(config.platform),
	}
	// A reproducible build has the epoch in its configuration, and may have the real time in an annotation.
	built := firstBelievableTime(config.Created, image.Annotations.Created, top.Annotations.Created)
	return Image{Contents: contents, Built: built}, nil
}

// readOnePlatform returns the manifest and the configuration of one image of an index, or of top if that is no index.
func (r *registryClient) readOnePlatform(
	ctx context.Context, top imageManifest,
) (image imageManifest, config imageConfig, err error) {
	image = top
	if digest := top.platformDigest(); digest != "" && top.artifactType() == "" {
		image, err = r.readImageManifest(ctx, digest)
	}
	if err != nil || !validDigest.MatchString(image.Config.Digest) || image.artifactType() != "" {
		return image, config, err
	}
	content, err := r.download(ctx, "blobs", image.Config.Digest, sizelimit.Manifest)
	_ = json.Unmarshal(content, &config) // a configuration that is not JSON says nothing
	return image, config, err
}

func firstBelievableTime(texts ...string) time.Time {
	for _, written := range texts {
		if built, err := time.Parse(time.RFC3339, written); err == nil && built.Year() >= minBuildYear {
			return built
		}
	}
	return time.Time{}
}

// artifactType returns the media type of an artifact that is not an image, or "".
func (m imageManifest) artifactType() string {
	types := []string{m.ArtifactType, m.Config.MediaType}
	// BuildKit stores its cache as an index of layers, whose last entry is a configuration.
	if n := len(m.Manifests); n > 0 && strings.Contains(m.Manifests[n-1].MediaType, "config") {
		types = append(types, m.Manifests[n-1].MediaType)
	}
	for _, mediaType := range types {
		if !slices.Contains(imageConfigTypes, mediaType) {
			return cmp.Or(printableName.FindString(mediaType), "unknown")
		}
	}
	return ""
}

// platforms returns the names of an index's platforms, or else the name of the platform in a configuration.
func (m imageManifest) platforms(configured platform) []string {
	var names []string
	for _, manifest := range m.Manifests {
		if name := manifest.Platform.name(); name != "" && len(names) < maxPlatforms {
			names = append(names, name)
		}
	}
	if names == nil && configured.name() != "" {
		return []string{configured.name()}
	}
	return lists.Set(names)
}

// name returns the same text for all spellings of a platform. It returns "" for an attestation, or for no platform.
func (p platform) name() string {
	if p.OS == "" || p.OS == "unknown" || p.Architecture == "" {
		return ""
	}
	name := strings.ToLower(p.OS + "/" + p.Architecture)
	switch processor := p.Architecture + "/" + p.Variant; {
	case processor == "arm/":
		name += "/v7"
	case p.Variant != "" && processor != "arm64/v8" && processor != "amd64/v1":
		name += "/" + p.Variant
	}
	return printableName.FindString(name)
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
