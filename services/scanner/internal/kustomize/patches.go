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

// addTransformers adds a kustomization's patches, replacements and transformer plugins. It converts the deprecated
// patch fields, and keeps the order in which kustomize applies everything: patchesStrategicMerge, patches, the other
// built-in steps, patchesJson6902, replacements, transformers.
func (p *plan) addTransformers(f *folder, kustomization, fluxSpec *yamltree.Node) {
	var merges []*yamltree.Node
	for _, merge := range kustomization.List("patchesStrategicMerge") {
		merges = append(merges, toPatchEntry(merge))
	}
	entries := slices.Concat(merges, kustomization.List("patches"), fluxSpec.List("patches"), betaPatches(fluxSpec))
	for _, entry := range entries {
		if patch, ok := p.addPatch(f, entry); ok {
			f.spec.Patches = append(f.spec.Patches, patch)
		}
	}

	// These patches become plugins, because plugins run after the other built-in steps.
	for _, entry := range kustomization.List("patchesJson6902") {
		if patch, ok := p.addPatch(f, entry); ok {
			plugin := pluginConfig{Kind: "PatchJson6902Transformer", Path: patch.Path, Target: patch.Target}
			f.spec.Transformers = append(f.spec.Transformers, p.addGeneratedPlugin(f, plugin))
		}
	}

	// To run after such a plugin, the replacements must become a plugin too.
	replacements := p.readReplacements(f, kustomization.List("replacements"))
	if len(f.spec.Transformers) == 0 {
		f.spec.Replacements = replacements
	} else if len(replacements) > 0 {
		plugin := pluginConfig{Kind: "ReplacementTransformer", Replacements: replacements}
		f.spec.Transformers = append(f.spec.Transformers, p.addGeneratedPlugin(f, plugin))
	}

	f.spec.Transformers = append(f.spec.Transformers, p.addPlugins(f, kustomization.List("transformers"))...)
}

// isInline reports whether a string that may be a path or YAML text is YAML text.
func isInline(pathOrText *yamltree.Node) bool {
	return strings.ContainsAny(strings.TrimSpace(pathOrText.Value), "\n{")
}

// toPatchEntry converts an entry of patchesStrategicMerge to an entry of patches.
func toPatchEntry(pathOrText *yamltree.Node) *yamltree.Node {
	entry := yamltree.NewMap()
	if isInline(pathOrText) {
		entry.Fields["patch"] = pathOrText
	} else {
		entry.Fields["path"] = pathOrText
	}
	return entry
}

// betaPatches converts the patches of Flux's beta APIs, which are objects and not text, to entries of patches.
func betaPatches(fluxSpec *yamltree.Node) []*yamltree.Node {
	var entries []*yamltree.Node
	for _, merge := range fluxSpec.List("patchesStrategicMerge") {
		entry := yamltree.NewMap()
		entry.Fields["patch"] = origin.PatchAsText(merge)
		entries = append(entries, entry)
	}
	for _, patch := range fluxSpec.List("patchesJson6902") {
		operations := patch.Get("patch")
		target := patch.Get("target")
		if operations == nil || target == nil {
			continue
		}
		entry := yamltree.NewMap()
		entry.Fields["patch"] = origin.PatchAsText(operations)
		entry.Fields["target"] = target
		entries = append(entries, entry)
	}
	return entries
}

// addPatch adds the text of a patches entry to the plan, and returns the entry as kustomize gets it. ok is false if
// the patch cannot be used.
func (p *plan) addPatch(f *folder, entry *yamltree.Node) (patch types.Patch, ok bool) {
	if err := json.Unmarshal(entry.JSON(), &patch); err != nil {
		message := "invalid patch: " + strings.TrimPrefix(err.Error(), "json: ")
		p.reportSkippedStep(problem.Error(p.locate(entry, f), message))
		return patch, false
	}
	patch.Patch = ""
	patch.Path = p.addPatchFile(f, entry.Get("path"), entry.Get("patch"))
	return patch, patch.Path != ""
}

