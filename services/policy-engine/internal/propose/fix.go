package propose

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/audience"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/fix"
)

// This file has what the updates with a fix need besides that which all updates need.

// Mended is the answer to pawl fix.
type Mended struct {
	Decisions []*pawlv1.Decision
	// Changes has a change for each repository that can be written to, by the repository's id.
	Changes map[string]*pawlv1.Change
	// Sources has the sources that the decisions depend on.
	Sources []*pawlv1.Source
	decide.Needs
}

// Mend returns the change that moves one release to a newer version, with its values edited to suit.
func Mend(inputs decide.Inputs, command decide.FixCommand) Mended {
	round := decide.Mend(inputs, command)
	mended := Mended{Needs: round.Needs(), Changes: map[string]*pawlv1.Change{}}
	changes := newChangeBuilder(round.Fleet)
	pins := map[*fleet.Repository][]*fleet.Pin{}
	updates := map[*fleet.Repository][]*pawlv1.Update{}
	for _, decided := range round.Pins {
		mended.Decisions = append(mended.Decisions, decided.Commit.Decision)
		for _, m := range decided.Pin.Fed() {
			mended.Sources = append(mended.Sources, m.Source)
		}
		if decided.Commit.IsDue() {
			repository := decided.Pin.Repository
			pins[repository] = append(pins[repository], decided.Pin)
			updates[repository] = append(updates[repository], newUpdate(decided.Pin, &decided.Commit, false))
		}
	}
	for repository, own := range updates {
		joinInBatch(pins[repository], own, "fix")
		change := changes.build(own, commitFixes(round))
		if repository.Name != "" {
			change = adaptChange(change, audience.Member{Name: repository.Name, Root: inputs.RepositoryName})
		}
		mended.Changes[repository.ID] = change
	}
	return mended
}

// fixesByPin has the fix of each pin whose update has one. Pins that were mended together have the same pointer.
type fixesByPin map[*fleet.Pin]*fix.Result

// commitFixes returns the fixes of the updates that are due on the base branch.
func commitFixes(round *decide.Round) fixesByPin {
	fixes := fixesByPin{}
	for _, decided := range round.ActivePins() {
		if decided.Commit.Fix != nil {
			fixes[decided.Pin] = decided.Commit.Fix
		}
	}
	return fixes
}

// addFixes puts the fixes in their updates, and returns the files and the names that their proofs rest on. The edits
// of a fix's files go into the first of its updates only.
func (b *changeBuilder) addFixes(updates []*pawlv1.Update, fixes fixesByPin) (files, names []string) {
	isAdded := map[*fix.Result]bool{}
	batches := map[*fix.Result]string{}
	for _, update := range updates {
		pin := b.fleet.Pin(update.GetPinId())
		result := fixes[pin]
		if result != nil {
			// A commit that had only some of a fix's versions, or not yet its edits, would lose values.
			update.Batch = cmp.Or(batches[result], update.GetBatch())
			batches[result] = update.GetBatch()
		}
		if result == nil || !pin.Kind.ReadsValues() {
			continue
		}
		update.Fix = proto.CloneOf(result.Fix)
		update.Fix.Version = update.GetTo()
		if !result.IsProved() {
			continue
		}
		update.ValueEdits = valueEditsOf(pin, result)
		if !isAdded[result] {
			isAdded[result] = true
			update.Edits = append(update.Edits, result.Edits...)
			files = append(files, result.Files...)
			names = append(names, result.Names...)
		}
	}
	return files, names
}

// valueEditsOf returns each different edit of a pin's releases once.
func valueEditsOf(pin *fleet.Pin, result *fix.Result) []*pawlv1.ValueEdit {
	var edits []*pawlv1.ValueEdit
	for _, outcome := range result.Releases {
		for _, edit := range outcome.Edits {
			if outcome.Rules.Member.Pin == pin && !containsMessage(edits, edit) {
				edits = append(edits, edit)
			}
		}
	}
	return edits
}

func containsMessage[M proto.Message](messages []M, wanted M) bool {
	return slices.ContainsFunc(messages, func(message M) bool { return proto.Equal(message, wanted) })
}

// mendedFindings returns the findings that would block an update without its edit of the values.
func (u *pullRequestUpdate) mendedFindings() []*pawlv1.Finding {
	if u.route.Fix == nil {
		return nil
	}
	var mended []*pawlv1.Finding
	for _, outcome := range u.route.Fix.Releases {
		for _, finding := range outcome.BlockingBefore {
			if outcome.Rules.Member.Pin == u.pin && !containsMessage(outcome.Result.Findings, finding) {
				mended = append(mended, finding)
			}
		}
	}
	return mended
}

