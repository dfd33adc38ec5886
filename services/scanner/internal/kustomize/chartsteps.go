package kustomize

import (
	"encoding/json"
	"regexp"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/kio"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// setsData matches a patch that may set the data of a Secret.
var setsData = regexp.MustCompile(`\b(data|stringData)\b`)

// chartStep is what one kustomization does to a chart's output, in the form in which preflight takes a post-renderer.
// It names no file that kustomize could open.
type chartStep struct {
	Namespace         string            `json:"namespace,omitempty"`
	NamePrefix        string            `json:"namePrefix,omitempty"`
	NameSuffix        string            `json:"nameSuffix,omitempty"`
	Labels            []types.Label     `json:"labels,omitempty"`
	CommonAnnotations map[string]string `json:"commonAnnotations,omitempty"`
	Replicas          []types.Replica   `json:"replicas,omitempty"`
	Images            []types.Image     `json:"images,omitempty"`
	Patches           []chartPatch      `json:"patches,omitempty"`
	// Unfollowed names the parts of the kustomization that may act on the chart's output and are left out.
	Unfollowed []string `json:"unfollowed,omitempty"`
}

type chartPatch struct {
	Patch  string          `json:"patch"`
	Target *types.Selector `json:"target"`
	// NeedsObject is true if the patch was written without a target, so that kustomize fails without its object.
	NeedsObject bool   `json:"needsObject,omitempty"`
	WrittenAt   string `json:"writtenAt"`
}

// stepWriter turns the folders of a plan into the steps of its charts.
type stepWriter struct {
	fileByPath map[string]*virtualFile
	// plainObjects has the kind and the name of each object that the build's own files define.
	plainObjects map[[2]string]bool
	steps        map[*folder]*yamltree.Node
}

func newStepWriter(p *plan) *stepWriter {
	w := &stepWriter{
		fileByPath:   map[string]*virtualFile{},
		plainObjects: map[[2]string]bool{},
		steps:        map[*folder]*yamltree.Node{},
	}
	for _, file := range p.files {
		w.fileByPath[file.path()] = file
		for _, object := range file.objects {
			w.plainObjects[[2]string{object.Text("kind"), object.Text("metadata", "name")}] = true
		}
	}
	return w
}

// stepOf returns nil for a folder that does nothing to a chart's output.
func (w *stepWriter) stepOf(f *folder) *yamltree.Node {
	if node, isWritten := w.steps[f]; isWritten {
		return node
	}
	encoded, _ := json.Marshal(w.describe(f)) // Its content was read from YAML.
	node, err := yamltree.FromJSON(encoded)
	if err != nil || node.IsLeaf() {
		w.steps[f] = nil
		return nil
	}
	node.Fields["file"] = yamltree.NewString(f.at.GetFile())
	for i, image := range node.List("images") {
		markVersion(image, f.tracedImages[i])
	}
	w.steps[f] = node
	return node
}

func markVersion(image *yamltree.Node, traced types.Image) {
	for key, marked := range map[string]string{"newTag": traced.NewTag, "digest": traced.Digest} {
		if field := image.Get(key); field != nil && marked != field.Value {
			field.Marked = marked
		}
	}
}

//nolint:staticcheck // repositories still use vars
func (w *stepWriter) describe(f *folder) chartStep {
	step := chartStep{
		Namespace:         f.spec.Namespace,
		NamePrefix:        f.spec.NamePrefix,
		NameSuffix:        f.spec.NameSuffix,
		Labels:            f.spec.Labels,
		CommonAnnotations: f.spec.CommonAnnotations,
		Replicas:          f.spec.Replicas,
		Images:            f.spec.Images,
	}
	for _, patch := range f.spec.Patches {
		w.addPatch(&step, patch)
	}
	for _, transformer := range f.spec.Transformers {
		switch file := w.fileByPath[transformer]; {
		case file == nil || file.plugin == nil:
			step.Unfollowed = append(step.Unfollowed, "transformers")
		case file.plugin.Kind == "PatchJson6902Transformer":
			w.addPatch(&step, types.Patch{Path: file.plugin.Path, Target: file.plugin.Target})
		case file.plugin.Kind == "ReplacementTransformer":
			step.Unfollowed = append(step.Unfollowed, "replacements")
		default:
			step.Unfollowed = append(step.Unfollowed, "transformers")
		}
	}
	if len(f.spec.Replacements) > 0 {
		step.Unfollowed = append(step.Unfollowed, "replacements")
	}
	if len(f.spec.Vars) > 0 {
		step.Unfollowed = append(step.Unfollowed, "vars")
	}
	step.Unfollowed = lists.Set(step.Unfollowed)
	return step
}

// addPatch adds a patch to a step. A patch without a target gets one, because it may be for another chart.
func (w *stepWriter) addPatch(step *chartStep, patch types.Patch) {
	file := w.fileByPath[patch.Path]
	if file == nil {
		return
	}
	at := "the patch at " + problem.Where(file.at)
	if patch.Target != nil {
		if !w.plainObjects[[2]string{patch.Target.Kind, patch.Target.Name}] {
			step.add(chartPatch{Patch: file.content.Value, Target: patch.Target, WrittenAt: at})
		}
		return
	}
	documents, _ := kio.FromBytes([]byte(file.content.Value)) // The build reports a patch that does not parse.
	for _, document := range documents {
		if w.plainObjects[[2]string{document.GetKind(), document.GetName()}] {
			continue
		}
		group, version := resid.ParseGroupVersion(document.GetApiVersion())
		kind := resid.NewGvk(group, version, document.GetKind())
		id := resid.NewResIdWithNamespace(kind, regexp.QuoteMeta(document.GetName()), document.GetNamespace())
		id.Namespace = regexp.QuoteMeta(id.EffectiveNamespace())
		target := &types.Selector{ResId: id}
		step.add(chartPatch{Patch: document.MustString(), Target: target, NeedsObject: true, WrittenAt: at})
	}
}

// add leaves out a patch that may hold a Secret's data, because a step leaves the scanner.
func (s *chartStep) add(patch chartPatch) {
	mayBeForSecret, err := regexp.MatchString("^(?:"+patch.Target.Kind+")$", "Secret")
	mayBeForSecret = mayBeForSecret || err != nil || patch.Target.Kind == ""
	if mayBeForSecret && setsData.MatchString(patch.Patch) {
		s.Unfollowed = append(s.Unfollowed, "patches of Secrets")
		return
	}
	s.Patches = append(s.Patches, patch)
}
