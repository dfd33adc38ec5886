package journeys

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// canary is part of every secret that these tests plant, so any output that contains it has leaked a secret.
const canary = "CANARY"

// outputs maps each place that Pawl writes to, such as a command's output or Slack, to the text written there.
type outputs map[string]string

func (o outputs) expectNoCanary(t *testing.T) {
	t.Helper()
	for place, text := range o {
		for line := range strings.Lines(text) {
			if at := strings.Index(strings.ToUpper(line), canary); at >= 0 {
				t.Errorf("%s has: %q", place, line[max(at-150, 0):min(at+50, len(line))])
				break
			}
		}
	}
}

func (o outputs) expect(t *testing.T, want string, places ...string) {
	t.Helper()
	for _, place := range places {
		if !strings.Contains(o[place], want) {
			t.Errorf("%s lacks %q:\n%s", place, want, o[place])
		}
	}
}

// leakProbe is a pawl up on a forge with every kind of destination, all of whose output can be collected.
type leakProbe struct {
	t     *testing.T
	forge *world.GitHub
	slack *world.Slack
	up    *world.Process
	data  string

	mutex  sync.Mutex
	events strings.Builder
}

func startLeakProbe(t *testing.T, fleet world.Files) *leakProbe {
	t.Helper()
	w := &leakProbe{t: t, forge: world.NewGitHub(t, fleet), slack: world.NewSlack(t), data: t.TempDir()}
	receiver := world.NewServer(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		_, _ = io.Copy(&w.events, r.Body)
	}))
	home := t.TempDir()
	world.Files{"config.yaml": fmt.Sprintf(`forges: [%s]
notifications:
  - {name: chat, slack: {webhook: %q}}
  - {name: audit, webhook: {url: %q, secret: 0123456789abcdef0123456789abcdef}}
`, w.forge.ConfigEntry(), w.slack.Webhook, receiver.URL)}.Write(t, home)
	w.up = world.Start(t, world.Env(home), pawlPath(), "up", w.forge.GitURL(), "--interval", "1h",
		"--config", filepath.Join(home, "config.yaml"), "--data-dir", w.data, "--log-level", "debug",
		"--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")
	return w
}

func (w *leakProbe) run(args ...string) string {
	return combinedOutput(w.t, bin, append(args, "--server", w.up.Address(w.t, "api"))...)
}

// collect waits for a round, runs every read-only command and fetches every page about the releases, and stops the
// installation. It returns all that Pawl has written.
func (w *leakProbe) collect(releases ...string) outputs {
	t := w.t
	seen := outputs{"scan": w.run("scan", "--wait")}
	world.Await(t, "all is announced", func() bool {
		return len(w.slack.Messages()) > 0 && strings.Count(w.run("status"), ": 0 messages waiting") == 2
	})
	commandLines := []string{"plan", "list", "list --images", "status", "history", "lint"}
	pages := []string{"/", "/history", "/system", "/metrics"}
	for _, release := range releases {
		for _, commandLine := range []string{"values --origins", "values --all", "diff --to 1.4.9", "explain"} {
			commandLines = append(commandLines, commandLine+" "+release)
		}
		pages = append(pages, "/releases/web/"+release)
	}
	for _, commandLine := range commandLines {
		args := strings.Fields(commandLine)
		seen[commandLine] = w.run(args...) + w.run(append(args, "-o", "json")...)
	}
	for _, page := range pages {
		seen[page] = world.Get(t, "http://"+w.up.Address(t, "http")+page)
	}
	seen["API"] = w.askAPI()
	w.up.Stop()
	seen["log"] = w.up.Log()
	seen["commits"] = w.forge.Git("log", "--all", "--format=%B")
	seen["Slack"] = strings.Join(w.slack.Messages(), "\n")
	for _, request := range w.forge.PullRequests() {
		seen["pull requests"] += request.Title + "\n" + request.Body + "\n"
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	seen["events"] = w.events.String()
	return seen
}

// askAPI makes the calls whose replies have fields that no command prints.
func (w *leakProbe) askAPI() string {
	ctx := w.t.Context()
	api := world.Dial(w.t, w.up.Address(w.t, "api"))
	repositories, err := api.ListRepositories(ctx, &pawlv1.ListRepositoriesRequest{})
	world.Must(w.t, err)
	id := repositories.GetRepositories()[0].GetRepository().GetId()
	releases, err := api.ListReleases(ctx, &pawlv1.ListReleasesRequest{RepositoryId: id})
	world.Must(w.t, err)
	sources, err := api.ListSources(ctx, &pawlv1.ListSourcesRequest{})
	world.Must(w.t, err)
	replies := protojson.Format(repositories) + protojson.Format(releases) + protojson.Format(sources)
	for _, release := range releases.GetReleases() {
		// Both calls fail for a release whose source is broken.
		values, _ := api.GetValues(ctx, &pawlv1.GetValuesRequest{Release: release.GetName()})
		versions, _ := api.ListVersions(ctx, &pawlv1.ListVersionsRequest{
			SourceId: release.GetSource().GetId(), Chart: release.GetChart(),
		})
		replies += protojson.Format(values) + protojson.Format(versions)
	}
	return replies
}
