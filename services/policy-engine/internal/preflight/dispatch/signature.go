package dispatch

import (
	"fmt"

	"github.com/Masterminds/semver/v3"
	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight"
)

// firstFluxWithBundles is the first version of Flux that reads Sigstore bundles.
var firstFluxWithBundles = semver.New(2, 8, 0, "", "")

// answerWithSignature returns a task's answer, together with what the scanner says of the candidate's signature. That
// is no part of a cached verdict, because a signature may be added or deleted at any time.
func (s *Scheduler) answerWithSignature(t *task) assess.Answer {
	answer := s.answer(t)
	if answer.Verdict == nil || t.candidateDigest == "" || !t.NeedsSignature() {
		return answer
	}
	head := s.requestSignature(t, answer.Verdict)
	if head == nil {
		t.awaitsScanner = true
		return assess.Answer{}
	}
	if !hasError(head) {
		return answer
	}
	verification := t.After.GetVerification()
	owner := fmt.Sprintf("verify in %s (%s)", verification.GetObject(), problem.Where(verification.GetLocation()))
	answer.Verdict = proto.CloneOf(answer.Verdict)
	switch head.GetErrorKind() {
	case pawlv1.ArchiveError_ARCHIVE_ERROR_SIGNATURE:
		message := fmt.Sprintf("Flux would refuse the chart because of %s: %s", owner, head.GetError())
		refusal := preflight.Failure(preflight.Signature, message)
		answer.Verdict.Findings = append(answer.Verdict.Findings, refusal.GetFindings()...)
	case pawlv1.ArchiveError_ARCHIVE_ERROR_UNVERIFIABLE:
		reason := fmt.Sprintf("the chart's signature cannot be checked against %s: %s", owner, head.GetError())
		answer.Verdict.Unverified = append(answer.Verdict.Unverified, reason)
	default:
		// A version that another finding blocks is blocked whatever its signature is.
		if !isBlocking(answer.Verdict) {
			return assess.Answer{Error: "cannot read the signature of " + t.To.GetVersion() + ": " + head.GetError()}
		}
	}
	return answer
}

// requestSignature returns the scanner's answer about the candidate's signature, or nil while that is still to come.
// The round that would commit the candidate needs a fresh answer, as it does for the archive.
func (s *Scheduler) requestSignature(t *task, verdict *pawlv1.Verdict) *pawlv1.ArchiveHead {
	request := newSignatureRequest(t)
	if !hasPassed(verdict) || !t.mustBeServed() {
		return s.requestArchive(request)
	}
	return s.servedArchive(&task{Check: assess.Check{To: request, WithDiff: t.WithDiff}})
}

// newSignatureRequest asks about the very manifest that was rendered. Releases that demand the same signature of the
// same chart share one request.
func newSignatureRequest(t *task) *pawlv1.ArchiveRequest {
	demanded := assess.DemandedSignature(t.After)
	if flux, err := semver.NewVersion(t.Cluster.GetFluxVersion()); err == nil {
		demanded.IgnoresBundles = flux.LessThan(firstFluxWithBundles)
	}
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(demanded) // it was decoded from the bus
	return &pawlv1.ArchiveRequest{
		Id:           text.HashID("signature", t.To.GetSource().GetId(), t.candidateDigest, string(encoded)),
		Source:       t.To.GetSource(),
		Digest:       t.candidateDigest,
		Verification: demanded,
	}
}
