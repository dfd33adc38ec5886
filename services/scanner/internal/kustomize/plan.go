package kustomize

import (
	"cmp"
	"crypto/sha256"
	"fmt"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// plan is a build in which every reference has been followed.
type plan struct {
	request Request
	// view is the view of the request.
	view    *origin.View
	builder *Builder

	root *folder
	// folders and files are indexed by their numbers. Kustomize knows them only by those numbers.
	folders []*folder
	files   []*virtualFile
	// folderByDir holds each folder that planning has entered. The value is nil until the folder is fully planned,
	// which is how a cycle is detected.
	folderByDir map[string]*folder
	// configFiles are the files that configure the build, as opposed to resources and generator inputs.
	configFiles []*origin.File

	problems   []*pawlv1.Problem
	lost       []Loss
	duplicates duplicates
	// uncertainty is the first problem that may make any built object differ from the cluster's.
	uncertainty *pawlv1.Problem
	// tooLarge is set if the build is above maxSize. Nothing is built then.
	tooLarge *pawlv1.Problem
	// isPartial is true if objects were left out, so that a patch may match nothing.
	isPartial bool

	// hasSecrets is true if the build has a Secret, or a patch that may be for a Secret.
	hasSecrets  bool
	secretNames []string
	// hasCharts is true if a folder has helmCharts that are built.
	hasCharts bool
	// hasOpenAPI is true if a kustomization replaces kustomize's OpenAPI schema.
	hasOpenAPI bool
	// readsFields is true if a replacement, a var or a JSON patch reads a field.
	readsFields bool
}

func (b *Builder) newPlan(request Request, folderByDir map[string]*folder) *plan {
	return &plan{request: request, view: request.View, builder: b, folderByDir: folderByDir}
}

// makePlan follows every reference from the requested paths.
func (b *Builder) makePlan(request Request) *plan {
	p := b.newPlan(request, map[string]*folder{})
	p.root = p.planRoot()
	return p
}

// planRoot plans the top kustomization. It is a generated one, unless the request is for a single folder that has a
// kustomization file.
func (p *plan) planRoot() *folder {
	if len(p.request.Paths) != 1 {
		return p.generateKustomization(".")
	}
	dir, file, err := p.view.Resolve(p.request.Paths[0])
	switch {
	case err != nil || file != nil:
		return p.generateKustomization(".")
	case p.hasKustomization(dir):
		return p.planFolder(dir, p.request.At, p.request.FluxSpec)
	default:
		return p.generateKustomization(dir)
	}
}

// isForFlux reports whether the build is that of a Flux Kustomization.
func (p *plan) isForFlux() bool { return p.request.FluxSpec != nil && !p.request.IsForArgoCD }

func (p *plan) hasKustomization(dir string) bool { return len(p.view.Kustomizations(dir)) > 0 }

// locate returns where a node is written, or else the location of the folder that it belongs to.
func (p *plan) locate(node *yamltree.Node, f *folder) *pawlv1.Location {
	return cmp.Or(p.view.Locate(node), f.at)
}

// newFolder adds an empty folder to the plan.
func (p *plan) newFolder(dir string, at *pawlv1.Location) *folder {
	f := &folder{number: len(p.folders), dir: dir, at: at, size: 1}
	p.folders = append(p.folders, f)
	return f
}

// addFile gives a file its number and adds it to the plan.
func (p *plan) addFile(file virtualFile) *virtualFile {
	file.number = len(p.files)
	p.files = append(p.files, &file)
	return &file
}

// cacheKey is equal for plans that build the same objects, with the same markers and problems.
func (p *plan) cacheKey() (key [sha256.Size]byte) {
	hash := sha256.New()
	_, _ = fmt.Fprintln(hash, p.root.number, p.isPartial)
	for _, f := range p.folders {
		_, _ = fmt.Fprintf(hash, "%q %s\n", problem.Where(f.at), f.render(renderOptions{traced: true}))
		for _, file := range f.filesRead {
			_, _ = fmt.Fprintln(hash, file.ID)
		}
	}
	for _, file := range p.files {
		if file.source != nil {
			_, _ = fmt.Fprintln(hash, file.source.ID, file.isPatch, len(file.objects))
		} else {
			_, _ = fmt.Fprintf(hash, "%q %q\n", file.content.Value, file.content.Marked)
		}
	}
	hash.Sum(key[:0])
	return key
}

func (p *plan) report(prob *pawlv1.Problem) { p.problems = append(p.problems, prob) }

// reportMissingObjects reports a problem that keeps objects out of the build. lost are the files of those objects,
// if the files are known.
func (p *plan) reportMissingObjects(prob *pawlv1.Problem, lost ...*origin.File) {
	p.report(prob)
	p.isPartial = true
	p.lost = append(p.lost, lossesOf(lost, prob)...)
}

// reportSkippedStep reports a patch, a component or another step that cannot be applied. The step might have changed
// any object, so the whole output becomes uncertain.
func (p *plan) reportSkippedStep(prob *pawlv1.Problem) {
	p.report(prob)
	p.markUncertain(prob)
}

// markUncertain records why any built object may differ from the cluster's. The first reason is kept.
func (p *plan) markUncertain(reason *pawlv1.Problem) {
	if p.uncertainty == nil {
		p.uncertainty = reason
	}
}
