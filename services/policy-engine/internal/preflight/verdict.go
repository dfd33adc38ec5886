package preflight

import (
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/secretkey"
)

const (
	// maxFindings bounds the findings of each kind, the unverified reasons, and the images to look up.
	maxFindings      = 20
	maxMessageLength = 500
	// maxNamesInNote is how many names a note lists before it counts the rest.
	maxNamesInNote = 8
)

// Failure returns the verdict on a candidate that could not be examined beyond one blocking finding.
func Failure(check Check, message string) *pawlv1.Verdict {
	finding := &pawlv1.Finding{Check: string(check), Blocking: true, Message: sanitize(message)}
	return &pawlv1.Verdict{Findings: []*pawlv1.Finding{finding}}
}

// block records a finding that stops the upgrade. at is the value that causes the finding, or nil if none is known.
func (r *run) block(check Check, at path, message string) {
	r.addFinding(&pawlv1.Finding{
		Check:    string(check),
		Blocking: true,
		Message:  sanitize(message),
		Path:     secretkey.FromRender(at.format(r.candidate.values)),
		Keys:     lists.Map(at, secretkey.FromRender),
	})
}

// note records a finding that only informs.
func (r *run) note(check Check, message string) {
	r.addFinding(&pawlv1.Finding{Check: string(check), Message: sanitize(message)})
}

// addFinding drops a duplicate, and a finding of a kind of which the verdict has maxFindings already.
func (r *run) addFinding(finding *pawlv1.Finding) {
	count := 0
	for _, other := range r.verdict.GetFindings() {
		if other.GetCheck() != finding.GetCheck() {
			continue
		}
		count++
		isDuplicate := other.GetPath() == finding.GetPath() && other.GetMessage() == finding.GetMessage()
		if isDuplicate || count == maxFindings {
			return
		}
	}
	r.verdict.Findings = append(r.verdict.Findings, finding)
}

// markUnverified records something that could not be checked, in a comparison that was made all the same.
func (r *run) markUnverified(reason string) {
	reason = sanitize(reason)
	reasons := r.verdict.GetUnverified()
	if !slices.Contains(reasons, reason) && len(reasons) < maxFindings {
		r.verdict.Unverified = append(r.verdict.Unverified, reason)
	}
}

// markNotCompared records the first reason why the two versions could not be compared. Unlike markUnverified, it stops
// an update. A new release has nothing to be compared with, so for a new release the reason only counts as unverified.
func (r *run) markNotCompared(reason string) {
	if r.isNewRelease() {
		r.markUnverified(reason)
		return
	}
	if r.verdict.GetNotCompared() == "" {
		r.verdict.NotCompared = sanitize(reason)
	}
}

// sanitize makes a message fit to show: one short line, with masked keys in their short form.
func sanitize(message string) string {
	message = secretkey.FromRender(message)
	return text.Cut(text.Line(message), maxMessageLength)
}
