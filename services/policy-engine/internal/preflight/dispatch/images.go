package dispatch

import (
	"cmp"
	"fmt"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight"
)

// withAssumedImages has the scanner look up the images that a render assumes to exist, and adds the results to the
// verdict.
func (s *Scheduler) withAssumedImages(verdict *pawlv1.Verdict) assess.Answer {
	if len(verdict.GetAssumedImages()) == 0 {
		return assess.Answer{Verdict: verdict}
	}
	verdict = proto.CloneOf(verdict)
	isPending := false
	for _, image := range verdict.GetAssumedImages() {
		if image.GetIsDefault() && !s.looksUpImages {
			continue
		}
		switch head := s.requestImage(image); {
		case head == nil:
			isPending = true
		case head.GetErrorKind() == pawlv1.ArchiveError_ARCHIVE_ERROR_MISSING:
			verdict.Findings = append(verdict.Findings, image.GetFinding())
		case hasError(head) && image.GetIsDefault():
			// The cluster may well reach a registry that Pawl cannot.
			verdict.Findings = append(verdict.Findings, noteFailedLookUp(image, head))
		case hasError(head):
			// Pawl may have no login for the registry, so this must block in a way that a person can override.
			reason := fmt.Sprintf("the render has the image %s:%s, which cannot be looked up: %s",
				image.GetRepository(), image.GetTag(), head.GetError())
			verdict.NotCompared = cmp.Or(verdict.GetNotCompared(), reason)
		}
	}
	if isPending {
		return assess.Answer{}
	}
	return assess.Answer{Verdict: verdict}
}

func noteFailedLookUp(image *pawlv1.AssumedImage, head *pawlv1.ArchiveHead) *pawlv1.Finding {
	message := fmt.Sprintf("Pawl could not ask whether %s has %s: %s",
		image.GetRepository(), image.GetTag(), head.GetError())
	return &pawlv1.Finding{Check: string(preflight.Image), Message: message}
}

// requestImage requests the look-up of an image, and returns the scanner's answer, or nil while that is still to come.
func (s *Scheduler) requestImage(image *pawlv1.AssumedImage) *pawlv1.ArchiveHead {
	request, err := source.ImageRequest(image.GetRepository(), image.GetTag())
	if err != nil {
		return &pawlv1.ArchiveHead{ErrorKind: pawlv1.ArchiveError_ARCHIVE_ERROR_TRANSIENT, Error: err.Error()}
	}
	if !s.mayLookUpImageIn(request.GetSource()) {
		const reason = "Pawl does not contact a registry that the base branch does not use"
		return &pawlv1.ArchiveHead{ErrorKind: pawlv1.ArchiveError_ARCHIVE_ERROR_TRANSIENT, Error: reason}
	}
	if image.GetIsDefault() {
		request = source.Optional(request)
	}
	return s.requestArchive(request)
}

// lookUpImage answers a check that asks only whether a registry has an image.
func (s *Scheduler) lookUpImage(request *pawlv1.ArchiveRequest) assess.Answer {
	switch head := s.requestArchive(request); {
	case head == nil:
		return assess.Answer{}
	case head.GetErrorKind() == pawlv1.ArchiveError_ARCHIVE_ERROR_MISSING:
		message := fmt.Sprintf("%s no longer has %s", request.GetSource().GetAddress(), request.GetVersion())
		return assess.Answer{Verdict: preflight.Failure(preflight.Image, message)}
	case hasError(head):
		return assess.Answer{Error: "cannot look up " + request.GetVersion() + ": " + head.GetError()}
	}
	return assess.Answer{Verdict: &pawlv1.Verdict{}}
}
