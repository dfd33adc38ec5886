package matrix

import (
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
)

// maxListedNames is how many of the existing names an error lists.
const maxListedNames = 8

// CheckNames returns an error if the filter names a cluster, a wave, a namespace or a label that none of the
// unfiltered matrices has. Such a filter selects nothing, which would look as if nothing were stuck. CheckNames finds
// no fault where the names are not known, as before the first round.
func (f Filter) CheckNames(matrices ...*Matrix) error {
	var known knownNames
	for _, m := range matrices {
		known.add(m)
	}
	if len(known.clusters) == 0 || known.lacksRound {
		return nil
	}
	if err := checkGlobs("cluster", f.Cluster, known.clusterNames()); err != nil {
		return err
	}
	if err := checkGlobs("wave", f.Wave, known.waves); err != nil && !known.lacksPolicy {
		return err
	}
	if err := checkGlobs("namespace", f.Namespace, known.namespaces); err != nil && !known.lacksReleases {
		return err
	}
	for _, label := range splitList(f.Label) {
		hasLabel := func(column Column) bool { return column.hasLabels([]string{label}) }
		if !slices.ContainsFunc(known.clusters, hasLabel) && !known.lacksPolicy {
			return fmt.Errorf("no cluster has the label %s", label)
		}
	}
	return nil
}

// knownNames holds the names that some matrices have, and says which kinds of names may be missing.
type knownNames struct {
	clusters                               []Column
	waves, namespaces                      []string
	lacksRound, lacksPolicy, lacksReleases bool
}

func (k *knownNames) add(m *Matrix) {
	k.lacksRound = k.lacksRound || m.isUndecided
	k.lacksPolicy = k.lacksPolicy || m.layout.GetPolicyError() != ""
	k.lacksReleases = k.lacksReleases || len(m.Unknowns()) > 0
	k.clusters = append(k.clusters, m.Columns...)
	for _, cluster := range m.layout.GetClusters() {
		k.clusters = append(k.clusters, Column{Cluster: cluster.GetName(), Labels: cluster.GetLabels()})
	}
	for _, wave := range m.layout.GetWaves() {
		k.waves = append(k.waves, wave.GetName())
	}
	for _, row := range m.Rows {
		for i := range row.Cells {
			if namespace := row.Cells[i].Namespace; !slices.Contains(k.namespaces, namespace) {
				k.namespaces = append(k.namespaces, namespace)
			}
		}
	}
}

func (k *knownNames) clusterNames() []string {
	return lists.Map(k.clusters, func(column Column) string { return column.Cluster })
}

// checkGlobs returns an error for the first of a filter's globs that matches none of the names.
func checkGlobs(noun, written string, names []string) error {
	if slices.Contains(names, written) {
		return nil
	}
	for _, glob := range splitList(written) {
		if slices.ContainsFunc(names, newGlobList(glob).matches) {
			continue
		}
		if len(names) == 0 {
			return fmt.Errorf("no %s is named %s; there are no %ss", noun, glob, noun)
		}
		existing := text.List(text.SortNames(names), maxListedNames)
		return fmt.Errorf("no %s is named %s; the %ss are %s", noun, glob, noun, existing)
	}
	return nil
}
