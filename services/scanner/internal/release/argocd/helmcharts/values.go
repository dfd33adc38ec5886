package helmcharts

import (
	"maps"
	"path"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

// valuesReader reads the values files of one entry.
type valuesReader struct {
	entry  Entry
	parsed *values.Cache
	result values.Effective
}

// readValues returns what Helm gets: one file that kustomize makes of valuesFile and valuesInline, and then each of
// additionalValuesFiles. chartFiles is set if the chart's own values.yaml overrides valuesInline.
func (e Entry) readValues(
	parsed *values.Cache, local release.Chart,
) (merged values.Effective, chartFiles []*pawlv1.ChartValuesFile) {
	reader := &valuesReader{entry: e, parsed: parsed}
	file := reader.read(e.Get("valuesFile"), e.Spec("valuesFile"))
	var additional []*yamltree.Node
	for i, described := range e.List("additionalValues") {
		additional = append(additional, reader.read(described, e.Spec("additionalValuesFiles").Item(i)))
	}

	first := file
	if inline := e.Spec("valuesInline"); inline != nil && !inline.IsLeaf() {
		switch e.Spec().Text("valuesMerge") {
		case "replace":
			first = inline
		case "merge":
			first = mergeAsKustomize(inline, file)
			if e.Get("valuesFile") == nil {
				later := values.Merge(additional...).JSON()
				chartFiles = []*pawlv1.ChartValuesFile{{Path: helm.ValuesFile, LaterValues: later}}
			}
		default:
			first = mergeAsKustomize(file, inline)
		}
	}
	reader.result.Values = values.Merge(append([]*yamltree.Node{first}, additional...)...)
	reader.result.WarnOfUnknownLeaves(e.Object)

	// A copy of the chart that is added later takes the place of the chart in the repo.
	if local.View == nil && e.Text("localChart") != "" {
		dir := e.Unit.View.FolderInRepository(e.Text("dir"))
		reader.result.Paths = append(reader.result.Paths, path.Join(dir, e.Text("localChart"), "**"))
	}
	return reader.result, chartFiles
}

// read returns the values of a file, or nil if there are none. name is where the entry names the file.
func (r *valuesReader) read(described, name *yamltree.Node) *yamltree.Node {
	switch {
	case described == nil:
		return nil
	case described.IsTrue("isRemote"):
		const message = "this values file is remote, and Pawl does not fetch remote files, so its values are unknown"
		warning := problem.Warning(r.entry.At(name), message)
		r.result.HasUnknownValues = true
		r.result.Unknown = append(r.result.Unknown, warning)
		r.result.UnknownInputs = append(r.result.UnknownInputs, warning)
		return nil
	case described.Get("text") == nil:
		return nil // The build has reported the file, and has made the entry uncertain.
	}
	r.result.Paths = append(r.result.Paths, described.Text("path"))
	content, syntaxErr := r.parsed.Parse(described.Get("text"))
	if syntaxErr != nil {
		at := problem.At(described.Text("path"), syntaxErr.Line)
		r.result.Errors = append(r.result.Errors, problem.Error(at, syntaxErr.Message))
	}
	return content
}

// mergeAsKustomize merges two maps as a patch does. A null in the stronger map removes the key, so Helm never sees
// that null, and the chart's default holds again.
func mergeAsKustomize(weak, strong *yamltree.Node) *yamltree.Node {
	if strong == nil {
		return weak
	}
	isWeakMap := weak != nil && weak.Kind == yamltree.Map
	if strong.Kind != yamltree.Map || (strong.IsLeaf() && !isWeakMap) {
		return strong
	}
	merged := yamltree.NewMap()
	if isWeakMap {
		maps.Copy(merged.Fields, weak.Fields)
	}
	for key, field := range strong.Fields {
		if field.Kind == yamltree.Null {
			delete(merged.Fields, key)
		} else {
			merged.Fields[key] = mergeAsKustomize(merged.Fields[key], field)
		}
	}
	return merged
}

// without returns a copy of a map that lacks a key.
func without(n *yamltree.Node, key string) *yamltree.Node {
	copied := yamltree.NewMap()
	maps.Copy(copied.Fields, n.Fields)
	delete(copied.Fields, key)
	return copied
}
