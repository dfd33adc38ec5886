// Package placement turns edits of releases' values into edits of the files in which those values are written.
//
// A release's values are merged from layers, such as a values file, a patch or a parameter. Markers show only the
// layer that wins, but every layer that has the old key needs the edit. So the steps are:
//
//  1. Find each layer that has an edited key, by reading the files of the releases' builds (scan.go, fields.go).
//  2. Learn which releases read each layer, by adding a unique key to each and building once (readers.go). If an
//     edit is left over, try the maps that a template may pass on, or a first map of values (guess.go).
//  3. Give each layer its edits (assign.go), and make them in its text (write.go, operations.go, entries.go).
//  4. For the placement OVERLAY, patch each release until it has the intended values (overlay.go).
//  5. Build the result, and check that it has the intended values and changes nothing else (confirm.go).
package placement

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/secretkey"
	"github.com/pawl-dev/pawl/services/scanner/internal/draft"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// Editor answers requests for edits of one fleet's files.
type Editor struct {
	Fleet *gitops.Fleet
	// Inventory is the inventory of Fleet.
	Inventory *pawlv1.Inventory
	// Resolve returns the releases of an edited fleet, and adds their problems to the report.
	Resolve func(*gitops.Fleet, *release.Report) []*release.Release
	// Read returns the whole inventory of an edited fleet.
	Read func(context.Context, *gitops.Fleet) (*pawlv1.Inventory, error)
}

// errUnreadable marks an error that says nothing about the edits. Every other error in this package is an obstacle,
// and its message is shown to people.
var errUnreadable = errors.New("the edited files cannot be built")

// job is the work on one request.
type job struct {
	Editor
	request  *pawlv1.FileEditRequest
	snapshot *origin.Snapshot
	// before is the fleet with only the pins' edits, because those may change values too.
	before *build
	goals  []*goal
	layers []*layer
	// described has the edits that have been made so far.
	described []*pawlv1.FixEdit
}

// goal is what the request asks for one release.
type goal struct {
	release *release.Release
	edits   []*pawlv1.ValueEdit
	// values are the values that the release is to have.
	values *yamltree.Node
}

// Answer returns the edits of the files, or the obstacle to them. An error means that the fleet could not be built.
func (e Editor) Answer(ctx context.Context, request *pawlv1.FileEditRequest) (*pawlv1.FileEditAnswer, error) {
	j := &job{Editor: e, request: request, snapshot: e.Fleet.Repository().Snapshot}
	answer, err := j.run(ctx)
	if err == nil || errors.Is(err, errUnreadable) {
		return answer, err
	}
	obstacle := secretkey.Shorten(text.Line(err.Error()))
	return &pawlv1.FileEditAnswer{Obstacle: obstacle, Described: j.describeRequest()}, nil
}

func (j *job) run(ctx context.Context) (*pawlv1.FileEditAnswer, error) {
	edited := draft.New(j.snapshot)
	before, err := j.build(ctx, edited)
	if err != nil {
		return nil, err
	}
	j.before = before
	if err := j.findGoals(); err != nil {
		return nil, err
	}
	j.shareEdits()
	if err := j.findLayers(ctx); err != nil {
		return nil, err
	}
	for _, g := range j.goals {
		if err := j.checkSources(g); err != nil {
			return nil, err
		}
		g.values, err = applyEdits(valuesOf(g.release), g.edits)
		if err != nil {
			return nil, fmt.Errorf("the values of %s cannot be edited: %w", g.release.FullName(), err)
		}
	}
	if err := j.assignEdits(); err != nil {
		return nil, err
	}
	if err := j.writeLayers(edited); err != nil {
		return nil, err
	}
	if j.request.GetPlacement() == pawlv1.Placement_PLACEMENT_OVERLAY {
		edited, err = j.patchOverlays(ctx, edited)
		if err != nil {
			return nil, err
		}
	}
	for _, name := range edited.Names() {
		if why := j.Fleet.Repository().Members.WhyUnwritable(name); why != "" {
			return nil, errors.New(why)
		}
	}
	return j.confirm(ctx, edited)
}

func (j *job) findGoals() error {
	for _, wanted := range j.request.GetReleases() {
		known := len(j.goals)
		for _, r := range j.before.releases {
			m := r.Message
			isInNamespace := m.GetCluster() == wanted.GetCluster() && m.GetNamespace() == wanted.GetNamespace()
			if isInNamespace && m.GetName() == wanted.GetName() {
				j.goals = append(j.goals, &goal{release: r, edits: wanted.GetEdits()})
			}
		}
		if len(j.goals) == known {
			return fmt.Errorf("cluster %s has no release %s/%s",
				wanted.GetCluster(), wanted.GetNamespace(), wanted.GetName())
		}
	}
	return nil
}

// goalOf returns the goal for a release of any build, or nil if the request does not name that release.
func (j *job) goalOf(r *release.Release) *goal {
	name := r.FullName()
	if i := slices.IndexFunc(j.goals, func(g *goal) bool { return g.release.FullName() == name }); i >= 0 {
		return j.goals[i]
	}
	return nil
}

// isMoving reports whether the request names a release of any build, or one that is deployed as one with it.
func (j *job) isMoving(r *release.Release) bool {
	return slices.ContainsFunc(j.goals, func(g *goal) bool { return areDeployedAsOne(g.release, r) })
}

// areDeployedAsOne reports whether two releases are the same, or are parts of the same release of an umbrella chart.
func areDeployedAsOne(a, b *release.Release) bool {
	if a.Umbrella != nil && b.Umbrella != nil {
		return a.Umbrella.Parent.FullName() == b.Umbrella.Parent.FullName()
	}
	return a.FullName() == b.FullName()
}

// shareEdits gives each goal the edits of the other dependencies of its umbrella chart, as they have the same values.
func (j *job) shareEdits() {
	for _, g := range j.goals {
		for _, other := range j.goals {
			if other != g && areDeployedAsOne(g.release, other.release) {
				for _, edit := range other.edits {
					g.edits = appendNew(slices.Clip(g.edits), edit)
				}
			}
		}
	}
}

// allEdits returns the edits of all the goals, each once.
func (j *job) allEdits() []*pawlv1.ValueEdit {
	var edits []*pawlv1.ValueEdit
	for _, g := range j.goals {
		for _, edit := range g.edits {
			edits = appendNew(edits, edit)
		}
	}
	return edits
}