// fixUpdates adds a copy of each pin's decision on the route of fixes to copies. It returns the updates that are due.
func fixUpdates(round *decide.Round, copies map[*decide.Decided][]*decide.RouteDecision) []*pullRequestUpdate {
	var all []*pullRequestUpdate
	byKey := map[string][]*pullRequestUpdate{}
	for _, decided := range round.Pins {
		if decided.FixRoute == nil {
			continue
		}
		route := *decided.FixRoute
		route.Decision = proto.CloneOf(route.Decision)
		copies[decided] = append(copies[decided], &route)
		if !route.IsDue() {
			continue
		}
		wave := fleet.LastWave(route.FixSubject)
		update := &pullRequestUpdate{
			pin:      decided.Pin,
			route:    &route,
			update:   newUpdate(decided.Pin, &route, false),
			key:      pullRequestKey(path.Base(route.FixSubject.Primary().Name)+"-fix-"+wave.Name, route.FixKey),
			batch:    route.FixKey,
			waveRank: wave.Rank,
		}
		all = append(all, update)
		byKey[update.key] = append(byKey[update.key], update)
	}
	// The versions and the edits of one pull request go in one commit, so that a revert takes back both.
	for key, updates := range byKey {
		joinInBatch(
			lists.Map(updates, func(u *pullRequestUpdate) *fleet.Pin { return u.pin }),
			lists.Map(updates, func(u *pullRequestUpdate) *pawlv1.Update { return u.update }),
			key,
		)
	}
	return all
}

func (g *updateGroup) fixes() fixesByPin {
	fixes := fixesByPin{}
	for _, u := range g.updates {
		if u.route.Fix != nil {
			fixes[u.pin] = u.route.Fix
		}
	}
	return fixes
}

// editsValues reports whether the group's pull request has an edit of the values.
func (g *updateGroup) editsValues() bool {
	return slices.ContainsFunc(g.updates, func(u *pullRequestUpdate) bool {
		return u.route.Fix != nil && u.route.Fix.IsProved()
	})
}

// isDraft reports whether a person must finish the group's pull request.
func (g *updateGroup) isDraft() bool { return isDraft(g.updates[0].route) }

func isDraft(route *decide.RouteDecision) bool {
	return route.Route == fleet.ByFix && route.Fix != nil && !route.Fix.IsReady()
}

// draftStatus says what keeps a draft from being merged.
func (g *updateGroup) draftStatus() *pawlv1.MergeStatus {
	for _, outcome := range g.updates[0].route.Fix.Releases {
		if objection := outcome.Result.Objection; objection != "" {
			return notMergeable(objection)
		}
	}
	return notMergeable("Preflight blocks this version")
}

// withFix returns a pin's final decision with its fix, and with a reason that says where the fix is to be had.
func withFix(final FinalPin) FinalPin {
	if final.Fix == nil {
		return final
	}
	shown := *final.Shown
	shown.Decision = proto.CloneOf(shown.Decision)
	decision := shown.Decision
	decision.Fix = proto.CloneOf(final.Fix)
	for _, open := range decision.GetPullRequests() {
		if open.GetVersion() == final.Fix.GetVersion() {
			decision.Fix.PullRequest = open
		}
	}
	for _, note := range fixNotes(final) {
		decision.Reason += "; " + text.Line(note)
	}
	final.Shown = &shown
	return final
}

// fixNotes leaves out a pull request that is ready, because that is a route like any other.
func fixNotes(final FinalPin) []string {
	var notes []string
	version := final.Fix.GetVersion()
	switch route := final.draft; {
	case final.FixObstacle != "":
		notes = append(notes, fmt.Sprintf("no pull request is opened for %s, as %s", version, final.FixObstacle))
	case route != nil:
		return []string{"as a draft, " + route.Decision.GetReason()}
	case final.FixRoute != nil:
		return nil
	}
	if final.Fix.GetStatus() != pawlv1.FixStatus_FIX_STATUS_PROVED {
		return notes
	}
	command := "pawl fix " + final.Pin.Primary().QualifiedName()
	if version != final.Shown.Decision.GetWithheld() && version != final.Shown.Decision.GetLatest() {
		command += " --to " + version
	}
	if len(final.Fix.GetRemaining()) > 0 {
		return append(notes, fmt.Sprintf("%s edits the values for %s, and says what is left to do", command, version))
	}
	return append(notes, fmt.Sprintf("%s takes %s with an edit of the values", command, version))
}
