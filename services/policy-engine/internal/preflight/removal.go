package preflight

import (
	"fmt"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/dataloss"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// describeRemoval returns the objects that Helm deletes when it uninstalls a release, with a note for each object that
// holds data. Helm leaves hooks, the CRDs of the crds folder, and the objects that it is told to keep.
func (r *run) describeRemoval() *pawlv1.Verdict {
	if r.candidate.err != nil {
		return &pawlv1.Verdict{Unverified: []string{"its chart does not render, so its objects are not known"}}
	}
	r.verdict = &pawlv1.Verdict{}
	isTemplated := r.candidate.chartOutput.ByID()
	deleted := slices.DeleteFunc(slices.Clone(r.candidate.objects), func(object *manifest.Object) bool {
		isFromFolder := object.ID.Kind == "CustomResourceDefinition" && isTemplated[object.ID] == nil
		return object.Hook != "" || isFromFolder || isKeptByHelm(object)
	})
	for _, object := range deleted {
		if consequence := dataloss.Consequence(describeStorage(object)); consequence != "" {
			r.note(DataLoss, fmt.Sprintf("Helm would delete %s, %s", object.ID, consequence))
		}
	}
	r.verdict.Diffs = manifest.Diff(deleted, nil)
	return r.verdict
}
