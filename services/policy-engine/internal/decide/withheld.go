package decide

import (
	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// withoutDiffTexts keeps what a cluster's ConfigMaps put in a render from the readers of a pull request.
// They still learn which resources change.
func withoutDiffTexts(verdict *pawlv1.Verdict) *pawlv1.Verdict {
	verdict = proto.CloneOf(verdict)
	for _, diff := range verdict.GetDiffs() {
		diff.Text = "# Not shown, because the values come partly from the cluster. See pawl diff.\n"
	}
	return verdict
}
