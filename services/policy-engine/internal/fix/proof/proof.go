// Package proof decides whether edited values do in a new chart what the user's values did in the old chart. It knows
// nothing of how the edit was found, and looks only at renders. docs/fix-proof.md has the rules.
//
// # Files
//
//   - node.go and text.go turn a render into a tree, down to the flags of a command and the settings in a file.
//   - pair.go says which part of one tree is which part of another, although names may differ.
//   - component.go tells apart the workloads that run one image.
//   - effect.go finds the fields that a value determines, by varying the value.
//   - fields.go and absent.go check that each value keeps its effect, and side_effects.go that the edit has no other.
//   - units.go refuses to move a number to a key that seems to have another unit.
//   - unknown.go refuses an edit that may depend on values that Pawl cannot read.
//   - unchanged.go and superseded.go serve releases that have both an old key and a new key.
package proof

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

const (
	// maxProbes bounds the renders of each chart in one proof.
	maxProbes     = 3000
	maxObjections = 20
)

// ErrStopped is the error of a [Side.Render] that may not render any more. It says nothing about the values.
var ErrStopped = errors.New("no renders are left")

// Side is one version of a chart, with a release's values.
type Side struct {
	Chart  *helm.Chart
	Values manifest.Value
	// Objects is what the templates render for Values.
	Objects manifest.Set
	// Render runs the templates with other values.
	Render func(values manifest.Value) (manifest.Set, error)
}

// Edit is the new chart with the edited values.
type Edit struct {
	Side
	// Unedited is what the new chart renders without the edit. It is nil if that render fails.
	Unedited manifest.Set
	// HasUnknownValues is true if the release has an input that Pawl cannot read, and that may set any value.
	HasUnknownValues bool
}

// Result is the outcome of a proof.
type Result struct {
	// Objections say why the proof fails. They name values and fields, and never quote their contents.
	Objections []string
	// Fields counts the fields of the old render that the values determine.
	Fields int
}

// Prover proves edits of one release's values. It probes the old chart once for all edits.
type Prover struct {
	old *prober
	// isServerDefault reports whether the API server makes a fact true if its field is left out.
	isServerDefault func(manifest.Fact) bool
}

// New returns a Prover for the release as it runs now. It renders nothing yet.
func New(current Side, isServerDefault func(manifest.Fact) bool) *Prover {
	return &Prover{old: newProber(current), isServerDefault: isServerDefault}
}

// comparison is the state of one proof.
type comparison struct {
	*Prover
	new *prober
	// pairs leads from the old render to the new render.
	pairs *pairing
	// renames has the objects whose names differ between the renders.
	renames []rename
	// written has the values that take the place of the old values.
	written []valueedit.Path
	// heirs has the new fields that stand for an old field of another name.
	heirs      map[*node]bool
	objections []string
}

func (p *Prover) compareWith(candidate Side, written []valueedit.Path) *comparison {
	c := &comparison{Prover: p, new: newProber(candidate), written: written, heirs: map[*node]bool{}}
	c.pairs = newPairing(p.old.render, c.new.render)
	c.renames = renamesIn(c.pairs)
	return c
}

// Prove checks that an edit keeps all that the old values did, and does nothing else.
func (p *Prover) Prove(edit Edit) Result {
	c := p.compareWith(edit.Side, changedLeaves(edit.Values, p.old.Values))
	effects := p.old.allEffects()
	determined := map[*node]bool{}
	for _, effect := range effects {
		for _, objection := range c.judge(effect) {
			c.object("%s", objection)
		}
		for _, field := range effect.fields {
			determined[field] = true
		}
	}
	if len(c.objections) == 0 {
		c.checkUnits(effects)
	}
	// The other checks need many renders, and cannot save an edit that has failed.
	if len(c.objections) == 0 {
		c.checkSideEffects(edit.Unedited, effects, determined)
	}
	if len(c.objections) == 0 && edit.HasUnknownValues {
		c.checkIndependence(effects)
	}
	if p.old.isStopped || c.new.isStopped {
		return Result{Objections: []string{"the proof ran out of renders or of time"}}
	}
	return Result{Objections: c.objections, Fields: len(determined)}
}

func (c *comparison) object(format string, args ...any) {
	objection := fmt.Sprintf(format, args...)
	if len(c.objections) < maxObjections && !slices.Contains(c.objections, objection) {
		c.objections = append(c.objections, objection)
	}
}
