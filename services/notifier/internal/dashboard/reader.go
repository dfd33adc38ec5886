package dashboard

import (
	"context"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"
	"google.golang.org/grpc/status"

	"github.com/pawl-dev/pawl/internal/grpcclient"
	"github.com/pawl-dev/pawl/internal/matrix"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/server"
)

const (
	// maxAge catches what changes with no write to the bus: a cluster going silent, or a service going away.
	maxAge = 10 * time.Second
	// patience is how long a page waits for one service.
	patience = 3 * time.Second
)

// reader makes snapshots, and only on request, so a dashboard that nobody looks at costs nothing. Decisions
// come straight from the bus, so the matrix is still there while the other services are not.
type reader struct {
	bus       *bus.Bus
	view      *bus.View
	clock     clockwork.Clock
	scanner   pawlv1.ScannerServiceClient
	policy    pawlv1.PolicyServiceClient
	committer pawlv1.CommitterServiceClient
	notifier  Notifier

	mutex   sync.Mutex
	last    *snapshot
	lastAt  time.Time
	changed <-chan struct{}
}

func (r *reader) read(ctx context.Context) (*snapshot, <-chan struct{}) {
	asked := r.clock.Now()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	// Those who have queued behind one read share the next.
	if changed := r.view.Changed(); r.last == nil || !r.lastAt.After(asked) && (changed != r.changed || asked.Sub(r.lastAt) >= maxAge) {
		r.changed, r.lastAt = changed, r.clock.Now()
		r.last = r.take(context.WithoutCancel(ctx))
	}
	return r.last, r.changed
}

func (r *reader) take(ctx context.Context) *snapshot {
	s := &snapshot{}
	ask := func(name server.Name, read func(context.Context, *snapshot) error) {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if err := read(ctx, s); err != nil {
			s.fail("The "+string(name)+" does not answer", status.Convert(err).Message())
		}
	}
	ask(server.Scanner, r.readScanner)
	if s.Repositories == nil {
		for _, id := range bus.Rounds.IDs(r.view) {
			s.Repositories = append(s.Repositories, &repository{Repository: bus.Rounds.In(r.view, id).GetRepository()})
		}
	}
	for _, each := range s.Repositories {
		ask("bus", func(ctx context.Context, _ *snapshot) error { return r.readRound(ctx, each) })
	}
	ask(server.PolicyEngine, func(ctx context.Context, s *snapshot) error {
		response, err := r.policy.ListControls(ctx, &pawlv1.ListControlsRequest{})
		s.addControls(response.GetControls())
		return err
	})
	ask(server.GitCommitter, r.readCommitter)
	ask("bus", r.readNotifier)
	for _, parked := range bus.Parked(r.view) {
		s.fail("Parked: "+parked.GetWork(), parked.GetError())
	}
	s.finish()
	return s
}

func (r *reader) readScanner(ctx context.Context, s *snapshot) error {
	if err := grpcclient.EachPage(ctx, r.scanner.ListRepositories, &pawlv1.ListRepositoriesRequest{}, func(page *pawlv1.ListRepositoriesResponse) {
		for _, head := range page.GetRepositories() {
			s.Repositories = append(s.Repositories, &repository{Repository: head.GetRepository()})
		}
	}); err != nil {
		return err
	}
	if err := grpcclient.EachPage(ctx, r.scanner.ListSources, &pawlv1.ListSourcesRequest{}, func(page *pawlv1.ListSourcesResponse) {
		s.Sources = append(s.Sources, page.GetSources()...)
	}); err != nil {
		return err
	}
	return grpcclient.EachPage(ctx, r.scanner.ListClusters, &pawlv1.ListClustersRequest{}, func(page *pawlv1.ListClustersResponse) {
		s.Clusters = append(s.Clusters, page.GetClusters()...)
	})
}

// readRound keeps the last matrix while the judgement is the same, or cannot be read.
func (r *reader) readRound(ctx context.Context, into *repository) error {
	into.Matrix = matrix.New(into.GetName(), nil, nil)
	if r.last != nil {
		for _, was := range r.last.Repositories {
			if was.GetId() == into.GetId() {
				into.Round = was.Round
				into.Judgement = was.Judgement
				into.Matrix = was.Matrix
			}
		}
	}
	round := bus.Rounds.In(r.view, into.GetId())
	if round.GetJudgementBlob() != into.Round.GetJudgementBlob() {
		judgement, err := bus.GetBlob[*pawlv1.RoundDecisions](ctx, r.bus, round.GetJudgementBlob())
		if err != nil {
			return err
		}
		into.Judgement, into.Matrix = judgement, matrix.New(into.GetName(), judgement.GetLayout(), judgement.GetDecisions())
	}
	into.Round = round
	return nil
}

func (r *reader) readCommitter(ctx context.Context, s *snapshot) error {
	for _, each := range s.Repositories {
		if outcome := bus.Outcomes.In(r.view, each.GetId()); each.Round.GetChangeBlob() != "" && outcome.GetRetryAt() != nil {
			s.fail("Writing to "+each.GetName(), text.Word(outcome.GetResult(), "RESULT_")+": "+outcome.GetReason())
		}
		if err := grpcclient.EachPage(ctx, r.committer.ListPullRequests, &pawlv1.ListPullRequestsRequest{RepositoryId: each.GetId()}, func(page *pawlv1.ListPullRequestsResponse) {
			each.Requests = append(each.Requests, page.GetDeeds()...)
			s.fail("The pull requests of "+each.GetName(), page.GetError())
		}); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) readNotifier(ctx context.Context, s *snapshot) error {
	events, err := r.notifier.ListEvents(ctx, &pawlv1.ListEventsRequest{PageSize: 1})
	if err != nil {
		return err
	}
	for _, event := range events.GetEvents() {
		s.lastEvent = event.GetId()
	}
	destinations, err := r.notifier.ListDestinations(ctx, &pawlv1.ListDestinationsRequest{})
	s.Destinations = destinations.GetDestinations()
	return err
}
