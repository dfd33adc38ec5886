package controller

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/inputs"
)

const testTimeout = 10 * time.Second

var (
	testNow      = time.Date(2025, 1, 6, 7, 0, 0, 0, time.UTC)
	scanDeadline = testNow.Add(3 * time.Second)
	inTime       = openRound{deadline: testNow.Add(time.Second)}
	overdue      = openRound{deadline: testNow}

	// The snapshots are of scan generation 2.
	scanned = inputs.Snapshot{
		ID:   "scanned",
		Head: &pawlv1.InventoryHead{Sweep: 2, Deadline: timestamppb.New(scanDeadline)},
	}
	scanning        = inputs.Snapshot{ID: "scanning", Head: scanned.Head, PendingSources: map[string]bool{"s": true}}
	withoutDeadline = inputs.Snapshot{ID: "without deadline", Head: &pawlv1.InventoryHead{Sweep: 2}}
)

func TestState(t *testing.T) {
	unreported := scanned
	unreported.AwaitsClusters = true
	failing := scanning
	failing.Sources = map[string]*pawlv1.SourceHead{"s": {Error: "status 500"}}
	forced := failing
	forced.Head = &pawlv1.InventoryHead{Sweep: 2, Forced: 2}
	afterForced := machine{open: inTime, published: &pawlv1.Round{Forced: 2}}
	afterLate := machine{open: inTime, lateSources: scanning.PendingSources}
	complete := decidedInputs{settledID: scanned.ID}
	incomplete := decidedInputs{awaitingID: scanned.ID}
	outdated := decidedInputs{settledID: scanned.ID, validUntil: testNow}
	skipping := openRound{deadline: inTime.deadline, skipsScans: true}

	for _, test := range []struct {
		name     string
		machine  machine
		snapshot inputs.Snapshot
		want     state
	}{
		{"no inventory", machine{}, inputs.Snapshot{}, awaitingInventory},
		{"a cluster has not reported", machine{}, unreported, awaitingClusters},
		{"the inputs of the last complete round", machine{decided: complete}, scanned, settled},
		{"the decisions have expired", machine{decided: outdated}, scanned, expired},
		{"a new generation", machine{}, scanning, starting},
		{"new inputs without a deadline", machine{hasLaterRounds: true}, withoutDeadline, starting},
		{"a single command needs no deadline", machine{}, withoutDeadline, readyToDecide},
		{"a source is being scanned", machine{open: inTime}, scanning, awaitingScans},
		{"a source misses the deadline", machine{open: overdue}, scanning, scansOverdue},
		{"a source has been skipped", machine{open: skipping}, scanning, readyToDecide},
		{"a source was late last time", afterLate, scanning, readyToDecide},
		{"a source failed last time", machine{open: inTime}, failing, readyToDecide},
		{"a person asked for the scan", machine{open: inTime}, forced, awaitingScans},
		{"a person's scan has had its round", afterForced, forced, readyToDecide},
		{"every source has answered", machine{open: inTime}, scanned, readyToDecide},
		{"answers are to come", machine{open: inTime, decided: incomplete}, scanned, awaitingAnswers},
		{"answers miss the deadline", machine{open: overdue, decided: incomplete}, scanned, deadlinePassed},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := test.machine.state(test.snapshot, testNow); got != test.want {
				t.Errorf("got the state %q, want %q", got, test.want)
			}
		})
	}
}

func TestTransitions(t *testing.T) {
	afterTimeout := testNow.Add(testTimeout)
	soon := testNow.Add(time.Millisecond)
	for _, test := range []struct {
		name       string
		machine    machine
		snapshot   inputs.Snapshot
		transition func(*machine)
		from, to   state
		wake       time.Time
	}{
		{
			name:       "forgetDecisions",
			machine:    machine{decided: decidedInputs{settledID: scanned.ID, validUntil: testNow}},
			snapshot:   scanned,
			transition: (*machine).forgetDecisions,
			from:       expired,
			to:         starting,
		},
		{
			name:       "startRound takes a new generation's deadline",
			snapshot:   scanning,
			transition: func(m *machine) { m.startRound(scanning, testNow) },
			from:       starting,
			to:         awaitingScans,
			wake:       scanDeadline,
		},
		{
			name:       "startRound takes the timeout for a generation that has had a round",
			machine:    machine{hasLaterRounds: true, published: &pawlv1.Round{Sweep: 2}},
			snapshot:   scanning,
			transition: func(m *machine) { m.startRound(scanning, testNow) },
			from:       starting,
			to:         awaitingScans,
			wake:       afterTimeout,
		},
		{
			name:       "skipScans",
			machine:    machine{open: overdue},
			snapshot:   scanning,
			transition: func(m *machine) { m.skipScans(testNow) },
			from:       scansOverdue,
			to:         readyToDecide,
		},
		{
			name:       "recordPass",
			machine:    machine{open: inTime},
			snapshot:   scanned,
			transition: func(m *machine) { m.recordPass(scanned, soon) },
			from:       readyToDecide,
			to:         awaitingAnswers,
			wake:       soon,
		},
		{
			name:       "closeComplete",
			machine:    machine{open: inTime, decided: decidedInputs{awaitingID: scanned.ID}},
			snapshot:   scanned,
			transition: func(m *machine) { m.closeComplete(scanned) },
			from:       awaitingAnswers,
			to:         settled,
		},
		{
			name: "closeIncomplete does not wait for the late source again",
			machine: machine{
				open:    openRound{deadline: testNow, skipsScans: true},
				decided: decidedInputs{awaitingID: scanning.ID},
			},
			snapshot:   scanning,
			transition: func(m *machine) { m.closeIncomplete(scanning, testNow) },
			from:       deadlinePassed,
			to:         awaitingAnswers,
			wake:       afterTimeout,
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			m := test.machine
			m.timeout = testTimeout
			from := m.state(test.snapshot, testNow)
			test.transition(&m)
			to := m.state(test.snapshot, testNow)
			if from != test.from || to != test.to {
				t.Errorf("went from %q to %q, want from %q to %q", from, to, test.from, test.to)
			}
			if wake := m.wakeTime(to, test.snapshot); !wake.Equal(test.wake) {
				t.Errorf("wakes at %s, want %s", wake, test.wake)
			}
		})
	}
}

// A cluster that goes stale and recovers takes the inputs back to a snapshot that had settled.
func TestInputsThatChangeBackAreDecidedAgain(t *testing.T) {
	other := scanned
	other.ID = "other"
	for name, workOnOther := range map[string]func(*machine){
		"after a round has started": func(m *machine) { m.startRound(other, testNow) },
		"after a pass":              func(m *machine) { m.recordPass(other, time.Time{}) },
	} {
		t.Run(name, func(t *testing.T) {
			m := &machine{timeout: testTimeout, hasLaterRounds: true}
			m.closeComplete(scanned)
			workOnOther(m)
			if got := m.state(scanned, testNow); got == settled {
				t.Errorf("the state is %q, although the work on other inputs may have replaced the round", got)
			}
		})
	}
}

func TestASlowFixUsesNoneOfTheNextRoundsTime(t *testing.T) {
	m := machine{timeout: testTimeout, hasLaterRounds: true, open: inTime}
	m.recordPass(scanned, time.Time{})
	m.closeWithoutFixes(scanned)
	muchLater := testNow.Add(time.Hour)
	if got := m.state(scanned, muchLater); got != awaitingFixes {
		t.Errorf("with the same inputs the state is %q, want %q", got, awaitingFixes)
	}
	if got := m.state(scanning, muchLater); got != starting {
		t.Errorf("with new inputs the state is %q, want %q", got, starting)
	}
}
