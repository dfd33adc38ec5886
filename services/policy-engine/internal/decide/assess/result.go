package assess

import (
	"cmp"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/history"
)

// MaxFindings bounds the findings that a decision keeps of one version.
const MaxFindings = 200

// Result is what preflight comes to for one version, over some releases.
type Result struct {
	Status     pawlv1.Preflight
	Findings   []*pawlv1.Finding
	Unverified []string
	// WatchedNames are the names that a file must not come to mention, as in pawlv1.Verdict.
	WatchedNames []string
	// HasSupersededValues is true if a release has old keys beside the new keys that take their place.
	HasSupersededValues bool
	// Objection says why the version must not be taken, and Overridden why it is taken despite an objection.
	Objection, Overridden string
	// IsPending is true if an answer is still to come, and Error is a transient error.
	IsPending bool
	Error     string
	// Digests and History are what the result depends on besides the answers to checks.
	Digests []*pawlv1.DigestRequest
	History history.Queries
}

// statusesByStrength starts with the status that promises most.
var statusesByStrength = []pawlv1.Preflight{
	pawlv1.Preflight_PREFLIGHT_UNSPECIFIED,
	pawlv1.Preflight_PREFLIGHT_PASSED,
	pawlv1.Preflight_PREFLIGHT_SKIPPED,
	pawlv1.Preflight_PREFLIGHT_UNVERIFIED,
	pawlv1.Preflight_PREFLIGHT_FAILED,
}

// Weaker returns the status that promises less.
func Weaker(a, b pawlv1.Preflight) pawlv1.Preflight {
	if slices.Index(statusesByStrength, b) > slices.Index(statusesByStrength, a) {
		return b
	}
	return a
}

// Join returns the result of several results together. It has the first objection and the first error.
func Join(results ...Result) Result {
	var all Result
	for _, result := range results {
		all.Status = Weaker(all.Status, result.Status)
		all.Findings = append(all.Findings, result.Findings...)
		all.Unverified = append(all.Unverified, result.Unverified...)
		all.WatchedNames = append(all.WatchedNames, result.WatchedNames...)
		all.HasSupersededValues = all.HasSupersededValues || result.HasSupersededValues
		all.Objection = cmp.Or(all.Objection, result.Objection)
		all.Overridden = cmp.Or(all.Overridden, result.Overridden)
		all.IsPending = all.IsPending || result.IsPending
		all.Error = cmp.Or(all.Error, result.Error)
		all.Digests = append(all.Digests, result.Digests...)
		all.History = append(all.History, result.History...)
	}
	return all
}

// isClear reports whether the result is complete and has nothing against the version.
func (r Result) isClear() bool { return r.Objection == "" && r.Error == "" && !r.IsPending }

// FirstFindings returns at most MaxFindings findings.
func (r Result) FirstFindings() []*pawlv1.Finding {
	return r.Findings[:min(len(r.Findings), MaxFindings)]
}

// Remarks qualify the preflight of a version that is taken.
func (r Result) Remarks() []string {
	switch {
	case r.Overridden != "":
		return []string{r.Overridden}
	case len(r.Unverified) > 0:
		return []string{"unverified: " + text.List(lists.Set(r.Unverified), 1)}
	}
	return nil
}
