package kustomize

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// attempt is one way to put a plan before kustomize.
type attempt struct {
	traced bool
	// narrow, if set, thins out the markers.
	narrow func(string) string
	// blind, if set, keeps a spec from copying what Secrets hold.
	blind func(*types.Kustomization) bool
	// without has the paths to leave out.
	without map[string]bool
}

// disk offers a plan as /kN/kustomization.yaml and /fN. A build calls no other method.
type disk struct {
	filesys.FileSystem
	*plan
	attempt
}

func numberOf(name, prefix string, count int) (int, bool) {
	digits, found := strings.CutPrefix(name, prefix)
	number, err := strconv.Atoi(digits)
	return number, found && err == nil && number >= 0 && number < count
}

func (d disk) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	name = path.Clean(name)
	if _, isFolder := numberOf(name, "/k", len(d.folders)); isFolder {
		return filesys.ConfirmedDir(name), "", nil
	}
	return filesys.ConfirmedDir(path.Dir(name)), path.Base(name), nil
}

func (d disk) ReadFile(name string) ([]byte, error) {
	name = path.Clean(name)
	if number, isText := numberOf(name, "/f", len(d.texts)); isText {
		return d.texts[number].spell(d.attempt), nil
	}
	if number, isFolder := numberOf(path.Dir(name), "/k", len(d.folders)); isFolder && path.Base(name) == "kustomization.yaml" {
		return d.folders[number].spell(d.attempt), nil
	}
	return nil, fs.ErrNotExist
}

func (f *folder) spell(how attempt) []byte {
	spec := f.spec
	// Kustomize refuses a file with nothing in it.
	spec.MetaData = &types.ObjectMeta{Name: "pawl"}
	for _, r := range f.resources {
		if !how.without[r.path()] {
			spec.Resources = append(spec.Resources, r.path())
		}
	}
	for _, component := range f.components {
		if !how.without[component.path()] {
			spec.Components = append(spec.Components, component.path())
		}
	}
	if how.traced {
		spec.CommonAnnotations = f.annotations
		spec.Images = f.images
	}
	if how.blind != nil {
		how.blind(&spec)
	}
	spelled, _ := json.Marshal(spec) // it was read from YAML
	return spelled
}

// noOperation stands for a JSON patch that only had tests, which the traced copy leaves out.
const noOperation = `[{"op":"add","path":"/pawlNothing","value":""}]`

func (t *text) spell(how attempt) []byte {
	if how.blind != nil && t.step != nil {
		s := *t.step
		spec := types.Kustomization{Replacements: t.step.Replacements}
		how.blind(&spec)
		s.Replacements = spec.Replacements
		spelled, _ := json.Marshal(s) // it holds only strings
		return spelled
	}
	if !how.traced {
		return t.real()
	}
	var traced string
	switch {
	case t.objects != nil:
		traced = origin.Traced(t.objects)
	case t.isPatch && origin.TracedYAML(t.content) == "[]":
		traced = noOperation
	case t.isPatch:
		traced = cmp.Or(origin.TracedYAML(t.content), t.content.Value)
	default:
		traced = cmp.Or(t.content.Marked, t.content.Value)
	}
	if how.narrow != nil {
		traced = how.narrow(traced)
	}
	return []byte(traced)
}

func (t *text) real() []byte {
	if t.objects == nil {
		return []byte(t.content.Value)
	}
	if manifest := t.file.Manifest(); !manifest.Rewritten && len(manifest.Documents) == len(t.objects) {
		return t.file.Content
	}
	return []byte(strings.Join(lists.Map(t.objects, func(o *yamltree.Node) string { return string(o.JSON()) }), "\n---\n"))
}
