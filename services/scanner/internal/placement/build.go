package placement

import (
	"context"
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/editedfiles"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/chartfile"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/draft"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// build is the fleet as it is built from edited files.
type build struct {
	fleet    *gitops.Fleet
	releases []*release.Release
	byName   map[string]*release.Release
	problems []*pawlv1.Problem
	ignored  []func() []*release.Release
}

// counterpart returns the build's version of a release of another build, or nil.
func (b *build) counterpart(r *release.Release) *release.Release { return b.byName[r.FullName()] }

// build builds the fleet with a draft's edits and the pins' edits, applied as git-committer will apply them.
func (j *job) build(ctx context.Context, d *draft.Draft) (*build, error) {
	byFile := map[string][]*pawlv1.Edit{}
	for _, edit := range d.Edits() {
		if slices.ContainsFunc(j.request.GetPinEdits(), func(pin *pawlv1.Edit) bool { return overlap(pin, edit) }) {
			at := problem.Where(edit.GetSpan().GetLocation())
			return nil, fmt.Errorf("the text to edit at %s includes the version, which the update edits too", at)
		}
		byFile[fileOf(edit)] = append(byFile[fileOf(edit)], edit)
	}
	for _, edit := range j.request.GetPinEdits() {
		// A pin that only a cluster has is in no file.
		if j.snapshot.Lookup(fileOf(edit)) != nil {
			byFile[fileOf(edit)] = append(byFile[fileOf(edit)], edit)
		}
	}
	contents := map[string][]byte{}
	for name, edits := range byFile {
		content, err := yamldoc.Apply(d.Original(name), edits)
		if err != nil {
			return nil, fmt.Errorf("%s cannot be edited: %w", name, err)
		}
		contents[name] = content
	}
	if err := j.updateLocks(d, contents); err != nil {
		return nil, err
	}
	return j.buildContents(ctx, contents)
}

// updateLocks adds the lock files that git-committer will write along with the pins of charts' dependencies.
func (j *job) updateLocks(d *draft.Draft, contents map[string][]byte) error {
	for _, edit := range j.request.GetPinEdits() {
		name, _ := editedfiles.Companions(edit.GetSpan())
		if name == "" {
			continue
		}
		lock, err := chartfile.UpdateLock(d.Original(name), d.Original(fileOf(edit)), contents[fileOf(edit)])
		if err != nil {
			return fmt.Errorf("%s cannot be updated: %w", name, err)
		}
		contents[name] = lock
	}
	return nil
}

func (j *job) buildContents(ctx context.Context, contents map[string][]byte) (*build, error) {
	fleet, err := j.Fleet.Rebuild(ctx, j.snapshot.Edited(contents))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnreadable, err)
	}
	report := &release.Report{}
	b := &build{fleet: fleet, releases: j.Resolve(fleet, report), byName: map[string]*release.Release{}}
	b.ignored = report.Ignored
	b.problems = problem.Sorted(slices.Concat(fleet.Problems, report.Problems))
	for _, r := range b.releases {
		b.byName[r.FullName()] = r
	}
	return b, nil
}

func fileOf(edit *pawlv1.Edit) string { return edit.GetSpan().GetLocation().GetFile() }

func overlap(a, b *pawlv1.Edit) bool {
	end := func(edit *pawlv1.Edit) int64 {
		return edit.GetSpan().GetOffset() + int64(len(edit.GetSpan().GetText()))
	}
	return fileOf(a) == fileOf(b) && a.GetSpan().GetOffset() < end(b) && b.GetSpan().GetOffset() < end(a)
}
