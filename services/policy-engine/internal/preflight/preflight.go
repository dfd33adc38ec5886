package preflight

import (
	"cmp"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/kubeversion"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// maxReleaseNotes bounds the length of the release notes in a verdict.
const maxReleaseNotes = 16_000

// Stage says what a render is for. The sandbox uses it to tell which chart has passed a limit.
type Stage int

// The stages of a preflight.
const (
	StageCurrent Stage = iota + 1
	StageCandidate
	// StageProbe is a render with some values changed, to learn what those values do.
	StageProbe
	// StageNoteProbe is a probe that can lead only to a note, so the verdict holds without it.
	StageNoteProbe
)

// Input is one case with its two charts.
type Input struct {
	Case *pawlv1.PreflightCase
	// CurrentChart is nil for a new release, and if WhyNoCurrentChart is set.
	CurrentChart   *helm.Chart
	CandidateChart *helm.Chart
	// CurrentSize and CandidateSize are the sizes of the charts' archives, in bytes.
	CurrentSize, CandidateSize int
	// WhyNoCurrentChart completes a sentence that starts with "the current version".
	WhyNoCurrentChart string
	// WhyNoProbes, if it is set, forbids probes and gives the reason.
	WhyNoProbes string
	// SkipsNoteProbes forbids the probes of StageNoteProbe.
	SkipsNoteProbes bool
	// BeforeRender is called before each render.
	BeforeRender func(Stage)
	// Cache may be shared by cases that run one after another. It may be nil.
	Cache *Cache

	// cpu is set by RunWithinBudget. Without it, only their number limits the probes.
	cpu *cpuAccount
}

// Engine returns the Helm that both charts of a case must be loaded with.
func Engine(c *pawlv1.PreflightCase) helm.Engine {
	return helm.EngineFor(c.GetCluster().GetFluxVersion(), cmp.Or(c.GetCandidate(), c.GetCurrent()))
}

// run is the state of one preflight.
type run struct {
	input   Input
	verdict *pawlv1.Verdict
	parser  *manifest.Parser
	// deployer has the rules of the tool that deploys the release.
	deployer deployer

	// current is nil if there is no chart to compare the candidate with.
	current   *side
	candidate *side

	kubeVersion kubeversion.Version
	// apis are the APIs that templates find in .Capabilities.
	apis []string
	// installed has the objects that an install of the current version makes, so that lookup can find its Secrets.
	// It is nil unless a render has failed without them.
	installed map[manifest.ID]*manifest.Object
	// failedLookups has the objects that templates have most recently looked up and not found, the latest last.
	failedLookups []objectName

	// assumed stands in for the unknown inputs.
	assumed assumptions
	// requiredPlaceholders are the placeholders without which the current version cannot render.
	requiredPlaceholders []path
	// alternatives are other assumptions, under which the current version renders further objects.
	alternatives []assumptions

	// superseded is nil until supersededValues is called.
	superseded *supersededValues

	probesLeft int
	// refusedProbes counts the probes that were not made because the budget was spent.
	refusedProbes int
}

// Run renders both versions of a release, runs the checks, and returns the verdict.
func Run(input Input) *pawlv1.Verdict {
	input.Case = withRestoredKeys(input.Case, input.CurrentChart, input.CandidateChart)
	r := startRun(input)
	switch {
	case input.Case.GetSurvey() != nil:
		return r.survey(input.Case.GetSurvey())
	case input.Case.GetRemoval():
		return r.describeRemoval()
	case input.Case.GetKindsAnswer() != nil:
		return r.runSecondStage()
	case input.Case.GetFixWork() == pawlv1.FixWork_FIX_WORK_SEARCH:
		return r.searchForFix()
	}
	r.runChecks()
	if input.Case.GetFixWork() == pawlv1.FixWork_FIX_WORK_PROOF {
		r.verdict.FixProof = r.proveFix()
	}
	if input.Case.GetWithDiff() && r.candidate.err == nil {
		r.attachDiffs()
		r.attachReleaseNotes()
	}
	return r.verdict
}

// startRun returns a run that has rendered both sides, with placeholders if they need any.
func startRun(input Input) *run {
	r := newRun(input)
	r.assumeTargets()
	r.renderBothSides()
	r.fillUnknownInputs()
	return r
}

func newRun(input Input) *run {
	candidateInput := cmp.Or(input.Case.GetCandidate(), input.Case.GetCurrent())
	cluster := input.Case.GetCluster()
	// The scanner has checked that the version parses.
	kubeVersion, _ := kubeversion.ParseVersion(cmp.Or(cluster.GetKubeVersion(), kubeversion.DefaultVersion))
	input.Cache = cmp.Or(input.Cache, &Cache{})
	r := &run{
		input:   input,
		verdict: &pawlv1.Verdict{},
		parser: &manifest.Parser{
			Namespace:      candidateInput.GetNamespace(),
			KeepsTestHooks: candidateInput.GetTests(),
			Cache:          &input.Cache.parsed,
		},
		candidate:   newSide(input.CandidateChart, candidateInput, StageCandidate),
		deployer:    deployerOf(candidateInput),
		kubeVersion: kubeVersion,
		apis:        append(kubeVersion.APIs(), cluster.GetApiVersions()...),
	}
	if input.CurrentChart != nil {
		r.current = newSide(input.CurrentChart, input.Case.GetCurrent(), StageCurrent)
	} else if input.WhyNoCurrentChart != "" {
		r.markNotCompared("the current version " + input.WhyNoCurrentChart)
	}
	r.deployer.prepare(r)
	r.resetProbes(normalProbeShare)
	return r
}

// sides returns the current version, if there is one, and then the candidate.
func (r *run) sides() []*side {
	if r.current == nil {
		return []*side{r.candidate}
	}
	return []*side{r.current, r.candidate}
}

// currentObjects returns the objects that are deployed, or nil if they are not known.
func (r *run) currentObjects() manifest.Set {
	if r.current == nil || r.current.err != nil {
		return nil
	}
	return r.current.objects
}

// currentFails reports whether there is a current version and its render has failed.
func (r *run) currentFails() bool {
	return r.current != nil && r.current.err != nil
}

func (r *run) isNewRelease() bool {
	return r.input.Case.GetCurrent() == nil
}

// isSameChart reports whether both sides use one chart, so that only the release's own settings change.
func (r *run) isSameChart() bool {
	return r.input.CurrentChart == r.input.CandidateChart
}

func (r *run) cluster() *pawlv1.Cluster {
	return r.input.Case.GetCluster()
}

func (r *run) attachDiffs() {
	if r.currentObjects() != nil || r.isNewRelease() {
		r.verdict.Diffs = manifest.Diff(r.currentObjects(), r.candidate.objects)
	}
}

func (r *run) attachReleaseNotes() {
	if r.isSameChart() {
		return
	}
	notes, link := r.input.CandidateChart.Subject().ReleaseNotes(r.input.CurrentChart.Subject())
	r.verdict.Notes = &pawlv1.ReleaseNotes{
		Text: text.Cut(strings.ToValidUTF8(notes, ""), maxReleaseNotes),
		Link: text.Cut(text.Line(link), maxMessageLength),
	}
}
