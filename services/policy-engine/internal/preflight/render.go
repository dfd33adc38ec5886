package preflight

import (
	"regexp"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/kubeversion"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// The values of .Release.Revision. Both sides are rendered as the same upgrade, so that only the charts differ.
const (
	installRevision     = 1
	upgradeRevision     = 2
	nextUpgradeRevision = 3
)

var (
	// apiTestPattern captures the API that a template tests for.
	apiTestPattern    = regexp.MustCompile(`APIVersions\.Has\s+"([^"]+)"`)
	lookupCallPattern = regexp.MustCompile(`\b(lookup) `)
)

// renderBothSides makes the first render of each side. The current version is taken to be running, so if it does not
// render, the cluster must have an API or a Secret that the templates were not given.
func (r *run) renderBothSides() {
	r.renderSide(r.current)
	if r.currentFails() {
		r.apis = append(r.apis, customAPIsTestedBy(r.current.chart)...)
		r.renderSide(r.current)
	}
	r.learnAPIsFromCurrent()
	r.renderSide(r.candidate)

	if r.current == nil {
		return
	}
	hasFailure := r.current.err != nil || r.candidate.err != nil
	if hasFailure && r.assumeInstalledSecrets() {
		r.renderSide(r.current)
		r.renderSide(r.candidate)
	}
}

// renderSide renders a side with its values, and stores the result in the side. It does nothing for a nil side.
func (r *run) renderSide(s *side) {
	if s == nil {
		return
	}
	revision := upgradeRevision
	if r.isNewRelease() {
		revision = installRevision
	}
	s.chartOutput = nil
	s.outputWithTests, s.err = r.renderWithTests(s, s.values, revision, s.stage)
	if s.err != nil {
		return
	}
	s.chartOutput = r.parser.WithoutUnusedTests(s.outputWithTests)
	s.objects, s.err = r.postRenderSide(s)
	if s.err != nil {
		return
	}
	if s == r.current && s.rulesOutVersionMetadata() {
		r.dropVersionMetadata()
		r.renderSide(s)
		return
	}
	crds, err := r.deployer.appliedCRDFolder(r, s)
	s.objects = append(s.objects, crds...)
	s.err = err
}

// render runs a side's templates with the given values, and leaves the side as it is. On success the set is not nil.
func (r *run) render(s *side, values manifest.Value, revision int, stage Stage) (manifest.Set, error) {
	objects, err := r.renderWithTests(s, values, revision, stage)
	if err != nil {
		return nil, err
	}
	return r.parser.WithoutUnusedTests(objects), nil
}

// renderWithTests is like render, but keeps the test hooks whether or not they run.
func (r *run) renderWithTests(s *side, values manifest.Value, revision int, stage Stage) (manifest.Set, error) {
	if s.chartErr != nil {
		return nil, s.chartErr
	}
	r.input.BeforeRender(stage)
	prepared, err := s.chart.Prepare(values.Map())
	if err != nil {
		return nil, err
	}
	documents, err := prepared.Render(r.deployer.describeRelease(r, s, revision))
	if err != nil {
		return nil, err
	}
	objects, err := r.parser.ParseWithTests(documents)
	if err != nil {
		return nil, err
	}
	return r.deployer.readOutput(s, objects), nil
}

// valuesWithDefaults returns a side's values merged over the defaults of its chart and subcharts.
func (r *run) valuesWithDefaults(s *side) manifest.Value {
	r.input.BeforeRender(s.stage)
	prepared, err := s.chart.Prepare(s.values.Map())
	if err != nil {
		return s.values
	}
	return manifest.Value{Raw: prepared.Values()}
}

// learnAPIsFromCurrent adds the optional APIs that the current version's objects use, as the cluster must serve them.
// If the current chart tests for any of the added APIs, it is rendered again.
func (r *run) learnAPIsFromCurrent() {
	knownCount := len(r.apis)
	for _, object := range r.currentObjects() {
		apiVersion := object.Text("apiVersion")
		isOptional := !kubeversion.IsBuiltIn(apiVersion) || kubeversion.IsOffByDefault(apiVersion, object.ID.Kind)
		if isOptional && !slices.Contains(r.apis, apiVersion+"/"+object.ID.Kind) {
			r.apis = append(r.apis, apiVersion, apiVersion+"/"+object.ID.Kind)
		}
	}
	added := r.apis[knownCount:]
	if len(added) == 0 {
		return
	}
	isAdded := func(api string) bool { return slices.Contains(added, api) }
	if slices.ContainsFunc(customAPIsTestedBy(r.current.chart), isAdded) {
		r.renderSide(r.current)
	}
}

// customAPIsTestedBy returns the APIs that a chart tests for and that are not built into Kubernetes.
func customAPIsTestedBy(chart *helm.Chart) []string {
	return slices.DeleteFunc(lists.Set(chart.SearchActions(apiTestPattern)), kubeversion.IsBuiltIn)
}

// assumeInstalledSecrets lets lookup find the Secrets that an install of the current version makes, because many
// charts refuse an upgrade without the passwords in those Secrets. It reports whether to render again.
func (r *run) assumeInstalledSecrets() bool {
	if r.deployer.describeRelease(r, r.current, installRevision).Lookup == nil {
		return false
	}
	callsLookup := func(s *side) bool { return s.chart.SearchActions(lookupCallPattern) != nil }
	if !callsLookup(r.current) && !callsLookup(r.candidate) {
		return false
	}
	installed, _ := r.render(r.current, r.current.values, installRevision, StageCurrent)
	r.installed = installed.ByID()
	return installed != nil
}
