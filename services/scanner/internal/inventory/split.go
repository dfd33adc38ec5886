package inventory

import (
	"cmp"
	"context"
	"errors"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/pin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/setedit"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/split"
)

// SplitOptions is what a split needs to know besides its request.
type SplitOptions struct {
	// HasDefaultPolicy is true if the configuration gives every chart a policy.
	HasDefaultPolicy bool
	// Member names the one repository of the fleet that may be edited. It is "" for the root.
	Member string
}

// PlanSplit returns the edits of a tree that give waves or clusters their own pins.
func (r *Reader) PlanSplit(
	ctx context.Context, tree git.Tree, request *pawlv1.PlanSplitRequest, options SplitOptions,
) (*pawlv1.PlanSplitResponse, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	defer r.pruneCaches()
	b, err := r.open(ctx, tree)
	if err != nil {
		return nil, err
	}
	if b.policyFile.isInvalid() {
		return nil, errors.New(problem.String(b.policyFile.problems[0]))
	}
	planner := split.Planner{
		Fleet:            b.fleet,
		Trace:            b.traceEdited,
		Resolve:          r.resolveReleases,
		Splitters:        map[gitops.Kind]release.Splitter{gitops.ApplicationSet: setedit.Splitter{}},
		HasDefaultPolicy: options.HasDefaultPolicy,
		Member:           options.Member,
	}
	response, err := planner.Plan(ctx, request)
	return response, cmp.Or(b.snapshot.Err(), err)
}

// traceEdited returns the pins and the problems of a fleet that was built from a copy of the builder's files.
func (b *builder) traceEdited(ctx context.Context, fleet *gitops.Fleet) ([]*pin.Pin, []*pawlv1.Problem, error) {
	edited := b.reader.builderOf(fleet, b.policyFile)
	pins, _, err := edited.tracePins(ctx)
	if err != nil {
		return nil, nil, err
	}
	pin.Finish(pins, gitops.SourceFiles{})
	return pins, problem.Sorted(edited.report.Problems), nil
}
