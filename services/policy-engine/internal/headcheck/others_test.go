package headcheck

import (
	"slices"
	"testing"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestWhichOtherPullRequestsAreChecked(t *testing.T) {
	listing := &pawlv1.PullRequests{Others: []*pawlv1.OtherPullRequest{
		{Number: 1}, {Number: 2, ByPawl: true}, {Number: 3}, {Number: 4, Fork: true},
	}}
	numbers := func(others Others) []int32 {
		return lists.Map(others.selectFrom(listing), (*pawlv1.OtherPullRequest).GetNumber)
	}
	cases := map[Others][]int32{{}: nil, {Branches: true}: {3, 1}, {Forks: true}: {4}}
	for others, want := range cases {
		if got := numbers(others); !slices.Equal(got, want) {
			t.Errorf("%+v: got %v, want %v", others, got, want)
		}
	}

	for number := range int32(100) {
		listing.Others = append(listing.Others, &pawlv1.OtherPullRequest{Number: 10 + number, Fork: true})
	}
	if got := numbers(Others{Branches: true, Forks: true}); len(got) != maxOthers || !slices.Contains(got, 1) {
		t.Errorf("among many forks, got %v", got)
	}
}
