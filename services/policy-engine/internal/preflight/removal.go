package preflight

import (
	"fmt"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/dataloss"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// describeRemoval returns the objects that are deleted with a release, with a note for each object that holds data.
func (r *run) describeRemoval() *pawlv1.Verdict {
	if r.candidate.err != nil {
		return &pawlv1.Verdict{Unverified: []string{"its chart does not render, so its objects are not known"}}
	}
	r.verdict = &pawlv1.Verdict{}
	removed := slices.DeleteFunc(slices.Clone(r.candidate.objects), func(object *manifest.Object) bool {
		return object.Hook != "" || r.deployer.outlivesRelease(r, object)
	})
	deleter := r.deployer.words().deleter
	for _, object := range removed {
		if consequence := dataloss.Consequence(describeStorage(object)); consequence != "" {
			r.note(DataLoss, fmt.Sprintf("%s would delete %s, %s", deleter, object.ID, consequence))
		}
	}
	r.verdict.Diffs = manifest.Diff(removed, nil)
	return r.verdict
}
