package preflight

// Check names a kind of finding. Users see these names.
type Check string

// The kinds of finding that block an upgrade.
const (
	Render       Check = "render"
	Schema       Check = "schema"
	KubeVersion  Check = "kube-version"
	RemovedAPI   Check = "removed-api"
	MissingChart Check = "missing-chart"
	Digest       Check = "digest"
	Signature    Check = "signature"
	LostValue    Check = "lost-value"
	Image        Check = "image"
	Invalid      Check = "invalid"
	Immutable    Check = "immutable"
	CRD          Check = "crd"
	DataLoss     Check = "data-loss"
	Reference    Check = "reference"
	LostPatch    Check = "lost-patch"
)

// The kinds of finding that only inform.
const (
	Added        Check = "resource-added"
	Removed      Check = "resource-removed"
	ImageChanged Check = "image-changed"
	WiderRBAC    Check = "rbac"
	Deprecated   Check = "deprecated"
	RemoteSchema Check = "remote-schema"

	DefaultChanged Check = "default-changed"
	UpgradeNotes   Check = "upgrade-notes"
	AppMajor       Check = "app-major"
)

// requirement says which renders must have succeeded for a check to run.
type requirement int

const (
	noRender requirement = iota
	candidateRender
	bothRenders
)

// checkStep is one entry in the list of checks.
type checkStep struct {
	check func(*run)
	needs requirement
	// repeatsForAlternatives has checkAlternatives run the check again under each other set of placeholders. Set it
	// for a check that can block because of an object that only some placeholders bring into the render.
	repeatsForAlternatives bool
}

// checks returns every check, in the order in which the checks run and their findings are shown. The checks share a
// budget of probes, so an earlier check may leave fewer probes for a later check.
//
// The list is a function because checkAlternatives reads it, which for a variable would be an initialization cycle.
func checks() []checkStep {
	return []checkStep{
		{check: (*run).checkChartForDeployer, needs: noRender},
		{check: (*run).checkFileSize, needs: noRender},
		{check: (*run).checkArtifact, needs: noRender},
		{check: (*run).checkAssumptions, needs: noRender, repeatsForAlternatives: true},
		{check: (*run).checkMaskedKeys, needs: noRender},
		{check: (*run).checkKubeVersion, needs: noRender},
		{check: (*run).checkSchema, needs: noRender, repeatsForAlternatives: true},
		{check: (*run).checkRender, needs: noRender, repeatsForAlternatives: true},

		{check: (*run).checkPostRender, needs: candidateRender, repeatsForAlternatives: true},
		{check: (*run).checkOutputForDeployer, needs: candidateRender},
		{check: (*run).checkRemovedAPIs, needs: candidateRender, repeatsForAlternatives: true},
		{check: (*run).checkCustomKinds, needs: candidateRender},
		{check: (*run).checkImages, needs: candidateRender},
		{check: (*run).checkIntendedImages, needs: candidateRender},
		{check: (*run).checkDeprecated, needs: candidateRender},
		{check: (*run).checkInvalid, needs: candidateRender, repeatsForAlternatives: true},

		{check: (*run).checkDeletions, needs: bothRenders, repeatsForAlternatives: true},
		{check: (*run).checkRenamedValues, needs: bothRenders, repeatsForAlternatives: true},
		{check: (*run).checkLostValues, needs: bothRenders, repeatsForAlternatives: true},
		{check: (*run).checkReshapedValues, needs: bothRenders, repeatsForAlternatives: true},
		{check: (*run).checkDroppedFields, needs: bothRenders},
		{check: (*run).checkMounts, needs: bothRenders, repeatsForAlternatives: true},
		{check: (*run).checkDatabases, needs: bothRenders, repeatsForAlternatives: true},
		{check: (*run).checkProbePorts, needs: bothRenders},
		{check: (*run).checkReferences, needs: bothRenders},
		{check: (*run).checkPatches, needs: bothRenders},
		{check: (*run).checkImageOrder, needs: bothRenders},
		{check: (*run).lookUpChangedImages, needs: bothRenders},
		{check: (*run).checkResources, needs: bothRenders},
		{check: (*run).checkRBAC, needs: bothRenders},
		{check: (*run).checkLostTargets, needs: bothRenders},
		{check: (*run).checkAlternatives, needs: bothRenders},

		{check: (*run).checkAppMajor, needs: noRender},
		{check: (*run).checkUpgradeNotes, needs: noRender},
		{check: (*run).checkNewHooks, needs: bothRenders},
		{check: (*run).listSupersededValues, needs: bothRenders},
		{check: (*run).checkDefaults, needs: bothRenders},
	}
}

// runChecks runs each check for which the needed renders have succeeded.
func (r *run) runChecks() {
	for _, step := range checks() {
		if r.meets(step.needs) {
			step.check(r)
		}
	}
}

func (r *run) meets(needs requirement) bool {
	switch needs {
	case candidateRender:
		return r.candidate.err == nil
	case bothRenders:
		return r.candidate.err == nil && r.currentObjects() != nil
	default:
		return true
	}
}
