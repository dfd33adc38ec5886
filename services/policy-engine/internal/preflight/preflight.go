// Package preflight renders a release before and after an upgrade, and compares. It runs other
// people's templates with no limit of its own, so only package sandbox should call it.
package preflight

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/kubeversion"
	"github.com/pawl-dev/pawl/services/internal/secretkey"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// Check names a kind of finding.
type Check string

// The checks that block.
const (
	Render       Check = "render"
	Schema       Check = "schema"
	KubeVersion  Check = "kube-version"
	RemovedAPI   Check = "removed-api"
	MissingChart Check = "missing-chart"
	Digest       Check = "digest"
	LostValue    Check = "lost-value"
	Image        Check = "image"
	Immutable    Check = "immutable"
	DataLoss     Check = "data-loss"
)

// The notes.
const (
	Added        Check = "resource-added"
	Removed      Check = "resource-removed"
	ImageChanged Check = "image-changed"
	WiderRBAC    Check = "rbac"
	Deprecated   Check = "deprecated"
	RemoteSchema Check = "remote-schema"
)

const (
	// maxFindings is for each check.
	maxFindings = 20
	maxMessage  = 500
	maxNotes    = 16_000
	// fluxChartLimit is source-controller's default.
	fluxChartLimit = 10 << 20
)

// Stage is what a render is for.
type Stage int

// The stages.
const (
	Current Stage = iota + 1
	Candidate
	// Probe is a render with something changed, to learn what that does.
	Probe
)

// Input is one case.
type Input struct {
	*pawlv1.PreflightCase
	// CurrentChart is nil for a release that is new, and if Unavailable says why.
	CurrentChart, CandidateChart *helm.Chart
	Unavailable                  string
	// CurrentSize and CandidateSize are those of their archives.
	CurrentSize, CandidateSize int
	// NoProbes is why none are to be made, if so.
	NoProbes string
	// Starting is called before each render.
	Starting func(Stage)
	// Memory may serve one case after another.
	Memory *manifest.Memory
}

type run struct {
	Input
	verdict *pawlv1.Verdict
	version kubeversion.Version
	parser  *manifest.Parser
	// apis are those that templates are told the cluster has.
	apis []string
	// installed finds the Secrets that an install has made. It may be nil.
	installed func(kind, namespace, name string) helm.Values
	// assumed stands for the unknown inputs. notFound has the latest objects that templates have looked up in vain.
	assumed  assumptions
	notFound []objectName
	// needed has the placeholders without which the current version cannot render, and alternatives the other
	// assumptions under which it renders further objects.
	needed       []path
	alternatives []assumptions
	// probes is how many are left.
	probes int
	// old is nil if there is nothing to compare with.
	old, new *side
}

