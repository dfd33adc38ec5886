package history

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// replay follows the deployments of a track from event to event, and records their moves.
type replay struct {
	track   *track
	commits []*commit
	builds  *buildCache

	// current is the index of the last event that the replay has passed, or beforeFirstEvent. state is what is
	// deployed after that event.
	current int
	state   *pawlv1.Deployments
	// followed holds every deployment that the replay has seen, including those that are gone.
	followed []*followedDeployment
	// moves holds the moves of all deployments, oldest first.
	moves []recordedMove
}

const beforeFirstEvent = -1

// followedDeployment is one deployment through all its renames and absences.
type followedDeployment struct {
	// last is the deployment as it was last seen.
	last *pawlv1.Deployment
	// releaseKeys are all the release keys that the deployment has had.
	releaseKeys []string
	// awaitsReturn is true while the deployment's last recorded move is a removal. The replay must then record the
	// return too, because coming back at a lower version is a rollback.
	awaitsReturn bool
	// originals are the deployments that this deployment may be a copy of.
	originals []original
}

// recordedMove is a move of a deployment, under the release key that the deployment had at the time.
type recordedMove struct {
	move       *pawlv1.Move
	deployment *followedDeployment
}

func newReplay(t *track, commits []*commit, builds *buildCache) *replay {
	return &replay{track: t, commits: commits, builds: builds, current: beforeFirstEvent}
}

// run replays the track, and sets the moves of the track's requested releases.
func (r *replay) run(ctx context.Context) error {
	for i, e := range r.track.events {
		if !e.needsReplay() {
			continue
		}
		if err := r.skipTo(ctx, i-1); err != nil {
			return err
		}
		if err := r.advanceTo(ctx, i); err != nil {
			return err
		}
	}
	if r.current == beforeFirstEvent {
		return nil
	}
	// The tip counts as one more event. It gives the deployments their current names.
	if err := r.skipTo(ctx, len(r.track.events)); err != nil {
		return err
	}
	for releaseKey, release := range r.track.requested {
		release.Moves = r.movesOfRelease(releaseKey)
	}
	return nil
}

// skipTo advances to the target event, over events that need no replay.
func (r *replay) skipTo(ctx context.Context, target int) error {
	if likely, found := r.likelyReturn(target); found {
		if err := r.advanceTo(ctx, likely-1); err != nil {
			return err
		}
		if err := r.advanceTo(ctx, likely); err != nil {
			return err
		}
	}
	return r.advanceTo(ctx, target)
}

// likelyReturn guesses the event before target at which a removed deployment comes back. That is usually the first
// event that adds a version, and a right guess saves a bisection.
func (r *replay) likelyReturn(target int) (index int, found bool) {
	if !slices.ContainsFunc(r.followed, func(f *followedDeployment) bool { return f.awaitsReturn }) {
		return 0, false
	}
	for i := r.current + 1; i < target; i++ {
		if r.track.events[i].addsVersion {
			return i, true
		}
	}
	return 0, false
}

// advanceTo brings the replay to the state after the target event. If the target is the next event, advanceTo records
// that event's moves. Otherwise it jumps to the target and records nothing, unless the jump would hide a relevant
// move. It then finds that move by bisection.
func (r *replay) advanceTo(ctx context.Context, target int) error {
	if target <= r.current {
		return nil
	}
	state, err := r.stateAfter(ctx, target)
	if err != nil {
		return err
	}
	renames := findClusterRenames(r.state, state)
	known := &pawlv1.Deployments{Clusters: r.state.GetClusters()}
	for _, f := range r.followed {
		known.Deployments = append(known.Deployments, renames.applyToGone(f.last))
	}
	matches := matchDeployments(known, state)

	isNextEvent := target == r.current+1
	if !isNextEvent && r.jumpHidesMove(matches) {
		if err := r.advanceTo(ctx, (r.current+target)/2); err != nil {
			return err
		}
		return r.advanceTo(ctx, target)
	}

	var cause *commit
	if isNextEvent && target < len(r.track.events) {
		cause = r.commits[r.track.events[target].position]
	}
	r.updateFollowed(state, matches, cause)
	for _, f := range r.followed {
		f.last = renames.applyToGone(f.last)
	}
	r.current = target
	r.state = state
	return nil
}

// jumpHidesMove reports whether a jump to a later state may pass a move that must be recorded. matches pairs the
// deployments of that state with r.followed.
func (r *replay) jumpHidesMove(matches []int) bool {
	if !r.track.events[r.current+1].isRelevant {
		// The versions are too low to matter, unless a removed deployment comes back.
		return slices.ContainsFunc(matches, func(i int) bool { return i != noMatch && r.followed[i].awaitsReturn })
	}
	// The events are relevant but quiet, so they can only add and remove deployments of one version.
	hasArrival := slices.ContainsFunc(matches, func(i int) bool { return i == noMatch || r.followed[i].last.GetGone() })
	hasRemoval := len(matches) != len(r.state.GetDeployments())
	// If nothing is deployed at either end of the jump, something may have been deployed in between.
	isEmpty := len(matches) == 0
	return hasArrival || hasRemoval || isEmpty
}

