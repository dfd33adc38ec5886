//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/distribution/reference"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const (
	commonChart    = "app-template"
	newChart       = "5.1.99"
	newImageCount  = 20
	realFleetRules = `rules:
  - {match: {chart: app-template}, chart: major, images: major, delivery: pull-request}
`
)

// containersTemplate stands in for app-template. It renders the image of each container in the values.
const containersTemplate = `apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}
  labels: {chart: {{ .Chart.Version | quote }}}
spec:
  containers:
{{- range $controller, $spec := .Values.controllers }}
{{- range $name, $container := merge (dict) ($spec.containers | default dict) ($spec.initContainers | default dict) }}
    - name: {{ printf "%s-%s" $controller $name | lower }}
      image: {{ printf "%v:%v" $container.image.repository $container.image.tag | quote }}
{{- end }}
{{- end }}
`

// realFleet is the parts of pawl list's JSON that the test reads.
type realFleet struct {
	Releases []struct {
		Namespace, Name, Chart, Source, Version string
		Pin                                     struct{ File string }
	}
	Images []struct {
		Namespace, Name, Image, Tag string
		Pin                         struct{ File string }
	}
}

var threeNumbers = regexp.MustCompile(`^(v?\d+\.\d+\.)\d+$`)

// publishUpdates serves the common chart and its releases' images as git has them, and a new version of the chart and
// of some images. It returns the releases that each file has pins for, and the files of the new images' pins.
func publishUpdates(t *testing.T, registry *world.Registry, fleet realFleet) (map[string][]string, []string) {
	t.Helper()
	releasesByFile := map[string][]string{}
	hasCommonChart := map[string]bool{}
	for _, release := range fleet.Releases {
		if release.Chart != commonChart {
			continue
		}
		hasCommonChart[release.Namespace+"/"+release.Name] = true
		releasesByFile[release.Pin.File] = append(releasesByFile[release.Pin.File], release.Name)
		for _, version := range []string{release.Version, newChart} {
			archive := world.Archive(t, commonChart, version, world.Files{"templates/pod.yaml": containersTemplate})
			registry.PushArchive(strings.TrimPrefix(release.Source, "oci://"), version, archive)
		}
	}
	var updated, imageFiles []string
	for _, image := range fleet.Images {
		named, err := reference.ParseNormalizedNamed(image.Image)
		if err != nil || image.Tag == "" || !hasCommonChart[image.Namespace+"/"+image.Name] {
			continue
		}
		registry.PushImages(named.Name(), image.Tag)
		releasesByFile[image.Pin.File] = append(releasesByFile[image.Pin.File], image.Name)
		isNew := !slices.Contains(updated, image.Image)
		if isNew && len(updated) < newImageCount && threeNumbers.MatchString(image.Tag) {
			registry.PushImages(named.Name(), threeNumbers.ReplaceAllString(image.Tag, "${1}99999"))
			updated = append(updated, image.Image)
			imageFiles = append(imageFiles, image.Pin.File)
		}
	}
	if len(updated) != newImageCount {
		t.Fatalf("the fleet has only %d images to update", len(updated))
	}
	return releasesByFile, imageFiles
}

func TestEachPullRequestOfARealFleetHasOneApplication(t *testing.T) {
	t.Parallel()
	dir := world.Corpus(t, "fleets/home-ops")
	var fleet realFleet
	world.Must(t, json.Unmarshal([]byte(runPawl(t, binDir, "list", dir, "-o", "json").Stdout), &fleet))
	registry := world.NewRegistry(t)
	releasesByFile, imageFiles := publishUpdates(t, registry, fleet)
	files := world.ReadFiles(t, dir)
	files["pawl.yaml"] = realFleetRules
	gitea := world.NewGitea(t, files)
	const format = "repositories: [%q]\nforges: [%s]\npullRequests: {limit: 0}\n"
	config := writeConfigFile(t, t.TempDir(), fmt.Sprintf(format, gitea.GitURL(), gitea.ConfigEntry()))
	// These mirrors keep Pawl from contacting any host that the fleet names.
	noCharts := world.NewCharts(t).URL + "/"
	pawl := func(args ...string) string {
		args = append(args, "--config", config, "--mirror", "oci://="+registry.Address+"/",
			"--mirror", "https://="+noCharts, "--mirror", "http://="+noCharts)
		return mustSucceed(t, runPawl(t, binDir, args...))
	}

	pawl("apply")
	pulls := gitea.PullRequests()
	var allChanged []string
	var withImage world.PullRequest
	for _, pull := range pulls {
		changed := strings.Fields(gitea.Git("diff", "--name-only", "main", pull.Head))
		t.Logf("#%d %s", pull.Number, pull.Title)
		expectOneApplication(t, pull, changed, releasesByFile)
		allChanged = append(allChanged, changed...)
		if len(changed) == 2 {
			withImage = pull
		}
	}
	for file := range releasesByFile {
		isDue := path.Base(file) == "ocirepository.yaml" || slices.Contains(imageFiles, file)
		if isDue && !slices.Contains(allChanged, file) {
			t.Errorf("no pull request changes %s", file)
		}
	}
	if len(lists.Set(allChanged)) != len(allChanged) || withImage.Number == 0 {
		t.Fatalf("a file is in two pull requests, or no chart goes with an image: %q", allChanged)
	}

	closedFiles := strings.Fields(gitea.Git("diff", "--name-only", "main", withImage.Head))
	gitea.Close(withImage.Number)
	pawl("apply")
	expectOnlyDeclined(t, pawl("plan", "-o", "json"), withImage.Number, closedFiles)
	after := gitea.PullRequests()
	stillOpen := slices.DeleteFunc(slices.Clone(after), func(p world.PullRequest) bool { return p.State != world.Open })
	if len(after) != len(pulls) || len(stillOpen) != len(pulls)-1 {
		t.Errorf("%d of %d pull requests are open, after one of %d was closed", len(stillOpen), len(after), len(pulls))
	}
}

// expectOneApplication checks that a pull request has one release, or else one file with a pin that releases share.
func expectOneApplication(t *testing.T, pull world.PullRequest, changed []string, releasesByFile map[string][]string) {
	t.Helper()
	var releases []string
	for _, file := range changed {
		releases = append(releases, releasesByFile[file]...)
	}
	releases = lists.Set(releases)
	if len(releases) == 0 || (len(releases) > 1 && len(changed) > 1) {
		t.Fatalf("%q changes %q, of the releases %q", pull.Title, changed, releases)
	}
	if len(releases) == 1 && !strings.HasPrefix(pull.Title, "Update "+releases[0]) {
		t.Errorf("%q does not name %s", pull.Title, releases[0])
	}
}

// expectOnlyDeclined checks that a plan shows the pins in some files as declined, and no others.
func expectOnlyDeclined(t *testing.T, planJSON string, number int, files []string) {
	t.Helper()
	var plan struct {
		Decisions []struct{ File, State, Reason string }
	}
	world.Must(t, json.Unmarshal([]byte(planJSON), &plan))
	var declined []string
	for _, decision := range plan.Decisions {
		isDeclined := decision.State == "declined"
		if isDeclined != strings.Contains(decision.Reason, fmt.Sprintf("declined in #%d ", number)) {
			t.Errorf("%s is %s: %s", decision.File, decision.State, decision.Reason)
		}
		if isDeclined {
			declined = append(declined, decision.File)
		}
	}
	if !slices.Equal(lists.Set(declined), files) {
		t.Errorf("the pins in %q are declined, want those in %q", declined, files)
	}
}
