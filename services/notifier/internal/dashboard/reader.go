package dashboard

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"
	"google.golang.org/grpc/status"

	"github.com/pawl-dev/pawl/internal/grpcclient"
	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/matrix"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/server"
)

const (
	// maxSnapshotAge is how long a snapshot is reused while nothing is written to the bus. Some changes involve no
	// write, such as a cluster going silent or a service going away.
	maxSnapshotAge = 10 * time.Second
	// serviceTimeout is how long a snapshot waits for one service.
	serviceTimeout = 3 * time.Second
	// busName names the bus to the user when it does not answer.
	busName server.Name = "bus"
)

// snapshotReader builds snapshots, and only on request, so a dashboard that nobody looks at costs nothing. It reads
// decisions straight from the bus, so the matrix is still shown while the other services are down.
type snapshotReader struct {
	bus       *bus.Bus
	view      *bus.View
	clock     clockwork.Clock
	scanner   pawlv1.ScannerServiceClient
	policy    pawlv1.PolicyServiceClient
	committer pawlv1.CommitterServiceClient
	notifier  Notifier

	mutex sync.Mutex
	last  *snapshot
	// lastStarted is when the building of last began.
	lastStarted time.Time
	// changed is closed by the first write to the bus after lastStarted.
	changed <-chan struct{}
}

// read returns a current snapshot, and a channel that is closed when the bus next changes.
func (r *snapshotReader) read(ctx context.Context) (*snapshot, <-chan struct{}) {
	requested := r.clock.Now()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	changed := r.view.Changed()
	if !r.canReuseLast(requested, changed) {
		r.changed = changed
		r.lastStarted = r.clock.Now()
		// Other requests share the snapshot, so the end of this request must not cut it short.
		r.last = r.build(context.WithoutCancel(ctx))
	}
	return r.last, r.changed
}

// canReuseLast reports whether the last snapshot is recent enough for a request that was made at a time.
func (r *snapshotReader) canReuseLast(requested time.Time, changed <-chan struct{}) bool {
	if r.last == nil {
		return false
	}
	// The requests that queued for the mutex during one build all share the next build.
	if r.lastStarted.After(requested) {
		return true
	}
	return changed == r.changed && requested.Sub(r.lastStarted) < maxSnapshotAge
}

// build reads from every service. A service that does not answer is listed among the snapshot's failures.
func (r *snapshotReader) build(ctx context.Context) *snapshot {
	s := &snapshot{Unanswered: map[server.Name]bool{}}
	readFrom := func(service server.Name, read func(context.Context, *snapshot) error) {
		ctx, cancel := context.WithTimeout(ctx, serviceTimeout)
		defer cancel()
		if err := read(ctx, s); err != nil {
			s.Unanswered[service] = true
			s.addFailure("The "+string(service)+" does not answer", status.Convert(err).Message())
		}
	}
	readFrom(server.Scanner, r.readScanner)
	if s.Repositories == nil {
		// Without the scanner's list, show the repositories that have had a round.
		for _, id := range bus.Rounds.IDs(r.view) {
			round := bus.Rounds.FromView(r.view, id)
			s.Repositories = append(s.Repositories, &repository{Repository: round.GetRepository()})
		}
	}
	for _, repo := range s.Repositories {
		readFrom(busName, func(ctx context.Context, _ *snapshot) error { return r.readRound(ctx, repo) })
	}
	readFrom(server.GitCommitter, r.readCommitter)
	s.buildMatrices()
	readFrom(server.PolicyEngine, r.readControls)
	readFrom(busName, r.readNotifier)
	for _, parked := range bus.ParkedJobs(r.view) {
		s.addFailure("Parked: "+parked.GetWork(), parked.GetError())
	}
	r.readOptionalFailures(s)
	s.finish()
	return s
}

func (r *snapshotReader) readOptionalFailures(s *snapshot) {
	for _, repo := range s.Repositories {
		for _, failed := range bus.OptionalFailuresInView(r.view, repo.GetId()) {
			what := "In " + repo.GetName() + ", " + failed.GetSubject()
			s.Warnings = append(s.Warnings, failure{What: what, Why: failed.GetError()})
		}
	}
	for _, failed := range bus.OptionalFailuresInView(r.view, bus.AllRepositories) {
		what := "For all repositories, " + failed.GetSubject()
		s.Warnings = append(s.Warnings, failure{What: what, Why: failed.GetError()})
	}
}

