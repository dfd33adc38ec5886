package decide

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/secretkey"
	"github.com/pawl-dev/pawl/services/internal/source"
)

// Check asks how one release fares in an upgrade.
type Check struct {
	// Before and After are the same, unless it is git that has changed. Before is nil for a release that is new.
	Before, After *pawlv1.Release
	Cluster       *pawlv1.Cluster
	// From is nil if there is no current chart to be had.
	From, To *pawlv1.ArchiveRequest
	WithDiff bool
	// IsDeferred is true if the update is not due, so it does not matter yet whether the source still serves it.
	IsDeferred bool
	// IsLookUp is true if it asks only whether the source serves the chart in To. Nothing is rendered.
	IsLookUp bool
	// Moves has the new text of each pin that changes its values, by the pin's token.
	Moves map[string]string
	// Images must be in the candidate's render.
	Images []*pawlv1.IntendedImage
}

// Answer has a verdict, an error that may pass, or as yet neither.
type Answer struct {
	Verdict *pawlv1.Verdict
	Error   string
	// IsCurrentMissing is true if the source says that it lacks the current chart, and Pawl has kept no copy.
	IsCurrentMissing bool
}

// IsPending reports whether the answer is still to come.
func (a Answer) IsPending() bool { return a == Answer{} }

// Preflights answers at once with what it knows.
type Preflights interface{ Ask(check Check) Answer }

// DetailOf decodes a release's detail.
func DetailOf(release *pawlv1.Release) *pawlv1.ReleaseDetail {
	detail := &pawlv1.ReleaseDetail{}
	_ = proto.Unmarshal(release.GetDetail(), detail) // the scanner has encoded it
	return detail
}

// mode is a value of the preflight setting. Later ones are stricter.
type mode int

const (
	off mode = iota
	warn
	on
	strict
)

func (t terms) mode() mode {
	return map[string]mode{"off": off, "warn": warn, "": on, "on": on, "strict": strict}[t.Settings[policy.KeyPreflight].Text]
}

func (t terms) accepted() string { return t.Settings[policy.KeyAccept].Text }

// flight is what preflight comes to for one version, over some releases.
type flight struct {
	result     pawlv1.Preflight
	findings   []*pawlv1.Finding
	unverified []string
	// objection is why the version must not be taken, and overridden why it is taken all the same.
	objection, overridden string
	isPending             bool
	err                   string
}

var weakness = []pawlv1.Preflight{
	pawlv1.Preflight_PREFLIGHT_UNSPECIFIED, pawlv1.Preflight_PREFLIGHT_PASSED, pawlv1.Preflight_PREFLIGHT_SKIPPED,
	pawlv1.Preflight_PREFLIGHT_UNVERIFIED, pawlv1.Preflight_PREFLIGHT_FAILED,
}

func (f *flight) join(other flight) {
	if slices.Index(weakness, other.result) > slices.Index(weakness, f.result) {
		f.result = other.result
	}
	f.findings = append(f.findings, other.findings...)
	f.unverified = append(f.unverified, other.unverified...)
	f.objection, f.overridden = cmp.Or(f.objection, other.objection), cmp.Or(f.overridden, other.overridden)
	f.isPending, f.err = f.isPending || other.isPending, cmp.Or(f.err, other.err)
}

