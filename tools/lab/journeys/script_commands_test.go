package journeys

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/testutil/fakeslack"
	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// execWithExitCode implements "exits CODE PROGRAM ARG...", which is like exec but expects an exact exit code.
func execWithExitCode(s *scriptEnv, args []string) {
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

// writeRelease implements "release DIR NAME VERSION KEY=VALUE...". It writes DIR/NAME.yaml with those annotations, and
// the HelmRepository beside it.
func writeRelease(s *scriptEnv, args []string) {
	world.Files{
		args[1] + ".yaml": world.HelmRelease(args[1], args[2], args[3:]...),
		"charts.yaml":     world.HelmRepository(s.charts.URL),
	}.Write(s, s.MkAbs(args[0]))
}

// publishVersions implements "publish CHART VERSION...". It publishes a plain chart in the chart repository.
func publishVersions(s *scriptEnv, args []string) { s.charts.Publish(args[0], args[1:]...) }

// listWithoutArchive implements "list CHART VERSION". It lists a version that cannot be downloaded.
func listWithoutArchive(s *scriptEnv, args []string) { s.charts.PublishArchive(args[0], args[1], nil) }

// packageChart implements "package DIR NAME VERSION [helm]". It publishes DIR as that chart, in both the chart
// repository and the registry, and sets $DIGEST. With the last argument, Helm itself can pull it from the registry.
func packageChart(s *scriptEnv, args []string) {
	archive := world.Archive(s, args[1], args[2], world.ReadFiles(s, s.MkAbs(args[0])))
	s.charts.PublishArchive(args[1], args[2], archive)
	push := s.registry.PushArchive
	if len(args) > 3 {
		push = s.registry.PushForHelm
	}
	s.Setenv("DIGEST", push(args[1], args[2], archive))
}

// pushChartTags implements "tag REPOSITORY TAG...". It pushes plain charts to the registry, and sets $DIGEST to the
// last chart's digest.
func pushChartTags(s *scriptEnv, args []string) {
	for _, name := range args[1:] {
		s.Setenv("DIGEST", s.registry.Push(args[0], name))
	}
}

// pushArtifact implements "artifact REPOSITORY TAG VERSION [provenance]". It pushes a plain chart of that version
// under the tag. With the last argument, the first layer is the chart's provenance.
func pushArtifact(s *scriptEnv, args []string) {
	if len(args) > 3 {
		s.registry.PushWithProvenanceFirst(args[0], args[1], args[2])
	} else {
		s.registry.PushVersion(args[0], args[1], args[2])
	}
}

// pushImages implements "image REPOSITORY TAG...". It pushes images, and sets $DIGEST to the last image's digest.
func pushImages(s *scriptEnv, args []string) {
	s.Setenv("DIGEST", s.registry.PushImages(args[0], args[1:]...))
}

// gitAsPerson implements "person DIR ARG...". It runs git in DIR. $WHEN may give the committer date.
func gitAsPerson(s *scriptEnv, args []string) {
	world.GitAt(s, s.Getenv("WHEN"), s.MkAbs(args[0]), args[1:]...)
}

// protectRemote implements "protect REASON". It makes $REMOTE refuse every push. An empty reason lifts that.
func protectRemote(s *scriptEnv, args []string) { s.remote.Protect(args[0]) }

// commitAll implements "commit DIR [push]". It commits all of DIR, which it first makes a checkout of $REMOTE if
// necessary. $WHEN may give the committer date.
func commitAll(s *scriptEnv, args []string) {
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

// replaceInFile implements "replace FILE OLD NEW". It fails if the file does not contain OLD.
func replaceInFile(s *scriptEnv, args []string) {
	content := s.ReadFile(args[0])
	if !strings.Contains(content, args[1]) {
		s.Fatalf("%s has no %q", args[0], args[1])
	}
	s.Check(os.WriteFile(s.MkAbs(args[0]), []byte(strings.ReplaceAll(content, args[1], args[2])), 0o600))
}

func (s *scriptEnv) server(name string) *world.Server {
	return map[string]*world.Server{
		"charts":   s.charts.Server,
		"other":    s.other.Server,
		"registry": s.registry.Server,
		"remote":   s.remote.Server,
		"slack":    s.slack.Server,
	}[name]
}

// scriptFaults holds the kinds of fault that a script can name.
var scriptFaults = map[string]world.Interceptor{
	"none":     nil,
	"hang":     world.Hang,
	"login":    world.RequireLogin("reader", "s3cret"),
	"empty":    world.Answer(http.StatusOK, ""),
	"html":     world.Answer(http.StatusOK, "<html>Sign in</html>"),
	"gone":     world.Answer(http.StatusNotFound, "no_service"),
	"hollow":   hideManifestsEndingIn9,
	"busy":     onArchives(world.Answer(http.StatusServiceUnavailable, "")),
	"sig-busy": failSignatures,
	"tampered": onArchives(world.Answer(http.StatusOK, "other bytes")),
}

// injectFault implements "fault SERVER KIND". It makes a server misbehave until the next fault command for it.
func injectFault(s *scriptEnv, args []string) {
	intercept, known := scriptFaults[args[1]]
	if !known {
		s.Fatalf("unknown fault %q", args[1])
	}
	s.server(args[0]).Intercept(intercept)
}

// hideManifestsEndingIn9 makes a registry answer 404 for the manifests of tags that end in 9. The tags stay listed.
func hideManifestsEndingIn9(w http.ResponseWriter, r *http.Request, next http.Handler) {
	if strings.Contains(r.URL.Path, "/manifests/") && strings.HasSuffix(r.URL.Path, "9") {
		http.NotFound(w, r)
	} else {
		next.ServeHTTP(w, r)
	}
}

// onArchives applies an interceptor only to chart archives, except those of versions that end in ".0".
func onArchives(fault world.Interceptor) world.Interceptor {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, ".tgz") && !strings.HasSuffix(r.URL.Path, ".0.tgz") {
			fault(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	}
}

// expectRequestCount implements "requests SERVER SUFFIX N". It checks how many requests ended in SUFFIX. The suffix
// "downloads" counts the complete indexes that the chart repository has sent.
func expectRequestCount(s *scriptEnv, args []string) {
	got := s.server(args[0]).Count(args[1])
	if args[1] == "downloads" {
		got = s.charts.Downloads()
	}
	if strconv.Itoa(got) != args[2] {
		s.Fatalf("%d requests, want %s", got, args[2])
	}
}

// showSlack implements "slack N [CHANNEL]". It waits for N messages, checks that there are no more, and prints them.
// The messages of a bot's channel are printed with their threads and links.
func showSlack(s *scriptEnv, args []string) {
	want, err := strconv.Atoi(args[0])
	s.Check(err)
	read := s.slack.Messages
	if len(args) > 1 {
		read = func() []string { return lists.Map(s.slack.MessagesIn(args[1]), fakeslack.Message.String) }
	}
	world.Await(s, "Slack has the messages", func() bool { return len(read()) >= want })
	messages := read()
	_, _ = fmt.Fprintln(s.Stdout(), strings.Join(messages, "\n\n"))
	if len(messages) != want {
		s.Fatalf("%d messages, want %d", len(messages), want)
	}
}

// startServer implements "up ARG...". It starts pawl up on $WORK/data, and points $PAWL_SERVER at it.
func startServer(s *scriptEnv, args []string) {
	env := append(world.Env(s.Getenv("HOME")), "PAWL_SLACK_WEBHOOK="+s.slack.Webhook)
	args = append([]string{"up", "--listen", "127.0.0.1:0", "--data-dir", s.MkAbs("data")}, args...)
	s.running = world.Start(s, env, pawlPath(), args...)
	s.Setenv("PAWL_SERVER", s.running.Address(s, "api"))
}

// stopServer implements "down [kill]". It stops or kills pawl up, and prints its log.
func stopServer(s *scriptEnv, args []string) {
	if len(args) > 0 {
		s.running.Kill()
	} else if code := s.running.Stop(); code != 0 {
		s.Fatalf("pawl up exited %d:\n%s", code, s.running.Log())
	}
	_, _ = fmt.Fprint(s.Stdout(), s.running.Log())
}

// sendWebhook implements "hook NAME TOKEN BODY". It posts to a webhook of pawl up, and prints the status and the reply.
func sendWebhook(s *scriptEnv, args []string) {
	url := "http://" + s.running.Address(s, "http") + "/hooks/" + args[0]
	request, err := http.NewRequest(http.MethodPost, url, strings.NewReader(args[2]))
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

// awaitCommits implements "commits N". It waits until $REMOTE has N commits, and prints their subjects.
func awaitCommits(s *scriptEnv, args []string) {
	want, err := strconv.Atoi(args[0])
	s.Check(err)
	world.Await(s, "the remote has the commits", func() bool { return len(s.remote.Subjects()) >= want })
	_, _ = fmt.Fprintln(s.Stdout(), strings.Join(s.remote.Subjects(), "\n"))
}
