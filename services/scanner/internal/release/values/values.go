// Package values works out the values that a release is given, merging its inputs in the order of Flux's controllers.
package values

import (
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/secretkey"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/secret"
)

// Options is what the operator of Pawl has configured.
type Options struct {
	Masker              secret.Masker
	AllowCrossNamespace bool
}

// ChartFileFunc returns a file of a release's chart, as text. fs.ErrNotExist means that the chart certainly lacks the
// file. Any other error means that the file's content is not known.
type ChartFileFunc func(path string) (*yamltree.Node, error)

// Effective is a release's merged values, without its chart's defaults.
type Effective struct {
	Values *yamltree.Node
	// Unknown has a warning for each input or value that git does not hold in clear text.
	Unknown []*pawlv1.Problem
	// UnknownInputs has the warnings of Unknown that concern a whole input which the cluster must have.
	UnknownInputs []*pawlv1.Problem
	// UnknownTargets has the targetPath of each unknown input that the cluster must have.
	UnknownTargets []string
	// HasUnknownValues is true if an unknown input outside UnknownTargets may set any value.
	HasUnknownValues bool
	// Errors has the problems on which Flux's controller would give up.
	Errors []*pawlv1.Problem
	// Inputs are the ConfigMaps and Secrets that were read.
	Inputs []*gitops.Object
	// InputNames are the names of the inputs that were looked for, whether or not they exist.
	InputNames []string
	// Paths are the repository's files that were looked for, whether or not they exist. FOLDER/** is a listing.
	Paths []string
	// AreLive is true if any input was read from the cluster.
	AreLive bool
}

// Effective merges the values of a HelmRelease. The keys that only a Secret has are masked.
func (c *Cache) Effective(release *gitops.Object, chartFile ChartFileFunc, options Options) Effective {
	m := c.mergeInputs(release, chartFile, options, &secretkey.Words{})
	// A Secret from a cluster comes with all its keys masked. Those that another layer has too must be restored for
	// the two layers to merge, and they are known only after a first pass.
	if slices.ContainsFunc(m.secretLayers, HasMaskedKeys) {
		known := publicKeys(slices.Concat(m.publicLayers, m.secretLayers)...)
		m = c.mergeInputs(release, chartFile, options, known)
	}
	layers := append(slices.Clip(m.layers), release.Spec("values"))
	m.result.Values = m.maskSecretKeys(toNode(mergeTrees(m.merged, m.inline), layers))
	m.reportUnknownLeaves()
	if preserve := release.Spec("upgrade", "preserveValues"); preserve.IsTrue() {
		m.result.HasUnknownValues = true
		m.warn(preserve, "preserveValues also keeps the last release's values, which git does not hold")
	}
	return m.result
}
