package history

import (
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

// maxTips bounds the earlier tips in a log. A commit behind the oldest of them goes by git's dates alone.
const maxTips = 2000

// Look is one reading of a branch's tip.
type Look struct {
	Commit    string
	Inventory *pawlv1.Inventory
	// Time is when it began, and LastTime is when the reading before it began.
	Time, LastTime time.Time
}

// LogLook adds a reading of the tip to a log.
func LogLook(log *pawlv1.BranchLog, look Look) {
	if log.GetTip() != "" && log.GetTip() != look.Commit {
		replaced := &pawlv1.SeenTip{Commit: log.GetTip(), LastSeen: timestamppb.New(look.LastTime)}
		log.EarlierTips = append(log.EarlierTips, replaced)
		log.EarlierTips = log.GetEarlierTips()[max(len(log.GetEarlierTips())-maxTips, 0):]
	}
	log.Tip = look.Commit
	now := inventory.DeploymentsOf(look.Inventory)
	isDirect := map[string]bool{}
	for _, pin := range look.Inventory.GetPins() {
		isDirect[pin.GetId()] = pin.GetLive() != nil
	}
	now.Deployments = slices.DeleteFunc(now.GetDeployments(), func(d *pawlv1.Deployment) bool {
		return d.GetPinned().GetVersion() == "" || isDirect[d.GetPinId()]
	})
	before := log.GetDeployments().GetDeployments()
	isPresent := make([]bool, len(before))
	for i, origin := range match(log.GetDeployments(), now) {
		d := now.GetDeployments()[i]
		d.Commit = look.Commit
		if origin >= 0 {
			isPresent[origin] = true
			logRename(log, before[origin], d)
			logMove(log, before[origin], d, look.Time)
		}
	}
	for i, d := range before {
		if !isPresent[i] {
			now.Deployments = append(now.Deployments, asGone(d))
		}
	}
	log.Deployments = now
}

// LogPush adds to a log the updates that a round has pushed, since a force push may remove them before the next
// reading. commit is the last one that the round made.
func LogPush(log *pawlv1.BranchLog, updates []*pawlv1.Update, commit string, at time.Time) {
	byPin := map[string]*pawlv1.Update{}
	for _, update := range updates {
		byPin[update.GetPinId()] = update
	}
	for i, d := range log.GetDeployments().GetDeployments() {
		update := byPin[d.GetPinId()]
		if update == nil || d.GetGone() || !strings.Contains(d.GetPinned().GetVersion(), update.GetFrom()) {
			continue
		}
		// A reading may have come between the push and its outcome.
		if update.GetFrom() != update.GetTo() && d.GetPinned().GetVersion() == update.GetTo() {
			continue
		}
		pushed := proto.CloneOf(d)
		pushed.Commit = commit
		pushed.Pinned.Version = strings.Replace(d.GetPinned().GetVersion(), update.GetFrom(), update.GetTo(), 1)
		if d.GetPinned().GetDigest() != "" && update.GetDigest() != "" {
			pushed.Pinned.Digest = spellLike(update.GetDigest(), d.GetPinned().GetDigest())
		}
		logMove(log, d, pushed, at)
		log.Deployments.Deployments[i] = pushed
	}
}

// spellLike drops a digest's algorithm if the pin's own digest is written without one.
func spellLike(digest, written string) string {
	if strings.Contains(written, ":") {
		return digest
	}
	return digest[strings.Index(digest, ":")+1:]
}

// logRename gives a renamed deployment its logged moves. The old lineage keeps them too, as other clusters may
// still have that name.
func logRename(log *pawlv1.BranchLog, before, now *pawlv1.Deployment) {
	if slotOf(before) == slotOf(now) {
		return
	}
	for _, seen := range log.GetMoves() {
		move := seen.GetMove()
		if (slot{move.GetLineage(), move.GetCluster()}) != slotOf(before) {
			continue
		}
		move.Cluster = now.GetCluster()
		if now.GetReleaseKey() != before.GetReleaseKey() {
			renamed := proto.CloneOf(seen)
			renamed.Move.Lineage = now.GetReleaseKey()
			log.Moves = append(log.Moves, renamed)
		}
	}
}

// logMove records a change of version unless it is clearly an upgrade. Only the policy-engine knows the order of
// all versions.
func logMove(log *pawlv1.BranchLog, before, now *pawlv1.Deployment, at time.Time) {
	switch {
	case proto.Equal(before.GetPinned(), now.GetPinned()):
		now.Commit = before.GetCommit()
	case compareVersions(before.GetPinned(), now.GetPinned()) >= 0:
		log.Moves = append(log.Moves, &pawlv1.SeenMove{FromCommit: before.GetCommit(), Move: &pawlv1.Move{
			Lineage: now.GetReleaseKey(), Cluster: now.GetCluster(), From: before.GetPinned(), To: now.GetPinned(),
			Commit: now.GetCommit(), Time: timestamppb.New(at), Rewritten: true,
			Accepted: acceptedFor(before, log.GetDeployments()),
		}})
		log.Moves = withoutOldest(log.GetMoves(), slotOf(now))
	}
}

// maxUnordered bounds the logged moves of one deployment between versions whose numbers do not order them.
// Tags such as commit hashes may change many times a day.
const maxUnordered = 20

func withoutOldest(moves []*pawlv1.SeenMove, of slot) []*pawlv1.SeenMove {
	var unordered []int
	for i, seen := range moves {
		move := seen.GetMove()
		from := numberOf(move.GetFrom().GetVersion())
		to := numberOf(move.GetTo().GetVersion())
		if (slot{move.GetLineage(), move.GetCluster()}) == of && (from == "" || to == "" || from == to) {
			unordered = append(unordered, i)
		}
	}
	if len(unordered) > maxUnordered {
		return slices.Delete(moves, unordered[0], unordered[0]+1)
	}
	return moves
}
