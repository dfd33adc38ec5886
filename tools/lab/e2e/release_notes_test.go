//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const notesOn = "releaseNotes: {enabled: true}"

// hostileNotes has everything that a publisher's text must not be able to do in a pull request.
const hostileNotes = "## Breaking changes\r\n\r\n* `cart.size` is now a **number**, by @alice in #1\r\n" +
	"  * see [the guide](https://docs.example/upgrade)\r\n\r\n```yaml\r\ncart: {size: 3}\r\n```\r\n" +
	"Fixes #1 ![pixel](https://tracker.example/a.png) <img src=https://tracker.example/b.png>\r\n" +
	"[[https://tracker.example/c.png]] &#64;alice </details><!-- pawl-notes end -->\r\n"

// publishWithSources publishes shop 1.4.2, 1.4.3 and 1.4.9, and the releases of the chart and of its application.
func (f *forgeFixture) publishWithSources(host world.SourceHost, isPrivate bool) {
	charts := host.AddSourceProject(world.SourceProject{
		Path:      "acme/helm-charts",
		IsPrivate: isPrivate,
		Releases: []world.Release{
			{Tag: "shop-1.4.2", Text: "Not in the range"},
			{Tag: "shop-1.4.3", Text: "Adds a probe"},
			{Tag: "cart-1.4.9", Text: "Not in the range"},
			{Tag: "shop-1.4.9", Text: "Raises the limits"},
		},
	})
	application := host.AddSourceProject(world.SourceProject{
		Path: "acme/shop",
		Releases: []world.Release{
			{Tag: "v1.4.9", Text: "Not in the range"},
			{Tag: "v7.1.0", Text: "Faster checkout"},
			{Tag: "v8.0.0", Text: hostileNotes},
		},
	})
	f.charts.Unpublish("shop", "1.4.2")
	for version, appVersion := range map[string]string{"1.4.2": "7.0.0", "1.4.3": "7.1.0", "1.4.9": "8.0.0"} {
		f.charts.PublishArchive("shop", version, world.Archive(f.t, "shop", version, world.Files{
			"Chart.yaml":         fmt.Sprintf("appVersion: %s\nsources: [%q, %q]\n", appVersion, charts, application),
			"templates/map.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: shop}\n",
		}))
	}
}

const allShopNotes = `(?s)Chart <code>shop.*Raises the limits.*Adds a probe.*</details>.*` +
	`Application in <code>shop.*breaking changes.*cart.size.*Faster checkout`

func (f *forgeFixture) awaitNotes(pattern string) {
	f.t.Helper()
	f.await("the body has the notes "+pattern, func() bool {
		return len(f.PullRequests()) > 0 && matches(pattern, f.latest().Body)
	})
	if body := f.latest().Body; strings.Contains(body, "Not in the range") {
		f.t.Errorf("the body has notes that it should not:\n%s", body)
	}
}

func TestReleaseNotesOnGitea(t *testing.T) {
	t.Parallel()
	skipUnlessInstalled(t, "gitea")
	f, gitea := newForgeFixture(t, world.NewGitea, pullRequestPolicy, notesOn)
	f.publishWithSources(gitea, true)
	f.awaitNotes("Faster checkout")
	if strings.Contains(f.latest().Body, "Adds a probe") {
		t.Error("a chart had a private repository's releases copied")
	}
	tip := f.latest().Commit

	const private = "releaseNotes: {enabled: true, private: [{source: %q, repositories: %q}]}"
	f.writeConfig(gitea.ConfigEntry(), fmt.Sprintf(private, f.charts.URL, gitea.URL+"/acme"))
	f.awaitNotes(allShopNotes)
	if f.latest().Commit != tip {
		t.Error("the notes caused a push")
	}
	page := gitea.RenderMarkdown(f.latest().Body)
	for _, want := range []string{"<strong>number</strong>", `href="https://docs.example/upgrade"`, "<pre"} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %s", want)
		}
	}
	if matches(`<img|mention"|ref-issue|="[^"]*tracker.example|pawl-notes`, page) {
		t.Error("the page has an image, a mention, a reference or a hidden comment")
	}
	t.Log(page)
}

func TestOneCommandAddsReleaseNotesOnGitLab(t *testing.T) {
	t.Parallel()
	f, gitlab := newForgeFixture(t, world.NewGitLab, pullRequestPolicy, notesOn)
	f.publishWithSources(gitlab, false)
	f.awaitNotes(allShopNotes)

	// A command has no cache here, so only the body still has the notes.
	gitlab.Refuse(`GET .*/releases`, http.StatusForbidden)
	f.awaitOutput("release notes")
	f.awaitNotes(allShopNotes)
}

func TestRefusedReleaseNotesShowInStatusAndComeLater(t *testing.T) {
	t.Parallel()
	f, github := newForgeFixture(t, world.NewGitHub, pullRequestPolicy, notesOn)
	f.publishWithSources(github, false)
	github.Refuse(`GET .*/releases`, http.StatusForbidden)
	_, pawl := f.up()
	f.awaitSummary("open 1.4.9 success")
	world.Await(t, "pawl status shows the refusal", func() bool {
		pawl("status")
		return matches(`release notes.*403`, f.output())
	})
	tip := f.latest().Commit
	github.StopRefusing()
	f.awaitNotes(allShopNotes)
	if f.latest().Commit != tip {
		t.Error("the notes caused a push")
	}
}

func TestReleaseNotesOfAnImage(t *testing.T) {
	t.Parallel()
	f, github := newForgeFixture(t, world.NewGitHub, pullRequestPolicy)
	registry := world.NewRegistry(t)
	mirrors := fmt.Sprintf("mirrors: [{from: registry.example, to: %q}]", registry.URL)
	f.writeConfig(github.ConfigEntry(), notesOn, mirrors)
	project := github.AddSourceProject(world.SourceProject{
		Path: "acme/till",
		Releases: []world.Release{
			{Tag: "v2.0.0", Text: "Not in the range"},
			{Tag: "v2.0.1", Text: "Rounds correctly"},
			{Tag: "v2.1.0", Text: "Prints receipts"},
		},
	})
	for _, tag := range []string{"2.0.0-alpine", "2.1.0-alpine"} {
		registry.PushImageFrom("acme/till", tag, project)
	}
	f.CommitTo("main", "Add the till", world.Files{"clusters/prod/till.yaml": `apiVersion: apps/v1
kind: Deployment
metadata: {name: till, namespace: apps, annotations: {pawl.dev/image.till: minor}}
spec: {template: {spec: {containers: [{name: till, image: "registry.example/acme/till:2.0.0-alpine"}]}}}
`})
	f.awaitNotes(`(?s)Image <code>registry.example/acme/till.*Prints receipts.*Rounds correctly`)
}
