package assess

import (
	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// NeedsSignature reports whether Flux would verify a signature because of the change that a check is about: the
// release has spec.verify, and either its chart or that field changes.
func (c Check) NeedsSignature() bool {
	if c.After.GetVerification() == nil || c.To.GetIsImage() {
		return false
	}
	return c.To != c.From || !HaveSameVerification(c.Before, c.After)
}

// HaveSameVerification reports whether Flux demands the same signature of the charts of two releases.
func HaveSameVerification(a, b *pawlv1.Release) bool {
	return proto.Equal(DemandedSignature(a), DemandedSignature(b))
}

// DemandedSignature returns a copy of a release's verification that does not say where it is written, or nil.
func DemandedSignature(release *pawlv1.Release) *pawlv1.Verification {
	if release.GetVerification() == nil {
		return nil
	}
	demanded := proto.CloneOf(release.GetVerification())
	demanded.Object = ""
	demanded.Location = nil
	return demanded
}
