package dispatch

import (
	"cmp"
	"fmt"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight"
)

// withAssumedImages has the scanner look up the images that a render takes for granted, and adds what it finds to the verdict.
func (t *Tower) withAssumedImages(verdict *pawlv1.Verdict) decide.Answer {
	if len(verdict.GetAssumedImages()) == 0 {
		return decide.Answer{Verdict: verdict}
	}
	verdict = proto.CloneOf(verdict)
	isPending := false
	for _, image := range verdict.GetAssumedImages() {
		switch head := t.imageHead(image); {
		case head == nil:
			isPending = true
		case head.GetErrorKind() == pawlv1.ArchiveError_ARCHIVE_ERROR_MISSING:
			verdict.Findings = append(verdict.Findings, image.GetFinding())
		case isFaulty(head):
			// A registry that Pawl has no login for must block in a way that a person can override.
			reason := fmt.Sprintf("the render has the image %s:%s, which cannot be looked up: %s", image.GetRepository(), image.GetTag(), head.GetError())
			verdict.NotCompared = cmp.Or(verdict.GetNotCompared(), reason)
		}
	}
	if isPending {
		return decide.Answer{}
	}
	return decide.Answer{Verdict: verdict}
}

// imageHead returns nil while the scanner has yet to answer.
func (t *Tower) imageHead(image *pawlv1.AssumedImage) *pawlv1.ArchiveHead {
	want, err := source.Image(image.GetRepository(), image.GetTag())
	if err != nil {
		return &pawlv1.ArchiveHead{ErrorKind: pawlv1.ArchiveError_ARCHIVE_ERROR_TRANSIENT, Error: err.Error()}
	}
	return t.archiveFor(want)
}

// lookUpImage answers a check that asks only whether a registry has an image.
func (t *Tower) lookUpImage(want *pawlv1.ArchiveRequest) decide.Answer {
	switch head := t.archiveFor(want); {
	case head == nil:
		return decide.Answer{}
	case head.GetErrorKind() == pawlv1.ArchiveError_ARCHIVE_ERROR_MISSING:
		message := fmt.Sprintf("%s no longer has %s", want.GetSource().GetAddress(), want.GetVersion())
		return decide.Answer{Verdict: preflight.Failure(preflight.Image, message)}
	case isFaulty(head):
		return decide.Answer{Error: "cannot look up " + want.GetVersion() + ": " + head.GetError()}
	}
	return decide.Answer{Verdict: &pawlv1.Verdict{}}
}