func (r *snapshotReader) readScanner(ctx context.Context, s *snapshot) error {
	addRepositories := func(page *pawlv1.ListRepositoriesResponse) {
		for _, head := range page.GetRepositories() {
			s.Repositories = append(s.Repositories, &repository{Repository: head.GetRepository()})
		}
	}
	err := grpcclient.EachPage(ctx, r.scanner.ListRepositories, &pawlv1.ListRepositoriesRequest{}, addRepositories)
	if err != nil {
		return err
	}
	addSources := func(page *pawlv1.ListSourcesResponse) { s.Sources = append(s.Sources, page.GetSources()...) }
	if err := grpcclient.EachPage(ctx, r.scanner.ListSources, &pawlv1.ListSourcesRequest{}, addSources); err != nil {
		return err
	}
	addClusters := func(page *pawlv1.ListClustersResponse) { s.Clusters = append(s.Clusters, page.GetClusters()...) }
	return grpcclient.EachPage(ctx, r.scanner.ListClusters, &pawlv1.ListClustersRequest{}, addClusters)
}

// readRound fills in a repository's round and decisions, and any write that is failing. It keeps the last
// snapshot's decisions and matrix if the decisions are unchanged or cannot be read.
func (r *snapshotReader) readRound(ctx context.Context, repo *repository) error {
	if r.last != nil {
		for _, previous := range r.last.Repositories {
			if previous.GetId() == repo.GetId() {
				repo.Round = previous.Round
				repo.Decisions = previous.Decisions
				repo.Matrix = previous.Matrix
				repo.matrixInputs = previous.matrixInputs
			}
		}
	}
	round := bus.Rounds.FromView(r.view, repo.GetId())
	repo.writeFailure.Repository = repo.GetName()
	if round.GetChangeBlob() != "" {
		repo.writeFailure.Commits = matrix.DescribeFailedWrite(bus.Outcomes.FromView(r.view, repo.GetId()))
	}
	if round.GetJudgementBlob() != repo.Round.GetJudgementBlob() {
		decisions, err := bus.GetBlob[*pawlv1.RoundDecisions](ctx, r.bus, round.GetJudgementBlob())
		if err != nil {
			return err
		}
		repo.Decisions = decisions
	}
	repo.Round = round
	return nil
}

// buildMatrices builds each matrix whose decisions or failing writes have changed.
func (s *snapshot) buildMatrices() {
	failures := lists.Map(s.Repositories, func(repo *repository) matrix.WriteFailure { return repo.writeFailure })
	for _, repo := range s.Repositories {
		fleet := s.withMembers(repo)
		blobs := lists.Map(fleet, (*repository).decisionsBlob)
		inputs := fmt.Sprint(blobs, repo.RootName(), repo.WhyUndecided(), failures)
		switch {
		case inputs == repo.matrixInputs:
		case repo.WhyUndecided() != "":
			repo.Matrix = matrix.Undecided(repo.GetName())
		case repo.RootName() != "":
			repo.Matrix = matrix.New(repo.GetName(), nil, nil)
		default:
			repo.Matrix = matrix.New(repo.GetName(), repo.Decisions.GetLayout(), decisionsOf(fleet), failures...)
		}
		repo.matrixInputs = inputs
	}
}

func (r *snapshotReader) readControls(ctx context.Context, s *snapshot) error {
	response, err := r.policy.ListControls(ctx, &pawlv1.ListControlsRequest{})
	if err != nil {
		return err
	}
	s.addControls(response.GetControls())
	return nil
}

// readCommitter adds each repository's open pull requests, or why they cannot be read or written.
func (r *snapshotReader) readCommitter(ctx context.Context, s *snapshot) error {
	for _, repo := range s.Repositories {
		addPullRequests := func(page *pawlv1.ListPullRequestsResponse) {
			repo.PullRequests = append(repo.PullRequests, page.GetDeeds()...)
			repo.writeFailure.PullRequests = page.GetError()
		}
		request := &pawlv1.ListPullRequestsRequest{RepositoryId: repo.GetId()}
		if err := grpcclient.EachPage(ctx, r.committer.ListPullRequests, request, addPullRequests); err != nil {
			return err
		}
	}
	return nil
}

func (r *snapshotReader) readNotifier(ctx context.Context, s *snapshot) error {
	newest, err := r.notifier.ListEvents(ctx, &pawlv1.ListEventsRequest{PageSize: 1})
	if err != nil {
		return err
	}
	for _, event := range newest.GetEvents() {
		s.newestEventID = event.GetId()
	}
	destinations, err := r.notifier.ListDestinations(ctx, &pawlv1.ListDestinationsRequest{})
	s.Destinations = destinations.GetDestinations()
	return err
}
