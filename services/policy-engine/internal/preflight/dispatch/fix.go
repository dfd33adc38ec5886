package dispatch

import (
	"cmp"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight"
)

// answerOrTrackFix is answerOrTrack for a search or a proof.
func (s *Scheduler) answerOrTrackFix(t *task) assess.Answer {
	var answer assess.Answer
	if t.FixWork == pawlv1.FixWork_FIX_WORK_SEARCH {
		answer = s.answerSearch(t)
	} else {
		answer = s.answerProof(t)
	}
	if answer.IsPending() {
		s.awaitingFix = append(s.awaitingFix, t)
	}
	return answer
}

// answerSearch gives every verdict a FixSearch.
func (s *Scheduler) answerSearch(t *task) assess.Answer {
	answer := s.answer(t)
	// The cache forgets a worker's death at the next scan generation, and the search then runs again.
	if answer.Error != "" && t.key != "" {
		return assess.Answer{Verdict: preflight.OutOfBudget("the search did not finish: " + answer.Error)}
	}
	if answer.Verdict == nil || answer.Verdict.GetFixSearch() != nil {
		return answer
	}
	return assess.Answer{Verdict: &pawlv1.Verdict{FixSearch: &pawlv1.FixSearch{
		Status:    pawlv1.FixStatus_FIX_STATUS_NONE,
		Reason:    cmp.Or(answer.Verdict.GetNotCompared(), "the new chart cannot be read"),
		Remaining: answer.Verdict.GetFindings(),
	}}}
}

// answerProof gives every verdict a FixProof.
func (s *Scheduler) answerProof(t *task) assess.Answer {
	answer := s.answerWithSignature(t)
	if answer.Verdict != nil {
		answer.Verdict = preflight.CompleteProof(answer.Verdict)
	}
	return answer
}

// advanceFixes looks at the pending searches and proofs again, and reports whether any has its answer now.
func (s *Scheduler) advanceFixes() bool {
	tasks := s.awaitingFix
	s.awaitingFix = nil
	for _, t := range tasks {
		s.answerOrTrackFix(t)
	}
	return len(s.awaitingFix) < len(tasks)
}
