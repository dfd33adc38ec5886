package journeys

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/pawl-dev/pawl/internal/testutil/fakeslack"
	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// TestScripts runs testdata/*.txtar. Each script has servers of its own, whose addresses replace $CHARTS, $OTHER,
// $REGISTRY, $REMOTE, $SLACK, $BOT_API and $BOT_TOKEN in its files. The function behind each custom command
// documents the command's arguments.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup:               setUp,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":    command(execWithExitCode),
			"release":  command(writeRelease),
			"publish":  command(publishVersions),
			"artifact": command(pushArtifact),
			"package":  command(packageChart),
			"list":     command(listWithoutArchive),
			"tag":      command(pushChartTags),
			"image":    command(pushImages),
			"sign":     command(signChart),
			"commit":   command(commitAll),
			"person":   command(gitAsPerson),
			"replace":  command(replaceInFile),
			"protect":  command(protectRemote),
			"fault":    command(injectFault),
			"requests": command(expectRequestCount),
			"slack":    command(showSlack),
			"forge":    command(startForge),
			"request":  command(actOnPullRequest),
			"propose":  command(openPullRequest),
			"up":       command(startServer),
			"down":     command(stopServer),
			"hook":     command(sendWebhook),
			"commits":  command(awaitCommits),
		},
	})
}

type scriptEnvKey struct{}

// scriptEnv holds one script's servers and its running installation. It implements world.T.
type scriptEnv struct {
	*testscript.TestScript
	t             world.T
	charts, other *world.Charts
	registry      *world.Registry
	remote        *world.Remote
	slack         *world.Slack
	running       *world.Process
	forge         *world.GitHub
}

func (s *scriptEnv) Helper()                { s.t.Helper() }
func (s *scriptEnv) Cleanup(cleanup func()) { s.t.Cleanup(cleanup) }
func (s *scriptEnv) TempDir() string        { return s.t.TempDir() }

// command adapts a function to testscript's signature for custom commands.
func command(run func(*scriptEnv, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		s, ok := ts.Value(scriptEnvKey{}).(*scriptEnv)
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
	s := &scriptEnv{
		t:        t,
		charts:   world.NewCharts(t),
		other:    world.NewCharts(t),
		registry: world.NewRegistry(t),
		remote:   world.NewRemote(t, nil),
		slack:    world.NewSlack(t),
	}
	env.Values[scriptEnvKey{}] = s
	env.Vars = append(env.Vars, world.Env(t.TempDir())...)
	env.Setenv("PATH", bin+string(os.PathListSeparator)+env.Getenv("PATH"))
	// $MIRRORED is a configuration with which Pawl looks for the images of every registry in the script's registry.
	settings := t.TempDir()
	mirrors := fmt.Sprintf(`mirrors: [{from: "oci://", to: "%s/"}]`, s.registry.Address)
	world.Files{"config.yaml": mirrors}.Write(t, settings)
	env.Setenv("MIRRORED", filepath.Join(settings, "config.yaml"))
	env.Setenv("BARE", s.remote.Dir)
	variables := map[string]string{
		"CHARTS":    s.charts.URL,
		"OTHER":     s.other.URL,
		"REGISTRY":  s.registry.Address,
		"REMOTE":    s.remote.Address,
		"SLACK":     s.slack.Webhook,
		"BOT_API":   s.slack.API,
		"BOT_TOKEN": fakeslack.Token,
	}
	var pairs []string
	for name, value := range variables {
		env.Setenv(name, value)
		pairs = append(pairs, "$"+name, value)
	}
	return replaceInFiles(env.WorkDir, strings.NewReplacer(pairs...))
}

// replaceInFiles rewrites every file below dir.
func replaceInFiles(dir string, replacer *strings.Replacer) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(path, []byte(replacer.Replace(string(content))), 0o600)
	})
}
