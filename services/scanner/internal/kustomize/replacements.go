package kustomize

import (
	"encoding/json"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// readReplacements reads the entries of a replacements list. Replacements that are in files are inlined.
func (p *plan) readReplacements(f *folder, entries []*yamltree.Node) []types.ReplacementField {
	var replacements []types.ReplacementField
	for _, entry := range entries {
		at := p.locate(entry, f)
		for _, written := range p.expandReplacementEntry(f, entry, at) {
			var replacement types.Replacement
			if err := json.Unmarshal(written.JSON(), &replacement); err != nil {
				message := "invalid replacement: " + strings.TrimPrefix(err.Error(), "json: ")
				p.reportSkippedStep(problem.Error(at, message))
				continue
			}
			replacements = append(replacements, types.ReplacementField{Replacement: replacement})
			p.readsFields = true
		}
	}
	return replacements
}

// expandReplacementEntry returns the replacements in the file that an entry names, or else the entry itself.
func (p *plan) expandReplacementEntry(f *folder, entry *yamltree.Node, at *pawlv1.Location) []*yamltree.Node {
	name := entry.Text("path")
	if name == "" {
		return []*yamltree.Node{entry}
	}
	file := p.loadConfigFile(f, "file", name, at)
	if file == nil || len(file.Manifest().Documents) == 0 {
		return nil
	}
	first := file.Manifest().Documents[0]
	if first.Kind == yamltree.List {
		return first.Items
	}
	return []*yamltree.Node{first}
}
