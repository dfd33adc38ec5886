package headcheck

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/sanitize"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/explain"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/dispatch"
)

// errUnwanted means that a check was given up, because one of its two branches has moved or its pull request has gone.
var errUnwanted = errors.New("the check is no longer wanted")

// compare preflights the releases that a merge would change, and waits for their verdicts. manifests may be nil.
func (c *Checker) compare(
	ctx context.Context, head *pawlv1.InventoryHead, preview *pawlv1.MergePreview, manifests *pawlv1.ManifestChanges,
) (*pawlv1.HeadCheckResult, error) {
	if preview.GetError() != "" {
		return &pawlv1.HeadCheckResult{Error: preview.GetError()}, nil
	}
	id := c.requesterID(preview.GetMerge())
	loaded, loadErr := c.inputs.Load(ctx, c.inputs.SnapshotAt(head, id))
	before, beforeErr := bus.GetBlob[*pawlv1.Inventory](ctx, c.bus, preview.GetBeforeBlob())
	after, afterErr := bus.GetBlob[*pawlv1.Inventory](ctx, c.bus, preview.GetAfterBlob())
	if err := errors.Join(loadErr, beforeErr, afterErr); err != nil {
		return nil, err
	}
	scheduler := c.runner.NewScheduler(id)
	scheduler.LimitImageLookUps(c.knownSources(loaded.Inventory))
	if isForComment(preview.GetMerge()) {
		scheduler.UseOthersQueue()
	}
	loaded.Preflights = scheduler
	loaded.Inventory = after
	mergedHead := proto.CloneOf(head)
	mergedHead.InventoryBlob = preview.GetAfterBlob()

	started := c.state()
	isUnwanted := func() bool { return !c.isWanted(ctx, preview.GetMerge(), started) }
	for !isUnwanted() {
		scheduler.Begin(mergedHead)
		comparisons := explain.Effects(loaded, before, manifests)
		if count := len(comparisons.Items); isForComment(preview.GetMerge()) && count > maxReleasesPerHead {
			const format = "it changes %d releases, and Pawl renders at most %d; run pawl check to see them"
			return &pawlv1.HeadCheckResult{Error: fmt.Sprintf(format, count, maxReleasesPerHead)}, nil
		}
		if !comparisons.Incomplete {
			withholdPrivateText(comparisons.Items, before, after)
			return &pawlv1.HeadCheckResult{Comparisons: comparisons.Items, Problems: newErrors(loaded, before)}, nil
		}
		if err := scheduler.Dispatch(ctx, mergedHead, dispatch.Needs{}); err != nil {
			return nil, err
		}
		if err := scheduler.Await(ctx, isUnwanted); err != nil {
			return nil, err
		}
	}
	return nil, errUnwanted
}

// isWanted reports whether a merge's check is to go on. If that cannot be known, it goes on. The check of someone
// else's pull request gives way to one of Pawl's own, and is taken up again afterwards.
func (c *Checker) isWanted(ctx context.Context, merge *pawlv1.Merge, started state) bool {
	current := c.state()
	merges, err := c.wantedMerges(ctx, current)
	if isForComment(merge) && current != started && c.awaitsOwnCheck(merges) {
		return false
	}
	isSame := func(other *pawlv1.Merge) bool { return proto.Equal(other, merge) }
	return err != nil || slices.ContainsFunc(merges, isSame)
}

// knownSources returns the sources that the base branch names, and those that its rounds have the scanner ask.
func (c *Checker) knownSources(base *pawlv1.Inventory) []*pawlv1.Source {
	var sources []*pawlv1.Source
	for _, release := range base.GetReleases() {
		sources = append(sources, release.GetSource())
	}
	for _, image := range base.GetImages() {
		sources = append(sources, image.GetSource())
	}
	for _, request := range bus.FetchRequests.FromView(c.view, c.inputs.FleetID(c.repositoryID)).GetArchives() {
		sources = append(sources, request.GetSource())
	}
	return sources
}

// newErrors returns the errors that the merged inputs have and the base lacks. A file that cannot be read makes its
// releases look removed, so the comparisons alone would let such a file pass.
func newErrors(merged decide.Inputs, before *pawlv1.Inventory) []*pawlv1.Problem {
	base := merged
	base.Inventory = before
	known := problemsOf(base)
	return slices.DeleteFunc(problemsOf(merged), func(found *pawlv1.Problem) bool {
		isError := found.GetSeverity() == pawlv1.Severity_SEVERITY_ERROR || found.GetHidesPins()
		return !isError || problem.IsAmong(found, known)
	})
}

func problemsOf(inputs decide.Inputs) []*pawlv1.Problem {
	inventory := inputs.Inventory
	resolved := decide.Resolve(inputs)
	problems := slices.Concat(resolved.Problems, inventory.GetProblems(), inventory.GetAnnotationProblems())
	if mistake := resolved.Repository.PolicyError; mistake != nil && !problem.IsAmong(mistake, problems) {
		problems = append(problems, mistake)
	}
	return problem.Sorted(problems)
}

// withholdPrivateText removes what may quote the values of a release that has private text. A branch can make a
// template print any value, and those who read a pull request may not be allowed to see that text.
func withholdPrivateText(comparisons []*pawlv1.Comparison, before, after *pawlv1.Inventory) {
	type releaseID struct{ cluster, namespace, name string }
	hasText := map[releaseID]bool{}
	for _, release := range slices.Concat(before.GetReleases(), after.GetReleases()) {
		if release.GetHasPrivateText() {
			hasText[releaseID{release.GetCluster(), release.GetNamespace(), release.GetName()}] = true
		}
	}
	for _, comparison := range comparisons {
		release := comparison.GetRelease()
		if !hasText[releaseID{release.GetCluster(), release.GetNamespace(), release.GetName()}] {
			continue
		}
		comparison.Diffs = nil
		for _, finding := range comparison.GetFindings() {
			if finding.GetCheck() == string(preflight.Render) {
				finding.Message = sanitize.WithheldMessage
			}
		}
		comparison.Unverified = lists.Map(comparison.GetUnverified(), withoutChartMessage)
	}
}

// withoutChartMessage removes why two versions were not compared, because that may quote the chart's failure.
func withoutChartMessage(unverified string) string {
	const notCompared = "not compared: "
	if strings.HasPrefix(unverified, notCompared) {
		return notCompared + sanitize.WithheldMessage
	}
	return unverified
}
