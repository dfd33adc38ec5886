package cli

import (
	"context"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
)

// addOptionalCalls adds each repository's tracking issue and failing optional calls to the plan. With updatesIssues,
// it has the issues written first. The updates have been made by now, so an error is only a warning.
func (s *session) addOptionalCalls(ctx context.Context, plan *report.Plan, updatesIssues bool) {
	for _, repository := range plan.Repositories {
		var err error
		if updatesIssues {
			var response *pawlv1.UpdateIssueResponse
			response, err = s.UpdateIssue(ctx, &pawlv1.UpdateIssueRequest{RepositoryId: repository.ID()})
			repository.SetOptionalCalls(response.GetIssueUrl(), response.GetOptionalFailures())
		} else {
			var page *pawlv1.ListPullRequestsResponse
			page, err = s.ListPullRequests(ctx, &pawlv1.ListPullRequestsRequest{RepositoryId: repository.ID()})
			repository.SetOptionalCalls(page.GetIssueUrl(), page.GetOptionalFailures())
		}
		if err != nil {
			failure := &pawlv1.OptionalFailure{Subject: "the tracking issue", Error: stripGRPCStatus(err).Error()}
			repository.SetOptionalCalls("", []*pawlv1.OptionalFailure{failure})
		}
	}
}
