package controller

import (
	"context"
	"regexp"
	"slices"

	"google.golang.org/grpc"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/server/paging"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
)

func (a *api) Diff(request *pawlv1.DiffRequest, stream grpc.ServerStreamingServer[pawlv1.DiffResponse]) error {
	in, _, err := a.fresh(stream.Context(), request.GetRepositoryId(), request.GetSweep())
	if err != nil {
		return err
	}
	selection := decide.Selection{Release: request.GetRelease(), Cluster: request.GetCluster()}
	comparisons, err := a.compare(stream.Context(), in, func(inputs decide.Inputs) decide.Comparisons { return decide.Diff(inputs, selection, request.GetTo()) })
	for i := 0; err == nil && i < len(comparisons); i++ {
		err = stream.Send(&pawlv1.DiffResponse{Comparison: comparisons[i]})
	}
	return err
}

func (a *api) Check(request *pawlv1.CheckRequest, stream grpc.ServerStreamingServer[pawlv1.CheckResponse]) error {
	in, inputs, err := a.fresh(stream.Context(), request.GetRepositoryId(), request.GetSweep())
	if err != nil {
		return err
	}
	base, err := bus.GetBlob[*pawlv1.Inventory](stream.Context(), a.Bus, request.GetBaseBlob())
	if err != nil {
		return paging.BlobError(err)
	}
	comparisons, err := a.compare(stream.Context(), in, func(inputs decide.Inputs) decide.Comparisons { return decide.Changes(inputs, base) })
	for i := 0; err == nil && i < len(comparisons); i++ {
		err = stream.Send(&pawlv1.CheckResponse{Comparison: comparisons[i]})
	}
	for _, p := range inputs.Inventory.GetProblems() {
		// Lines move, in a problem's place and in its message.
		isOld := slices.ContainsFunc(base.GetProblems(), func(was *pawlv1.Problem) bool {
			return was.GetLocation().GetFile() == p.GetLocation().GetFile() && withoutLines(was.GetMessage()) == withoutLines(p.GetMessage())
		})
		if err == nil && !isOld {
			err = stream.Send(&pawlv1.CheckResponse{Problem: p})
		}
	}
	return err
}

var lineNumber = regexp.MustCompile(`(:|line )\d+`)

func withoutLines(message string) string { return lineNumber.ReplaceAllString(message, "") }

func (a *api) compare(ctx context.Context, in inputs, ask func(decide.Inputs) decide.Comparisons) ([]*pawlv1.Comparison, error) {
	var comparisons decide.Comparisons
	err := a.askUntilAnswered(ctx, in, func(inputs decide.Inputs) decide.Needs {
		comparisons = ask(inputs)
		return decide.Needs{Incomplete: comparisons.Incomplete}
	})
	return comparisons.Each, err
}
