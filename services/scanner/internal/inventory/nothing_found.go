package inventory

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/images"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// emptyCause is the likely reason why a repository has no release.
type emptyCause struct {
	at   *pawlv1.Location
	text string
	// isExpected is true if the repository was meant to have no release.
	isExpected bool
}

// explainNothingFound says why there is neither a release nor an image with a policy. It returns nil if there is one.
func (b *builder) explainNothingFound(uses []*images.Use) *pawlv1.NothingFound {
	isWatched := func(u *images.Use) bool { return u.Message.GetWatched() }
	if len(b.releases) > 0 || b.selection.role != notInBatches || slices.ContainsFunc(uses, isWatched) {
		return nil
	}
	cause := b.likelyEmptyCause()
	newProblem := problem.Warning
	if !cause.isExpected && (b.policyFile.content != nil || b.firstMatch(chartAnnotation) != nil) {
		newProblem = problem.ErrorHidingPins
	}
	found := newProblem(cause.at, "no release was found: "+cause.text)
	found.ExplainsNoReleases = true
	return &pawlv1.NothingFound{Problem: found, Expected: cause.isExpected}
}

var (
	chartAnnotation = regexp.MustCompile(`(?m)^[^#\n]*` + regexp.QuoteMeta(policy.ChartAnnotation) + `["']?:`)
	releaseKind     = regexp.MustCompile(`(?m)^[^#\n]*\bkind["']?:\s*["']?(Flux)?HelmRelease\b`)
	argoApplication = regexp.MustCompile(`(?m)^[^#\n]*\bkind["']?:\s*["']?Application(Set)?\b`)
)

func (b *builder) likelyEmptyCause() emptyCause {
	policyAt := problem.At(policy.FileName, 1)
	for _, cluster := range b.reader.observed {
		if cluster.IsGoverned && cluster.TakesUpdates {
			return emptyCause{at: policyAt, text: "git has none, and no cluster has reported any", isExpected: true}
		}
	}
	if cause, isOmitted := b.omittedReleaseCause(); isOmitted {
		return cause
	}
	for _, found := range problem.Sorted(b.report.Problems) {
		if found.GetHidesPins() {
			return emptyCause{at: found.GetLocation(), text: "the error at this line may hide releases"}
		}
	}
	for _, u := range b.fleet.Units {
		if problems := u.BuildProblems(); u.Built == nil && b.fleet.Includes(u) && len(problems) > 0 {
			return emptyCause{at: problems[0].GetLocation(), text: "they may be behind " + u.String() +
				", which is not followed"}
		}
	}
	if cause, isForArgoCD := b.argoCDCause(); isForArgoCD {
		return cause
	}
	if helmfiles := b.helmfiles(); len(helmfiles) > 0 {
		return emptyCause{at: problem.At(helmfiles[0], 1), text: helmfileMessage}
	}
	clusters := text.List(b.listedClusters(), 3)
	if at := b.firstMatch(releaseKind); at != nil {
		reach := "Pawl found no cluster"
		if clusters != "" {
			reach = "no cluster that Pawl found (" + clusters + ") applies it"
		}
		return emptyCause{at: at, text: "this file has a HelmRelease, but " + reach +
			"; give each cluster's paths under clusters in pawl.yaml"}
	}
	if at := b.firstMatch(argoApplication); at != nil {
		return emptyCause{at: at, text: "this file is for Argo CD, but Pawl found nothing that applies it; " +
			"give the paths that people apply by hand under clusters in pawl.yaml"}
	}
	for _, entry := range b.snapshot.Entries {
		if strings.HasSuffix(entry.Path, ".jsonnet") {
			return emptyCause{at: problem.At(entry.Path, 1), text: "no YAML file has a HelmRelease or an " +
				"Application, and Pawl does not evaluate Jsonnet"}
		}
	}
	at := problem.At(".", 1)
	if b.policyFile.content != nil {
		at = policyAt
	}
	return emptyCause{at: at, text: "no YAML file has a HelmRelease or an Application, and no image has a policy; " +
		"check that this is the fleet's repository, folder and branch"}
}

// argoCDCause says why the Applications and ApplicationSets that were built lead to no release.
func (b *builder) argoCDCause() (cause emptyCause, isForArgoCD bool) {
	for _, u := range b.fleet.Units {
		if reasons := u.WhyGeneratorsAreEmpty(); len(reasons) > 0 {
			return emptyCause{at: reasons[0].GetLocation(), text: reasons[0].GetMessage()}, true
		}
		for _, o := range u.Objects() {
			switch {
			case o.ID.Kind == gitops.ApplicationSet && o.IsPartlyExpanded() && !hasGenerated(u, o):
				return emptyCause{at: o.At(), text: "they may be behind " + o.ID.String() +
					", whose Applications are not known"}, true
			case o.ID.Kind != gitops.Application:
			case b.policy.Ignores(b.fleet.TargetCluster(o)):
				text := "pawl.yaml ignores cluster " + b.fleet.TargetCluster(o) + ", which this Application deploys to"
				cause = emptyCause{at: o.At(), text: text}
			case cause.at == nil:
				cause = emptyCause{at: o.At(), text: "no Application has a chart, and no image has a policy"}
			}
		}
	}
	return cause, cause.at != nil
}

func hasGenerated(u *gitops.Unit, generator *gitops.Object) bool {
	isMade := func(o *gitops.Object) bool { return o.Generator != nil && o.Generator.ID == generator.ID }
	return slices.ContainsFunc(u.Objects(), isMade)
}

// omittedReleaseCause names the first HelmRelease that was built, and left out on purpose.
func (b *builder) omittedReleaseCause() (cause emptyCause, isOmitted bool) {
	for _, u := range b.fleet.Units {
		for _, o := range u.Objects() {
			if o.ID.Kind != gitops.HelmRelease {
				continue
			}
			cluster := b.fleet.TargetCluster(o)
			if u.IsSiblingBranch {
				text := fmt.Sprintf("cluster %s takes its releases from %s", cluster, u.Revision)
				return emptyCause{at: o.At(), text: text, isExpected: true}, true
			}
			if b.policy.Ignores(cluster) {
				text := fmt.Sprintf("pawl.yaml ignores cluster %s, and every other cluster that has one", cluster)
				return emptyCause{at: o.At(), text: text}, true
			}
		}
	}
	return emptyCause{}, false
}

// firstMatch returns where a pattern first occurs in the repository's YAML files other than pawl.yaml, or nil.
func (b *builder) firstMatch(pattern *regexp.Regexp) *pawlv1.Location {
	for _, entry := range b.snapshot.Entries {
		if !entry.IsYAML() || entry.Kind != git.Regular || entry.Path == policy.FileName {
			continue
		}
		if at := locate(b.snapshot.File(entry), pattern); at != nil {
			return at
		}
	}
	return nil
}

func locate(file *origin.File, pattern *regexp.Regexp) *pawlv1.Location {
	match := pattern.FindIndex(file.Content)
	if match == nil {
		return nil
	}
	return file.At(match[0])
}
