//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// ciScripts has the shell scripts of one CI example, without the steps that install Pawl.
type ciScripts struct{ check, apply string }

// readExampleScripts returns the scripts of the examples in deploy/examples, by the forge's name.
func readExampleScripts(t *testing.T) map[string]ciScripts {
	t.Helper()
	files := world.ReadFiles(t, filepath.Join(repoRoot, "deploy/examples"))
	var github struct {
		Jobs map[string]struct{ Steps []struct{ Name, Run string } }
	}
	var gitlab map[string]struct{ Script []string }
	world.Must(t, yaml.Unmarshal([]byte(files["github-actions.yaml"]), &github))
	world.Must(t, yaml.Unmarshal([]byte(files["gitlab-ci.yaml"]), &gitlab))
	steps := map[string]string{}
	for _, step := range github.Jobs["pawl"].Steps {
		steps[step.Name] = step.Run
	}
	return map[string]ciScripts{
		"GitHub": {
			check: steps["Check the pull request"],
			apply: steps["Make the updates that are due"],
		},
		"GitLab": {
			check: strings.Join(gitlab["pawl-check"].Script, "\n"),
			apply: strings.Join(gitlab["pawl-apply"].Script, "\n"),
		},
	}
}

func TestTheExamplesForCI(t *testing.T) {
	for forge, scripts := range readExampleScripts(t) {
		t.Run(forge, func(t *testing.T) {
			charts := world.NewCharts(t)
			home := t.TempDir()
			clone := t.TempDir()
			charts.Publish("shop", "1.4.2", "1.4.9")
			brokenChart := world.Files{"templates/a.yaml": `{{ fail "it is broken" }}`}
			charts.PublishArchive("shop", "2.0.0", world.Archive(t, "shop", "2.0.0", brokenChart))
			remote := world.NewRemote(t, world.Shop(charts.URL))
			run := func(dir, script string) (string, error) {
				command := exec.CommandContext(t.Context(), "bash", "-e", "-c", script)
				command.Dir = dir
				command.Env = append(world.Env(home),
					"PATH="+binDir+":"+os.Getenv("PATH"),
					"GITHUB_SERVER_URL="+remote.URL,
					"GITHUB_REPOSITORY=fleet",
					"GITHUB_STEP_SUMMARY=/dev/stdout",
					"GITLAB_TOKEN=for-the-test",
					"CI_SERVER_URL="+remote.URL,
					"CI_PROJECT_URL="+remote.URL+"/fleet",
					"CI_MERGE_REQUEST_DIFF_BASE_SHA="+remote.Git("rev-parse", "main^{/Add the fleet}"),
				)
				output, err := command.CombinedOutput()
				return string(output), err
			}
			if output, err := run(home, scripts.apply); err != nil || len(remote.Subjects()) != 2 {
				t.Fatalf("apply: %v\n%s", err, output)
			}
			world.Git(t, clone, "clone", "--quiet", "--depth=2", remote.Address, ".")
			if output, err := run(clone, scripts.check); err != nil || !strings.Contains(output, "1.4.9") {
				t.Errorf("a good change: %v\n%s", err, output)
			}
			world.Files{"clusters/prod/shop.yaml": world.HelmRelease("shop", "2.0.0")}.Write(t, clone)
			if output, err := run(clone, scripts.check); err == nil || !strings.Contains(output, "it is broken") {
				t.Errorf("a bad change: %v\n%s", err, output)
			}
		})
	}
}

func TestTheReleaseConfiguration(t *testing.T) {
	skipUnlessInstalled(t, "goreleaser")
	mustSucceed(t, world.Run(t, repoRoot, "goreleaser", "check"))
}
