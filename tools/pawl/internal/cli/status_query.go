package cli

import (
	"context"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pawl-dev/pawl/internal/grpcclient"
	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/pkg/client"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
)

// statusQuery collects the parts of a status from the four services.
type statusQuery struct {
	session *session
	result  *report.Status
	// heads is the scanner's list of repositories. It is empty if the scanner did not answer.
	heads []*pawlv1.InventoryHead
}

// queryStatus builds a status from the services that answer, and records the services that are unavailable.
func queryStatus(ctx context.Context, s *session) (*report.Status, error) {
	q := &statusQuery{session: s, result: report.NewStatus()}
	steps := []struct {
		service report.Service
		fetch   func(context.Context) error
	}{
		{report.Scanner, q.fetchRepositories},
		{report.PolicyEngine, q.fetchRounds},
		{report.PolicyEngine, q.fetchControls},
		{report.GitCommitter, q.fetchFailedWrites},
		{report.GitCommitter, q.fetchPullRequests},
		{report.Scanner, q.fetchSources},
		{report.Scanner, q.fetchClusters},
		{report.Scanner, q.fetchParked},
		{report.Notifier, q.fetchDestinations},
	}
	for _, step := range steps {
		// Do not call an unavailable service again: if it hangs, each call would wait for the timeout.
		if q.result.IsUnanswered(step.service) {
			continue
		}
		err := step.fetch(ctx)
		if status.Code(err) == codes.Unavailable {
			reason := strings.TrimPrefix(status.Convert(err).Message(), string(step.service)+": ")
			q.result.Unanswered = append(q.result.Unanswered, report.Unanswered{Service: step.service, Error: reason})
			continue
		}
		if err != nil {
			return nil, err
		}
	}
	return q.result, nil
}

func (q *statusQuery) fetchRepositories(ctx context.Context) error {
	var err error
	if q.session.repository == "" {
		q.heads, err = q.session.inventoryHeads(ctx)
	} else {
		q.heads, err = q.session.headsAfterFirstRead(ctx)
	}
	return err
}

// fetchRounds adds the latest round of each repository that the scanner listed. If the scanner did not answer, it adds
// the rounds that the policy-engine has.
func (q *statusQuery) fetchRounds(ctx context.Context) error {
	if q.result.IsUnanswered(report.Scanner) {
		return q.fetchStoredRounds(ctx)
	}
	repositories := lists.Map(q.heads, (*pawlv1.InventoryHead).GetRepository)
	repositories = appendRepositories(repositories, membersOf(q.heads)...)
	err := q.session.addLatestRounds(ctx, q.result.Plan, repositories)
	// Add the repositories whose round could not be fetched too, so that git-committer can still be asked about them.
	for _, head := range q.heads {
		if q.result.FindRepository(head.GetRepository().GetId()) == nil {
			q.result.AddRepository(head.GetRepository(), head.GetRevision(), head.GetError())
		}
	}
	return err
}

func (q *statusQuery) fetchStoredRounds(ctx context.Context) error {
	listRounds := func(token string) (*pawlv1.ListRoundsResponse, error) {
		return q.session.ListRounds(ctx, &pawlv1.ListRoundsRequest{Repository: q.session.repository, PageToken: token})
	}
	for page, err := range client.Pages(listRounds) {
		if err != nil {
			return err
		}
		for _, round := range page.GetRounds() {
			if err := q.session.addRound(ctx, q.result.Plan, round); err != nil {
				return err
			}
		}
	}
	return nil
}

func (q *statusQuery) fetchControls(ctx context.Context) error {
	response, err := q.session.ListControls(ctx, &pawlv1.ListControlsRequest{})
	if err != nil {
		return err
	}
	q.result.AddControls(response.GetControls())
	return nil
}

func (q *statusQuery) fetchFailedWrites(ctx context.Context) error {
	for _, id := range q.result.RepositoriesWithChange() {
		response, err := q.session.GetOutcome(ctx, &pawlv1.GetOutcomeRequest{RepositoryId: id})
		if err != nil {
			return err
		}
		q.result.AddFailedWrite(response.GetOutcome())
	}
	return nil
}

func (q *statusQuery) fetchPullRequests(ctx context.Context) error {
	for _, repository := range q.result.Repositories {
		request := &pawlv1.ListPullRequestsRequest{RepositoryId: repository.ID()}
		addPage := func(page *pawlv1.ListPullRequestsResponse) { q.result.AddPullRequests(repository, page) }
		if err := grpcclient.EachPage(ctx, q.session.ListPullRequests, request, addPage); err != nil {
			return err
		}
	}
	return nil
}

func (q *statusQuery) fetchSources(ctx context.Context) error {
	addPage := func(page *pawlv1.ListSourcesResponse) { q.result.AddSources(page.GetSources()) }
	return grpcclient.EachPage(ctx, q.session.ListSources, &pawlv1.ListSourcesRequest{}, addPage)
}

func (q *statusQuery) fetchClusters(ctx context.Context) error {
	addPage := func(page *pawlv1.ListClustersResponse) { q.result.AddClusters(page.GetClusters()) }
	return grpcclient.EachPage(ctx, q.session.ListClusters, &pawlv1.ListClustersRequest{}, addPage)
}

func (q *statusQuery) fetchParked(ctx context.Context) error {
	addPage := func(page *pawlv1.ListParkedResponse) { q.result.AddParked(page.GetParked()) }
	return grpcclient.EachPage(ctx, q.session.ListParked, &pawlv1.ListParkedRequest{}, addPage)
}

func (q *statusQuery) fetchDestinations(ctx context.Context) error {
	response, err := q.session.ListDestinations(ctx, &pawlv1.ListDestinationsRequest{})
	if err != nil {
		return err
	}
	q.result.AddDestinations(response.GetDestinations())
	return nil
}
