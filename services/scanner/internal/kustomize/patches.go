package kustomize

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/kio"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// addPatches keeps kustomize's order: strategic merges, patches, the other built-in
// steps, JSON patches, replacements, transformers.
func (p *plan) addPatches(f *folder, parsed parsedFile, flux *yamltree.Node) {
	node := parsed.node
	var patches []*yamltree.Node
	for _, merge := range node.List("patchesStrategicMerge") {
		patches = append(patches, fileOrInline(merge))
	}
	for _, entry := range slices.Concat(patches, node.List("patches"), flux.List("patches"), olderFluxPatches(flux)) {
		if patch, ok := p.addPatch(f, entry); ok {
			f.spec.Patches = append(f.spec.Patches, patch)
		}
	}
	for _, entry := range node.List("patchesJson6902") {
		if patch, ok := p.addPatch(f, entry); ok {
			f.spec.Transformers = append(f.spec.Transformers, p.addStep(f, step{Kind: "PatchJson6902Transformer", Path: patch.Path, Target: patch.Target}))
		}
	}
	if replacements := p.readReplacements(f, node.Get("replacements")); len(f.spec.Transformers) == 0 {
		f.spec.Replacements = replacements
	} else if len(replacements) > 0 {
		f.spec.Transformers = append(f.spec.Transformers, p.addStep(f, step{Kind: "ReplacementTransformer", Replacements: replacements}))
	}
	f.spec.Transformers = append(f.spec.Transformers, p.addPlugins(f, node.List("transformers"))...)
}

func fileOrInline(value *yamltree.Node) *yamltree.Node {
	key := "path"
	if strings.ContainsAny(strings.TrimSpace(value.Value), "\n{") {
		key = "patch"
	}
	return &yamltree.Node{Kind: yamltree.Map, Fields: map[string]*yamltree.Node{key: value}}
}

// olderFluxPatches spells the patches that Flux's beta APIs hold as objects.
func olderFluxPatches(flux *yamltree.Node) []*yamltree.Node {
	var entries []*yamltree.Node
	for _, merge := range flux.List("patchesStrategicMerge") {
		entries = append(entries, &yamltree.Node{Kind: yamltree.Map, Fields: map[string]*yamltree.Node{"patch": origin.AsText(merge)}})
	}
	for _, entry := range flux.List("patchesJson6902") {
		if operations, target := entry.Get("patch"), entry.Get("target"); operations != nil && target != nil {
			entries = append(entries, &yamltree.Node{Kind: yamltree.Map, Fields: map[string]*yamltree.Node{"patch": origin.AsText(operations), "target": target}})
		}
	}
	return entries
}

func (p *plan) addPatch(f *folder, entry *yamltree.Node) (types.Patch, bool) {
	var patch types.Patch
	if err := json.Unmarshal(entry.JSON(), &patch); err != nil {
		p.distrust(problem.Error(cmp.Or(p.View.Locate(entry), f.at), "invalid patch: "+strings.TrimPrefix(err.Error(), "json: ")))
		return patch, false
	}
	patch.Patch = ""
	patch.Path = p.addPatchText(f, entry.Get("path"), entry.Get("patch"))
	return patch, patch.Path != ""
}

// addPatchText takes a patch from a file or from inline text. It returns "" if that cannot be used.
func (p *plan) addPatchText(f *folder, name, inline *yamltree.Node) string {
	t := text{at: cmp.Or(p.View.Locate(name, inline), f.at), content: inline, isPatch: true}
	switch {
	case (name.Text() == "") == (inline.Text() == ""):
		p.distrust(problem.Error(t.at, "a patch needs exactly one of path and patch"))
		return ""
	case name.Text() != "":
		t.file = p.loadSteering(f, "patch", name.Value, t.at)
		if t.file == nil || len(t.file.Manifest().Documents) == 0 {
			return ""
		}
		t.at, t.content = problem.At(t.file.Path, 1), t.file.Patch()
	default:
		if fault := yamldoc.CheckText(inline.Value); fault != nil {
			p.distrust(problem.Error(problem.At(t.at.GetFile(), int(t.at.GetLine())+fault.Line), "in this patch: "+fault.Message))
			return ""
		}
	}
	p.hasSecrets = p.hasSecrets || mentionsSecret.MatchString(t.content.Value)
	p.isTangled = p.isTangled || readsFields.MatchString(t.content.Value)
	return p.add(t).path()
}

var (
	mentionsSecret = regexp.MustCompile(`\bSecret\b|stringData|/data\b`)
	readsFields    = regexp.MustCompile(`\bop\W+(test|copy|move)\b`)
)

// aimPatches gives each strategic merge a target, so that it is no error if its object was left out.
func (p *plan) aimPatches() {
	byPath := map[string]*text{}
	for _, t := range p.texts {
		byPath[t.path()] = t
	}
	for _, f := range p.folders {
		var aimed []types.Patch
		for _, patch := range f.spec.Patches {
			t := byPath[patch.Path]
			documents, err := kio.FromBytes([]byte(t.content.Value))
			traced := origin.TracedDocuments(t.content)
			if patch.Target != nil || err != nil || len(documents) != len(traced) {
				aimed = append(aimed, patch)
				continue
			}
			for i, document := range documents {
				patch.Path = p.add(text{at: t.at, content: &yamltree.Node{Value: document.MustString(), Marked: traced[i]}}).path()
				patch.Target = &types.Selector{ResId: resid.ResId{
					Gvk: resid.Gvk{Kind: document.GetKind()}, Name: regexp.QuoteMeta(document.GetName()), Namespace: regexp.QuoteMeta(document.GetNamespace()),
				}}
				aimed = append(aimed, patch)
			}
		}
		f.spec.Patches = aimed
	}
}
