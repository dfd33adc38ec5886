package kustomize

import (
	"cmp"
	"fmt"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// maxSize limits the objects and folders in one build. A chain of bases that each include the next base twice grows
// exponentially, and its build would never end.
const maxSize = 20_000

// addResource adds an entry of a resources list to the folder.
func (p *plan) addResource(f *folder, name string, at *pawlv1.Location) {
	resolved, file, prob := p.resolve(f, "resource", name, at)
	switch {
	case prob != nil:
		prob.HidesPins = prob.GetSeverity() == pawlv1.Severity_SEVERITY_ERROR
		p.reportMissingObjects(prob)
	case file != nil:
		p.addManifest(f, file, objectsOnly)
	case !p.hasKustomization(resolved):
		message := fmt.Sprintf("resource %s is a folder without a kustomization.yaml", name)
		p.reportMissingObjects(problem.ErrorHidingPins(at, message))
	default:
		p.addSubfolder(f, resolved, at)
	}
}

// addSubfolder adds a folder that has a kustomization file to the resources of f.
func (p *plan) addSubfolder(f *folder, dir string, at *pawlv1.Location) {
	child := p.planFolder(dir, at, nil)
	if child == nil || !p.reserveSize(f, child, at) {
		return
	}
	switch {
	case child.isComponent():
		f.unlisted = append(f.unlisted, child)
		// A scan without Flux may come across a component, and that is not a mistake.
		if f.file != nil || p.isForFlux() {
			prob := problem.Error(at, dir+" is a Component, so it cannot be a resource")
			p.reportMissingObjects(prob, child.allFiles()...)
		}
	case child.onlyListsObjects():
		// The child transforms nothing, so its resources can be listed directly.
		f.resources = append(f.resources, child.resources...)
		f.unlisted = append(f.unlisted, child)
	default:
		f.resources = append(f.resources, resource{folder: child})
	}
}

// reserveSize adds the size of child to the size of f. If the sum would be above maxSize, reserveSize marks the plan
// as too large instead, and returns false.
func (p *plan) reserveSize(f, child *folder, at *pawlv1.Location) bool {
	if f.size+child.size <= maxSize {
		f.size += child.size
		return true
	}
	f.unlisted = append(f.unlisted, child)
	if p.tooLarge == nil {
		message := fmt.Sprintf("with %s the build is above the limit of %d objects and folders", child.dir, maxSize)
		p.tooLarge = problem.ErrorHidingPins(at, message)
		p.report(p.tooLarge)
	}
	return false
}

// expectedContent says what a YAML file may hold without being reported.
type expectedContent int

const (
	// objectsOnly reports every document that is not a Kubernetes object.
	objectsOnly expectedContent = iota
	// anyYAML reports only the documents that seem meant to be objects.
	anyYAML
)

// addManifest adds the objects in a YAML file to the resources of f.
func (p *plan) addManifest(f *folder, file *origin.File, expected expectedContent) {
	f.filesRead = append(f.filesRead, file)
	manifest := file.Manifest()
	if manifest.Problem != nil {
		p.reportMissingObjects(manifest.Problem, file)
		return
	}
	var objects []*yamltree.Node
	for _, document := range manifest.Documents {
		name := document.Text("metadata", "name")
		if hasType(document) && name != "" {
			objects = append(objects, document)
			if document.Text("kind") == "Secret" {
				p.addSecretName(name)
			}
		} else if p.request.IsForArgoCD && document.Text("metadata", "generateName") != "" {
			continue // Argo CD creates such an object anew in each sync, as a hook.
		} else if message := describeNonObject(document, expected); message != "" {
			if p.request.IsForArgoCD {
				message = strings.Replace(message, "Flux", "kustomize", 1)
			}
			at := cmp.Or(p.view.Locate(document), problem.At(file.Path, 1))
			p.report(problem.Error(at, message))
		}
	}
	if len(objects) == 0 {
		return
	}
	f.size += len(objects)
	added := p.addFile(virtualFile{source: file, at: problem.At(file.Path, 1), objects: objects})
	f.resources = append(f.resources, resource{file: added})
}

func hasType(document *yamltree.Node) bool {
	return document.Text("kind") != "" && document.Text("apiVersion") != ""
}

// describeNonObject says what is wrong with a document that lacks a type or a name. It returns "" if the document can
// be skipped without a problem.
func describeNonObject(document *yamltree.Node, expected expectedContent) string {
	isList := hasType(document) && document.Field("items") != nil
	isEmpty := document.Kind == yamltree.Map && document.IsLeaf()
	if isList || isEmpty {
		return ""
	}
	kind := document.Text("kind")
	mustBeObject := expected == objectsOnly
	if hasType(document) && (mustBeObject || document.Field("spec") != nil) {
		return fmt.Sprintf("this %s has no metadata.name", kind)
	}
	looksLikeFlux := kind == "HelmRelease" || strings.Contains(document.Text("apiVersion"), "fluxcd.io/")
	if mustBeObject || looksLikeFlux {
		return "this is not a Kubernetes object, as it lacks apiVersion or kind; Flux fails the whole build on it"
	}
	return ""
}
