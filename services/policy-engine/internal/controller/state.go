package controller

import (
	"time"

	"github.com/pawl-dev/pawl/internal/schedule"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/inputs"
)

// state says what a repository's round needs next. A round usually passes through these states:
//
//	settled → starting → awaitingScans → readyToDecide → awaitingAnswers → settled
//
// The "answers" are what a first pass of deciding finds that it lacks: git history, digests, the list of pull requests
// and preflight verdicts.
type state string

const (
	// expired means that enough time has passed to change a decision, although the inputs may be the same.
	expired state = "expired"
	// awaitingInventory means that the scanner has not published the repository, or that the repository is a member
	// of a fleet, whose root's decider publishes its rounds.
	awaitingInventory state = "awaiting inventory"
	// settled means that a complete round has been published for these inputs.
	settled state = "settled"
	// awaitingFixes means that a round has been published for these inputs, and lacks only some edits of values. No
	// round is open meanwhile, so a slow search uses up none of the next round's time.
	awaitingFixes state = "awaiting fixes"
	// awaitingClusters means that a cluster has not reported since this process started.
	awaitingClusters state = "awaiting clusters"
	// starting means that a round is due, and has yet to be given its deadline.
	starting state = "starting"
	// awaitingScans means that some sources are still being scanned, and the deadline has not passed.
	awaitingScans state = "awaiting scans"
	// scansOverdue means that the deadline has passed while some sources are still being scanned.
	scansOverdue state = "scans overdue"
	// readyToDecide means that these inputs have not been decided, and there is time to wait for answers.
	readyToDecide state = "ready to decide"
	// awaitingAnswers means that these inputs have been decided, and some answers are still to come.
	awaitingAnswers state = "awaiting answers"
	// deadlinePassed means that the round must be published with whatever answers there are.
	deadlinePassed state = "deadline passed"
)

// machine is the state machine of one repository's rounds. It does no I/O. The method state finds the present state
// from the fields and a snapshot of the inputs, and only the transition methods change the fields.
type machine struct {
	// timeout is how long a round waits for answers. It also limits the wait for scans if the inventory sets no limit.
	timeout time.Duration
	// hasLaterRounds is true if there is a later round for a slow source or answer to join.
	hasLaterRounds bool

	open    openRound
	decided decidedInputs
	// published is the last round that this decider put on the bus, or nil.
	published *pawlv1.Round
	// lateSources has the sources that missed the last round. A scheduled round does not wait for them again.
	lateSources map[string]bool
}

// openRound is the round that is being prepared. The zero value has not started.
type openRound struct {
	// deadline is when the round stops waiting, or zero for never. A newer scan generation does not move the deadline,
	// so that frequent scans cannot put a round off for ever.
	deadline time.Time
	// skipsScans is true once the round has stopped waiting for its sources.
	skipsScans bool
}

// decidedInputs names the snapshots that need no new pass of deciding.
type decidedInputs struct {
	// settledID is the snapshot of the last round that was published complete. Work on another snapshot clears it,
	// because the inputs may change back after that work has replaced the round or its expiry time.
	settledID string
	// lacksFixes is true if the round of settledID was published before its fixes had come.
	lacksFixes bool
	// awaitingID is the snapshot of the last pass, unless that pass settled the round.
	awaitingID string
	// validUntil is when time alone may change the decisions of the last pass, or zero for never.
	validUntil time.Time
}

// state returns the first state that applies.
func (m *machine) state(snapshot inputs.Snapshot, now time.Time) state {
	isOverdue := hasCome(m.open.deadline, now)
	needsScans := !m.open.skipsScans && m.needsScans(snapshot)
	switch {
	case hasCome(m.decided.validUntil, now):
		return expired
	case snapshot.Head == nil, snapshot.Head.GetRootId() != "":
		return awaitingInventory
	case snapshot.ID == m.decided.settledID && m.decided.lacksFixes:
		return awaitingFixes
	case snapshot.ID == m.decided.settledID:
		return settled
	case snapshot.AwaitsClusters:
		return awaitingClusters
	case m.open.deadline.IsZero() && !m.newDeadline(snapshot, now).IsZero():
		return starting
	case needsScans && isOverdue:
		return scansOverdue
	case needsScans:
		return awaitingScans
	case isOverdue:
		return deadlinePassed
	case snapshot.ID == m.decided.awaitingID:
		return awaitingAnswers
	}
	return readyToDecide
}

