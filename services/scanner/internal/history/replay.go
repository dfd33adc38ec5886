package history

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// replay follows a track's deployments from event to event, and notes their moves.
type replay struct {
	*track
	line   []*commit
	builds *builds

	// at is the index of the last event that it has passed, and state is what is deployed after that event.
	at    int
	state *pawlv1.Deployments
	// followed has every deployment that it has met, and moves has their moves in order.
	followed []*followed
	moves    []foundMove
}

// followed is one deployment through its renames and absences.
type followed struct {
	// last is how it was last seen.
	last *pawlv1.Deployment
	// lineages are those that it has had.
	lineages []string
	// isAwaited is true while its last move is a removal. What it comes back with may be a rollback.
	isAwaited bool
	// originals are those that it may be a copy of.
	originals []original
}

// foundMove is a move under the names of its time.
type foundMove struct {
	*pawlv1.Move
	of *followed
}

func (r *replay) run(ctx context.Context) error {
	for i, e := range r.events {
		if !e.isNeeded() {
			continue
		}
		if err := r.skipTo(ctx, i-1); err != nil {
			return err
		}
		if err := r.advance(ctx, i); err != nil {
			return err
		}
	}
	if r.at < 0 {
		return nil
	}
	// The tip counts as one more event, which gives today's names.
	if err := r.skipTo(ctx, len(r.events)); err != nil {
		return err
	}
	for id, lineage := range r.lineages {
		lineage.Moves = r.movesOf(id)
	}
	return nil
}

// skipTo passes events that do not matter. A release that was removed usually comes back in the first commit that
// adds a version, so that one is looked at first.
func (r *replay) skipTo(ctx context.Context, target int) error {
	if slices.ContainsFunc(r.followed, func(f *followed) bool { return f.isAwaited }) {
		for i := r.at + 1; i < target; i++ {
			if !r.events[i].addsVersion {
				continue
			}
			for _, stop := range []int{i - 1, i} {
				if err := r.advance(ctx, stop); err != nil {
					return err
				}
			}
			break
		}
	}
	return r.advance(ctx, target)
}

// advance goes to the state after an event. If that is the next event, it notes the moves. Otherwise it goes there
// in one step, unless that would pass over a move that matters; then it searches for that move by halves.
func (r *replay) advance(ctx context.Context, target int) error {
	if target <= r.at {
		return nil
	}
	state, err := r.stateAfter(ctx, target)
	if err != nil {
		return err
	}
	renames := findClusterRenames(r.state, state)
	known := &pawlv1.Deployments{Clusters: r.state.GetClusters()}
	for _, f := range r.followed {
		known.Deployments = append(known.Deployments, renames.apply(f.last))
	}
	origins := match(known, state)
	isNext := target == r.at+1
	if !isNext && r.wouldMissMove(origins) {
		if err := r.advance(ctx, (r.at+target)/2); err != nil {
			return err
		}
		return r.advance(ctx, target)
	}
	var by *commit
	if isNext && target < len(r.events) {
		by = r.line[r.events[target].at]
	}
	r.update(state, origins, by)
	for _, f := range r.followed {
		f.last = renames.apply(f.last)
	}
	r.at = target
	r.state = state
	return nil
}

// wouldMissMove reports whether a step to a later state, whose deployments have these origins, hides a move.
func (r *replay) wouldMissMove(origins []int) bool {
	if !r.events[r.at+1].matters {
		return slices.ContainsFunc(origins, func(i int) bool { return i >= 0 && r.followed[i].isAwaited })
	}
	// The events are quiet. If no release has the version at either end, one may have had it in between.
	hasArrival := slices.ContainsFunc(origins, func(i int) bool { return i < 0 || r.followed[i].last.GetGone() })
	return hasArrival || len(origins) != len(r.state.GetDeployments()) || len(origins) == 0
}

