package fetch

import (
	"context"
	"encoding/json"
	"maps"

	"github.com/pawl-dev/pawl/internal/redact"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/sizelimit"
)

// Labels returns the labels of a tag's image, together with the annotations of its manifest and of its index. An
// annotation overrides a label, which the image may have inherited from its base image.
func (f *Fetcher) Labels(ctx context.Context, source *pawlv1.Source, tag string) (map[string]string, error) {
	r, err := f.newRegistryClient(f.URL(source))
	if err != nil {
		return nil, err
	}
	image, indexAnnotations, err := r.readAnnotated(ctx, tag)
	var imageAnnotations map[string]string
	if digest := image.platformDigest(); err == nil && digest != "" {
		image, imageAnnotations, err = r.readAnnotated(ctx, digest)
	}
	var configuration struct {
		Config struct{ Labels map[string]string }
	}
	if err == nil && validDigest.MatchString(image.Config.Digest) {
		var content []byte
		content, err = r.download(ctx, "blobs", image.Config.Digest, sizelimit.Manifest)
		_ = json.Unmarshal(content, &configuration) // The config of an artifact that is not an image may be anything.
	}
	labels := map[string]string{}
	maps.Copy(labels, configuration.Config.Labels)
	maps.Copy(labels, imageAnnotations)
	maps.Copy(labels, indexAnnotations)
	return labels, redact.Error(err)
}

// readAnnotated returns a manifest and all its annotations.
func (r *registryClient) readAnnotated(
	ctx context.Context, reference string,
) (imageManifest, map[string]string, error) {
	var manifest struct {
		imageManifest
		Annotations map[string]string
	}
	content, err := r.download(ctx, "manifests", reference, sizelimit.Manifest)
	if err == nil {
		err = json.Unmarshal(content, &manifest)
	}
	return manifest.imageManifest, manifest.Annotations, err
}