// hasCome reports whether a moment has been reached. The zero time never comes.
func hasCome(moment, now time.Time) bool { return !moment.IsZero() && !now.Before(moment) }

// needsScans reports whether a source that is worth waiting for is still being scanned. Unless a person asked for the
// scan, that leaves out the sources that missed the last round and the sources whose last scan failed.
func (m *machine) needsScans(snapshot inputs.Snapshot) bool {
	isForced := snapshot.Head.GetForced() > m.published.GetForced()
	for id := range snapshot.PendingSources {
		isReliable := !m.lateSources[id] && snapshot.Sources[id].GetError() == ""
		if isForced || isReliable {
			return true
		}
	}
	return false
}

// newDeadline returns the deadline for a round that starts now, or zero if the round must wait without limit.
func (m *machine) newDeadline(snapshot inputs.Snapshot, now time.Time) time.Time {
	head := snapshot.Head
	isNewGeneration := head.GetSweep() > m.published.GetSweep()
	switch {
	case isNewGeneration && head.GetDeadline() != nil:
		return head.GetDeadline().AsTime()
	case m.hasLaterRounds:
		// Something else has started the round, such as a late source or a control. The round waits just as long.
		return now.Add(m.timeout)
	}
	return time.Time{}
}

// wakeTime returns when the passing of time alone ends a state, or zero for never.
func (m *machine) wakeTime(current state, snapshot inputs.Snapshot) time.Time {
	wake := schedule.Earlier(m.decided.validUntil, snapshot.StaleAt)
	if current == awaitingScans || current == awaitingAnswers {
		return schedule.Earlier(wake, m.open.deadline)
	}
	return wake
}

// forgetDecisions leaves the states expired and awaitingFixes: every snapshot has to be decided again.
func (m *machine) forgetDecisions() { m.decided = decidedInputs{} }

// startRound leaves the state starting.
func (m *machine) startRound(snapshot inputs.Snapshot, now time.Time) {
	m.open.deadline = m.newDeadline(snapshot, now)
	m.decided.settledID = ""
}

// skipScans leaves the state scansOverdue. No answer has been requested yet, so the answers get a wait of their own.
func (m *machine) skipScans(now time.Time) {
	m.open = openRound{deadline: now.Add(m.timeout), skipsScans: true}
}

// recordPass enters the state awaitingAnswers, after a pass of deciding whose decisions hold until validUntil.
func (m *machine) recordPass(snapshot inputs.Snapshot, validUntil time.Time) {
	m.decided = decidedInputs{awaitingID: snapshot.ID, validUntil: validUntil}
}

// recordPublished notes the round that has been put on the bus.
func (m *machine) recordPublished(round *pawlv1.Round) { m.published = round }

// closeComplete enters the state settled, after a round that lacked no answer.
func (m *machine) closeComplete(snapshot inputs.Snapshot) {
	m.open = openRound{}
	m.lateSources = snapshot.PendingSources
	m.decided.settledID = snapshot.ID
	m.decided.awaitingID = ""
}

// closeWithoutFixes enters the state awaitingFixes.
func (m *machine) closeWithoutFixes(snapshot inputs.Snapshot) {
	m.closeComplete(snapshot)
	m.decided.lacksFixes = true
}

// closeIncomplete starts the next round at once, for the answers that missed this round's deadline.
func (m *machine) closeIncomplete(snapshot inputs.Snapshot, now time.Time) {
	m.open = openRound{deadline: now.Add(m.timeout)}
	m.lateSources = snapshot.PendingSources
}
