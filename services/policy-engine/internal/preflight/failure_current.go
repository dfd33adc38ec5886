package preflight

import "regexp"

// markCurrentBroken records that no cluster could render the current version, while the candidate renders.
func (r *run) markCurrentBroken(failure string) {
	if !r.isNewRelease() && r.verdict.GetNotCompared() == "" {
		r.verdict.BrokenCurrent = sanitize(failure)
	}
	r.markNotCompared("the current version does not render, although all its inputs are known: " + failure)
}

// computedAPITestPattern matches a test for an API whose name is not a literal in the template.
var computedAPITestPattern = regexp.MustCompile(`(APIVersions\.Has)\s*[^"\s]`)

// extremeKubeVersions are an old and a future version, which are tried if the cluster's version is not known.
var extremeKubeVersions = []string{"v1.20.0", "v1.99.0"}

// currentFailsInAnyCluster reports whether the current version's failure depends on nothing that Pawl had to assume:
// a value, an object that a template looks up, an API or the cluster's version.
func (r *run) currentFailsInAnyCluster() bool {
	if !r.current.hasOnlyKnownValues() {
		return false
	}
	areAPIsKnown := len(r.cluster().GetApiVersions()) > 0
	if !areAPIsKnown && r.current.chart.SearchActions(computedAPITestPattern) != nil {
		return false
	}
	versions := []string{r.kubeVersion.Full}
	if r.cluster().GetKubeVersion() == "" {
		versions = append(versions, extremeKubeVersions...)
	}
	for _, version := range versions {
		if !r.currentFailsWithoutLookups(version) {
			return false
		}
	}
	return true
}

// currentFailsWithoutLookups reports whether the current version fails at a version of Kubernetes before it has looked
// up any object. It renders copies, so the run stays as it is.
func (r *run) currentFailsWithoutLookups(kubeVersion string) bool {
	trial := *r
	trial.kubeVersion.Full = kubeVersion
	trial.assumed.objects = nil
	trial.installed = nil
	trial.failedLookups = nil
	current := *r.current
	trial.renderSide(&current)
	return current.err != nil && len(trial.failedLookups) == 0
}