// update brings the followed deployments to a state. by is the one commit that led there, or nil.
func (r *replay) update(state *pawlv1.Deployments, origins []int, by *commit) {
	isPresent := map[*followed]bool{}
	// The originals are found first, while all that is followed is as it was before the step.
	originals := map[int][]original{}
	for i, d := range state.GetDeployments() {
		if origins[i] < 0 {
			originals[i] = r.findOriginals(d, state, origins)
		}
	}
	for i, d := range state.GetDeployments() {
		f := &followed{originals: originals[i]}
		if origins[i] >= 0 {
			f = r.followed[origins[i]]
		} else {
			r.followed = append(r.followed, f)
		}
		r.note(f, d, by)
		if !slices.Contains(f.lineages, d.GetReleaseKey()) {
			f.lineages = append(f.lineages, d.GetReleaseKey())
		}
		f.last = d
		f.isAwaited = false
		isPresent[f] = true
	}
	for _, f := range r.followed {
		if !isPresent[f] && !f.last.GetGone() {
			r.note(f, nil, by)
			f.last = asGone(f.last)
			f.isAwaited = by != nil
		}
	}
}

// note records a move if a deployment's version changes. now is nil for a removal.
func (r *replay) note(f *followed, now *pawlv1.Deployment, by *commit) {
	before := f.last
	if before.GetGone() {
		before = nil
	}
	if by == nil || proto.Equal(before.GetPinned(), now.GetPinned()) {
		return
	}
	lineage := before.GetReleaseKey()
	if before == nil {
		lineage = now.GetReleaseKey()
	}
	r.moves = append(r.moves, foundMove{of: f, Move: &pawlv1.Move{
		Lineage: lineage, From: before.GetPinned(), To: now.GetPinned(), Accepted: acceptedFor(before, r.state),
		Commit: by.Hash, Time: timestamppb.New(time.Unix(by.Time, 0)),
	}})
}

// stateAfter returns what is deployed after an event. Beyond the last one it is the tip's.
func (r *replay) stateAfter(ctx context.Context, target int) (*pawlv1.Deployments, error) {
	if target == len(r.events) {
		return r.today, nil
	}
	e := r.events[target]
	state := r.state
	first := target
	if target != r.at+1 || e.needsBuild {
		built, err := r.builds.of(ctx, r.line[e.base].Tree)
		if err != nil {
			return nil, err
		}
		state = r.within(built)
		first, _ = slices.BinarySearchFunc(r.events, e.base+1, func(e event, at int) int { return e.at - at })
	}
	for _, edited := range r.events[first : target+1] {
		if !isTraced(state) {
			built, err := r.builds.of(ctx, r.line[e.at].Tree)
			return r.within(built), err
		}
		state = withEdits(state, edited.edits)
	}
	return state, nil
}

// isTraced reports whether every version is known to be one scalar of a file, so that edits tell what it becomes.
func isTraced(state *pawlv1.Deployments) bool {
	return !slices.ContainsFunc(state.GetDeployments(), func(d *pawlv1.Deployment) bool {
		return d.GetPinned().GetVersion() != "" && d.GetVersionFile() == "" ||
			d.GetPinned().GetDigest() != "" && d.GetDigestFile() == ""
	})
}

func withEdits(state *pawlv1.Deployments, edits []edit) *pawlv1.Deployments {
	edited := func(file, text string) string {
		for _, e := range edits {
			if e.file == file && string(e.from) == text {
				return string(e.to)
			}
		}
		return text
	}
	next := &pawlv1.Deployments{Clusters: state.GetClusters(), Deployments: slices.Clone(state.GetDeployments())}
	for i, d := range next.GetDeployments() {
		version := edited(d.GetVersionFile(), d.GetPinned().GetVersion())
		digest := edited(d.GetDigestFile(), d.GetPinned().GetDigest())
		if version != d.GetPinned().GetVersion() || digest != d.GetPinned().GetDigest() {
			next.Deployments[i] = proto.CloneOf(d)
			next.Deployments[i].Pinned = &pawlv1.Pinned{Version: version, Digest: digest}
		}
	}
	return next
}
