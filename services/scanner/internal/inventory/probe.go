package inventory

import (
	"cmp"
	"context"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
)

// trial is an edit of a pin that is built before it is believed. Markers only propose:
// they cannot see a patch that tests the version, or a path that is made from it.
type trial struct {
	pin   *pin
	edits []*pawlv1.Edit
	// policy is the chart policy that its releases must gain, if any.
	policy string
	refuse func(reason string)
}

// confirm tries each pin that is not simply written where it is used.
func (s *stock) confirm(ctx context.Context, pins []*pin) error {
	tangled := map[*origin.File]bool{}
	for _, u := range s.builtUnits() {
		for _, file := range u.Built.Read {
			tangled[file] = tangled[file] || u.Built.Tangled
		}
	}
	isPlain := func(p place) bool {
		return p.site != nil && !tangled[p.site.File()] && !p.site.IsShared() && !p.isSubstituted
	}
	var trials []trial
	tokens := tokenSet{}
	for _, p := range pins {
		if p.GetExternal() != "" || p.uses != nil && (s.Adopts || !p.isWatched()) {
			continue
		}
		p.giveTokens(tokens)
		p.noteMovingImages()
		isDirect := isPlain(p.version) && (p.digest.site == nil || isPlain(p.digest)) && !p.GetUnquotable()
		switch {
		case s.Adopts && p.mayFloat():
			trials = append(trials, s.proposeAdoption(p)...)
		case !isDirect && p.GetLive() == nil && p.version.span != nil && p.GetUnsafe() == "":
			trials = append(trials, moveOf(p))
		}
	}
	return s.try(ctx, trials)
}

func moveOf(p *pin) trial {
	t := trial{pin: p, refuse: p.distrust, edits: []*pawlv1.Edit{{Span: p.GetVersion(), Value: p.GetToken()}}}
	if p.uses == nil && strings.HasPrefix(p.GetVersion().GetValue(), "v") {
		t.edits[0].Value = "v" + p.GetToken()
	}
	if p.GetDigest() != nil {
		t.edits = append(t.edits, &pawlv1.Edit{Span: p.GetDigest(), Value: p.GetDigestToken()})
	}
	for _, follower := range p.GetFollowers() {
		// One that several pins share is left, as each would give it another token.
		if slices.ContainsFunc(p.trails, func(t *trail) bool {
			return t.release.GetFollows() && problem.CompareLocations(t.release.GetPin(), follower.GetLocation()) == 0
		}) {
			t.edits = append(t.edits, &pawlv1.Edit{Span: follower, Value: p.GetToken()})
		}
	}
	return t
}

// try builds all the trials at once, and halves them until each failure has its own.
func (s *stock) try(ctx context.Context, trials []trial) error {
	if len(trials) == 0 {
		return nil
	}
	edited, reason := s.edit(trials)
	if reason == "" {
		after := &stock{Reader: s.Reader, repository: s.repository, inventory: &pawlv1.Inventory{}}
		after.repository.Snapshot = edited
		var err error
		after.fleet, err = s.builds.Build(ctx, after.repository, s.entries)
		if err != nil {
			return err
		}
		after.findReleases()
		reason = s.compare(after, trials)
	}
	if reason != "" && len(trials) > 1 {
		return cmp.Or(s.try(ctx, trials[:len(trials)/2]), s.try(ctx, trials[len(trials)/2:]))
	}
	if reason != "" {
		trials[0].refuse("a trial edit " + strings.ReplaceAll(reason, trials[0].pin.GetToken(), "VERSION"))
	}
	return nil
}

func (s *stock) edit(trials []trial) (edited *origin.Snapshot, reason string) {
	byFile := map[string][]*pawlv1.Edit{}
	for _, t := range trials {
		for _, edit := range t.edits {
			name := edit.GetSpan().GetLocation().GetFile()
			byFile[name] = append(byFile[name], edit)
		}
	}
	contents := map[string][]byte{}
	for name, edits := range byFile {
		var err error
		contents[name], err = yamldoc.Apply(s.repository.Snapshot.Lookup(name).Content, edits)
		if err != nil {
			return nil, "fails: " + err.Error()
		}
	}
	return s.repository.Snapshot.Edited(contents), ""
}

// compare returns what is wrong with the edited fleet. If nothing is, it records what else the pins set.
func (s *stock) compare(after *stock, trials []trial) string {
	if fault := newProblem(s.fleet.Problems, after.fleet.Problems); fault != nil {
		return "breaks the build: " + problem.String(fault)
	}
	if !slices.EqualFunc(s.trails, after.trails, func(a, b *trail) bool { return a.name() == b.name() }) {
		return "changes which releases there are"
	}
	trialOf := map[*trail]*trial{}
	for i := range trials {
		for _, t := range trials[i].pin.trails {
			trialOf[t] = &trials[i]
		}
	}
	for i, before := range s.trails {
		if reason := judgeTrial(before, after.trails[i], trialOf[before]); reason != "" {
			return reason
		}
	}
	if reason := s.judgeImages(after, trials); reason != "" {
		return reason
	}
	for i, before := range s.trails {
		noteSideEffects(before, after.trails[i], trials)
	}
	noteOtherObjects(after.fleet, trials)
	return ""
}

// newProblem goes by files and counts, as an edit may move lines and change what a message quotes.
func newProblem(before, after []*pawlv1.Problem) *pawlv1.Problem {
	allowance := map[string]int{}
	for _, p := range before {
		allowance[p.GetLocation().GetFile()]++
	}
	for _, p := range after {
		allowance[p.GetLocation().GetFile()]--
		if allowance[p.GetLocation().GetFile()] < 0 {
			return p
		}
	}
	return nil
}

func judgeTrial(before, after *trail, t *trial) string {
	wasPolicy := chartPolicy(before)
	policy := chartPolicy(after)
	switch {
	case before.chartIdentity() != after.chartIdentity():
		return "changes which chart " + before.name() + " uses"
	case t == nil && (before.version.Text() != after.version.Text() || before.digest.Text() != after.digest.Text()):
		return "also changes the version of " + before.name()
	case t == nil && wasPolicy != policy:
		return "also changes the policy of " + before.name() + "; give its own releases pawl.dev/chart in a patch, and adopt again"
	case t == nil:
		return ""
	case strings.TrimPrefix(after.version.Text(), "v") != t.pin.GetToken() || t.pin.GetDigest() != nil && before.digest.Text() == after.digest.Text():
		return "does not reach " + before.name()
	case t.pin.GetAdoption() != nil && after.field == pawlv1.PinField_PIN_FIELD_RANGE:
		return "leaves " + before.name() + " with another ref.semver"
	case policy != cmp.Or(wasPolicy, t.policy):
		return "does not give " + before.name() + " the right policy"
	}
	return ""
}

// chartIdentity is all that says which chart a release uses, but its version.
func (t *trail) chartIdentity() string {
	identity := t.release.GetChart() + " " + t.release.GetSource().GetId()
	if t.git != nil {
		identity += " " + t.git.ref
		if t.holder.Unit.Cluster.Find(t.git.source) != nil {
			identity += string(t.holder.Unit.Cluster.Find(t.git.source).Spec("ref").JSON())
		}
	}
	return identity
}
