package pin

import (
	"context"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/images"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// Verifier confirms pins by trial: it edits them in memory, builds the fleet again, and compares the result. Markers
// alone are not enough, because they cannot show a patch that tests the version, or a path that is made from it.
type Verifier struct {
	Fleet    *gitops.Fleet
	Releases []*release.Release
	Images   []*images.Use
	// Resolve returns the releases of an edited fleet, in the same order as Releases.
	Resolve func(*gitops.Fleet) []*release.Release
	// PlansAdoption is true if a pin that holds a range is to say how it can be made exact. Images are then skipped.
	PlansAdoption bool
}

// trial is the edits with which one pin is tried.
type trial struct {
	pin   *Pin
	edits []*pawlv1.Edit
	// newPolicy is the chart policy that the pin's releases must gain, if any.
	newPolicy string
	// reject records why the trial has failed.
	reject func(reason string)
}

// Verify gives each pin that Pawl may update its tokens, and tries the pins that are not written plainly where they
// are used. A pin that fails its trial is marked as unsafe. An error means that the fleet could not be built at all.
func (v Verifier) Verify(ctx context.Context, pins []*Pin) error {
	complexFiles := v.filesInComplexBuilds()
	tokens := tokenSet{}
	var trials []trial
	for _, p := range pins {
		isSkippedImage := p.isImage() && v.PlansAdoption
		if p.Message.GetExternal() != "" || p.isUnmanagedImage() || isSkippedImage {
			continue
		}
		p.assignTokens(tokens)
		p.recordMovingImages()
		if v.PlansAdoption && p.mayFloat() {
			if p.planAdoption(v.Fleet.Repository().Snapshot) {
				trials = append(trials, adoptionTrial(p))
			}
		} else if p.needsTrial(complexFiles) {
			trials = append(trials, updateTrial(p))
		}
	}
	return v.runTrials(ctx, trials)
}

// filesInComplexBuilds returns the files of the builds in which a step tests or copies a field.
func (v Verifier) filesInComplexBuilds() map[*origin.File]bool {
	files := map[*origin.File]bool{}
	for _, u := range v.Fleet.BuiltUnits() {
		if !u.Built.ReadsFields {
			continue
		}
		for _, file := range u.Built.FilesRead {
			files[file] = true
		}
	}
	return files
}

// needsTrial reports whether the pin can be edited in git, and an edit may do more than change its field.
func (p *Pin) needsTrial(complexFiles map[*origin.File]bool) bool {
	if p.Message.GetLive() != nil || p.version.span == nil || p.Message.GetUnsafe() != "" {
		return false
	}
	isPlain := func(place Place) bool {
		isDirect := !place.isSubstituted && !place.isGenerated
		return place.site != nil && !complexFiles[place.site.File()] && !place.site.IsShared() && isDirect
	}
	hasPlainDigest := p.digest.site == nil || isPlain(p.digest)
	return !isPlain(p.version) || !hasPlainDigest || p.Message.GetUnquotable()
}

// updateTrial returns the trial that updates a pin to its tokens.
func updateTrial(p *Pin) trial {
	m := p.Message
	version := p.token()
	if !p.isImage() && strings.HasPrefix(m.GetVersion().GetValue(), "v") {
		version = "v" + version
	}
	edits := []*pawlv1.Edit{{Span: m.GetVersion(), Value: version}}
	if p.hasDigest() {
		edits = append(edits, &pawlv1.Edit{Span: m.GetDigest(), Value: m.GetDigestToken()})
	}
	// Only followers that set a release's version are edited. Several pins may share any other follower, and each
	// of them would give it a different token.
	for _, follower := range m.GetFollowers() {
		takesVersionFromFollower := func(r *release.Release) bool {
			return r.Message.GetFollows() && problem.CompareLocations(r.Message.GetPin(), follower.GetLocation()) == 0
		}
		if slices.ContainsFunc(p.releases, takesVersionFromFollower) {
			edits = append(edits, &pawlv1.Edit{Span: follower, Value: p.token()})
		}
	}
	return trial{pin: p, edits: edits, reject: p.markUnsafe}
}

// runTrials builds all the trials at once. If that fails, it bisects them to find each trial that fails by itself.
func (v Verifier) runTrials(ctx context.Context, trials []trial) error {
	if len(trials) == 0 {
		return nil
	}
	failure, err := v.runTogether(ctx, trials)
	if err != nil || failure == "" {
		return err
	}
	if len(trials) == 1 {
		trials[0].reject("a trial edit " + strings.ReplaceAll(failure, trials[0].pin.token(), "VERSION"))
		return nil
	}
	half := len(trials) / 2
	if err := v.runTrials(ctx, trials[:half]); err != nil {
		return err
	}
	return v.runTrials(ctx, trials[half:])
}

// runTogether builds the fleet with the edits of all the trials. It returns what went wrong, as the rest of a
// sentence that starts with "a trial edit". If nothing did, it records what else the pins change.
func (v Verifier) runTogether(ctx context.Context, trials []trial) (failure string, err error) {
	snapshot, editErr := applyEdits(v.Fleet.Repository().Snapshot, trials)
	if editErr != nil {
		return "fails: " + editErr.Error(), nil
	}
	fleet, err := v.Fleet.Rebuild(ctx, snapshot)
	if err != nil {
		return "", err
	}
	edited := editedFleet{fleet: fleet, releases: v.Resolve(fleet)}
	if failure := v.compare(edited, trials); failure != "" {
		return failure, nil
	}
	for i, before := range v.Releases {
		recordChangedValues(before, edited.releases[i], trials)
	}
	recordChangedObjects(fleet, trials)
	return "", nil
}

func applyEdits(snapshot *origin.Snapshot, trials []trial) (*origin.Snapshot, error) {
	byFile := map[string][]*pawlv1.Edit{}
	for _, t := range trials {
		for _, edit := range t.edits {
			name := edit.GetSpan().GetLocation().GetFile()
			byFile[name] = append(byFile[name], edit)
		}
	}
	contents := map[string][]byte{}
	for name, edits := range byFile {
		content, err := yamldoc.Apply(snapshot.LookupAgain(name).Content, edits)
		if err != nil {
			return nil, err
		}
		contents[name] = content
	}
	return snapshot.Edited(contents), nil
}
