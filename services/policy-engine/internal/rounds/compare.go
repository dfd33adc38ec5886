package rounds

import (
	"context"
	"crypto/rand"
	"regexp"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/paging"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/judge"
)

// askPrefix starts the id under which one request keeps its wants.
const askPrefix = "ask-"

func (a *api) Diff(request *pawlv1.DiffRequest, stream grpc.ServerStreamingServer[pawlv1.DiffResponse]) error {
	in, _, err := a.fresh(stream.Context(), request.GetRepositoryId(), request.GetSweep())
	if err != nil {
		return err
	}
	selection := judge.Selection{Release: request.GetRelease(), Cluster: request.GetCluster()}
	comparisons, err := a.compare(stream.Context(), in, func(inputs judge.Inputs) judge.Comparisons { return judge.Diff(inputs, selection, request.GetTo()) })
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
	comparisons, err := a.compare(stream.Context(), in, func(inputs judge.Inputs) judge.Comparisons { return judge.Changes(inputs, base) })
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

// fresh waits for a repository's inventory, and for the scans that were asked for with it.
func (a *api) fresh(ctx context.Context, id string, sweep uint64) (in inputs, _ judge.Inputs, err error) {
	if err := a.checkKnown(ctx, id); err != nil {
		return in, judge.Inputs{}, err
	}
	err = a.view.Await(ctx, func() bool {
		in = a.inputs(id)
		return in.head != nil && in.head.GetSweep() >= sweep && (len(in.pending) == 0 || !a.Config.Once)
	})
	if err != nil {
		return in, judge.Inputs{}, status.FromContextError(err).Err()
	}
	if in.head.GetError() != "" {
		return in, judge.Inputs{}, status.Errorf(codes.FailedPrecondition, "cannot read %s: %s", in.head.GetRepository().GetUrl(), in.head.GetError())
	}
	loaded, err := a.load(ctx, in)
	return in, loaded, err
}

func (a *api) compare(ctx context.Context, in inputs, ask func(judge.Inputs) judge.Comparisons) ([]*pawlv1.Comparison, error) {
	var comparisons judge.Comparisons
	err := a.askUntilAnswered(ctx, in, func(inputs judge.Inputs) (bool, []*pawlv1.DigestWant) {
		comparisons = ask(inputs)
		return !comparisons.Incomplete, nil
	})
	return comparisons.Each, err
}

// askUntilAnswered keeps to one inventory, and takes in digests as they come.
func (a *api) askUntilAnswered(ctx context.Context, in inputs, ask func(judge.Inputs) (isAnswered bool, wants []*pawlv1.DigestWant)) error {
	id := askPrefix + rand.Text()
	defer func() { _ = bus.Wants.Delete(context.WithoutCancel(ctx), a.Bus, id, 0) }() // or else it is collected
	for tower := a.field.NewTower(id); ; in = a.inputsAt(in.head) {
		inputs, err := a.load(ctx, in)
		if err != nil {
			return err
		}
		tower.Begin(in.head)
		inputs.Preflights = tower
		isAnswered, wants := ask(inputs)
		if isAnswered {
			return nil
		}
		if err := tower.Dispatch(ctx, wants); err != nil {
			return err
		}
		if err := tower.Await(ctx, func() bool { return a.inputsAt(in.head).id != in.id }); err != nil {
			return err
		}
	}
}
