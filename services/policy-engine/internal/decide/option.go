package decide

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/history"
)

// cause is a kind of objection. Among the objections to one version, the earliest cause is the most basic. Among the
// objections to different versions, the latest cause is the most worth reporting.
type cause int

const (
	noObjection cause = iota
	preRelease
	outOfRange
	// From here on, the version is in the policy's range.
	laterStep
	notForAll
	skipped
	declined
	// From here on, the version blocks or holds the pin.
	undeliverable
	quarantined
	impassable
	onHold
)

// objection is why one version is not taken. The zero value is none.
type objection struct {
	cause  cause
	reason string
	// decline is set if the pin's own pull request for the version has been closed.
	decline *pawlv1.PullRequestRef
}

func (c cause) because(format string, args ...any) objection {
	return objection{cause: c, reason: fmt.Sprintf(format, args...)}
}

func (o objection) isNone() bool { return o.cause == noObjection }

// moreBasic returns the objection with the earlier cause, and a if the causes are equal.
func moreBasic(a, b objection) objection {
	if !b.isNone() && (a.isNone() || b.cause < a.cause) {
		return b
	}
	return a
}

// pinObjection is what one pin has against one version, which may be nothing.
type pinObjection struct {
	pin *fleet.Pin
	// version is one of that pin's own candidates. It is nil if a peer's source lacks the version.
	version   *candidate.Version
	objection objection
	// readsPullRequests is true if the objection depends on which pull requests have been declined.
	readsPullRequests bool
}

// option is a candidate together with the objections to it.
type option struct {
	version *candidate.Version
	// byPin has an entry for the pin that is being decided, followed by an entry for each peer.
	byPin []pinObjection
}

func newOption(in pinInput, version *candidate.Version) option {
	o := option{version: version, byPin: []pinObjection{checkPolicy(in.pin, in.filter(), version)}}
	for _, peer := range in.peers {
		entry := pinObjection{pin: peer}
		if own := in.equivalent(peer, version); own != nil {
			entry = checkPolicy(peer, in.progressOf(peer).filter, own)
		}
		o.byPin = append(o.byPin, entry)
	}
	return o
}

// objection returns the most basic objection that the pin or any peer has.
func (o option) objection() objection {
	first := o.byPin[0].objection
	for _, entry := range o.byPin[1:] {
		if entry.version != nil && entry.objection.isNone() {
			continue
		}
		peer := fmt.Sprintf("%s (%s), which shares this version", entry.pin.Name(), entry.pin.Where())
		if entry.version == nil {
			first = moreBasic(first, notForAll.because("%s is not published for %s", o.version.Text, peer))
		} else {
			first = moreBasic(first, entry.objection.cause.because("for %s, %s", peer, entry.objection.reason))
		}
	}
	return first
}

// applyQuarantines returns the options with an objection to each version that a rollback or a failure has barred.
func applyQuarantines(reader *history.Reader, options []option) []option {
	return lists.Map(options, func(o option) option {
		o.byPin = lists.Map(o.byPin, func(entry pinObjection) pinObjection { return entry.withQuarantine(reader) })
		return o
	})
}

// withQuarantine checks only a version that the policy allows.
func (entry pinObjection) withQuarantine(reader *history.Reader) pinObjection {
	if entry.version == nil || !entry.objection.isNone() {
		return entry
	}
	if why := reader.WhyQuarantined(entry.pin, entry.version); why != "" {
		entry.objection = objection{cause: quarantined, reason: why}
	}
	return entry
}

// objectionTo returns what the policies and the quarantines of a pin and its peers have against one candidate.
func objectionTo(in pinInput, version *candidate.Version) objection {
	return applyQuarantines(in.history, []option{newOption(in, version)})[0].objection()
}

// allows reports whether another pin, taken alone, has nothing against one of its candidates.
func (in pinInput) allows(other *fleet.Pin, version *candidate.Version) bool {
	return checkPolicy(other, in.progressOf(other).filter, version).withQuarantine(in.history).objection.isNone()
}

// equivalent returns another pin's own candidate for the same version, or nil. If that pin's source spells the version
// in several ways, it prefers a spelling that the pin allows.
func (in pinInput) equivalent(other *fleet.Pin, version *candidate.Version) *candidate.Version {
	var first *candidate.Version
	for _, own := range other.Kind.Newer() {
		if !other.Kind.IsSame(own, version) {
			continue
		}
		if in.allows(other, own) {
			return own
		}
		first = cmp.Or(first, own)
	}
	return first
}

// allowedVersions is the versions that a pin may take.
type allowedVersions struct {
	// versions is newest first.
	versions []*candidate.Version
	// excluded is the objection most worth reporting among the newer versions, and excludedVersion is its version.
	excluded        objection
	excludedVersion *candidate.Version
	// decline is that of the newest declined version among the newer versions, or nil.
	decline *pawlv1.PullRequestRef
	stepPlan
}

// allowedOnRoute keeps the versions that have no objection and that belong on the pin's route. It depends on the
// history of every version that the policy allows, since that is where a quarantine would show.
func allowedOnRoute(in pinInput, options []option) (allowedVersions, Dependencies) {
	var list allowedVersions
	var depends Dependencies
	for _, o := range options {
		against := o.objection()
		isInQuestion := against.isNone() || against.cause >= undeliverable
		if isInQuestion && !in.filter().includes(in.pin.RouteOf(o.version)) {
			continue
		}
		if against.isNone() || against.cause == quarantined {
			depends.History = append(depends.History, historyNeededFor(in, o.version)...)
		}
		if list.versions == nil {
			list.decline = cmp.Or(list.decline, against.decline)
		}
		switch {
		case against.isNone() && !list.endsWith(in.pin.Kind, o.version):
			list.versions = append(list.versions, o.version)
		case list.versions == nil && against.cause > list.excluded.cause:
			list.excluded = against
			list.excludedVersion = o.version
		}
	}
	return list, depends
}

// endsWith reports whether the last version of the list is another spelling of a version.
func (a allowedVersions) endsWith(kind candidate.Kind, version *candidate.Version) bool {
	return len(a.versions) > 0 && kind.IsSame(a.versions[len(a.versions)-1], version)
}

// barredVersion returns the version above the list that a quarantine has excluded, or nil.
func (a allowedVersions) barredVersion(pin *fleet.Pin) *pawlv1.BarredVersion {
	if a.excluded.cause != quarantined {
		return nil
	}
	return &pawlv1.BarredVersion{Version: pin.Kind.PinText(a.excludedVersion), Reason: a.excluded.reason}
}

// without returns the list without the versions that a function selects.
func (a allowedVersions) without(isDropped func(*candidate.Version) bool) allowedVersions {
	a.versions = slices.DeleteFunc(slices.Clone(a.versions), isDropped)
	return a
}

func historyNeededFor(in pinInput, version *candidate.Version) history.Queries {
	var queries history.Queries
	for _, m := range in.pin.Members {
		queries = append(queries, history.QueriesFor(m, m.PinnedFor(version))...)
		if in.gates.IsSoaking(m) || in.pin.Step != nil {
			queries = append(queries, history.QueriesFor(m, m.Pinned())...)
		}
	}
	return queries
}
