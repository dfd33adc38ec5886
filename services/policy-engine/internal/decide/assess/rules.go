package assess

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/secretkey"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// Mode is a value of the preflight setting. A later mode is stricter.
type Mode int

// The modes.
const (
	Off Mode = iota
	Warn
	On
	Strict
)

var modes = map[string]Mode{"off": Off, "warn": Warn, "": On, "on": On, "strict": Strict}

// ModeOf returns the strictest mode that any of some members has for a size of update.
func ModeOf(size policy.Size, members ...*fleet.Member) Mode {
	strictest := Off
	for _, m := range members {
		strictest = max(strictest, modes[m.Setting(size, policy.KeyPreflight).Text])
	}
	return strictest
}

// Rules say what an answer means for one member's move to one version.
type Rules struct {
	Member *fleet.Member
	// Release is nil for the image of a workload.
	Release *pawlv1.Release
	// Version is written as the member would get it.
	Version string
	Size    policy.Size
	Mode    Mode
	// IsRollback makes accept count for nothing. An accept that once let a version in says nothing about going back.
	IsRollback bool
}

// Apply turns an answer into a result.
func (r Rules) Apply(answer Answer) Result {
	if answer.Error != "" && r.Mode == Warn {
		answer = NotCompared(answer.Error)
	}
	if answer.Verdict == nil {
		return Result{IsPending: answer.IsPending(), Error: answer.Error}
	}
	accept := r.Member.Setting(r.Size, policy.KeyAccept)
	isAccepted := !r.IsRollback && candidate.IsSameVersion(accept.Text, r.Version)
	notCompared := answer.Verdict.GetNotCompared()
	if notCompared != "" && !isAccepted && !r.IsRollback && r.Mode != Warn {
		notCompared += "; " + r.adviseOnNotCompared()
	}
	result := Result{
		Findings:     attribute(answer.Verdict.GetFindings(), r.Member, r.Release, r.Version),
		Unverified:   r.unverified(answer.Verdict, notCompared),
		WatchedNames: answer.Verdict.GetWatchedNames(),

		HasSupersededValues: len(answer.Verdict.GetSupersededValues()) > 0,
	}
	result.Status, result.Objection = r.status(result, notCompared)
	switch {
	case result.Objection == "":
		return result
	case isAccepted:
		return override(result, fmt.Sprintf("it is accepted (%s)", accept.Origin))
	case r.Mode == Warn:
		return override(result, "preflight only warns")
	}
	return result
}

func (r Rules) unverified(verdict *pawlv1.Verdict, notCompared string) []string {
	var reasons []string
	if notCompared != "" {
		reasons = append(reasons, "not compared: "+notCompared)
	}
	reasons = append(reasons, verdict.GetUnverified()...)
	reasons = append(reasons, lists.Map(r.Release.GetUnknown(), problem.String)...)
	if stale := r.Member.StaleReason(); stale != "" && r.Release.GetHasLiveValues() {
		reasons = append(reasons, "its values may have changed, as "+stale)
	}
	return reasons
}

func (r Rules) status(result Result, notCompared string) (_ pawlv1.Preflight, objection string) {
	cluster := r.Member.Cluster
	switch blocking := slices.IndexFunc(result.Findings, (*pawlv1.Finding).GetBlocking); {
	case blocking >= 0:
		objection = fmt.Sprintf("%s fails preflight in %s: %s", r.Version, cluster, describe(result.Findings[blocking]))
		return pawlv1.Preflight_PREFLIGHT_FAILED, objection
	case len(result.Unverified) == 0:
		return pawlv1.Preflight_PREFLIGHT_PASSED, ""
	case notCompared != "":
		objection = fmt.Sprintf("%s is unverified in %s, as it was not compared with the running version: %s",
			r.Version, cluster, notCompared)
	case r.Mode == Strict:
		objection = fmt.Sprintf("%s is unverified in %s, and preflight is strict: %s",
			r.Version, cluster, result.Unverified[0])
	}
	return pawlv1.Preflight_PREFLIGHT_UNVERIFIED, objection
}

// override lets a version through despite a result's objection.
func override(result Result, why string) Result {
	result.Overridden = result.Objection + "; " + why
	result.Objection = ""
	for _, finding := range result.Findings {
		finding.Blocking = false
	}
	return result
}

// adviseOnNotCompared names the ways to move a release whose versions could not be compared.
func (r Rules) adviseOnNotCompared() string {
	advice := "to go on without a comparison, set pawl.dev/preflight: warn"
	if image := r.Member.Image; image != nil {
		advice = fmt.Sprintf("to take it without a comparison, set pawl.dev/accept.%s: %s",
			candidate.ShortName(image), r.Version)
	} else if _, err := policy.ParseVersion(r.Version); err == nil {
		advice = "to take it without a comparison, set pawl.dev/accept: " + r.Version
	}
	if r.Member.HasUnknownValues {
		return "supply the unknown inputs with assume in pawl.yaml, or, " + advice
	}
	return advice
}

func describe(finding *pawlv1.Finding) string {
	where := problem.Where(finding.GetLocation())
	if finding.GetReferrer() != "" {
		return fmt.Sprintf("%s (%s): %s", finding.GetCheck(), where, finding.GetMessage())
	}
	if finding.GetPath() == "" {
		return finding.GetCheck() + ": " + finding.GetMessage()
	}
	return fmt.Sprintf("%s at %s (%s): %s", finding.GetCheck(), finding.GetPath(), where, finding.GetMessage())
}

// attribute returns copies of some findings that name their release and version, and where their value is set.
func attribute(findings []*pawlv1.Finding, m *fleet.Member, release *pawlv1.Release, version string) []*pawlv1.Finding {
	origins := sync.OnceValue(func() []*pawlv1.ValueOrigin { return DetailOf(release).GetOrigins() })
	return lists.Map(findings, func(found *pawlv1.Finding) *pawlv1.Finding {
		finding := proto.CloneOf(found)
		finding.Version = version
		finding.Cluster = m.Cluster
		finding.Release = m.QualifiedName()
		finding.Location = cmp.Or(found.GetLocation(), m.PinLocation, m.Location)
		if len(found.GetKeys()) == 0 {
			return finding
		}
		if origin := nearestOrigin(origins(), found.GetKeys()); origin != nil {
			finding.Location = origin.GetLocation()
			if isLostValue(found) {
				// The key is at fault, and not a variable that gives the key its value.
				finding.Location = keyLocation(origin)
			}
		}
		return finding
	})
}

// LocateValue returns where a release's key, or else the nearest key, is written. It returns nil if there is none.
func LocateValue(release *pawlv1.Release, keys []string) *pawlv1.Location {
	return keyLocation(nearestOrigin(DetailOf(release).GetOrigins(), keys))
}

func keyLocation(origin *pawlv1.ValueOrigin) *pawlv1.Location {
	return cmp.Or(origin.GetKeyLocation(), origin.GetLocation())
}

// nearestOrigin returns the origin of a value. For a value that is not set, it returns that of the nearest value that
// is set, or nil.
func nearestOrigin(origins []*pawlv1.ValueOrigin, keys []string) *pawlv1.ValueOrigin {
	for length := len(keys); length > 0; length-- {
		for _, origin := range origins {
			path := origin.GetPath()
			if len(path) >= length && slices.EqualFunc(path[:length], keys[:length], secretkey.Same) {
				return origin
			}
		}
	}
	return nil
}