// updateFollowed brings the followed deployments to a new state. matches pairs the state's deployments with
// r.followed. cause is the commit that led to the state. It is nil after a jump, and then no move is recorded.
func (r *replay) updateFollowed(state *pawlv1.Deployments, matches []int, cause *commit) {
	// Find the originals of new deployments first, while r.followed still describes the previous state.
	originals := map[int][]original{}
	for i, d := range state.GetDeployments() {
		if matches[i] == noMatch {
			originals[i] = r.findOriginals(d, state, matches)
		}
	}

	isInState := map[*followedDeployment]bool{}
	for i, d := range state.GetDeployments() {
		var f *followedDeployment
		if matches[i] == noMatch {
			f = &followedDeployment{originals: originals[i]}
			r.followed = append(r.followed, f)
		} else {
			f = r.followed[matches[i]]
		}
		r.recordMove(f, d, cause)
		if !slices.Contains(f.releaseKeys, d.GetReleaseKey()) {
			f.releaseKeys = append(f.releaseKeys, d.GetReleaseKey())
		}
		f.last = d
		f.awaitsReturn = false
		isInState[f] = true
	}

	for _, f := range r.followed {
		if !isInState[f] && !f.last.GetGone() {
			r.recordMove(f, nil, cause)
			f.last = asGone(f.last)
			f.awaitsReturn = cause != nil
		}
	}
}

// recordMove records a move if a commit changes a deployment's version. after is nil for a removal.
func (r *replay) recordMove(f *followedDeployment, after *pawlv1.Deployment, cause *commit) {
	before := f.last
	if before.GetGone() {
		before = nil
	}
	if cause == nil || proto.Equal(before.GetPinned(), after.GetPinned()) {
		return
	}
	releaseKey := before.GetReleaseKey()
	if before == nil {
		releaseKey = after.GetReleaseKey()
	}
	move := &pawlv1.Move{
		Lineage:  releaseKey,
		From:     before.GetPinned(),
		To:       after.GetPinned(),
		Accepted: acceptedFor(before, r.state),
		Commit:   cause.Hash,
		Time:     timestamppb.New(time.Unix(cause.Time, 0)),
	}
	r.moves = append(r.moves, recordedMove{move: move, deployment: f})
}

// stateAfter returns the track's deployments after an event. The index after the last event stands for the tip.
func (r *replay) stateAfter(ctx context.Context, target int) (*pawlv1.Deployments, error) {
	events := r.track.events
	if target == len(events) {
		return r.track.atTip, nil
	}

	// Start from the current state if the target is the next event and has only edits. Otherwise start from a build.
	state := r.state
	firstToApply := target
	if target != r.current+1 || events[target].needsBuild {
		base := events[target].base
		built, err := r.buildAt(ctx, base)
		if err != nil {
			return nil, err
		}
		state = built
		firstToApply, _ = slices.BinarySearchFunc(events, base+1, func(e event, position int) int {
			return e.position - position
		})
	}
	for _, e := range events[firstToApply : target+1] {
		if !canApplyEdits(state) {
			return r.buildAt(ctx, events[target].position)
		}
		state = applyEdits(state, e.edits)
	}
	return state, nil
}

// buildAt returns the track's deployments in a build of the commit at a position.
func (r *replay) buildAt(ctx context.Context, position int) (*pawlv1.Deployments, error) {
	all, err := r.builds.deployments(ctx, r.commits[position].Tree)
	if err != nil {
		return nil, err
	}
	return r.track.filter(all), nil
}

// canApplyEdits reports whether every version and digest in a state is one scalar in a known file. Only then do the
// edits of files show what the versions become.
func canApplyEdits(state *pawlv1.Deployments) bool {
	for _, d := range state.GetDeployments() {
		if d.GetPinned().GetVersion() != "" && d.GetVersionFile() == "" {
			return false
		}
		if d.GetPinned().GetDigest() != "" && d.GetDigestFile() == "" {
			return false
		}
	}
	return true
}

// applyEdits returns the state after a commit's edits. It does not modify the given state.
func applyEdits(state *pawlv1.Deployments, edits []edit) *pawlv1.Deployments {
	next := &pawlv1.Deployments{Clusters: state.GetClusters(), Deployments: slices.Clone(state.GetDeployments())}
	for i, d := range next.GetDeployments() {
		version := editedText(edits, d.GetVersionFile(), int(d.GetVersionLine()), d.GetPinned().GetVersion())
		digest := editedText(edits, d.GetDigestFile(), 0, d.GetPinned().GetDigest())
		if version != d.GetPinned().GetVersion() || digest != d.GetPinned().GetDigest() {
			edited := proto.CloneOf(d)
			edited.Pinned = &pawlv1.Pinned{Version: version, Digest: digest}
			next.Deployments[i] = edited
		}
	}
	return next
}

// editedText returns what the edits turn a scalar on a line of a file into.
func editedText(edits []edit, file string, line int, text string) string {
	for _, e := range edits {
		if e.file == file && string(e.from) == text && (e.line == 0 || e.line == line) {
			return string(e.to)
		}
	}
	return text
}
