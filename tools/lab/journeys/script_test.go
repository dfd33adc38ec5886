package journeys

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/testutil/fakeslack"
	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// TestScripts runs testdata/*.txtar. Each script has a world of its own, whose addresses
// replace $CHARTS, $OTHER, $REGISTRY, $REMOTE, $SLACK, $BOT_API and $BOT_TOKEN in its files.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true, Setup: setUp,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":    command(exits),
			"release":  command(writeRelease),
			"publish":  command(func(s *scene, args []string) { s.charts.Publish(args[0], args[1:]...) }),
			"package":  command(packageChart),
			"list":     command(func(s *scene, args []string) { s.charts.PublishArchive(args[0], args[1], nil) }),
			"tag":      command(tag),
			"image":    command(func(s *scene, args []string) { s.Setenv("DIGEST", s.registry.PushImages(args[0], args[1:]...)) }),
			"commit":   command(commit),
			"person":   command(func(s *scene, args []string) { world.GitAt(s, s.Getenv("WHEN"), s.MkAbs(args[0]), args[1:]...) }),
			"replace":  command(replace),
			"protect":  command(func(s *scene, args []string) { s.remote.Protect(args[0]) }),
			"fault":    command(fault),
			"requests": command(requests),
			"slack":    command(showSlack),
			"forge":    command(startForge),
			"request":  command(onRequest),
			"up":       command(up),
			"down":     command(down),
			"hook":     command(hook),
			"commits":  command(awaitCommits),
		},
	})
}

type sceneKey struct{}

// scene is one script's world.
type scene struct {
	*testscript.TestScript
	t             world.T
	charts, other *world.Charts
	registry      *world.Registry
	remote        *world.Remote
	slack         *world.Slack
	running       *world.Process
	forge         *world.GitHub
}

func command(run func(*scene, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		s, ok := ts.Value(sceneKey{}).(*scene)
		if !ok || negated {
			ts.Fatalf("this command cannot be negated")
		}
		s.TestScript = ts
		run(s, args)
	}
}

func setUp(env *testscript.Env) error {
	t, ok := env.T().(world.T)
	if !ok {
		return errors.New("testscript gave no testing.T")
	}
	s := &scene{t: t, charts: world.NewCharts(t), other: world.NewCharts(t), registry: world.NewRegistry(t), remote: world.NewRemote(t, nil), slack: world.NewSlack(t)}
	env.Values[sceneKey{}] = s
	env.Vars = append(env.Vars, world.Env(t.TempDir())...)
	env.Setenv("PATH", bin+string(os.PathListSeparator)+env.Getenv("PATH"))
	// With this configuration, an image of any registry is looked for in the script's own.
	settings := t.TempDir()
	world.Files{"config.yaml": fmt.Sprintf(`mirrors: [{from: "oci://", to: "%s/"}]`, s.registry.Address)}.Write(t, settings)
	env.Setenv("MIRRORED", filepath.Join(settings, "config.yaml"))
	env.Setenv("BARE", s.remote.Dir)
	var pairs []string
	for name, value := range map[string]string{
		"CHARTS": s.charts.URL, "OTHER": s.other.URL, "REGISTRY": s.registry.Address, "REMOTE": s.remote.Address, "SLACK": s.slack.Webhook,
		"BOT_API": s.slack.API, "BOT_TOKEN": fakeslack.Token,
	} {
		env.Setenv(name, value)
		pairs = append(pairs, "$"+name, value)
	}
	return filepath.WalkDir(env.WorkDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(path, []byte(strings.NewReplacer(pairs...).Replace(string(content))), 0o600)
	})
}