// Run returns the verdict on a case.
func Run(input Input) *pawlv1.Verdict {
	input = input.withRestoredKeys()
	setup := cmp.Or(input.GetCandidate(), input.GetCurrent())
	r := &run{Input: input, verdict: &pawlv1.Verdict{}, parser: &manifest.Parser{Namespace: setup.GetNamespace(), Tests: setup.GetTests(), Memory: cmp.Or(input.Memory, &manifest.Memory{})}}
	r.version, _ = kubeversion.ParseVersion(cmp.Or(input.GetCluster().GetKubeVersion(), kubeversion.DefaultVersion)) // the scanner has checked it
	r.apis = append(r.version.APIs(), input.GetCluster().GetApiVersions()...)
	r.new = newSide(input.CandidateChart, setup, Candidate)
	if input.CurrentChart != nil {
		r.old = newSide(input.CurrentChart, input.GetCurrent(), Current)
	} else if input.Unavailable != "" {
		r.notCompared("the current version " + input.Unavailable)
	}
	if input.NoProbes == "" {
		r.probes = probeBudget(input.CandidateChart)
	}
	if input.CandidateSize > fluxChartLimit && input.CurrentSize <= fluxChartLimit {
		r.block(Render, nil, "the chart's archive has grown past 10 MiB, which Flux refuses by default; "+
			"if source-controller's --helm-chart-max-size is raised, take this version with pawl.dev/accept")
	}
	r.assumeTargets()
	r.renderBoth()
	r.fillUnknownInputs()
	r.doubtAssumptions()
	r.doubtMaskedKeys()
	r.checkKubeVersion()
	r.checkSchema()
	r.checkRender()
	if r.new.err != nil {
		return r.verdict
	}
	r.checkAPIs()
	r.checkImages()
	r.checkIntended()
	if r.new.chart.IsDeprecated() {
		r.note(Deprecated, "the chart is deprecated")
	}
	if r.before() != nil {
		r.checkUpgrade()
		r.checkRenamedValues()
		r.checkLostValues()
		r.noteResources()
		r.noteRBAC()
		r.checkTargetsWithDefaults()
		r.checkAlternatives()
	}
	if input.GetWithDiff() && (r.before() != nil || input.GetCurrent() == nil) {
		r.verdict.Diffs = manifest.Diff(r.before(), r.new.final)
	}
	if input.GetWithDiff() && input.CandidateChart != input.CurrentChart {
		notes, link := input.CandidateChart.Notes(input.CurrentChart)
		r.verdict.Notes = &pawlv1.ReleaseNotes{Text: text.Cut(strings.ToValidUTF8(notes, ""), maxNotes), Link: text.Cut(text.Line(link), maxMessage)}
	}
	return r.verdict
}

// probeBudget gives a large chart fewer, so that any takes about as long.
func probeBudget(chart *helm.Chart) int { return min(max((200<<20)/(chart.TemplateSize()+1), 60), 600) }

// before returns what is deployed now, or nil if that is not known.
func (r *run) before() manifest.Set {
	if r.old == nil || r.old.err != nil {
		return nil
	}
	return r.old.final
}

func (r *run) block(check Check, at path, message string) { r.add(check, true, at, message) }
func (r *run) note(check Check, message string)           { r.add(check, false, nil, message) }

func (r *run) add(check Check, isBlocking bool, at path, message string) {
	found := &pawlv1.Finding{
		Check: string(check), Blocking: isBlocking, Message: clean(message),
		Path: secretkey.FromRender(at.spell(r.new.values)), Keys: lists.Map(at, secretkey.FromRender),
	}
	count := 0
	for _, other := range r.verdict.GetFindings() {
		if other.GetCheck() != found.GetCheck() {
			continue
		}
		count++
		if count == maxFindings || other.GetPath() == found.GetPath() && other.GetMessage() == found.GetMessage() {
			return
		}
	}
	r.verdict.Findings = append(r.verdict.Findings, found)
}

// notCompared records the first reason why the two versions could not be compared. Unlike a doubt, it stops an update.
// A release that is new has nothing to be compared with, so for it the reason is only a doubt.
func (r *run) notCompared(reason string) {
	if r.GetCurrent() == nil {
		r.doubt(reason)
		return
	}
	r.verdict.NotCompared = cmp.Or(r.verdict.GetNotCompared(), clean(reason))
}

// doubt records what could not be checked, in a comparison that was made all the same.
func (r *run) doubt(reason string) {
	reason = clean(reason)
	if !slices.Contains(r.verdict.GetUnverified(), reason) && len(r.verdict.GetUnverified()) < maxFindings {
		r.verdict.Unverified = append(r.verdict.Unverified, reason)
	}
}

func clean(message string) string {
	return text.Cut(text.Line(secretkey.FromRender(helm.Plain(message))), maxMessage)
}

// Failure is the verdict on a candidate that got no further than one finding.
func Failure(check Check, message string) *pawlv1.Verdict {
	return &pawlv1.Verdict{Findings: []*pawlv1.Finding{{Check: string(check), Blocking: true, Message: clean(message)}}}
}

func (r *run) describeCluster() string {
	if r.GetCluster().GetKubeVersion() == "" {
		return fmt.Sprintf("the cluster is taken to be at %s, as pawl.yaml gives no kubeVersion", kubeversion.DefaultVersion)
	}
	return "the cluster is at " + r.GetCluster().GetKubeVersion()
}
