package journeys

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pawl-dev/pawl/pkg/client"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// format1Dir holds what Pawl 1f96fb6 stored, and what it printed about that. Every later Pawl must open this data.
const format1Dir = "testdata/format1"

const fixedGitURL = "http://git.example/" + world.ForgeProject + ".git"

// fixedFleet is a forge and a chart repository behind a proxy. Stored ids are hashes of URLs, so both servers need
// host names that do not change with their ports.
type fixedFleet struct {
	t      *testing.T
	binary string
	env    []string
	server string
	forge  *world.GitHub
	charts *world.Charts
}

func newFixedFleet(t *testing.T, binary string, files world.Files) *fixedFleet {
	t.Helper()
	f := &fixedFleet{t: t, binary: binary, forge: world.NewGitHub(t, files), charts: world.NewCharts(t)}
	hosts := http.NewServeMux()
	hosts.Handle("git.example/", f.forge.Config.Handler)
	hosts.Handle("charts.example/", f.charts.Config.Handler)
	proxy := world.NewServer(t, hosts)
	home := t.TempDir()
	settings := fmt.Sprintf("network: {proxy: %q}\nforges: [{url: 'http://git.example', kind: github, token: %q}]\n",
		proxy.URL, f.forge.Token)
	world.Files{"config.yaml": settings}.Write(t, home)
	f.env = append(world.Env(home), "PAWL_CONFIG="+filepath.Join(home, "config.yaml"))
	return f
}

// restoreFormat1 returns the forge and the chart repository as the recording left them.
func restoreFormat1(t *testing.T) *fixedFleet {
	t.Helper()
	f := newFixedFleet(t, pawlPath(), nil)
	requests := decodeJSON[[]world.PullRequest](t, readFormat1(t, "requests.json"))
	f.forge.Restore(format1File(t, "fleet.bundle"), requests)
	// The recorded archives are served, because another compressor would give the charts other digests.
	for name, archive := range world.ReadFiles(t, unpack(t, format1File(t, "charts.tar.gz"))) {
		chart, version, _ := strings.Cut(strings.TrimSuffix(name, ".tgz"), "-")
		f.charts.PublishArchive(chart, version, []byte(archive))
	}
	return f
}

// up starts an installation, and points later calls of run at it.
func (f *fixedFleet) up(data string) *world.Process {
	running := world.Start(f.t, f.env, f.binary,
		"up", fixedGitURL, "--listen", "127.0.0.1:0", "--http", "", "--interval", "1h", "--data-dir", data)
	running.LogOnFailure(f.t, "pawl up")
	f.server = running.Address(f.t, "api")
	f.env = append(f.env, "PAWL_SERVER="+f.server)
	return running
}

// run returns the output of a command that must succeed.
func (f *fixedFleet) run(args ...string) string {
	f.t.Helper()
	var stderr bytes.Buffer
	command := exec.Command(f.binary, args...)
	command.Env = f.env
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		f.t.Fatalf("pawl %q: %v\n%s%s", args, err, stdout, &stderr)
	}
	return string(stdout)
}

// firstSeen lists a chart's versions, each with the time when the installation first saw it.
func (f *fixedFleet) firstSeen(chart string) string {
	f.t.Helper()
	api, err := client.Dial(f.server, client.Options{})
	world.Must(f.t, err)
	defer func() { _ = api.Close() }()
	sources, err := api.ListSources(f.t.Context(), &pawlv1.ListSourcesRequest{})
	world.Must(f.t, err)
	request := &pawlv1.ListVersionsRequest{SourceId: sources.GetSources()[0].GetSource().GetId(), Chart: chart}
	listed, err := api.ListVersions(f.t.Context(), request)
	world.Must(f.t, err)
	var lines strings.Builder
	for _, version := range listed.GetVersions() {
		fmt.Fprintln(&lines, version.GetVersion(), version.GetFirstSeen().AsTime().Format(time.RFC3339Nano))
	}
	return lines.String()
}

func format1File(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join(format1Dir, name))
	world.Must(t, err)
	return path
}

func readFormat1(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(format1File(t, name))
	world.Must(t, err)
	return string(content)
}

// storedPlan is the part of a plan that depends on stored state.
type storedPlan struct{ Decisions []storedDecision }

type storedDecision struct{ File, State, Reason string }

