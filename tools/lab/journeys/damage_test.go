package journeys

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const (
	streamsDir = "bus/jetstream/$G/streams/"
	stateBlock = streamsDir + "KV_pawl_state/msgs/1.blk"
)

// suspendedFleet is an installation that has never committed, and that was stopped with a suspension in force.
type suspendedFleet struct {
	t       *testing.T
	charts  *world.Charts
	remote  *world.Remote
	data    string
	running *world.Process
}

// shutdown is how an installation is ended.
type shutdown int

const (
	bySIGTERM shutdown = iota
	bySIGKILL
)

func newSuspendedFleet(t *testing.T, how shutdown) *suspendedFleet {
	t.Helper()
	f := &suspendedFleet{t: t, charts: world.NewCharts(t), data: t.TempDir()}
	f.charts.Publish("shop", "1.4.2")
	f.remote = world.NewRemote(t, world.Shop(f.charts.URL))
	f.up()
	f.run("scan", "--wait")
	f.run("suspend", "--by", "on-call", "--reason", "Incident")
	if how == bySIGKILL {
		f.running.Kill()
	} else {
		f.running.Stop()
	}
	f.expectQuietLog()
	f.charts.Publish("shop", "1.4.9")
	return f
}

func (f *suspendedFleet) up() {
	f.running = world.Start(f.t, world.Env(f.t.TempDir()), pawlPath(), "up", f.remote.Address,
		"--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--interval", "1h", "--data-dir", f.data)
	f.running.LogOnFailure(f.t, "pawl up")
}

func (f *suspendedFleet) run(args ...string) string {
	f.t.Helper()
	return pawl(f.t, f.data, 0, append(args, "--server", f.running.Address(f.t, "api"))...).Stdout
}

// expectQuietLog checks that the log has only INFO lines, apart from NATS's warnings about a busy machine.
func (f *suspendedFleet) expectQuietLog() {
	f.t.Helper()
	for line := range strings.Lines(f.running.Log()) {
		isAboutSpeed := strings.Contains(line, "took too long") || strings.Contains(line, "processing time")
		if !strings.Contains(line, "level=INFO") && !isAboutSpeed {
			f.t.Errorf("a healthy run logs %s", line)
		}
	}
}

func (f *suspendedFleet) expectCommits(subjects ...string) {
	f.t.Helper()
	got := f.remote.Subjects()
	want := append([]string{initialSubject}, subjects...)
	if !slices.Equal(got, want) {
		f.t.Fatalf("the commits are %q, want %q", got, want)
	}
}

// edit changes a file of the data directory, and returns its new content. If change is nil, it deletes the path.
func (f *suspendedFleet) edit(name string, change func([]byte) []byte) []byte {
	f.t.Helper()
	path := filepath.Join(f.data, name)
	if change == nil {
		world.Must(f.t, os.RemoveAll(path))
		return nil
	}
	content, err := os.ReadFile(path)
	world.Must(f.t, err)
	content = change(content)
	world.Must(f.t, os.WriteFile(path, content, 0o600))
	return content
}

// expectKept checks that Pawl has moved a damaged file, unchanged, into the folder "damaged".
func (f *suspendedFleet) expectKept(name string, damaged []byte) {
	f.t.Helper()
	for path, content := range world.ReadFiles(f.t, filepath.Join(f.data, "damaged")) {
		if strings.HasSuffix(path, strings.TrimPrefix(name, "bus")) && content == string(damaged) {
			return
		}
	}
	f.t.Errorf("%s is not kept", name)
}

func cutTo80Percent(content []byte) []byte { return content[:len(content)*8/10] }

func flipABit(content []byte) []byte {
	content[len(content)/2] ^= 1
	return content
}

