package embedded

import (
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestAnInstallationRefusesToPlanASplit(t *testing.T) {
	t.Parallel()
	i := newInstallation(t, startTime, map[string]string{"pawl.yaml": "waves: [{name: all}]\n"}, "")
	i.start()
	_, err := i.PlanSplit(t.Context(), &pawlv1.PlanSplitRequest{RepositoryId: i.repositoryID})
	const want = "only the command pawl split may plan a split"
	if got := status.Convert(err); got.Code() != codes.FailedPrecondition || got.Message() != want {
		t.Errorf("got %v", err)
	}
}
