package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strconv"

	"github.com/pawl-dev/pawl/internal/checkresult"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// pullRequestInCI is the pull request that a CI job runs for. Each field is zero if the job does not say.
type pullRequestInCI struct {
	number int32
	// url is that of the repository that has the pull request. For a fork's job, the checkout's remote may be the fork,
	// where the same number means another pull request.
	url    string
	commit string
}

var pullRef = regexp.MustCompile(`^refs/pull/(\d+)/`)

// findPullRequestInCI reads the environment of GitLab CI, or that of GitHub Actions, which Gitea Actions imitates.
func findPullRequestInCI(getenv func(string) string) pullRequestInCI {
	if number := parseNumber(getenv("CI_MERGE_REQUEST_IID")); number != 0 {
		return pullRequestInCI{
			number: number,
			url:    getenv("CI_MERGE_REQUEST_PROJECT_URL"),
			commit: cmp.Or(getenv("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA"), getenv("CI_COMMIT_SHA")),
		}
	}
	var event struct {
		PullRequest struct {
			Number int32 `json:"number"`
			Head   struct {
				SHA string `json:"sha"`
			} `json:"head"`
		} `json:"pull_request"`
	}
	if content, err := os.ReadFile(getenv("GITHUB_EVENT_PATH")); err == nil {
		_ = json.Unmarshal(content, &event) // without the event, the ref may still have the number
	}
	found := pullRequestInCI{number: event.PullRequest.Number, commit: event.PullRequest.Head.SHA}
	if match := pullRef.FindStringSubmatch(getenv("GITHUB_REF")); match != nil {
		found.number = cmp.Or(found.number, parseNumber(match[1]))
	}
	return found
}

// parseNumber returns 0 for anything but a positive number.
func parseNumber(written string) int32 {
	number, err := strconv.ParseInt(written, 10, 32)
	if err != nil || number < 0 {
		return 0
	}
	return int32(number)
}

// writeComment puts a result in the pull request's comment. A failure is only a warning, so that the exit status says
// the same with and without a comment. A job for a fork, for one, has a token that cannot write.
func (o *checkOptions) writeComment(
	ctx context.Context, s *session, repositoryID string, result *pawlv1.HeadCheckResult,
) {
	pull := findPullRequestInCI(os.Getenv)
	if o.pullRequest != 0 && o.pullRequest != pull.number {
		pull = pullRequestInCI{number: o.pullRequest}
	}
	if pull.number == 0 {
		_, _ = fmt.Fprintln(s.stderr, "warning: no comment was written, as this is not a CI job for a pull request; "+
			"name the pull request with --pull-request")
		return
	}
	_, err := s.CommentOnCheck(ctx, &pawlv1.CommentOnCheckRequest{
		RepositoryId: repositoryID,
		Number:       pull.number,
		Url:          pull.url,
		Commit:       pull.commit,
		Result:       checkresult.ForComment(result),
	})
	if err != nil {
		reason := text.Line(stripGRPCStatus(err).Error())
		_, _ = fmt.Fprintf(s.stderr, "warning: the comment on #%d was not written: %s\n", pull.number, reason)
	}
}