// cutBeforeSuspension truncates a NATS block just before the suspension's record, so that only whole records remain.
// Each record starts with its length, whose highest bit is a flag.
func cutBeforeSuspension(content []byte) []byte {
	suspension := bytes.Index(content, []byte("Incident"))
	start := 0
	for {
		end := start + int(binary.LittleEndian.Uint32(content[start:])&^(1<<31))
		if end > suspension {
			return content[:start]
		}
		start = end
	}
}

func TestADamagedStoreIsTreatedAsALostOne(t *testing.T) {
	t.Parallel()
	tests := map[string]struct {
		shutdown shutdown
		file     string
		change   func([]byte) []byte
		// keepsRecords is true if the damaged file can be rebuilt without losing records.
		keepsRecords bool
	}{
		"the state is cut":                 {file: stateBlock, change: cutTo80Percent},
		"the state has a flipped bit":      {file: stateBlock, change: flipABit},
		"the state is cut between records": {shutdown: bySIGKILL, file: stateBlock, change: cutBeforeSuspension},
		"the blobs have a flipped bit": {
			shutdown: bySIGKILL, file: streamsDir + "KV_pawl_blobs/msgs/1.blk", change: flipABit,
		},
		"the events are deleted":   {shutdown: bySIGKILL, file: streamsDir + "PAWL_EVENTS/msgs/1.blk"},
		"the whole bus is deleted": {file: "bus"},
		"the metadata has a flipped bit": {
			file: streamsDir + "KV_pawl_state/meta.inf", change: flipABit, keepsRecords: true,
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newSuspendedFleet(t, test.shutdown)
			damaged := f.edit(test.file, test.change)
			f.up()
			f.run("scan", "--wait")
			f.expectCommits()
			status := f.run("status")
			hasSuspension := strings.Contains(status, "Incident")
			if !strings.Contains(status, "the store was damaged (") || hasSuspension != test.keepsRecords {
				t.Errorf("the status is:\n%s", status)
			}
			if !strings.Contains(f.running.Log(), `level=ERROR msg="the store was damaged`) {
				t.Error("the log does not report the damage")
			}
			metrics := world.Scrape(t, f.running.Address(t, "http"))
			if metrics.Sum(`pawl_suspensions{cause="lost-store"}`) == 0 {
				t.Error("no metric reports the damage")
			}
			if damaged != nil {
				f.expectKept(test.file, damaged)
			}

			// The suspension outlasts a restart, and the repair is not repeated.
			f.running.Kill()
			f.up()
			f.run("scan", "--wait")
			f.expectCommits()
			f.run("resume")
			if test.keepsRecords {
				// The first resume has ended only Pawl's own suspension.
				f.expectCommits()
				f.run("resume")
			}
			f.run("scan", "--wait")
			f.expectCommits("Update shop chart to 1.4.9")
			f.expectQuietLog()
		})
	}
}

func TestAWriteThatAKillCutShortIsNotDamage(t *testing.T) {
	t.Parallel()
	f := newSuspendedFleet(t, bySIGKILL)
	f.edit(stateBlock, func(content []byte) []byte { return append(content, content[:40]...) })
	f.up()
	plan := f.run("scan", "--wait")
	isReported := strings.Contains(f.run("status"), "damaged")
	if isReported || !strings.Contains(plan, "suspended by on-call until pawl resume: Incident") {
		t.Errorf("the plan is:\n%s", plan)
	}
	f.expectCommits()
	f.expectQuietLog()
}

func TestTheWarningsOfNATSReachTheLog(t *testing.T) {
	t.Parallel()
	f := newSuspendedFleet(t, bySIGTERM)
	// A full disk can leave a stream's index file empty. NATS warns of that, and reads the records instead.
	f.edit(streamsDir+"KV_pawl_state/msgs/index.db", func([]byte) []byte { return []byte{} })
	f.up()
	if plan := f.run("scan", "--wait"); !strings.Contains(plan, "Incident") {
		t.Errorf("the plan is:\n%s", plan)
	}
	if !strings.Contains(f.running.Log(), "Stream state too short") {
		t.Error("the log lacks the warning")
	}
}
