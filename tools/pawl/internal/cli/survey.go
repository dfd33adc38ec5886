package cli

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pawl-dev/pawl/internal/grpcclient"
	"github.com/pawl-dev/pawl/pkg/client"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
)

// survey fills in a status from whichever services answer.
type survey struct {
	*session
	status *report.Status
}

func (s survey) take(ctx context.Context) error {
	var heads []*pawlv1.InventoryHead
	for _, question := range []struct {
		service report.Service
		ask     func(context.Context) error
	}{
		{report.Scanner, func(ctx context.Context) (err error) { heads, err = s.repositories(ctx); return err }},
		{report.PolicyEngine, func(ctx context.Context) error { return s.askRounds(ctx, heads) }},
		{report.PolicyEngine, s.askControls},
		{report.GitCommitter, s.askCommitter},
		{report.Scanner, s.askScanner},
		{report.Notifier, s.askNotifier},
	} {
		// One that hangs would cost its wait again.
		if s.status.Lacks(question.service) {
			continue
		}
		switch err := question.ask(ctx); {
		case status.Code(err) == codes.Unavailable:
			why := strings.TrimPrefix(status.Convert(err).Message(), string(question.service)+": ")
			s.status.Unanswered = append(s.status.Unanswered, report.Unanswered{Service: question.service, Error: why})
		case err != nil:
			return err
		}
	}
	return nil
}

// askRounds goes by the scanner's repositories, and without the scanner by those that have been judged.
func (s survey) askRounds(ctx context.Context, heads []*pawlv1.InventoryHead) error {
	if s.status.Lacks(report.Scanner) {
		return s.askJudged(ctx)
	}
	err := s.addLatestRounds(ctx, s.status.Plan, heads)
	// The git-committer can still be asked about those that have no round to show.
	for _, head := range heads {
		if !slices.ContainsFunc(s.status.Repositories, func(r *report.Repository) bool { return r.ID() == head.GetRepository().GetId() }) {
			s.status.AddRepository(head.GetRepository(), head.GetRevision(), head.GetError())
		}
	}
	return err
}

func (s survey) askJudged(ctx context.Context) error {
	for page, err := range client.Pages(func(token string) (*pawlv1.ListRoundsResponse, error) {
		return s.ListRounds(ctx, &pawlv1.ListRoundsRequest{Repository: s.repository, PageToken: token})
	}) {
		if err != nil {
			return err
		}
		for _, round := range page.GetRounds() {
			if err := s.addRound(ctx, s.status.Plan, round.GetRepository(), round); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s survey) askControls(ctx context.Context) error {
	inForce, err := s.ListControls(ctx, &pawlv1.ListControlsRequest{})
	s.status.AddControls(inForce.GetControls())
	return err
}

func (s survey) askCommitter(ctx context.Context) error {
	for _, id := range s.status.Writing() {
		response, err := s.GetOutcome(ctx, &pawlv1.GetOutcomeRequest{RepositoryId: id})
		if err != nil {
			return err
		}
		s.status.AddFailure(response.GetOutcome())
	}
	for _, repository := range s.status.Repositories {
		if err := grpcclient.EachPage(ctx, s.ListPullRequests, &pawlv1.ListPullRequestsRequest{RepositoryId: repository.ID()}, func(page *pawlv1.ListPullRequestsResponse) {
			s.status.AddRequests(repository, page.GetDeeds(), page.GetError())
		}); err != nil {
			return err
		}
	}
	return nil
}

func (s survey) askScanner(ctx context.Context) error {
	if err := grpcclient.EachPage(ctx, s.ListSources, &pawlv1.ListSourcesRequest{}, func(page *pawlv1.ListSourcesResponse) {
		s.status.AddSources(page.GetSources())
	}); err != nil {
		return err
	}
	if err := grpcclient.EachPage(ctx, s.ListClusters, &pawlv1.ListClustersRequest{}, func(page *pawlv1.ListClustersResponse) {
		s.status.AddClusters(page.GetClusters())
	}); err != nil {
		return err
	}
	return grpcclient.EachPage(ctx, s.ListParked, &pawlv1.ListParkedRequest{}, func(page *pawlv1.ListParkedResponse) {
		s.status.AddParked(page.GetParked())
	})
}

func (s survey) askNotifier(ctx context.Context) error {
	response, err := s.ListDestinations(ctx, &pawlv1.ListDestinationsRequest{})
	s.status.AddDestinations(response.GetDestinations())
	return err
}
