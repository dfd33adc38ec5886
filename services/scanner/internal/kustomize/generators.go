package kustomize

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

func (p *plan) addGenerators(f *folder, parsed parsedFile) {
	for i, generator := range parsed.spec.ConfigMapGenerator {
		generator.KvPairSources = p.addSources(f, parsed.node.Get("configMapGenerator").Item(i))
		f.spec.ConfigMapGenerator = append(f.spec.ConfigMapGenerator, generator)
	}
	for i, generator := range parsed.spec.SecretGenerator {
		generator.KvPairSources = p.addSources(f, parsed.node.Get("secretGenerator").Item(i))
		p.noteSecret(generator.Name)
		f.spec.SecretGenerator = append(f.spec.SecretGenerator, generator)
	}
	f.spec.Generators = p.addPlugins(f, parsed.node.List("generators"))
}

// addSources turns a generator's literals into files too, so that each has a traced copy.
// What cannot be read is marked as unknown, which costs only those who use it.
func (p *plan) addSources(f *folder, generator *yamltree.Node) types.KvPairSources {
	var sources types.KvPairSources
	addKey := func(key string, t text) { sources.FileSources = append(sources.FileSources, key+"="+p.add(t).path()) }
	for _, literal := range generator.List("literals") {
		at := cmp.Or(p.View.Locate(literal), f.at)
		if key, value := origin.SplitLiteral(literal.Value); key == "" || key == literal.Value {
			p.report(problem.Error(at, "a literal must be KEY=VALUE"))
		} else {
			addKey(key, text{at: at, content: &yamltree.Node{Value: value, Marked: literal.Marked}})
		}
	}
	unknown := func(key string, fault *pawlv1.Problem) {
		p.report(fault)
		addKey(key, text{at: fault.GetLocation(), content: &yamltree.Node{Value: Unreadable}})
	}
	for _, source := range generator.List("files") {
		key, name, hasKey := strings.Cut(source.Value, "=")
		if !hasKey {
			key, name = path.Base(key), key
		}
		if file, fault := p.load(f, "file", name, cmp.Or(p.View.Locate(source), f.at)); fault != nil {
			unknown(key, fault)
		} else {
			addKey(key, text{file: file, at: problem.At(file.Path, 1), content: file.Data()})
		}
	}
	for _, source := range append(slices.Clone(generator.List("envs")), generator.Get("env")) {
		if source == nil {
			continue
		}
		if file, fault := p.load(f, "file", source.Value, cmp.Or(p.View.Locate(source), f.at)); fault == nil {
			sources.EnvSources = append(sources.EnvSources, p.add(text{file: file, at: problem.At(file.Path, 1), content: file.Variables()}).path())
		} else if !slices.ContainsFunc(sources.FileSources, func(s string) bool { return strings.HasPrefix(s, Unreadable+"=") }) {
			unknown(Unreadable, fault)
		}
	}
	return sources
}

// Unreadable is the value of a generated key whose file could not be read. As a key, it
// stands for a whole file of variables.
const Unreadable = "pawl-unreadable"
