package pullrequest

import (
	"cmp"
	"context"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
	"github.com/pawl-dev/pawl/services/git-committer/internal/pullrequest/body"
)

// listOpenPulls returns this fleet's open pull requests by number, and puts all other open pull requests in j.others.
func (j *job) listOpenPulls(ctx context.Context) (map[int32]*pawlv1.PullRequest, error) {
	own := map[int32]*pawlv1.PullRequest{}
	var others []*pawlv1.OtherPullRequest
	for listed, err := range j.remote.forge.List(ctx, forge.Query{Base: j.remote.base, WithForks: true}) {
		if err != nil {
			return nil, err
		}
		// A fork's branch may be named like one of Pawl's.
		if listed.IsFromFork || j.keyOfBranch(listed.Head) == "" {
			others = append(others, describeOther(listed))
			continue
		}
		own[int32(listed.Number)] = j.fromForge(listed)
	}
	slices.SortFunc(others, func(a, b *pawlv1.OtherPullRequest) int {
		return cmp.Compare(a.GetNumber(), b.GetNumber())
	})
	j.others = others
	return own, nil
}

func describeOther(source forge.PullRequest) *pawlv1.OtherPullRequest {
	return &pawlv1.OtherPullRequest{
		Number: int32(source.Number),
		Branch: source.Head,
		Commit: source.Commit,
		Ref:    source.HeadRef,
		Fork:   source.IsFromFork,
		ByPawl: !source.IsFromFork && len(body.ReadMarker(source.Body).GetVersions()) > 0,
	}
}