// assess applies a release's mode and accept to an answer.
func (m *member) assess(answer Answer, version string, size policy.Size, mode mode) flight {
	isAccepted := isSameVersion(m.terms[size].accepted(), version)
	if answer.Error != "" && mode == warn {
		answer = Answer{Verdict: &pawlv1.Verdict{NotCompared: answer.Error}}
	}
	if answer.Verdict == nil {
		return flight{isPending: answer.IsPending(), err: answer.Error}
	}
	f := flight{result: pawlv1.Preflight_PREFLIGHT_PASSED, findings: m.place(answer.Verdict.GetFindings(), version)}
	f.unverified = append(slices.Clone(answer.Verdict.GetUnverified()), lists.Map(m.GetUnknown(), problem.String)...)
	if m.GetHasLiveValues() && m.doubt() != "" {
		f.unverified = append(f.unverified, "its values may have changed, as "+m.doubt())
	}
	notCompared := answer.Verdict.GetNotCompared()
	if notCompared != "" && !isAccepted && mode != warn {
		notCompared += "; " + m.adviseOnNotCompared(version)
	}
	if notCompared != "" {
		f.unverified = slices.Insert(f.unverified, 0, "not compared: "+notCompared)
	}
	switch i := slices.IndexFunc(f.findings, (*pawlv1.Finding).GetBlocking); {
	case i >= 0:
		f.result, f.objection = pawlv1.Preflight_PREFLIGHT_FAILED, fmt.Sprintf("%s fails preflight in %s: %s", version, m.GetCluster(), describe(f.findings[i]))
	case notCompared != "":
		f.result = pawlv1.Preflight_PREFLIGHT_UNVERIFIED
		f.objection = fmt.Sprintf("%s is unverified in %s, as it was not compared with the running version: %s",
			version, m.GetCluster(), notCompared)
	case len(f.unverified) > 0:
		f.result = pawlv1.Preflight_PREFLIGHT_UNVERIFIED
		if mode == strict {
			f.objection = fmt.Sprintf("%s is unverified in %s, and preflight is strict: %s", version, m.GetCluster(), f.unverified[0])
		}
	}
	if f.objection != "" && (isAccepted || mode == warn) {
		f.overridden = f.objection + "; preflight only warns"
		if isAccepted {
			f.overridden = fmt.Sprintf("%s; it is accepted (%s)", f.objection, m.terms[size].Settings[policy.KeyAccept].Origin)
		}
		f.objection = ""
		for _, finding := range f.findings {
			finding.Blocking = false
		}
	}
	return f
}

// adviseOnNotCompared names the ways to move a release whose versions could not be compared.
func (m *member) adviseOnNotCompared(version string) string {
	advice := "to go on without a comparison, set pawl.dev/preflight: warn"
	if m.image != nil {
		advice = fmt.Sprintf("to take it without a comparison, set pawl.dev/accept.%s: %s", m.shortName(), version)
	} else if _, err := policy.ParseVersion(version); err == nil {
		advice = "to take it without a comparison, set pawl.dev/accept: " + version
	}
	if len(m.GetUnknown()) > 0 {
		return "supply the unknown inputs with assume in pawl.yaml, or, " + advice
	}
	return advice
}

func describe(finding *pawlv1.Finding) string {
	if finding.GetPath() == "" {
		return finding.GetCheck() + ": " + finding.GetMessage()
	}
	return fmt.Sprintf("%s at %s (%s): %s", finding.GetCheck(), finding.GetPath(), problem.Where(finding.GetLocation()), finding.GetMessage())
}

// place says of each finding whose it is, and where its value is set.
func (m *member) place(findings []*pawlv1.Finding, version string) []*pawlv1.Finding {
	origins := sync.OnceValue(func() []*pawlv1.ValueOrigin { return DetailOf(m.Release).GetOrigins() })
	return lists.Map(findings, func(found *pawlv1.Finding) *pawlv1.Finding {
		placed := proto.CloneOf(found)
		placed.Version = version
		placed.Cluster = m.GetCluster()
		placed.Release = m.GetNamespace() + "/" + m.GetName()
		placed.Location = cmp.Or(m.pinAt(), m.GetLocation())
		// A value that is not set goes by the nearest that is.
		for keys := found.GetKeys(); len(keys) > 0; keys = keys[:len(keys)-1] {
			if i := slices.IndexFunc(origins(), func(o *pawlv1.ValueOrigin) bool {
				return len(o.GetPath()) >= len(keys) && slices.EqualFunc(o.GetPath()[:len(keys)], keys, secretkey.Same)
			}); i >= 0 {
				placed.Location = origins()[i].GetLocation()
				break
			}
		}
		return placed
	})
}

// archiveOf returns the want for a version as the release spells it, or nil if the source does not list that.
func (m *member) archiveOf(version, digest string) *pawlv1.ArchiveRequest {
	var listed *pawlv1.Version
	if known := m.shelf.byText[strings.ReplaceAll(version, "_", "+")]; known != nil {
		listed = known.Version
	} else {
		listed = source.FluxChoice(m.GetSource(), m.shelf.catalog, m.GetField(), version)
	}
	if m.shelf.isTags && (listed != nil || digest != "") {
		// A digest that the catalog happens to have must not make it another want.
		listed = &pawlv1.Version{Version: cmp.Or(listed.GetVersion(), version), Digest: digest}
	}
	if listed == nil {
		return nil
	}
	return source.Published(m.GetSource(), m.GetChart(), listed)
}
