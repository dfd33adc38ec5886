package preflight

import (
	"compress/gzip"
	"fmt"

	"sigs.k8s.io/yaml"

	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

const (
	// secretLimit is the most data that the API server accepts in a Secret.
	secretLimit = 1 << 20
	// releaseSizeMargin is how far the estimate of a release's size may be off. The estimate lacks the release's notes
	// and status, and has stand-ins in place of some values.
	releaseSizeMargin = secretLimit / 50
)

// checkReleaseSize blocks a candidate whose release does not fit in the Secret in which Helm records it.
func (r *run) checkReleaseSize() {
	// Such a chart is blocked already, and encoding all its files could exceed the render's memory limit.
	if r.hasOutgrownFluxLimit() {
		return
	}
	size := r.estimateReleaseSize(r.candidate)
	if size < secretLimit-releaseSizeMargin {
		return
	}
	message := fmt.Sprintf("the Secret in which Helm records the release would hold about %d KiB, and the API server "+
		"accepts at most 1024 KiB; it holds the chart's files, the values and the rendered objects", size>>10)
	if size <= secretLimit+releaseSizeMargin {
		r.markUnverified(message)
		return
	}
	isShared := r.currentObjects() != nil && r.estimateReleaseSize(r.current) > secretLimit+releaseSizeMargin
	r.blockUnlessShared(Invalid, message, isShared)
}

// estimateReleaseSize returns the size of Helm's Secret for a side. Compressing takes time, so it first tries two rough
// bounds, and returns 0 if one shows that the release is far below the limit, or if the release cannot be encoded.
func (r *run) estimateReleaseSize(s *side) int {
	written := s.outputWithTests.WrittenTexts()
	plainSize := s.chart.TotalSize() + len(s.input.GetValues())
	for _, piece := range written {
		plainSize += len(piece)
	}
	for _, renderer := range s.input.GetPostRenderers() {
		plainSize += len(renderer)
	}
	if plainSize < secretLimit/2 {
		return 0
	}

	r.input.BeforeRender(s.stage)
	chartSize, err := s.chart.StoredSize(s.values.Map())
	if err != nil {
		return 0
	}
	rough := storedRelease{Values: s.values.Map(), Manifest: written, Patches: s.input.GetPostRenderers()}
	roughSize, err := helm.StoredSize(rough, gzip.BestSpeed)
	if err != nil || chartSize+roughSize < secretLimit*3/4 {
		return 0
	}

	// Helm stores what the post-renderers return, which has sorted keys and no comments.
	exact := storedRelease{Values: s.values.Map()}
	for _, object := range s.objects {
		if object.Hook != manifest.CRDFolder {
			formatted, _ := yaml.Marshal(object.Raw) // It was decoded from YAML.
			exact.Manifest = append(exact.Manifest, string(formatted))
		}
	}
	exactSize, err := helm.StoredSize(exact, gzip.BestCompression)
	if err != nil {
		return 0
	}
	return chartSize + exactSize
}

// storedRelease is the parts of Helm's record of a release that can be large, apart from the chart.
type storedRelease struct {
	Values   manifest.Map
	Manifest []string
	// Patches stand for what the post-renderers may add to a manifest that has not been through them.
	Patches [][]byte
}