// exits CODE PROGRAM ARG... is exec with an exact exit code.
func exits(s *scene, args []string) {
	code := 0
	err := s.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
		err = nil
	}
	s.Check(err)
	if strconv.Itoa(code) != args[0] {
		s.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// release DIR NAME VERSION KEY=VALUE... writes DIR/NAME.yaml, and the HelmRepository beside it.
func writeRelease(s *scene, args []string) {
	world.Files{
		args[1] + ".yaml": world.HelmRelease(args[1], args[2], args[3:]...),
		"charts.yaml":     world.HelmRepository(s.charts.URL),
	}.Write(s, s.MkAbs(args[0]))
}

// package DIR NAME VERSION publishes DIR as that chart, in the chart repository and the registry.
func packageChart(s *scene, args []string) {
	archive := world.Archive(s, args[1], args[2], world.ReadFiles(s, s.MkAbs(args[0])))
	s.charts.PublishArchive(args[1], args[2], archive)
	s.Setenv("DIGEST", s.registry.PushArchive(args[1], args[2], archive))
}

// tag REPOSITORY TAG... pushes to the registry, and sets $DIGEST to the last one's.
func tag(s *scene, args []string) {
	for _, name := range args[1:] {
		s.Setenv("DIGEST", s.registry.Push(args[0], name))
	}
}

// commit DIR [push] commits all of DIR, making it a checkout of $REMOTE if need be. $WHEN may give the time.
func commit(s *scene, args []string) {
	dir := s.MkAbs(args[0])
	if _, err := os.Stat(filepath.Join(dir, ".git")); err != nil {
		world.Git(s, dir, "init", "--quiet", "--initial-branch=main")
		world.Git(s, dir, "remote", "add", "origin", s.remote.Address)
	}
	world.Git(s, dir, "add", "--all")
	world.GitAt(s, s.Getenv("WHEN"), dir, "commit", "--quiet", "--message", "By a person")
	if len(args) > 1 {
		world.Git(s, dir, "push", "--quiet", "--set-upstream", "origin", "main")
	}
}

// replace FILE OLD NEW edits a file.
func replace(s *scene, args []string) {
	content := s.ReadFile(args[0])
	if !strings.Contains(content, args[1]) {
		s.Fatalf("%s has no %q", args[0], args[1])
	}
	s.Check(os.WriteFile(s.MkAbs(args[0]), []byte(strings.ReplaceAll(content, args[1], args[2])), 0o600))
}

func (s *scene) server(name string) *world.Server {
	return map[string]*world.Server{
		"charts": s.charts.Server, "other": s.other.Server, "registry": s.registry.Server, "remote": s.remote.Server, "slack": s.slack.Server,
	}[name]
}

// fault SERVER KIND makes a server misbehave.
func fault(s *scene, args []string) {
	intercept, known := map[string]world.Interceptor{
		"none": nil, "hang": world.Hang, "login": world.RequireLogin("reader", "s3cret"), "empty": world.Answer(http.StatusOK, ""),
		"html": world.Answer(http.StatusOK, "<html>Sign in</html>"), "gone": world.Answer(http.StatusNotFound, "no_service"),
		"hollow": hollow, "busy": onArchives(world.Answer(http.StatusServiceUnavailable, "")), "tampered": onArchives(world.Answer(http.StatusOK, "other bytes")),
	}[args[1]]
	if !known {
		s.Fatalf("unknown fault %q", args[1])
	}
	s.server(args[0]).Intercept(intercept)
}

// hollow has a registry list tags that end in 9, and lack their manifests.
func hollow(w http.ResponseWriter, r *http.Request, next http.Handler) {
	if strings.Contains(r.URL.Path, "/manifests/") && strings.HasSuffix(r.URL.Path, "9") {
		http.NotFound(w, r)
	} else {
		next.ServeHTTP(w, r)
	}
}

// onArchives spares the index, and the archives of x.y.0.
func onArchives(fault world.Interceptor) world.Interceptor {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, ".tgz") && !strings.HasSuffix(r.URL.Path, ".0.tgz") {
			fault(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	}
}

// requests SERVER SUFFIX N checks a count; the suffix "downloads" counts whole indexes sent.
func requests(s *scene, args []string) {
	got := s.server(args[0]).Count(args[1])
	if args[1] == "downloads" {
		got = s.charts.Downloads()
	}
	if strconv.Itoa(got) != args[2] {
		s.Fatalf("%d requests, want %s", got, args[2])
	}
}

// slack N [CHANNEL] waits for N messages, checks that there are no more, and prints them.
// Those of a bot's channel come with their threads and links.
func showSlack(s *scene, args []string) {
	want, err := strconv.Atoi(args[0])
	s.Check(err)
	read := s.slack.Messages
	if len(args) > 1 {
		read = func() []string { return lists.Map(s.slack.In(args[1]), fakeslack.Message.String) }
	}
	world.Await(s, "Slack has the messages", func() bool { return len(read()) >= want })
	messages := read()
	_, _ = fmt.Fprintln(s.Stdout(), strings.Join(messages, "\n\n"))
	if len(messages) != want {
		s.Fatalf("%d messages, want %d", len(messages), want)
	}
}

// up ARG... starts pawl up on $WORK/data, and points $PAWL_SERVER at it.
func up(s *scene, args []string) {
	env := append(world.Env(s.Getenv("HOME")), "PAWL_SLACK_WEBHOOK="+s.slack.Webhook)
	s.running = world.Start(s, env, filepath.Join(bin, "pawl"), append([]string{"up", "--listen", "127.0.0.1:0", "--data-dir", s.MkAbs("data")}, args...)...)
	s.Setenv("PAWL_SERVER", s.running.Address(s, "api"))
}

// down [kill] ends it, and prints its log.
func down(s *scene, args []string) {
	if len(args) > 0 {
		s.running.Kill()
	} else if code := s.running.Stop(); code != 0 {
		s.Fatalf("pawl up exited %d:\n%s", code, s.running.Log())
	}
	_, _ = fmt.Fprint(s.Stdout(), s.running.Log())
}

// hook NAME TOKEN BODY posts to the running pawl's webhook, and prints the status and the reply.
func hook(s *scene, args []string) {
	request, err := http.NewRequest(http.MethodPost, "http://"+s.running.Address(s, "http")+"/hooks/"+args[0], strings.NewReader(args[2]))
	s.Check(err)
	request.Header.Set("Authorization", "Bearer "+args[1])
	request.Header.Set("X-Gitlab-Token", args[1])
	response, err := http.DefaultClient.Do(request)
	s.Check(err)
	defer func() { _ = response.Body.Close() }()
	_, _ = fmt.Fprint(s.Stdout(), response.StatusCode, " ")
	_, err = io.Copy(s.Stdout(), response.Body)
	s.Check(err)
}

// commits N waits until $REMOTE has N commits, and prints their subjects.
func awaitCommits(s *scene, args []string) {
	want, err := strconv.Atoi(args[0])
	s.Check(err)
	world.Await(s, "the remote has the commits", func() bool { return len(s.remote.Subjects()) >= want })
	_, _ = fmt.Fprintln(s.Stdout(), strings.Join(s.remote.Subjects(), "\n"))
}

func (s *scene) Helper()                { s.t.Helper() }
func (s *scene) Cleanup(cleanup func()) { s.t.Cleanup(cleanup) }
func (s *scene) TempDir() string        { return s.t.TempDir() }
