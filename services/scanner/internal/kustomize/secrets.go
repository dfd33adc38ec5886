package kustomize

import (
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// A replacement or a var can copy a Secret's value into another object. Markers cannot show such a copy, because a
// replacement may copy only a part of the value. So the plan is built once more, with each such step reading the
// Secret's name instead of its data. Every leaf that comes out different was copied from a Secret.

func (p *plan) addSecretName(name string) {
	p.hasSecrets = true
	p.secretNames = append(p.secretNames, name)
}

// copiesSecrets reports whether any replacement or var may read the data of a Secret.
func (p *plan) copiesSecrets() bool {
	for _, f := range p.folders {
		scratch := f.spec
		if p.hideSecrets(&scratch) {
			return true
		}
	}
	for _, file := range p.files {
		if file.plugin != nil && p.hideSecrets(&types.Kustomization{Replacements: file.plugin.Replacements}) {
			return true
		}
	}
	return false
}

// hideSecrets makes every replacement and var that may read a Secret's data read the Secret's name instead. It reports
// whether it changed anything. It replaces the spec's slices, and does not modify them.
//
//nolint:staticcheck // repositories still use the deprecated vars
func (p *plan) hideSecrets(spec *types.Kustomization) (changed bool) {
	spec.Replacements = slices.Clone(spec.Replacements)
	for i, replacement := range spec.Replacements {
		source := replacement.Source
		if source != nil && p.mayBeSecretData(source.ResId, source.FieldPath) {
			// The default field path is metadata.name.
			spec.Replacements[i].Source = &types.SourceSelector{ResId: source.ResId}
			changed = true
		}
	}
	spec.Vars = slices.Clone(spec.Vars)
	for i, variable := range spec.Vars {
		source := resid.NewResId(variable.ObjRef.Gvk, variable.ObjRef.Name)
		if p.mayBeSecretData(source, variable.FieldRef.FieldPath) {
			spec.Vars[i].FieldRef.FieldPath = "metadata.name"
			changed = true
		}
	}
	return changed
}

// mayBeSecretData reports whether a field of the selected object may be in the data of a Secret.
func (p *plan) mayBeSecretData(selector resid.ResId, fieldPath string) bool {
	if !strings.HasPrefix(fieldPath, "data") && !strings.HasPrefix(fieldPath, "stringData") {
		return false
	}
	if selector.Kind != "" {
		return selector.Kind == "Secret"
	}
	return slices.ContainsFunc(p.secretNames, func(name string) bool {
		return selector.Name == "" || strings.Contains(selector.Name, name)
	})
}

// flagSecretCopies flags the leaves that were copied from Secrets into other objects. If the build without secret
// data fails or does not line up, it flags everything but the objects' types and metadata.
func (p *plan) flagSecretCopies(objects []Object, options renderOptions) {
	options.hideSecrets = p.hideSecrets
	withoutSecrets, _ := p.runKustomize(options)
	for i, object := range objects {
		if object.Text("kind") == "Secret" {
			continue
		}
		objects[i].HoldsSecrets = true
		if len(withoutSecrets) == len(objects) {
			flagDifferences(object.Node, withoutSecrets[i])
			continue
		}
		for key, field := range object.Fields {
			if key != "apiVersion" && key != "kind" && key != "metadata" {
				flagDifferences(field, nil)
			}
		}
	}
}

// flagDifferences puts the flag origin.FromSecret on each leaf of built that differs in withoutSecrets, which may be
// nil. A flagged leaf keeps its markers, but its marked text is dropped.
func flagDifferences(built, withoutSecrets *yamltree.Node) {
	isSame := withoutSecrets != nil && built.Kind == withoutSecrets.Kind && built.Value == withoutSecrets.Value
	if built.IsLeaf() && !isSame {
		built.Marked = origin.Markers(built.Marked) + origin.FromSecret.Marker()
	}
	for key, field := range built.Fields {
		flagDifferences(field, withoutSecrets.Field(key))
	}
	for i, item := range built.Items {
		flagDifferences(item, withoutSecrets.Item(i))
	}
}