// expect checks the state of a release, given as CLUSTER/NAME, and a part of its reason.
func (p storedPlan) expect(t *testing.T, release, state, reason string) {
	t.Helper()
	i := slices.IndexFunc(p.Decisions, func(d storedDecision) bool { return d.File == "clusters/"+release+".yaml" })
	if i < 0 {
		t.Fatalf("there is no decision for %s", release)
	}
	found := p.Decisions[i]
	if found.State != state || !strings.Contains(found.Reason, reason) {
		t.Errorf("%s is %s: %s\nwant %s, with %q", release, found.State, found.Reason, state, reason)
	}
}

// expectWhatGitAndTheForgeHold checks the decisions that depend on commits and on pull request markers.
func (p storedPlan) expectWhatGitAndTheForgeHold(t *testing.T) {
	t.Helper()
	p.expect(t, "staging/cart", "blocked", "1.0.1 is quarantined")
	p.expect(t, "staging/billing", "waiting", "pull request 1")
	p.expect(t, "staging/mail", "declined", "1.0.1 is declined in #2")
}

type storedHistory struct{ Events []storedEvent }

type storedEvent struct {
	ID, Kind, Time string
	Commits        []struct{ Hash, Subject string }
	Control        struct{ Action, By, Reason string }
	PullRequests   []struct{ Title, Action string }
}

func TestFormat1StillOpens(t *testing.T) {
	if *recordWith != "" {
		recordFormat1(t, *recordWith)
	}
	t.Parallel()
	t.Run("the data directory", testFormat1DataDirectory)
	t.Run("commits and markers alone", func(t *testing.T) {
		f := restoreFormat1(t)
		plan := decodeJSON[storedPlan](t, f.run("plan", fixedGitURL, "-o", "json"))
		plan.expectWhatGitAndTheForgeHold(t)

		// The store id in the trailers and markers tells a new store that suspensions may be lost.
		before := f.forge.Subjects()
		f.up(t.TempDir())
		plan = decodeJSON[storedPlan](t, f.run("scan", "--wait", "-o", "json"))
		plan.expect(t, "prod/shop", "held", "suspended by Pawl until pawl resume")
		if after := f.forge.Subjects(); !slices.Equal(after, before) {
			t.Errorf("a new store committed %q", after[len(before):])
		}
	})
}

func testFormat1DataDirectory(t *testing.T) {
	f := restoreFormat1(t)
	before := f.forge.Subjects()
	f.up(unpack(t, format1File(t, "data.tar.gz")))

	plan := decodeJSON[storedPlan](t, f.run("scan", "--wait", "-o", "json"))
	plan.expectWhatGitAndTheForgeHold(t)
	plan.expect(t, "prod/shop", "held", "suspended by on-call until pawl resume: Incident")

	got := f.firstSeen("shop")
	want := readFormat1(t, "first-seen.txt")
	if got != want {
		t.Errorf("shop's versions were first seen at\n%swant\n%s", got, want)
	}

	history := fmt.Sprint(decodeJSON[storedHistory](t, f.run("history", "--limit", "0", "-o", "json")))
	for _, event := range decodeJSON[storedHistory](t, readFormat1(t, "history.json")).Events {
		if strings.Count(history, fmt.Sprint(event)) != 1 {
			t.Errorf("the history should have %v once:\n%s", event, history)
		}
	}

	// Ending the suspension lets through the update that it held, and the one that was approved past a freeze.
	f.run("resume", "--cluster", "prod")
	committed := f.forge.Subjects()[len(before):]
	wantCommitted := []string{"Update search chart to 1.0.1", "Update shop chart to 1.0.1"}
	if !slices.Equal(committed, wantCommitted) {
		t.Errorf("committed %q, want %q", committed, wantCommitted)
	}
	plan = decodeJSON[storedPlan](t, f.run("scan", "--wait", "-o", "json"))
	plan.expect(t, "staging/search", "waiting", "freeze")
	plan.expect(t, "prod/search", "current", "")
	open := slices.DeleteFunc(f.forge.PullRequests(), func(r world.PullRequest) bool { return r.State != world.Open })
	if len(open) != 1 || open[0].Number != 1 {
		t.Errorf("the open pull requests are %v, want only the recorded one", open)
	}
}
