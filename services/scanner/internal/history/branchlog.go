package history

import (
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/repopath"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

const (
	// maxEarlierTips limits the earlier tips in a branch log. For a commit that is older than all logged tips, only
	// git's dates say when it reached the branch.
	maxEarlierTips = 2000
	// spareTips is how many more tips a log may have. The oldest are then dropped together, so that most commits
	// change only the end of the list, and the bus need not store its start again.
	spareTips = 100
	// maxUnorderedMoves limits one deployment's logged moves between versions that their numbers do not order. Tags
	// such as commit hashes may change many times a day.
	maxUnorderedMoves = 20
)

// TipReading is one reading of a branch's tip.
type TipReading struct {
	Commit    string
	Inventory *pawlv1.Inventory
	// Members has the tip of each member whose branch is logged, by name.
	Members map[string]string
	// Time is when this reading began, and LastTime is when the previous reading began.
	Time, LastTime time.Time
	// Last is what LogTipReading has last returned for the same fleet. It may be nil, which only costs time.
	Last *LoggedReading
}

// commitOf returns the tip of the repository that holds a deployment's version, or "" if that branch is not logged.
func (r TipReading) commitOf(d *pawlv1.Deployment) string {
	if member := repopath.Member(d.GetVersionFile()); member != "" {
		return r.Members[member]
	}
	return r.Commit
}

// LogOf returns the part of a fleet's log that has a member's tips, or nil. The member "" is the root.
func LogOf(log *pawlv1.BranchLog, member string) *pawlv1.BranchLog {
	if member == "" {
		return log
	}
	return log.GetMembers()[member]
}

// EnsureLogOf is like LogOf, but adds the part if it is missing.
func EnsureLogOf(log *pawlv1.BranchLog, member string) *pawlv1.BranchLog {
	if LogOf(log, member) == nil {
		if log.Members == nil {
			log.Members = map[string]*pawlv1.BranchLog{}
		}
		log.Members[member] = &pawlv1.BranchLog{}
	}
	return LogOf(log, member)
}

// logTip records a branch's tip. lastSeen is when the tip before it was last read.
func logTip(log *pawlv1.BranchLog, commit string, lastSeen time.Time) {
	if log.GetTip() != "" && log.GetTip() != commit {
		replaced := &pawlv1.SeenTip{Commit: log.GetTip(), LastSeen: timestamppb.New(lastSeen)}
		log.EarlierTips = append(log.EarlierTips, replaced)
		if excess := len(log.GetEarlierTips()) - maxEarlierTips; excess > spareTips {
			log.EarlierTips = log.GetEarlierTips()[excess:]
		}
	}
	log.Tip = commit
}

// LogTipReading records a reading of the tip in a branch log: the tip, its deployments, and their moves since
// the previous reading.
func LogTipReading(log *pawlv1.BranchLog, reading TipReading) *LoggedReading {
	logTip(log, reading.Commit, reading.LastTime)
	for member, commit := range reading.Members {
		logTip(EnsureLogOf(log, member), commit, reading.LastTime)
	}
	if !logChangedClusters(log, reading) {
		logAllClusters(log, reading)
	}
	reading.Last = nil
	return &LoggedReading{
		reading: reading,
		// A copy, because LogPush replaces deployments in the log's own list.
		deployments: withDeployments(log.GetDeployments(), slices.Clone(log.GetDeployments().GetDeployments())),
	}
}

func logAllClusters(log *pawlv1.BranchLog, reading TipReading) {
	current := reading.deployments(func(string) bool { return true })
	previous := log.GetDeployments().GetDeployments()
	isStillDeployed := make([]bool, len(previous))
	for i, match := range matchDeployments(log.GetDeployments(), current) {
		d := current.GetDeployments()[i]
		d.Commit = reading.commitOf(d)
		if match != noMatch {
			isStillDeployed[match] = true
			logRename(log, previous[match], d)
			logMove(log, previous[match], d, reading.Time)
		}
	}
	for i, d := range previous {
		if !isStillDeployed[i] {
			current.Deployments = append(current.Deployments, asGone(d))
		}
	}
	log.Deployments = current
}

// deployments returns those deployments of some clusters that have a version, and whose pin is on a logged branch and
// not in a live cluster.
func (r TipReading) deployments(isWanted func(cluster string) bool) *pawlv1.Deployments {
	isLivePin := map[string]bool{}
	for _, pin := range r.Inventory.GetPins() {
		if pin.GetLive() != nil {
			isLivePin[pin.GetId()] = true
		}
	}
	all := inventory.DeploymentsIn(r.Inventory, isWanted)
	all.Deployments = slices.DeleteFunc(all.GetDeployments(), func(d *pawlv1.Deployment) bool {
		return d.GetPinned().GetVersion() == "" || isLivePin[d.GetPinId()] || r.commitOf(d) == ""
	})
	return all
}

// LogPush records the updates that a round has pushed, because a force push may remove them before the next reading
// of the tip. lastCommit is the last commit that the round made.
func LogPush(log *pawlv1.BranchLog, updates []*pawlv1.Update, lastCommit string, at time.Time) {
	updateByPin := map[string]*pawlv1.Update{}
	for _, update := range updates {
		updateByPin[update.GetPinId()] = update
	}
	for i, d := range log.GetDeployments().GetDeployments() {
		update := updateByPin[d.GetPinId()]
		version := d.GetPinned().GetVersion()
		if update == nil || d.GetGone() || !strings.Contains(version, update.GetFrom()) {
			continue
		}
		// A reading of the tip may have logged the update between the push and the round's outcome.
		if update.GetFrom() != update.GetTo() && version == update.GetTo() {
			continue
		}
		pushed := proto.CloneOf(d)
		pushed.Commit = lastCommit
		pushed.Pinned.Version = strings.Replace(version, update.GetFrom(), update.GetTo(), 1)
		if d.GetPinned().GetDigest() != "" && update.GetDigest() != "" {
			pushed.Pinned.Digest = formatDigestLike(update.GetDigest(), d.GetPinned().GetDigest())
		}
		logMove(log, d, pushed, at)
		log.Deployments.Deployments[i] = pushed
	}
}

// formatDigestLike removes the algorithm from a digest if the pin's written digest has no algorithm.
func formatDigestLike(digest, written string) string {
	if strings.Contains(written, ":") {
		return digest
	}
	return digest[strings.Index(digest, ":")+1:]
}

// Lowerings returns the lowerings that git shows in an answer, which may be nil.
func Lowerings(answer *pawlv1.History) []*pawlv1.Move {
	var moves []*pawlv1.Move
	for _, release := range answer.GetAnswered().GetReleases() {
		for _, found := range findLowerings(release.GetMoves()) {
			if !found.move.GetRewritten() {
				moves = append(moves, found.move)
			}
		}
	}
	return moves
}

// LogLowerings records lowerings, so that they are still known if a force push removes their commits.
func LogLowerings(log *pawlv1.BranchLog, lowerings []*pawlv1.Move) {
	for _, move := range lowerings {
		if !isLogged(log, move) {
			log.Moves = append(log.Moves, &pawlv1.SeenMove{Move: proto.CloneOf(move), FromCommit: move.GetCommit()})
		}
	}
}

// isLogged reports whether a log has a move, or the same change of version at a later time.
func isLogged(log *pawlv1.BranchLog, move *pawlv1.Move) bool {
	return slices.ContainsFunc(log.GetMoves(), func(seen *pawlv1.SeenMove) bool {
		logged := seen.GetMove()
		return keyOfMove(logged) == keyOfMove(move) &&
			proto.Equal(logged.GetFrom(), move.GetFrom()) &&
			proto.Equal(logged.GetTo(), move.GetTo()) &&
			logged.GetTime().GetSeconds() >= move.GetTime().GetSeconds()
	})
}

// logRename transfers the logged moves of a renamed deployment to its new names. The old release key keeps the moves
// too, because other clusters may still use that key.
func logRename(log *pawlv1.BranchLog, before, after *pawlv1.Deployment) {
	if keyOf(before) == keyOf(after) {
		return
	}
	for _, seen := range log.GetMoves() {
		move := seen.GetMove()
		if keyOfMove(move) != keyOf(before) {
			continue
		}
		move.Cluster = after.GetCluster()
		if after.GetReleaseKey() != before.GetReleaseKey() {
			renamed := proto.CloneOf(seen)
			renamed.Move.Lineage = after.GetReleaseKey()
			log.Moves = append(log.Moves, renamed)
		}
	}
}

// logMove records a change of version unless it is clearly an upgrade. Unclear changes are recorded, because only the
// policy-engine knows the order of all versions. If the version is unchanged, after keeps the commit of before.
func logMove(log *pawlv1.BranchLog, before, after *pawlv1.Deployment, at time.Time) {
	if proto.Equal(before.GetPinned(), after.GetPinned()) {
		after.Commit = before.GetCommit()
		return
	}
	if isUpgrade := compareVersions(before.GetPinned(), after.GetPinned()) < 0; isUpgrade {
		return
	}
	move := &pawlv1.Move{
		Lineage:  after.GetReleaseKey(),
		Cluster:  after.GetCluster(),
		From:     before.GetPinned(),
		To:       after.GetPinned(),
		Commit:   after.GetCommit(),
		Member:   repopath.Member(after.GetVersionFile()),
		Time:     timestamppb.New(at),
		Accepted: acceptedFor(before, log.GetDeployments()),
		// A logged move is used only if the branch no longer has its commits.
		Rewritten: true,
	}
	log.Moves = append(log.Moves, &pawlv1.SeenMove{FromCommit: before.GetCommit(), Move: move})
	log.Moves = limitUnorderedMoves(log.GetMoves(), keyOf(after))
}

// limitUnorderedMoves drops a deployment's oldest unordered move if it has more than maxUnorderedMoves.
func limitUnorderedMoves(moves []*pawlv1.SeenMove, deployment deploymentKey) []*pawlv1.SeenMove {
	var unordered []int
	for i, seen := range moves {
		move := seen.GetMove()
		if keyOfMove(move) != deployment {
			continue
		}
		from := versionNumber(move.GetFrom().GetVersion())
		to := versionNumber(move.GetTo().GetVersion())
		if from == "" || to == "" || from == to {
			unordered = append(unordered, i)
		}
	}
	if len(unordered) <= maxUnorderedMoves {
		return moves
	}
	oldest := unordered[0]
	return slices.Delete(moves, oldest, oldest+1)
}
