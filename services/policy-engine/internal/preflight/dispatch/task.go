package dispatch

import (
	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight"
)

// task is a check, with what has been found out on the way to its answer.
type task struct {
	assess.Check
	// variant has further fields for the task's case. It is nil except for a survey or a second stage.
	variant *pawlv1.PreflightCase
	// key is the verdict's cache key. It is empty until the digests of both charts are known.
	key string
	// candidateDigest is the digest of the candidate's archive that went into key, or that a look-up has found.
	candidateDigest string
	// currentError says why the current chart cannot be downloaded, or is empty.
	currentError string
	// isCurrentMissing is true if currentError is the source's answer that it has no such chart.
	isCurrentMissing bool
	// awaitsScanner is true if a pending task waits for the scanner, and false if it waits for a verdict.
	awaitsScanner bool
}

// answer takes a task as far as it can go. The task gets both charts, then the verdict, and then, if the verdict lets
// the update through, the confirmation that the sources still have the candidate and its images.
func (s *Scheduler) answer(t *task) assess.Answer {
	t.awaitsScanner = true
	if t.To.GetIsImage() {
		return s.lookUpImage(t.To)
	}
	if t.IsLookUp {
		return s.lookUpChart(t)
	}
	if t.key == "" {
		answer, hasCharts := s.prepareRender(t)
		if !hasCharts {
			return answer
		}
	}
	verdict := s.verdicts.get(t.key, s.generation)
	if !hasPassed(verdict) || t.IsRemoval || t.FixWork == pawlv1.FixWork_FIX_WORK_SEARCH {
		t.awaitsScanner = false
		return t.answerWithoutPass(withReferrerLocations(verdict, t.Check))
	}
	answer := s.withSecondStage(t, verdict)
	if !hasPassed(answer.Verdict) {
		return answer
	}
	verdict = answer.Verdict
	t.awaitsScanner = true
	if t.mustBeServed() {
		served := s.servedArchive(t)
		switch {
		case served == nil:
			return assess.Answer{}
		case hasError(served):
			return t.answerWithoutCandidate(served)
		case served.GetDigest() != t.candidateDigest:
			// The source has replaced the archive since it was rendered, so start again.
			t.key = ""
			return s.answer(t)
		}
	}
	return s.withAssumedImages(verdict)
}

// hasPassed reports whether there is a verdict that compared both versions and found nothing that blocks.
func hasPassed(verdict *pawlv1.Verdict) bool {
	return verdict != nil && verdict.GetError() == "" && !isBlocking(verdict) && verdict.GetNotCompared() == ""
}

// prepareRender requests both charts. Once it has them, it gives the task its key and schedules a render, unless the
// verdict is cached or the render is queued already. Without both charts it returns the task's answer, and false.
func (s *Scheduler) prepareRender(t *task) (_ assess.Answer, hasCharts bool) {
	current := s.requestArchive(t.From)
	candidate := s.requestArchive(t.To)
	switch {
	case candidate == nil:
		if t.mustBeServed() {
			s.requestConfirmation(t.To) // the download then serves as the confirmation too
		}
		return assess.Answer{}, false
	case hasError(candidate):
		return t.answerWithoutCandidate(candidate), false
	case current == nil:
		return assess.Answer{}, false
	case current.GetErrorKind() == pawlv1.ArchiveError_ARCHIVE_ERROR_TRANSIENT:
		message := "cannot download " + t.From.GetVersion() + " to compare with: " + current.GetError()
		return assess.Answer{Error: message}, false
	}
	assemblies, answer, isComplete := s.requestAssemblies(t, current, candidate)
	if !isComplete {
		return answer, false
	}
	t.key = verdictKey(s.rendererID, t.Check, current.GetDigest(), candidate.GetDigest())
	t.key += assemblies.keySuffix()
	artifacts := newArtifactPair(t.Check, current, candidate)
	t.key += artifacts.keySuffix()
	t.key += variantSuffix(t.variant)
	t.candidateDigest = candidate.GetDigest()
	t.currentError = current.GetError()
	t.isCurrentMissing = current.GetErrorKind() == pawlv1.ArchiveError_ARCHIVE_ERROR_MISSING

	_, isQueued := s.queuedAt[t.key]
	if !s.hasVerdict(t.key) && !isQueued {
		charts := newChartPair(current, candidate, t.FixWork)
		charts.assemblies = assemblies
		c := artifacts.addTo(newCase(t.Check, t.key))
		proto.Merge(c, t.variant)
		s.unsentCases[charts] = append(s.unsentCases[charts], c)
		s.queuedAt[t.key] = s.clock.Now()
	}
	return assess.Answer{}, true
}

// hasVerdict reports whether a key's verdict is cached. It reads each file of the disk cache at most once in a pass.
func (s *Scheduler) hasVerdict(key string) bool {
	if s.verdicts.get(key, s.generation) != nil {
		return true
	}
	if file := fileForKey(key); !s.loadedFiles[file] {
		s.loadedFiles[file] = true
		s.verdicts.loadFile(file)
	}
	return s.verdicts.get(key, s.generation) != nil
}

// answerWithoutPass returns the answer for a verdict that is still to come, or that has not passed.
func (t *task) answerWithoutPass(verdict *pawlv1.Verdict) assess.Answer {
	if verdict == nil {
		return assess.Answer{}
	}
	if verdict.GetError() != "" {
		return assess.Answer{Error: verdict.GetError()}
	}
	// The cached verdict does not say why the current chart is missing, because that reason may change.
	if t.currentError != "" && verdict.GetNotCompared() != "" {
		verdict = proto.CloneOf(verdict)
		verdict.NotCompared += ": " + t.currentError
	}
	return assess.Answer{Verdict: verdict, IsCurrentMissing: t.isCurrentMissing}
}

// checkForArchiveError gives the preflight check that fails when the candidate's download has a lasting error.
var checkForArchiveError = map[pawlv1.ArchiveError]preflight.Check{
	pawlv1.ArchiveError_ARCHIVE_ERROR_MISSING:      preflight.MissingChart,
	pawlv1.ArchiveError_ARCHIVE_ERROR_WRONG_DIGEST: preflight.Digest,
	pawlv1.ArchiveError_ARCHIVE_ERROR_TOO_LARGE:    preflight.Render,
}

// answerWithoutCandidate returns the answer for a candidate chart that cannot be downloaded.
func (t *task) answerWithoutCandidate(head *pawlv1.ArchiveHead) assess.Answer {
	if head.GetErrorKind() == pawlv1.ArchiveError_ARCHIVE_ERROR_TRANSIENT {
		return assess.Answer{Error: "cannot download " + t.To.GetVersion() + ": " + head.GetError()}
	}
	if t.From == t.To {
		// The update keeps the chart that runs now, so the update is not to blame for the error.
		reason := "the chart cannot be downloaded: " + head.GetError()
		return assess.Answer{Verdict: &pawlv1.Verdict{NotCompared: reason}}
	}
	return assess.Answer{Verdict: preflight.Failure(checkForArchiveError[head.GetErrorKind()], head.GetError())}
}
