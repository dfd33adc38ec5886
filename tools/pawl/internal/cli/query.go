package cli

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/pawl-dev/pawl/internal/grpcclient"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
)

func (s *session) repositories(ctx context.Context) ([]*pawlv1.InventoryHead, error) {
	var heads []*pawlv1.InventoryHead
	err := grpcclient.EachPage(ctx, s.ListRepositories, &pawlv1.ListRepositoriesRequest{Repository: s.repository}, func(page *pawlv1.ListRepositoriesResponse) {
		heads = append(heads, page.GetRepositories()...)
	})
	return heads, err
}

// repositoryID is "" if the command is for all.
func (s *session) repositoryID(ctx context.Context) (string, error) {
	if s.repository == "" {
		return "", nil
	}
	heads, err := s.repositories(ctx)
	if err != nil {
		return "", err
	}
	return heads[0].GetRepository().GetId(), nil
}

// readRepositories has a single command read git, and returns the sweep to wait for. An installation has read it already.
func (s *session) readRepositories(ctx context.Context) ([]*pawlv1.InventoryHead, uint64, error) {
	heads, err := s.repositories(ctx)
	if err != nil || !s.local {
		return heads, 0, err
	}
	scan, err := s.Scan(ctx, &pawlv1.ScanRequest{InventoryOnly: true})
	return heads, scan.GetSweep(), err
}

// scanAndSettle asks for a scan, and reports the round that each repository settles on.
func (s *session) scanAndSettle(ctx context.Context, sources []string) (*report.Plan, error) {
	scan, err := s.Scan(ctx, &pawlv1.ScanRequest{Repository: s.repository, Sources: sources})
	if err != nil {
		return nil, err
	}
	return s.settleAll(ctx, scan.GetRepositories(), scan.GetSweep(), 0)
}

// settleAll reports the first round of each repository that has a sweep and a revision of the controls.
func (s *session) settleAll(ctx context.Context, repositories []*pawlv1.Repository, sweep, controls uint64) (*report.Plan, error) {
	// All are followed at once, since an installation moves on from a round soon after it.
	settled := make([]*pawlv1.WatchRoundResponse, len(repositories))
	group, watching := errgroup.WithContext(ctx)
	for i, repository := range repositories {
		group.Go(func() (err error) {
			settled[i], err = s.settle(watching, repository, &pawlv1.WatchRoundRequest{RepositoryId: repository.GetId(), Sweep: sweep, ControlsRevision: controls})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	plan := report.NewPlan()
	for _, last := range settled {
		if err := s.addRound(ctx, plan, last.GetRound().GetRepository(), last.GetRound()); err != nil {
			return nil, err
		}
		if err := s.finish(ctx, plan, last); err != nil {
			return nil, err
		}
	}
	return plan, nil
}

// finish adds what became of a round. A commit or a merge may have outdated its pull requests, so it follows
// those into the next. git-committer bounds how often.
func (s *session) finish(ctx context.Context, plan *report.Plan, last *pawlv1.WatchRoundResponse) error {
	for repository := last.GetRound().GetRepository(); ; {
		plan.AddOutcome(last.GetOutcome(), last.GetCommits())
		plan.AddDeeds(last.GetDeeds(), last.GetTending().GetError())
		if !last.GetTending().GetUnfinished() {
			return nil
		}
		sweep, err := s.sweepAfter(ctx, last.GetTending().GetRound())
		if err == nil {
			last, err = s.settle(ctx, repository, &pawlv1.WatchRoundRequest{RepositoryId: repository.GetId(), Sweep: sweep})
		}
		if err != nil {
			return err
		}
	}
}

// sweepAfter returns the sweep to wait for. An installation starts it by itself.
func (s *session) sweepAfter(ctx context.Context, round *pawlv1.Round) (uint64, error) {
	if !s.local {
		return round.GetSweep() + 1, nil
	}
	scan, err := s.Scan(ctx, &pawlv1.ScanRequest{Repository: round.GetRepository().GetId(), InventoryOnly: true})
	return scan.GetSweep(), err
}

func (s *session) settle(ctx context.Context, repository *pawlv1.Repository, request *pawlv1.WatchRoundRequest) (*pawlv1.WatchRoundResponse, error) {
	stream, err := s.WatchRound(ctx, request)
	if err != nil {
		return nil, err
	}
	for {
		progress, err := stream.Recv()
		if err != nil || progress.GetPhase() == pawlv1.Phase_PHASE_SETTLED {
			return progress, err
		}
		s.progress.Show(describePhase(progress, repository.GetName()))
	}
}

func describePhase(progress *pawlv1.WatchRoundResponse, repository string) string {
	switch progress.GetPhase() {
	case pawlv1.Phase_PHASE_READING:
		return "Reading " + repository
	case pawlv1.Phase_PHASE_SCANNING:
		return fmt.Sprintf("Scanning sources (%d of %d)", progress.GetSourcesDone(), progress.GetSourcesTotal())
	case pawlv1.Phase_PHASE_WRITING:
		return "Writing to " + repository
	default:
		return "Rendering and judging " + repository
	}
}

// latestRounds reports what an installation last decided, without asking for a scan.
func (s *session) latestRounds(ctx context.Context) (*report.Plan, error) {
	heads, err := s.repositories(ctx)
	if err != nil {
		return nil, err
	}
	plan := report.NewPlan()
	if err := s.addLatestRounds(ctx, plan, heads); err != nil {
		return nil, err
	}
	return plan, nil
}

func (s *session) addLatestRounds(ctx context.Context, plan *report.Plan, heads []*pawlv1.InventoryHead) error {
	for _, head := range heads {
		s.progress.Show("Waiting for the first round of " + head.GetRepository().GetName())
		if err := s.addRound(ctx, plan, head.GetRepository(), nil); err != nil {
			return err
		}
	}
	return nil
}

// addRound adds a round's decisions to plan; given nil, the latest round's.
func (s *session) addRound(ctx context.Context, plan *report.Plan, repository *pawlv1.Repository, round *pawlv1.Round) error {
	if round != nil {
		plan.AddRound(round)
		if round.GetJudgementBlob() == "" {
			return nil
		}
	}
	return grpcclient.EachPage(ctx, s.ListDecisions, &pawlv1.ListDecisionsRequest{RepositoryId: repository.GetId(), JudgementBlob: round.GetJudgementBlob()}, func(page *pawlv1.ListDecisionsResponse) {
		if page.GetRound() != nil {
			plan.AddRound(page.GetRound())
		}
		plan.AddDecisions(page)
	})
}
