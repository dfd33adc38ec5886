package kustomize

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
)

// generateKustomization plans the kustomization.yaml that Flux generates for a folder that has none. It lists every
// YAML file below the requested paths. A subfolder with a kustomization file is listed in place of its files.
func (p *plan) generateKustomization(dir string) *folder {
	f := p.newFolder(dir, p.request.At)
	for _, name := range p.request.Paths {
		resolved, file, err := p.view.Resolve(name)
		// Without Flux, a link or a submodule is treated as if a scan had found it, unless it is the only path and
		// can be followed.
		isLinkOrSubmodule := p.view.Entry(name).Kind != git.Regular
		isOnlyUsablePath := len(p.request.Paths) == 1 && err == nil
		switch {
		case !p.isForFlux() && isLinkOrSubmodule && !isOnlyUsablePath:
			p.scanEntry(f, name)
		case err != nil:
			p.reportMissingObjects(problem.ErrorHidingPins(p.request.At, fmt.Sprintf("path %s %v", name, err)))
		case file != nil:
			p.addScannedFile(f, file)
		default:
			p.scanDir(f, resolved)
		}
	}
	p.dropDuplicates(f)
	p.fillSpec(f, kustomizationFile{}, p.request.FluxSpec)
	return f
}

func (p *plan) scanDir(f *folder, dir string) {
	if p.hasKustomization(dir) {
		p.addSubfolder(f, dir, p.request.At)
		return
	}
	if !p.isForFlux() && p.view.Entry(path.Join(dir, "Chart.yaml")).Path != "" {
		return // A chart's templates only look like YAML.
	}
	for _, name := range p.view.Children(dir) {
		p.scanEntry(f, name)
	}
}

func (p *plan) scanEntry(f *folder, name string) {
	entry := p.view.Entry(name)
	switch {
	case p.view.IsDir(name):
		p.scanDir(f, name)
	case entry.Kind == git.Symlink:
		p.scanLink(f, name, entry)
	case entry.Kind == git.Submodule:
		p.report(p.view.File(entry).ErrAsProblem())
	case git.Entry{Path: name}.IsYAML():
		p.addScannedFile(f, p.view.File(entry))
	}
}

// scanLink adds the target of a link to a YAML file, unless the scan finds that target anyway.
func (p *plan) scanLink(f *folder, name string, link git.Entry) {
	target, file, err := p.view.Resolve(name)
	isTargetScanned := slices.ContainsFunc(p.request.Paths, func(dir string) bool {
		return origin.Within(target, path.Clean(dir))
	})
	at := problem.At(link.Path, 1)
	switch {
	case err != nil && link.IsYAML():
		p.report(problem.Error(at, "skipped: it "+err.Error()))
	case errors.Is(err, origin.ErrOutside):
		p.report(problem.Warning(at, "skipped: it "+err.Error()))
	case file != nil && link.IsYAML() && !isTargetScanned:
		p.addScannedFile(f, file)
	}
}

// addScannedFile adds a file that no kustomization lists. Only Flux requires such a file to hold objects.
func (p *plan) addScannedFile(f *folder, file *origin.File) {
	if p.isForFlux() {
		p.addManifest(f, file, objectsOnly)
	} else {
		p.addManifest(f, file, anyYAML)
	}
}
