package placement

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/scanner/internal/draft"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
)

// confirm builds a draft, checks the result, and returns the answer.
func (j *job) confirm(ctx context.Context, d *draft.Draft) (*pawlv1.FileEditAnswer, error) {
	after, err := j.build(ctx, d)
	if err != nil {
		return nil, err
	}
	if err := j.checkBuilds(after); err != nil {
		return nil, err
	}
	for _, g := range j.goals {
		if err := j.checkValues(g, after.counterpart(g.release)); err != nil {
			return nil, err
		}
	}
	if len(d.Edits()) == 0 && len(j.allEdits()) > 0 {
		return nil, errors.New("nothing is left to edit, as the releases that stay still read the old keys")
	}
	if err := cmp.Or(j.checkUnbuilt(d), j.checkIgnored(d), j.checkObjects(after)); err != nil {
		return nil, err
	}
	changed := j.changedReleases(after)
	for _, r := range changed {
		if uncertainty := r.Object().Uncertainty; uncertainty != nil {
			return nil, fmt.Errorf("it is not certain what %s gets: %s", r.FullName(), problem.String(uncertainty))
		}
	}
	inventory, err := j.Read(ctx, after.fleet)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnreadable, err)
	}
	if err := j.checkImages(inventory, changed); err != nil {
		return nil, err
	}
	return j.newAnswer(d, inventory, changed)
}

// checkBuilds checks that an edited fleet has no new problem, and has the same releases at the same versions.
func (j *job) checkBuilds(after *build) error {
	if added := firstNewProblem(j.before.problems, after.problems); added != nil {
		return fmt.Errorf("the edit would break the build: %s", problem.String(added))
	}
	isSame := func(a, b *release.Release) bool {
		hasSameVersion := a.Version.Text() == b.Version.Text() && a.Digest.Text() == b.Digest.Text()
		return a.FullName() == b.FullName() && a.ChartIdentity() == b.ChartIdentity() && hasSameVersion
	}
	if !slices.EqualFunc(j.before.releases, after.releases, isSame) {
		return errors.New("the edit would change which releases there are, or which charts they use")
	}
	return nil
}

// checkUnbuilt refuses an edit of a file whose objects are missing from a build, as its effect there is unknown.
func (j *job) checkUnbuilt(d *draft.Draft) error {
	for _, loss := range j.before.fleet.Losses() {
		if d.IsEdited(loss.File.Path) {
			return fmt.Errorf("%s may also feed a release that cannot be built: %s",
				loss.File.Path, problem.String(loss.Cause))
		}
	}
	return nil
}

// checkIgnored refuses an edit of a values file that a release in an ignored cluster reads, as nothing proves that.
func (j *job) checkIgnored(d *draft.Draft) error {
	for _, resolve := range j.before.ignored {
		for _, r := range resolve() {
			if i := slices.IndexFunc(r.Carriers.Files, d.IsEdited); i >= 0 {
				return fmt.Errorf("%s also feeds %s, whose cluster is ignored", r.Carriers.Files[i], r.FullName())
			}
		}
	}
	return nil
}

var lineNumber = regexp.MustCompile(`:\d+`)

// firstNewProblem compares problems without their lines, which an edit may move.
func firstNewProblem(before, after []*pawlv1.Problem) *pawlv1.Problem {
	known := map[string]bool{}
	for _, p := range before {
		known[lineNumber.ReplaceAllString(p.GetMessage(), "")] = true
	}
	for _, p := range after {
		if !known[lineNumber.ReplaceAllString(p.GetMessage(), "")] {
			return p
		}
	}
	return nil
}

// changedReleases returns the requesting releases and those whose render input differs in a build, as they were before.
func (j *job) changedReleases(after *build) []*release.Release {
	return slices.DeleteFunc(slices.Clone(j.before.releases), func(r *release.Release) bool {
		edited := after.counterpart(r)
		isSame := r.Message.GetValuesDigest() == edited.Message.GetValuesDigest()
		return j.goalOf(r) == nil && (isSame || r.OnlyPassesOn(j.before.fleet, edited, after.fleet))
	})
}

// checkValues checks that a built release has the values of its goal.
func (j *job) checkValues(g *goal, built *release.Release) error {
	differences, err := g.differences(built)
	if err != nil {
		return err
	}
	for _, found := range differences {
		if found.want != nil {
			return fmt.Errorf("%s would not get the intended value for %s", built.FullName(), found.at)
		}
		for below, leaf := range found.got.Leaves() {
			if err := j.checkLeftover(g, built, found.at.Join(pathOfLeaf(below)...), leaf); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkLeftover decides whether a built release may have a leaf that its goal lacks.
func (j *job) checkLeftover(g *goal, built *release.Release, at valueedit.Path, leaf *yamltree.Node) error {
	for _, edit := range g.edits {
		source := sourceOf(edit)
		switch {
		case !valueedit.RemovesSource(edit):
		case leaf.Kind == yamltree.Map && len(at) < len(source) && isWithin(source, at):
			return nil // Another layer has the old key's parent as an empty map, which sets nothing.
		case !isWithin(at, source):
		case j.request.GetPlacement() == pawlv1.Placement_PLACEMENT_BESIDE:
			return nil
		default:
			// A weaker layer that Pawl cannot edit has the old key too.
			return j.explainUneditable(built, edit, valueAt(built.Values.Values, at))
		}
	}
	return fmt.Errorf("%s would also get a value for %s", built.FullName(), at)
}
