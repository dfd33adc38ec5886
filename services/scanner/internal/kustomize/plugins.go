package kustomize

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// step is the part of a built-in plugin's configuration that can name files.
type step struct {
	APIVersion          string                   `json:"apiVersion,omitempty"`
	Kind                string                   `json:"kind,omitempty"`
	Metadata            *types.ObjectMeta        `json:"metadata,omitempty"`
	Target              *types.Selector          `json:"target,omitempty"`
	Path                string                   `json:"path,omitempty"`
	Paths               []string                 `json:"paths,omitempty"`
	Replacements        []types.ReplacementField `json:"replacements,omitempty"`
	types.KvPairSources `json:",inline"`
}

// inertKeys are the other keys of built-in plugins. None can name a file, and no key but these is passed on.
var inertKeys = []string{
	"apiVersion", "kind", "metadata", "target", "options", "fieldSpecs", "labels", "annotations", "prefix", "suffix",
	"imageTag", "replica", "unsetOnly", "setRoleBindingSubjects", "behavior", "type", "name", "namespace",
}

var builtIn = []string{
	"AnnotationsTransformer", "ConfigMapGenerator", "HashTransformer", "ImageTagTransformer", "LabelTransformer", "NamespaceTransformer",
	"PatchJson6902Transformer", "PatchStrategicMergeTransformer", "PatchTransformer", "PrefixSuffixTransformer", "PrefixTransformer",
	"ReplacementTransformer", "ReplicaCountTransformer", "SecretGenerator", "SuffixTransformer",
}

func (p *plan) addStep(f *folder, s step) string {
	s.APIVersion = "builtin"
	s.Metadata = &types.ObjectMeta{Name: fmt.Sprint("step-", len(p.texts))}
	spelled, _ := json.Marshal(s) // it holds only strings
	return p.add(text{at: f.at, content: yamltree.NewString(string(spelled)), step: &s}).path()
}

// addPlugins takes the entries of generators or transformers.
func (p *plan) addPlugins(f *folder, entries []*yamltree.Node) []string {
	var paths []string
	for _, entry := range entries {
		at := cmp.Or(p.View.Locate(entry), f.at)
		for _, configuration := range p.readPlugins(f, entry) {
			if kind := configuration.Text("kind"); configuration.Text("apiVersion") != "builtin" || !slices.Contains(builtIn, kind) {
				p.distrust(problem.Error(at, fmt.Sprintf("the plugin %s is passed over: Pawl runs only those built into kustomize", kind)))
			} else if added := p.addPlugin(f, configuration); added != "" {
				paths = append(paths, added)
			}
		}
	}
	return paths
}

func (p *plan) readPlugins(f *folder, entry *yamltree.Node) []*yamltree.Node {
	at := cmp.Or(p.View.Locate(entry), f.at)
	if fileOrInline(entry).Get("path") != nil {
		if file := p.loadSteering(f, "plugin configuration", entry.Value, at); file != nil {
			return file.Manifest().Documents
		}
		return nil
	}
	if yamldoc.CheckText(entry.Value) == nil && !strings.Contains(strings.TrimSpace(entry.Value), "\n---") {
		if inline, err := yamltree.FromYAML([]byte(entry.Value)); err == nil {
			return []*yamltree.Node{inline}
		}
	}
	p.distrust(problem.Error(at, "an inline plugin configuration must be one valid YAML document"))
	return nil
}

// addPlugin returns "" if the plugin has nothing left to do.
func (p *plan) addPlugin(f *folder, configuration *yamltree.Node) string {
	var s step
	switch kind := configuration.Text("kind"); kind {
	case "PatchTransformer", "PatchJson6902Transformer":
		s.Path = p.addPatchText(f, configuration.Get("path"), cmp.Or(configuration.Get("patch"), configuration.Get("jsonOp")))
		if s.Path == "" {
			return ""
		}
	case "PatchStrategicMergeTransformer":
		for _, merge := range append(slices.Clone(configuration.List("paths")), configuration.Get("patches")) {
			if merge.Text() != "" {
				entry := fileOrInline(merge)
				s.Paths = append(s.Paths, p.addPatchText(f, entry.Get("path"), entry.Get("patch")))
			}
		}
		if slices.Contains(s.Paths, "") {
			return ""
		}
	case "ReplacementTransformer":
		return p.addStep(f, step{Kind: kind, Replacements: p.readReplacements(f, configuration.Get("replacements"))})
	case "ConfigMapGenerator", "SecretGenerator":
		s.KvPairSources = p.addSources(f, configuration)
		if kind == "SecretGenerator" {
			p.noteSecret(configuration.Text("metadata", "name"))
		}
	}
	spelled, _ := json.Marshal(s)              // it holds only strings
	rewritten, _ := yamltree.FromJSON(spelled) // and is valid
	inert := maps.Clone(configuration.Fields)
	maps.DeleteFunc(inert, func(key string, _ *yamltree.Node) bool { return !slices.Contains(inertKeys, key) })
	maps.Copy(rewritten.Fields, inert)
	content := yamltree.NewString(string(rewritten.JSON()))
	content.Marked = string(withMarkedImage(rewritten).JSON())
	return p.add(text{at: cmp.Or(p.View.Locate(configuration), f.at), content: content}).path()
}
