package fluxv1

import (
	"errors"
	"slices"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// ErrChartNotInGit is why a chartFileRef finds no file in a packaged chart.
var ErrChartNotInGit = errors.New("Helm Operator reads files only from a chart in git") //nolint:staticcheck // a name

// ValuesSource is one entry of a release's valueFileSecrets or valuesFrom.
type ValuesSource struct {
	// Node is the reference as it is written.
	Node *yamltree.Node
	// Kind is "ConfigMap" or "Secret". It is empty for any other source.
	Kind string
	// Namespace and Key are empty if the reference leaves them to their defaults.
	Namespace, Name, Key string
	// ChartFile is the path of a chartFileRef, within the chart.
	ChartFile string
	// IsExternal is true for an externalSourceRef, which names a URL.
	IsExternal bool
	// IsOptional is true if Helm Operator skips the source when it is missing, and also when it is invalid YAML.
	IsOptional bool
}

// ValuesSources returns the sources of a release's values, from weakest to strongest.
func ValuesSources(release *yamltree.Node) []ValuesSource {
	var sources []ValuesSource
	for _, n := range release.List("spec", "valueFileSecrets") {
		sources = append(sources, ValuesSource{Node: n, Kind: "Secret", Name: n.Text("name")})
	}
	for _, entry := range release.List("spec", "valuesFrom") {
		from := readValuesFrom(entry)
		// The older APIs have no namespace field.
		if release.Text("apiVersion") == "helm.fluxcd.io/v1" {
			from.Namespace = from.Node.Text("namespace")
		}
		sources = append(sources, from)
	}
	return sources
}

func readValuesFrom(entry *yamltree.Node) ValuesSource {
	from := ValuesSource{Node: entry}
	switch {
	case entry.Get("configMapKeyRef") != nil:
		from = ValuesSource{Node: entry.Get("configMapKeyRef"), Kind: "ConfigMap"}
	case entry.Get("secretKeyRef") != nil:
		from = ValuesSource{Node: entry.Get("secretKeyRef"), Kind: "Secret"}
	case entry.Get("externalSourceRef") != nil:
		from = ValuesSource{Node: entry.Get("externalSourceRef"), IsExternal: true}
	case entry.Get("chartFileRef") != nil:
		from = ValuesSource{Node: entry.Get("chartFileRef"), ChartFile: entry.Text("chartFileRef", "path")}
	}
	from.Name = from.Node.Text("name")
	from.Key = from.Node.Text("key")
	from.IsOptional = from.Node.IsTrue("optional")
	return from
}

// ReadsChartFile reports whether a release takes values from a file of its chart.
func ReadsChartFile(release *yamltree.Node) bool {
	return slices.ContainsFunc(release.List("spec", "valuesFrom"), func(entry *yamltree.Node) bool {
		return entry.Get("chartFileRef") != nil
	})
}
