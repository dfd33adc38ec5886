package preflight

import (
	"regexp"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// currentIsBroken starts the reason why nothing was compared, if no cluster could have rendered the current version.
const currentIsBroken = "the current version does not render, although all its inputs are known: "

// BrokenCurrent returns the current version's failure, if a verdict shows that no cluster could render that version
// while the candidate renders. Otherwise it returns "".
func BrokenCurrent(verdict *pawlv1.Verdict) string {
	if failure, isBroken := strings.CutPrefix(verdict.GetNotCompared(), currentIsBroken); isBroken {
		return failure
	}
	return ""
}

func (r *run) describeCurrentFailure() string {
	if r.failsInAnyCluster() {
		return currentIsBroken + cause(r.old.err)
	}
	return "the current version does not render: " + cause(r.old.err)
}

// asksForComputedAPI finds a test for an API whose name cannot be read from the template.
var asksForComputedAPI = regexp.MustCompile(`(APIVersions\.Has)\s*[^"\s]`)

// otherKubeVersions are tried where the cluster's version is not known.
var otherKubeVersions = []string{"v1.20.0", "v1.99.0"}

// failsInAnyCluster reports whether the current version's failure rests on nothing that Pawl had to assume:
// a value, an object that a template looks up, an API or the cluster's version.
func (r *run) failsInAnyCluster() bool {
	if !r.old.hasOnlyKnownValues() {
		return false
	}
	if len(r.GetCluster().GetApiVersions()) == 0 && r.old.chart.Search(asksForComputedAPI) != nil {
		return false
	}
	versions := []string{r.version.Full}
	if r.GetCluster().GetKubeVersion() == "" {
		versions = append(versions, otherKubeVersions...)
	}
	for _, version := range versions {
		trial := *r
		current := *r.old
		trial.version.Full = version
		trial.assumed.objects = nil
		trial.installed = nil
		trial.notFound = nil
		trial.renderSide(&current)
		if current.err == nil || len(trial.notFound) > 0 {
			return false
		}
	}
	return true
}

func (s *side) hasOnlyKnownValues() bool {
	return !s.GetHasUnknownValues() && len(s.GetUnknownTargets())+len(s.GetStandIns()) == 0
}
