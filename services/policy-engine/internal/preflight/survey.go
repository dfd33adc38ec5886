package preflight

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/customkind"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// maxSurveyBytes keeps a survey within one message on the bus.
const maxSurveyBytes = 512 << 10

// survey describes the custom kinds of a release as it is pinned, for the preflight of another release. The verdict
// has no survey if the release does not render, or if it has too much of what is wanted.
func (r *run) survey(wanted *pawlv1.KindsQuery) *pawlv1.Verdict {
	if r.candidate.err != nil {
		return &pawlv1.Verdict{}
	}
	definitions := r.definitionsOf(r.candidate)
	kinds := &pawlv1.KindsQuery{Definitions: slices.Sorted(maps.Keys(definitions))}
	resources := &pawlv1.CustomResources{}
	for _, kind := range wanted.GetDefinitions() {
		if object := definitions[kind]; object != nil {
			resources.Definitions = append(resources.Definitions, r.describeDefinition(kind, object))
		}
	}
	for _, object := range r.candidate.objects {
		if !isCustom(object) || r.applicationOf(r.candidate, object) == notApplied {
			continue
		}
		kinds.Objects = append(kinds.Objects, kindOf(object))
		if slices.Contains(wanted.GetObjects(), kindOf(object)) {
			resources.Objects = append(resources.Objects, r.describeCustomObject(object))
		}
	}
	kinds.Objects = lists.Set(kinds.GetObjects())
	if proto.Size(resources) > maxSurveyBytes {
		return &pawlv1.Verdict{}
	}
	return &pawlv1.Verdict{Survey: &pawlv1.Survey{Kinds: kinds, Resources: resources}}
}

func (r *run) describeDefinition(kind string, object *manifest.Object) *pawlv1.CustomDefinition {
	described := &pawlv1.CustomDefinition{Kind: kind}
	// If upgrades skip the crds folder, the cluster may have the CRD of any version of the chart.
	isSkipped := object.Hook == manifest.CRDFolder && r.candidate.crdPolicy() == pawlv1.CRDPolicy_CRD_POLICY_SKIP
	if !isSkipped {
		described.Packed = customkind.Pack(object.Map())
	}
	return described
}

func (r *run) describeCustomObject(object *manifest.Object) *pawlv1.CustomObject {
	return &pawlv1.CustomObject{
		Kind:         kindOf(object),
		ApiVersion:   object.Text("apiVersion"),
		Namespace:    cmp.Or(object.ID.Namespace, r.candidate.input.GetNamespace()),
		Name:         object.ID.Name,
		Json:         []byte(object.Text()),
		MadeUpFields: r.madeUpFields(object),
	}
}
