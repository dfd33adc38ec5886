package dispatch

import (
	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
)

// artifactPair is how a registry holds the two charts of a check. Either artifact may be nil.
type artifactPair struct {
	current, candidate *pawlv1.OCIArtifact
}

// newArtifactPair returns an empty pair unless the release's chart comes by an OCIRepository, because only then does
// the verdict depend on the artifacts.
func newArtifactPair(check assess.Check, current, candidate *pawlv1.ArchiveHead) artifactPair {
	if candidate.GetArtifact() == nil || assess.DetailOf(check.After).GetRenderInput().GetOciRepository() == nil {
		return artifactPair{}
	}
	return artifactPair{current: current.GetArtifact(), candidate: candidate.GetArtifact()}
}

// keySuffix returns what the artifacts add to a verdict's key. The charts' digests are not enough, as one manifest can
// have several tags.
func (p artifactPair) keySuffix() string {
	if p.candidate == nil {
		return ""
	}
	// The artifacts were decoded from the bus, so encoding them cannot fail.
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(p.addTo(&pawlv1.PreflightCase{}))
	return text.HashID(string(encoded))
}

// addTo sets the artifacts of a case, and returns the case.
func (p artifactPair) addTo(c *pawlv1.PreflightCase) *pawlv1.PreflightCase {
	c.CurrentArtifact = p.current
	c.CandidateArtifact = p.candidate
	return c
}
