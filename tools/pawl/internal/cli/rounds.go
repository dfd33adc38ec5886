package cli

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/pawl-dev/pawl/internal/grpcclient"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
)

// roundCondition says which round to wait for. A zero field sets no condition.
type roundCondition struct {
	// generation is the scan generation that the round must include.
	generation uint64
	// controlsRevision is the revision of the controls that the round must have been decided with.
	controlsRevision uint64
	// hasFixes asks for a round in which the search for every fix has ended.
	hasFixes bool
}

// scanAndAwaitRounds requests a scan of the given sources, or of all sources if there are none. It returns the plan of
// the rounds that follow.
func (s *session) scanAndAwaitRounds(ctx context.Context, sources []string) (*report.Plan, error) {
	scan, err := s.Scan(ctx, &pawlv1.ScanRequest{Repository: s.repository, Sources: sources})
	if err != nil {
		return nil, err
	}
	return s.awaitRounds(ctx, scan.GetRepositories(), roundCondition{generation: scan.GetSweep()})
}

// awaitRounds waits for each repository's first round that meets the condition, and returns their plan.
func (s *session) awaitRounds(
	ctx context.Context, repositories []*pawlv1.Repository, condition roundCondition,
) (*report.Plan, error) {
	repositories, err := s.withMembers(ctx, repositories)
	if err != nil {
		return nil, err
	}
	// Watch all the repositories at once, because an installation soon replaces a round with the next.
	results := make([]*pawlv1.WatchRoundResponse, len(repositories))
	group, groupCtx := errgroup.WithContext(ctx)
	for i, repository := range repositories {
		group.Go(func() error {
			var err error
			results[i], err = s.awaitRound(groupCtx, repository, condition)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	plan := report.NewPlan()
	for _, result := range results {
		if err := s.addRound(ctx, plan, result.GetRound()); err != nil {
			return nil, err
		}
		last, err := s.addWrites(ctx, plan, result)
		if err != nil {
			return nil, err
		}
		// A control's command has no generation, and does not wait for fixes.
		if condition.generation > 0 && result.GetRound().GetAwaitsFixes() {
			if err := s.addFixes(ctx, plan, last); err != nil {
				return nil, err
			}
		}
	}
	return plan, nil
}

// awaitRound shows progress until a round that meets the condition has settled, and returns the final response.
func (s *session) awaitRound(
	ctx context.Context, repository *pawlv1.Repository, condition roundCondition,
) (*pawlv1.WatchRoundResponse, error) {
	stream, err := s.WatchRound(ctx, &pawlv1.WatchRoundRequest{
		RepositoryId:     repository.GetId(),
		Sweep:            condition.generation,
		ControlsRevision: condition.controlsRevision,
		AwaitsFixes:      condition.hasFixes,
	})
	if err != nil {
		return nil, err
	}
	for {
		response, err := stream.Recv()
		if err != nil {
			return nil, err
		}
		if response.GetPhase() == pawlv1.Phase_PHASE_SETTLED {
			return response, nil
		}
		s.progress.Show(describePhase(response, repository.GetName()))
	}
}

func describePhase(response *pawlv1.WatchRoundResponse, repository string) string {
	switch response.GetPhase() {
	case pawlv1.Phase_PHASE_READING:
		return "Reading " + repository
	case pawlv1.Phase_PHASE_SCANNING:
		return fmt.Sprintf("Scanning sources (%d of %d)", response.GetSourcesDone(), response.GetSourcesTotal())
	case pawlv1.Phase_PHASE_WRITING:
		return "Writing to " + repository
	default:
		return "Rendering charts and deciding updates for " + repository
	}
}

// addWrites adds a settled round's commits and pull request events to the plan. A commit or a merge can make the
// round's other pull requests stale, and those are then written by the next round, so addWrites waits for that round
// too. git-committer limits how often this can repeat. addWrites returns the last round that it has added.
func (s *session) addWrites(
	ctx context.Context, plan *report.Plan, result *pawlv1.WatchRoundResponse,
) (*pawlv1.Round, error) {
	repository := result.GetRound().GetRepository()
	for {
		pullRequestSync := result.GetTending()
		plan.AddOutcome(result.GetOutcome(), result.GetCommits())
		plan.AddPullRequestEvents(result.GetDeeds(), pullRequestSync)
		if !pullRequestSync.GetUnfinished() {
			return result.GetRound(), nil
		}
		generation, err := s.nextGeneration(ctx, pullRequestSync.GetRound())
		if err != nil {
			return nil, err
		}
		result, err = s.awaitRound(ctx, repository, roundCondition{generation: generation})
		if err != nil {
			return nil, err
		}
	}
}

// addFixes completes a plan whose round wrote its updates while the search for some fix went on. It is given the last
// round that the plan has. It waits for a round that has the fixes, and adds them with their pull requests.
func (s *session) addFixes(ctx context.Context, plan *report.Plan, round *pawlv1.Round) error {
	if round.GetAwaitsFixes() {
		condition := roundCondition{generation: round.GetSweep(), hasFixes: true}
		var err error
		if s.isLocal {
			condition.generation, err = s.nextGeneration(ctx, round)
		}
		if err != nil {
			return err
		}
		result, err := s.awaitRound(ctx, round.GetRepository(), condition)
		if err != nil {
			return err
		}
		round, err = s.addWrites(ctx, plan, result)
		if err != nil {
			return err
		}
	}
	if round.GetJudgementBlob() == "" {
		return nil
	}
	request := &pawlv1.ListDecisionsRequest{
		RepositoryId:  round.GetRepository().GetId(),
		JudgementBlob: round.GetJudgementBlob(),
	}
	return grpcclient.EachPage(ctx, s.ListDecisions, request, plan.AddLateFixes)
}

// nextGeneration returns the scan generation that follows a round. An installation starts that scan by itself, but
// local services have to be asked.
func (s *session) nextGeneration(ctx context.Context, round *pawlv1.Round) (uint64, error) {
	if !s.isLocal {
		return round.GetSweep() + 1, nil
	}
	scan, err := s.Scan(ctx, &pawlv1.ScanRequest{Repository: round.GetRepository().GetId(), InventoryOnly: true})
	return scan.GetSweep(), err
}

// latestPlan returns what an installation last decided, without requesting a scan.
func (s *session) latestPlan(ctx context.Context) (*report.Plan, error) {
	repositories, err := s.selectedRepositories(ctx)
	if err != nil {
		return nil, err
	}
	repositories, err = s.withMembers(ctx, repositories)
	if err != nil {
		return nil, err
	}
	plan := report.NewPlan()
	if err := s.addLatestRounds(ctx, plan, repositories); err != nil {
		return nil, err
	}
	return plan, nil
}

// addLatestRounds adds each repository's latest round to the plan, with its decisions.
func (s *session) addLatestRounds(ctx context.Context, plan *report.Plan, repositories []*pawlv1.Repository) error {
	for _, repository := range repositories {
		s.progress.Show("Waiting for the first round of " + repository.GetName())
		request := &pawlv1.ListDecisionsRequest{RepositoryId: repository.GetId()}
		if err := s.addDecisions(ctx, plan, request); err != nil {
			return err
		}
	}
	return nil
}

// addRound adds the given round to the plan, with its decisions.
func (s *session) addRound(ctx context.Context, plan *report.Plan, round *pawlv1.Round) error {
	plan.AddRound(round)
	if round.GetJudgementBlob() == "" {
		return nil // the round has no decisions
	}
	return s.addDecisions(ctx, plan, &pawlv1.ListDecisionsRequest{
		RepositoryId:  round.GetRepository().GetId(),
		JudgementBlob: round.GetJudgementBlob(),
	})
}

// addDecisions adds every page of decisions to the plan. If the request is for the latest round, the first page also
// has that round.
func (s *session) addDecisions(ctx context.Context, plan *report.Plan, request *pawlv1.ListDecisionsRequest) error {
	return grpcclient.EachPage(ctx, s.ListDecisions, request, func(page *pawlv1.ListDecisionsResponse) {
		if round := page.GetRound(); round != nil {
			plan.AddRound(round)
		}
		plan.AddDecisions(page)
	})
}
