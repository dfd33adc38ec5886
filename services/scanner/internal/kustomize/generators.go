package kustomize

import (
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// Unreadable is the value of a generated key whose file could not be read. If a whole file of variables could not be
// read, Unreadable is also used as the key.
const Unreadable = "pawl-unreadable"

// addGenerators adds the ConfigMap generators, Secret generators and generator plugins of a kustomization.
func (p *plan) addGenerators(f *folder, parsed kustomizationFile) {
	for i, generator := range parsed.spec.ConfigMapGenerator {
		generator.KvPairSources = p.addGeneratorInputs(f, parsed.node.Get("configMapGenerator").Item(i))
		f.spec.ConfigMapGenerator = append(f.spec.ConfigMapGenerator, generator)
	}
	for i, generator := range parsed.spec.SecretGenerator {
		generator.KvPairSources = p.addGeneratorInputs(f, parsed.node.Get("secretGenerator").Item(i))
		p.addSecretName(generator.Name)
		f.spec.SecretGenerator = append(f.spec.SecretGenerator, generator)
	}
	f.spec.Generators = p.addPlugins(f, parsed.node.List("generators"))
}

// addGeneratorInputs adds a generator's literals, files and files of variables to the plan. A literal becomes a file
// too, so that it has a traced copy. An input that cannot be read gets the value Unreadable, so that it affects only
// the releases that use it.
func (p *plan) addGeneratorInputs(f *folder, generator *yamltree.Node) types.KvPairSources {
	var inputs types.KvPairSources
	for _, literal := range generator.List("literals") {
		at := p.locate(literal, f)
		key, value := origin.SplitLiteral(literal.Value)
		if key == "" || key == literal.Value {
			p.report(problem.Error(at, "a literal must be KEY=VALUE"))
			continue
		}
		p.addKey(&inputs, key, virtualFile{at: at, content: &yamltree.Node{Value: value, Marked: literal.Marked}})
	}
	for _, entry := range generator.List("files") {
		p.addFileInput(f, &inputs, entry)
	}
	for _, entry := range generator.List("envs") {
		p.addEnvInput(f, &inputs, entry)
	}
	if entry := generator.Get("env"); entry != nil {
		p.addEnvInput(f, &inputs, entry)
	}
	return inputs
}

// addFileInput adds an entry of a generator's files, which is PATH or KEY=PATH.
func (p *plan) addFileInput(f *folder, inputs *types.KvPairSources, entry *yamltree.Node) {
	key, name, hasKey := strings.Cut(entry.Value, "=")
	if !hasKey {
		name = entry.Value
		key = path.Base(name)
	}
	file, prob := p.loadFile(f, "file", name, p.locate(entry, f))
	if prob != nil {
		p.addUnreadableKey(inputs, key, prob)
		return
	}
	p.addKey(inputs, key, virtualCopy(file, file.Data()))
}

// addEnvInput adds a file of KEY=VALUE lines.
func (p *plan) addEnvInput(f *folder, inputs *types.KvPairSources, entry *yamltree.Node) {
	file, prob := p.loadFile(f, "file", entry.Value, p.locate(entry, f))
	if prob == nil {
		added := p.addFile(virtualCopy(file, file.Variables()))
		inputs.EnvSources = append(inputs.EnvSources, added.path())
		return
	}
	// Kustomize refuses a key that is set twice.
	hasUnreadableKey := slices.ContainsFunc(inputs.FileSources, func(source string) bool {
		return strings.HasPrefix(source, Unreadable+"=")
	})
	if !hasUnreadableKey {
		p.addUnreadableKey(inputs, Unreadable, prob)
	}
}

// addKey adds a generated key whose value is the content of a file.
func (p *plan) addKey(inputs *types.KvPairSources, key string, value virtualFile) {
	inputs.FileSources = append(inputs.FileSources, key+"="+p.addFile(value).path())
}

func (p *plan) addUnreadableKey(inputs *types.KvPairSources, key string, cause *pawlv1.Problem) {
	p.report(cause)
	p.addKey(inputs, key, virtualFile{at: cause.GetLocation(), content: &yamltree.Node{Value: Unreadable}})
}
