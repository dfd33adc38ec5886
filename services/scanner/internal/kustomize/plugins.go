package kustomize

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// pluginConfig is the part of a built-in plugin's configuration that Pawl writes itself. It has every field that can
// name a file.
type pluginConfig struct {
	APIVersion          string                   `json:"apiVersion,omitempty"`
	Kind                string                   `json:"kind,omitempty"`
	Metadata            *types.ObjectMeta        `json:"metadata,omitempty"`
	Target              *types.Selector          `json:"target,omitempty"`
	Path                string                   `json:"path,omitempty"`
	Paths               []string                 `json:"paths,omitempty"`
	Replacements        []types.ReplacementField `json:"replacements,omitempty"`
	types.KvPairSources `json:",inline"`
}

func (c *pluginConfig) encode() []byte {
	encoded, _ := json.Marshal(c) // It cannot fail, as the configuration holds only strings.
	return encoded
}

// safePluginKeys are the keys of built-in plugins that cannot name a file. No other key is copied from a repository's
// plugin configuration.
var safePluginKeys = []string{
	"apiVersion", "kind", "metadata", "target", "options", "fieldSpecs", "labels", "annotations", "prefix", "suffix",
	"imageTag", "replica", "unsetOnly", "setRoleBindingSubjects", "behavior", "type", "name", "namespace",
}

// allowedPlugins are the kinds of built-in plugin that a build may use. None of them runs a program.
var allowedPlugins = []string{
	"AnnotationsTransformer",
	"ConfigMapGenerator",
	"HashTransformer",
	"ImageTagTransformer",
	"LabelTransformer",
	"NamespaceTransformer",
	"PatchJson6902Transformer",
	"PatchStrategicMergeTransformer",
	"PatchTransformer",
	"PrefixSuffixTransformer",
	"PrefixTransformer",
	"ReplacementTransformer",
	"ReplicaCountTransformer",
	"SecretGenerator",
	"SuffixTransformer",
}

// addGeneratedPlugin adds a plugin configuration that is entirely written by Pawl, and returns its virtual path.
func (p *plan) addGeneratedPlugin(f *folder, plugin pluginConfig) string {
	plugin.APIVersion = "builtin"
	plugin.Metadata = &types.ObjectMeta{Name: fmt.Sprint("step-", len(p.files))}
	content := yamltree.NewString(string(plugin.encode()))
	return p.addFile(virtualFile{at: f.at, content: content, plugin: &plugin}).path()
}

// addPlugins adds the entries of a generators or transformers list. It returns the virtual paths of the plugins that
// can be used.
func (p *plan) addPlugins(f *folder, entries []*yamltree.Node) []string {
	var paths []string
	for _, entry := range entries {
		for _, written := range p.readPluginConfigs(f, entry) {
			kind := written.Text("kind")
			if written.Text("apiVersion") != "builtin" || !slices.Contains(allowedPlugins, kind) {
				message := fmt.Sprintf(
					"the plugin %s is skipped: Pawl runs only the plugins built into kustomize", kind)
				p.reportSkippedStep(problem.Error(p.locate(entry, f), message))
				continue
			}
			if added := p.addPlugin(f, written); added != "" {
				paths = append(paths, added)
			}
		}
	}
	return paths
}

// readPluginConfigs returns the plugin configurations in an entry, which is a path or inline YAML.
func (p *plan) readPluginConfigs(f *folder, entry *yamltree.Node) []*yamltree.Node {
	at := p.locate(entry, f)
	if entry.Kind != yamltree.Null && !isInline(entry) {
		file := p.loadConfigFile(f, "plugin configuration", entry.Value, at)
		if file == nil {
			return nil
		}
		return file.Manifest().Documents
	}
	isOneDocument := !strings.Contains(strings.TrimSpace(entry.Value), "\n---")
	if isOneDocument && yamldoc.CheckText(entry.Value) == nil {
		if inline, err := yamltree.FromYAML([]byte(entry.Value)); err == nil {
			return []*yamltree.Node{inline}
		}
	}
	p.reportSkippedStep(problem.Error(at, "an inline plugin configuration must be one valid YAML document"))
	return nil
}

// addPlugin adds a built-in plugin's configuration, with virtual paths in place of the paths that it names. It returns
// the configuration's own virtual path, or "" if the plugin cannot be used.
func (p *plan) addPlugin(f *folder, written *yamltree.Node) string {
	var plugin pluginConfig
	switch kind := written.Text("kind"); kind {
	case "PatchTransformer", "PatchJson6902Transformer":
		inline := cmp.Or(written.Get("patch"), written.Get("jsonOp"))
		plugin.Path = p.addPatchFile(f, written.Get("path"), inline)
		if plugin.Path == "" {
			return ""
		}
	case "PatchStrategicMergeTransformer":
		plugin.Paths = p.addStrategicMerges(f, written)
		if slices.Contains(plugin.Paths, "") {
			return ""
		}
	case "ReplacementTransformer":
		replacements := p.readReplacements(f, written.List("replacements"))
		return p.addGeneratedPlugin(f, pluginConfig{Kind: kind, Replacements: replacements})
	case "ConfigMapGenerator":
		plugin.KvPairSources = p.addGeneratorInputs(f, written)
	case "SecretGenerator":
		plugin.KvPairSources = p.addGeneratorInputs(f, written)
		p.addSecretName(written.Text("metadata", "name"))
	}

	rewritten, _ := yamltree.FromJSON(plugin.encode()) // It cannot fail, as encode returns valid JSON.
	for key, value := range written.Fields {
		if slices.Contains(safePluginKeys, key) {
			rewritten.Fields[key] = value
		}
	}
	content := yamltree.NewString(string(rewritten.JSON()))
	content.Marked = string(withMarkedImage(rewritten).JSON())
	return p.addFile(virtualFile{at: p.locate(written, f), content: content}).path()
}

// addStrategicMerges adds the patches of a PatchStrategicMergeTransformer and returns their virtual paths. The path of
// a patch that cannot be used is "".
func (p *plan) addStrategicMerges(f *folder, written *yamltree.Node) []string {
	var paths []string
	for _, merge := range append(slices.Clone(written.List("paths")), written.Get("patches")) {
		if merge.Text() == "" {
			continue
		}
		entry := toPatchEntry(merge)
		paths = append(paths, p.addPatchFile(f, entry.Get("path"), entry.Get("patch")))
	}
	return paths
}
