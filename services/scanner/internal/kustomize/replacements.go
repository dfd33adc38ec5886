package kustomize

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// readReplacements puts those that are in files in their place.
func (p *plan) readReplacements(f *folder, list *yamltree.Node) []types.ReplacementField {
	var replacements []types.ReplacementField
	for _, entry := range list.List() {
		at := cmp.Or(p.View.Locate(entry), f.at)
		written := []*yamltree.Node{entry}
		if name := entry.Text("path"); name != "" {
			file := p.loadSteering(f, "file", name, at)
			if file == nil || len(file.Manifest().Documents) == 0 {
				continue
			}
			written = file.Manifest().Documents[:1]
			if written[0].Kind == yamltree.List {
				written = written[0].Items
			}
		}
		for _, each := range written {
			var replacement types.Replacement
			if err := json.Unmarshal(each.JSON(), &replacement); err != nil {
				p.distrust(problem.Error(at, "invalid replacement: "+strings.TrimPrefix(err.Error(), "json: ")))
				continue
			}
			replacements = append(replacements, types.ReplacementField{Replacement: replacement})
			p.isTangled = true
		}
	}
	return replacements
}

// readsSecret reports whether a replacement or a var may take its value from a Secret's data.
func (p *plan) readsSecret(id resid.ResId, fieldPath string) bool {
	maySelect := id.Kind == "Secret" || id.Kind == "" && slices.ContainsFunc(p.secretNames, func(name string) bool { return strings.Contains(id.Name, name) || id.Name == "" })
	return maySelect && (strings.HasPrefix(fieldPath, "data") || strings.HasPrefix(fieldPath, "stringData"))
}

// blind has each of them read the Secret's name instead, and reports whether there were any.
func (p *plan) blind(spec *types.Kustomization) (found bool) {
	spec.Replacements, spec.Vars = slices.Clone(spec.Replacements), slices.Clone(spec.Vars) //nolint:staticcheck // repositories still use vars
	for i, replacement := range spec.Replacements {
		if source := replacement.Source; source != nil && p.readsSecret(source.ResId, source.FieldPath) {
			spec.Replacements[i].Source = &types.SourceSelector{ResId: source.ResId}
			found = true
		}
	}
	for i, vars := 0, spec.Vars; i < len(vars); i++ { //nolint:staticcheck // as above
		if from := vars[i].ObjRef; p.readsSecret(resid.NewResId(from.Gvk, from.Name), vars[i].FieldRef.FieldPath) {
			vars[i].FieldRef.FieldPath = "metadata.name"
			found = true
		}
	}
	return found
}

func (p *plan) copiesSecrets() bool {
	return slices.ContainsFunc(p.folders, func(f *folder) bool { return p.blind(new(f.spec)) }) ||
		slices.ContainsFunc(p.texts, func(t *text) bool {
			return t.step != nil && p.blind(&types.Kustomization{Replacements: t.step.Replacements})
		})
}

// flagCopies flags the leaves that differ from those of a blind build. Markers would not
// do, as a replacement may copy only a part.
func flagCopies(built, blind *yamltree.Node) {
	if built.IsLeaf() && (blind == nil || built.Kind != blind.Kind || built.Value != blind.Value) {
		built.Marked = origin.Markers(built.Marked) + origin.FromSecret.Marker()
	}
	for key, field := range built.Fields {
		flagCopies(field, blind.Field(key))
	}
	for i, item := range built.Items {
		flagCopies(item, blind.Item(i))
	}
}