var (
	mentionsSecret = regexp.MustCompile(`\bSecret\b|stringData|/data\b`)
	// readingOperation matches the JSON patch operations that read a field.
	readingOperation = regexp.MustCompile(`\bop\W+(test|copy|move)\b`)
)

// patchFacts is what planning needs to know about the text of a patch.
type patchFacts struct {
	syntaxErr      *yamldoc.Error
	mentionsSecret bool
	readsFields    bool
}

// examinePatch examines each text only once, as a fleet may have the same patch in every build.
func (b *Builder) examinePatch(text string) patchFacts {
	return b.patches.Get(text, func() patchFacts {
		return patchFacts{
			syntaxErr:      yamldoc.CheckText(text),
			mentionsSecret: mentionsSecret.MatchString(text),
			readsFields:    readingOperation.MatchString(text),
		}
	})
}

// addPatchFile adds a patch that is given either by the name of a file or as inline text. It returns the patch's
// virtual path, or "" if the patch cannot be used.
func (p *plan) addPatchFile(f *folder, name, inline *yamltree.Node) string {
	at := cmp.Or(p.view.Locate(name, inline), f.at)
	hasName := name.Text() != ""
	hasInline := inline.Text() != ""
	if hasName == hasInline {
		p.reportSkippedStep(problem.Error(at, "a patch needs exactly one of path and patch"))
		return ""
	}

	var patch virtualFile
	if hasName {
		file := p.loadConfigFile(f, "patch", name.Value, at)
		if file == nil || len(file.Manifest().Documents) == 0 {
			return ""
		}
		patch = virtualCopy(file, file.Patch())
	} else {
		if syntaxErr := p.builder.examinePatch(inline.Value).syntaxErr; syntaxErr != nil {
			line := problem.At(at.GetFile(), int(at.GetLine())+syntaxErr.Line)
			p.reportSkippedStep(problem.Error(line, "in this patch: "+syntaxErr.Message))
			return ""
		}
		patch = virtualFile{at: at, content: inline}
	}
	patch.isPatch = true
	facts := p.builder.examinePatch(patch.content.Value)
	p.hasSecrets = p.hasSecrets || facts.mentionsSecret
	p.readsFields = p.readsFields || facts.readsFields
	return p.addFile(patch).path()
}

// giveTargetsToPatches gives every strategic merge patch an explicit target. Kustomize fails on a patch without a
// target if the patch's object is missing, but accepts a target that matches nothing.
func (p *plan) giveTargetsToPatches() {
	fileByPath := map[string]*virtualFile{}
	for _, file := range p.files {
		fileByPath[file.path()] = file
	}
	for _, f := range p.folders {
		var targeted []types.Patch
		for _, patch := range f.spec.Patches {
			targeted = append(targeted, p.splitByTarget(patch, fileByPath[patch.Path])...)
		}
		f.spec.Patches = targeted
	}
}

// splitByTarget returns one patch for each document in a patch's file, with the document's object as its target. A
// patch that has a target already, or that cannot be split, is returned unchanged.
func (p *plan) splitByTarget(patch types.Patch, file *virtualFile) []types.Patch {
	documents, err := kio.FromBytes([]byte(file.content.Value))
	traced := origin.TracedDocuments(file.content)
	if patch.Target != nil || err != nil || len(documents) != len(traced) {
		return []types.Patch{patch}
	}
	var patches []types.Patch
	for i, document := range documents {
		content := &yamltree.Node{Value: document.MustString(), Marked: traced[i]}
		patch.Path = p.addFile(virtualFile{at: file.at, content: content}).path()
		patch.Target = &types.Selector{ResId: resid.ResId{
			Gvk:       resid.Gvk{Kind: document.GetKind()},
			Name:      regexp.QuoteMeta(document.GetName()),
			Namespace: regexp.QuoteMeta(document.GetNamespace()),
		}}
		patches = append(patches, patch)
	}
	return patches
}
