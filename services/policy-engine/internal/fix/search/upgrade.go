// Package search looks for the smallest edit of a release's values that unblocks an upgrade. It only finds candidates:
// whether an edit is right is for the proof to say.
package search

import (
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// Upgrade is one release's blocked upgrade, and the means to experiment with it.
type Upgrade struct {
	// Values are the release's values as the scanner knows them, without placeholders. Edits apply to these.
	Values manifest.Value
	// Current and Candidate are the two versions of the chart.
	Current, Candidate Side
	// Findings are the blocking findings of the upgrade without any edit.
	Findings []*pawlv1.Finding
	// Prove runs the proof of some edits.
	Prove func(edits []*pawlv1.ValueEdit) Outcome
	// IsOutOfTime reports whether the search has used up its time.
	IsOutOfTime func() bool
}

// Side is one version of the chart, with all of the release's settings but its values.
type Side struct {
	Chart *helm.Chart
	// Render returns the output of the templates for values that take the place of Upgrade.Values. It applies no
	// schema and no post-renderer.
	Render func(values manifest.Value) (manifest.Set, error)
	// Validate returns the violations of the chart's schemas that block an upgrade with such values.
	Validate func(values manifest.Value) []helm.Violation
}

// Outcome is what the proof says about some edits.
type Outcome struct {
	Proof *pawlv1.FixProof
	// Blocking has every blocking finding that is left with the edits, whether or not a value can mend it.
	Blocking []*pawlv1.Finding
}
