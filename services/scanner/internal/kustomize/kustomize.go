package kustomize

import (
	"cmp"
	"crypto/sha256"
	"slices"
	"sync/atomic"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize/direct"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// Request says what to build.
type Request struct {
	View *origin.View
	// Paths are files and folders of the view. A Flux Kustomization has exactly one path.
	Paths []string
	// FluxSpec is the spec of the Flux Kustomization, or nil if there is none. When it is nil, scanning a folder
	// skips YAML that is not a Kubernetes object without reporting a problem.
	FluxSpec *yamltree.Node
	// BuildsHelmCharts is true if the build is Argo CD's. Each entry of helmCharts then gives an object of ChartKind.
	BuildsHelmCharts bool
	// IsForArgoCD is true if Argo CD or a person builds the paths. FluxSpec then has only an Application's overrides.
	IsForArgoCD bool
	// At is where the paths are written. Problems with the paths are reported there.
	At *pawlv1.Location
}

// Object is a Kubernetes object in the output of a build.
type Object struct {
	*yamltree.Node
	// Uncertainty is the reason why the cluster may get a different object, such as a patch that could not be applied.
	// It is nil if there is no such reason.
	Uncertainty *pawlv1.Problem
	// HoldsSecrets is true if some leaves may be flagged as copied from a Secret. Those leaves still have their real
	// values, so the caller must replace them with stand-ins.
	HoldsSecrets bool
}

// Loss is a file whose objects are missing from a build.
type Loss struct {
	File  *origin.File
	Cause *pawlv1.Problem
}

// Result is the part of a build that succeeded, and the problems with the rest.
type Result struct {
	Objects  []Object
	Problems []*pawlv1.Problem
	Lost     []Loss
	// FilesRead lists every file that the build refers to.
	FilesRead []*origin.File
	// ConfigFiles lists the files that configure the build, such as kustomizations, patches and plugin configurations,
	// as opposed to resources and generator inputs.
	ConfigFiles []*origin.File
	// ConfigPaths lists where a chart's values were looked for, including absent files and folders' listings.
	ConfigPaths []string
	// OtherOutput is a hash of what a chart makes besides Objects. It is zero for any other build.
	OtherOutput [sha256.Size]byte
	// Verbatim is true if every object is exactly as its file defines it.
	Verbatim bool
	// ReadsFields is true if the build reads a field to test it or to copy it elsewhere, so that an edit of one scalar
	// may have effects in other places.
	ReadsFields bool
}

// Builder runs builds and caches each by the files that it reads. The zero value is ready to use.
type Builder struct {
	// kustomizations is keyed by file ID, and outputs by the plan's cache key.
	kustomizations cache.Memo[uint64, kustomizationFile]
	outputs        cache.Memo[[sha256.Size]byte, *output]
	// specs is keyed by the blob ID of a kustomization file, and patches by the text of a patch.
	specs       cache.Memo[string, decodedSpec]
	patches     cache.Memo[string, patchFacts]
	direct      direct.Cache
	cacheMisses atomic.Int64
}

// TakeCacheMisses returns the number of builds that missed the cache since the previous call.
func (b *Builder) TakeCacheMisses() int { return int(b.cacheMisses.Swap(0)) }

// Prune drops the cache entries that have not been used since the previous call.
func (b *Builder) Prune() {
	b.kustomizations.Prune()
	b.outputs.Prune()
	b.specs.Prune()
	b.patches.Prune()
	b.direct.Prune()
}

// ListFiles returns the files that a build would read, without running kustomize.
func (b *Builder) ListFiles(request Request) []*origin.File {
	return b.makePlan(request).root.allFiles()
}

// Build builds the requested paths. It leaves out whatever it cannot use, and reports a problem for each such part.
func (b *Builder) Build(request Request) *Result {
	p := b.makePlan(request)
	result := &Result{
		Problems:    p.problems,
		Lost:        p.lost,
		FilesRead:   p.root.allFiles(),
		ConfigFiles: p.configFiles,
		Verbatim:    p.root.onlyListsObjects(),
		ReadsFields: p.readsFields,
	}
	if p.tooLarge != nil {
		result.Lost = append(result.Lost, lossesOf(result.FilesRead, p.tooLarge)...)
		return result
	}

	charts := p.takeCharts()
	built := b.outputs.Get(p.cacheKey(), func() *output {
		b.cacheMisses.Add(1)
		if result.Verbatim {
			return &output{objects: p.root.listedObjects()}
		}
		return p.run()
	})
	result.Problems = append(result.Problems, built.problems...)
	result.Lost = append(result.Lost, built.lost...)
	result.Objects = slices.Clone(built.objects)
	for i, object := range result.Objects {
		result.Objects[i].Uncertainty = cmp.Or(object.Uncertainty, p.uncertainty, p.duplicates.problemFor(object.Node))
	}
	result.Objects = append(result.Objects, charts...)
	return result
}

// lossesOf returns a Loss with the same cause for each file.
func lossesOf(files []*origin.File, cause *pawlv1.Problem) []Loss {
	var losses []Loss
	for _, file := range files {
		losses = append(losses, Loss{File: file, Cause: cause})
	}
	return losses
}
