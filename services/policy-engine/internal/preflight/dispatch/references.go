package dispatch

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
)

// referencesOf returns the references that git's plain manifests make into the namespace of a check's release.
func referencesOf(check assess.Check) *pawlv1.References {
	return check.Cluster.GetReferences()[check.After.GetTargetNamespace()]
}

// referencesForCase leaves the locations out, so that clusters with the same references can share a verdict.
func referencesForCase(check assess.Check) []*pawlv1.Reference {
	return lists.Map(referencesOf(check).GetReferences(), func(reference *pawlv1.Reference) *pawlv1.Reference {
		reference = proto.CloneOf(reference)
		reference.Location = nil
		return reference
	})
}

// withReferrerLocations returns a verdict in which each finding about an object in git has that object's location.
func withReferrerLocations(verdict *pawlv1.Verdict, check assess.Check) *pawlv1.Verdict {
	hasReferrer := func(finding *pawlv1.Finding) bool { return finding.GetReferrer() != "" }
	if !slices.ContainsFunc(verdict.GetFindings(), hasReferrer) {
		return verdict
	}
	verdict = proto.CloneOf(verdict)
	for _, finding := range verdict.GetFindings() {
		for _, reference := range referencesOf(check).GetReferences() {
			if reference.GetReferrer() == finding.GetReferrer() {
				finding.Location = reference.GetLocation()
			}
		}
	}
	return verdict
}
