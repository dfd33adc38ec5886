//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const reviewedPolicy = "rules:\n  - {chart: major, delivery: pull-request}\n" +
	"  - {match: {cluster: prod}, window: '0 9 * * MON-THU for 7h'}\n"

const shopDeployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      containers:
        - name: shop
          image: shop.invalid/shop:1.4
          args: [%s]
`

const shopService = `apiVersion: v1
kind: Service
metadata: {name: shop-metrics}
spec:
  selector: {app: shop}
  ports: [{name: metrics, port: 9090}]
`

// publishWithNotes publishes a version of shop whose container has some arguments.
func (f *forgeFixture) publishWithNotes(version, args, changes string, templates world.Files) {
	files := world.Files{
		"Chart.yaml":                "annotations:\n  artifacthub.io/changes: |\n" + changes,
		"templates/deployment.yaml": fmt.Sprintf(shopDeployment, args),
	}
	for name, content := range templates {
		files["templates/"+name] = content
	}
	f.charts.PublishArchive("shop", version, world.Archive(f.t, "shop", version, files))
}

// awaitBody rescans until the nth pull request's body has all of some parts, and returns that pull request. Its number
// may be higher than n, because issues take numbers too.
func (f *forgeFixture) awaitBody(n int, parts ...string) world.PullRequest {
	f.t.Helper()
	var pull world.PullRequest
	defer func() {
		if f.t.Failed() {
			f.t.Logf("the body is:\n%s", pull.Body)
		}
	}()
	f.await(fmt.Sprintf("pull request %d says %q", n, parts), func() bool {
		if pulls := f.PullRequests(); len(pulls) >= n {
			pull = pulls[n-1]
		}
		return containsAll(pull.Body, parts...)
	})
	return pull
}

// photographer returns a function that saves pictures of a pull request's page, if PAWL_SCREENSHOTS names a folder.
func photographer(t *testing.T, gitea *world.Gitea) func(name string, number int) {
	t.Helper()
	if os.Getenv("PAWL_SCREENSHOTS") == "" {
		return func(string, int) {}
	}
	gitea.MakePublic()
	b := newBrowser(t, gitea.URL+"/")
	return func(name string, number int) {
		b.do(chromedp.EmulateViewport(1440, 1000))
		b.open(fmt.Sprintf("%s/pulls/%d", world.ForgeProject, number))
		b.screenshot("pull-request-" + name)
		b.evaluate(`document.querySelectorAll(".markup details").forEach(d => d.open = true)`)
		b.do(chromedp.EmulateViewport(1440, 1700))
		b.screenshot("pull-request-" + name + "-unfolded")
	}
}

func TestTheBodyFollowsAVersionThroughTheWaves(t *testing.T) {
	t.Parallel()
	skipUnlessInstalled(t, "gitea")
	policy := wavesWithSoak("1s") + reviewedPolicy
	f, gitea := newForgeFixture(t, world.NewGitea, policy)
	photograph := photographer(t, gitea)
	const staging = "clusters/staging/shop.yaml"
	release := world.HelmRelease("shop", "1.4.2")
	f.CommitTo("main", "Remove the annotations", world.Files{staging: release, "clusters/prod/shop.yaml": release})
	f.publishWithNotes("1.4.2", "--timeout=5s", "    - The first version\n", nil)

	f.publishWithNotes("1.4.3", "--timeout=30s", "    - {kind: fixed, description: Wait for slow payments}\n", nil)
	patch := f.awaitBody(1, "**Safe, as far as",
		"| `web/shop` | `shop` chart | `1.4.2` → `1.4.3` | patch | `staging` |")
	photograph("patch", patch.Number)

	f.Merge(patch.Number, world.BySquash)
	prod := f.awaitBody(2,
		"`web/shop` at `1.4.3` in `staging` has been in git since", "**not observed**", "in the window")
	photograph("production", prod.Number)

	f.CommitTo("main", "Go back, as checkout is slow", world.Files{staging: release})
	quarantined := f.awaitBody(2, "Do not merge", "1.4.3 is quarantined: staging went back")
	f.rescan()
	f.rescan()
	again := f.PullRequests()[1]
	if len(again.Comments) != 1 || again.Body != quarantined.Body || strings.Contains(again.Body, "Preflight passed") {
		t.Errorf("the comments are %q, and the body is:\n%s", again.Comments, again.Body)
	}
	photograph("quarantined", prod.Number)

	accepted := policy + "  - {match: {cluster: prod}, accept: 1.4.3, waves: false}\n"
	f.CommitTo("main", "Take 1.4.3 in prod", world.Files{"pawl.yaml": accepted})
	pull := f.awaitBody(2, "Preflight passed")
	if strings.Contains(pull.Body, "quarantine") || len(pull.Comments) != 1 {
		t.Errorf("the comments are %q, and the body is:\n%s", pull.Comments, pull.Body)
	}

	f.CommitTo("main", "Wait for staging again", world.Files{"pawl.yaml": policy})
	changes := "    - {kind: removed, description: The v1 checkout API}\n" +
		"    - {kind: added, description: A Service for metrics}\n"
	f.publishWithNotes("2.0.0", "--timeout=30s, --metrics=:9090", changes, world.Files{"service.yaml": shopService})
	major := f.awaitBody(3, "| major |", "- `web/shop` in `staging`: **resource-added**", "The v1 checkout API")
	photograph("major", major.Number)
}

func TestNoPullRequestShowsWhatASecretHas(t *testing.T) {
	t.Parallel()
	const (
		secretValue = "canary-value-7Qx"
		secretKey   = "canary_key_9Zk"
		printsAll   = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: all}\n" +
			"data: {version: v{{ .Chart.Version }}-x, all: {{ toJson .Values.tokens | quote }}}\n---\n"
	)
	f, _ := newFixFixture(t, world.NewGitHub, "rules: [{chart: major, delivery: pull-request}]\n")
	// The Secret comes right after the line that a fix edits.
	withSecret := world.HelmRelease("shop", "1.4.2") + "  valuesFrom: [{kind: Secret, name: tokens}]\n" +
		"  values:\n    ingress:\n" + oldKey +
		"---\nstringData: {values.yaml: 'tokens: {" + secretKey + ": " + secretValue + "}'}\n" +
		"apiVersion: v1\nkind: Secret\nmetadata: {name: tokens, namespace: web}\n"
	f.CommitTo("main", "Add the tokens", world.Files{sharedRelease: withSecret})
	expectNoSecret := func(stage string) {
		t.Helper()
		for _, pull := range f.PullRequests() {
			if shown := fmt.Sprint(pull); strings.Contains(shown, secretValue) || strings.Contains(shown, secretKey) {
				t.Errorf("%s: got %s", stage, shown)
			}
		}
		t.Logf("%s:\n%s", stage, f.latest().Body)
	}

	f.publishReading("2.0.0", "className", printsAll)
	fix := f.awaitOpen("2.0.0, and edit its values")
	expectNoSecret("a fix")

	f.Merge(fix.Number, world.BySquash)
	f.publishReading("3.0.0", "className", printsAll+`{{- $_ := required "set licence" .Values.licence }}`+"\n")
	draft := f.awaitOpen("3.0.0")
	f.awaitBody(2, "Do not merge yet")
	expectNoSecret("a draft")

	f.CommitTo(draft.Head, "Add a note", world.Files{"NOTES": "Ask for the licence.\n"})
	f.awaitBody(2, "does not pass preflight")
	expectNoSecret("a person's commit")

	_, pawl := f.up()
	f.rescan()
	pawl("rollback", "shop", "--force", "--reason", "checkout is broken")
	f.awaitOpen("Roll back")
	expectNoSecret("a rollback")
}
