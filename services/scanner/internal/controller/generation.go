package controller

import (
	"context"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/telemetry"
	"github.com/pawl-dev/pawl/services/scanner/internal/api"
	"github.com/pawl-dev/pawl/services/scanner/internal/repository"
)

// generations starts scan generations. A scan generation is a numbered request to read repositories, and to scan some
// or all of their sources. Whatever is read for generation N is read after N was started.
type generations struct {
	bus  *bus.Bus
	view *bus.View
	// all has every configured repository.
	all       []config.Target
	telemetry telemetry.Scope
}

// scope says what a generation covers besides the repositories themselves.
type scope struct {
	allSources bool
	sourceIDs  []string
	// forced is true if a person asked for the generation. Sources are then scanned even during a back-off.
	forced bool
}

// force starts the generation that a person has asked for through the API.
func (g *generations) force(ctx context.Context, scan api.Scan) (uint64, error) {
	return g.start(ctx, scan.Targets, scope{forced: true, allSources: scan.AllSources, sourceIDs: scan.SourceIDs})
}

// start starts a generation for the targets and for the roots of their fleets, and returns its number.
func (g *generations) start(ctx context.Context, targets []config.Target, covered scope) (_ uint64, err error) {
	ctx, span := g.telemetry.Start(ctx, "sweep")
	defer func() { span.Finish(err) }()
	targets = repository.WithRoots(g.view, targets, g.all)
	for {
		generation, err := g.bus.NextGeneration(ctx)
		if err != nil {
			return 0, err
		}
		isOvertaken, err := g.request(ctx, targets, generation, covered)
		if err != nil {
			return 0, err
		}
		// A later generation may have been served already, without this scope. The scope then needs a new number.
		if !isOvertaken {
			return generation, nil
		}
	}
}

// request records a generation for each target and queues its read. It reports whether any target already had a later
// generation.
func (g *generations) request(
	ctx context.Context, targets []config.Target, generation uint64, covered scope,
) (isOvertaken bool, err error) {
	for _, target := range targets {
		id := target.Repository.GetId()
		requested, err := bus.RequestedScans.Update(ctx, g.bus, id, func(requested *pawlv1.RequestedScans) {
			addGeneration(requested, generation, covered)
		})
		if err != nil {
			return false, err
		}
		if err := g.bus.Enqueue(ctx, bus.ReadRepository, id); err != nil {
			return false, err
		}
		if requested.GetSweep() > generation {
			isOvertaken = true
		}
	}
	return isOvertaken, nil
}

// addGeneration adds a generation to a repository's requested scans, unless they already have a later generation.
func addGeneration(requested *pawlv1.RequestedScans, generation uint64, covered scope) {
	if requested.GetSweep() > generation {
		return
	}
	requested.Sweep = generation
	if covered.forced {
		requested.Forced = generation
	}
	if covered.allSources {
		requested.AllSources = generation
		requested.Sources = nil
	}
	for _, id := range covered.sourceIDs {
		if requested.Sources == nil {
			requested.Sources = map[string]uint64{}
		}
		requested.Sources[id] = generation
	}
}
