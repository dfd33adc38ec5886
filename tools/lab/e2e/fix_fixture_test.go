//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const (
	sharedRelease = "base/shop.yaml"
	oldKey        = "      class: internal # the private load balancer\n"
	newKey        = "      className: internal"
)

var fixClusters = []string{"staging", "prod"}

// fixFixture is a fleet whose two clusters have their own versions of shop, and share its values.
type fixFixture struct {
	*forgeFixture
	// archives is a folder with a file VERSION.tgz for each published version.
	archives string
}

func wavesWithSoak(soak string) string {
	return "waves:\n  - {name: staging, match: {cluster: staging}, soak: " + soak + "}\n" +
		"  - {name: prod, match: {cluster: prod}}\n"
}

func sharedValuesFleet(chartsURL, policy string) world.Files {
	files := world.Files{
		"pawl.yaml":               policy,
		"base/kustomization.yaml": "resources: [charts.yaml, shop.yaml]\n",
		"base/charts.yaml":        world.HelmRepository(chartsURL),
		sharedRelease:             world.HelmRelease("shop", "1.4.2") + "  values:\n    ingress:\n" + oldKey,
	}
	for _, cluster := range fixClusters {
		files["clusters/"+cluster+"/kustomization.yaml"] = "resources: [../../base]\npatches: [{path: shop.yaml}]\n"
		files["clusters/"+cluster+"/shop.yaml"] = world.HelmRelease("shop", "1.4.2")
	}
	return files
}

// newFixFixture puts the fleet on the forge that start returns, with shop 1.4.2 published.
func newFixFixture[F world.Forge](t *testing.T, start func(world.T, world.Files) F, policy string) (*fixFixture, F) {
	t.Helper()
	f := &fixFixture{archives: t.TempDir()}
	f.forgeFixture = &forgeFixture{t: t, charts: world.NewCharts(t), config: filepath.Join(t.TempDir(), "config.yaml")}
	f.publishReading("1.4.2", "class", "")
	forge := start(t, sharedValuesFleet(f.charts.URL, policy))
	f.Forge = forge
	f.writeConfig(forge.ConfigEntry())
	f.rescan = func() { f.apply(0) }
	return f, forge
}

// publishReading publishes a version of shop that reads its ingress class from a key. guard starts its template.
func (f *fixFixture) publishReading(version, key, guard string) {
	const template = `apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shop
spec:
  ingressClassName: {{ .Values.ingress.%s }}
  defaultBackend:
    service: {name: shop, port: {number: 80}}
`
	archive := world.Archive(f.t, "shop", version, world.Files{
		"values.yaml":            "ingress:\n  " + key + ": public\n",
		"templates/ingress.yaml": guard + fmt.Sprintf(template, key),
	})
	f.charts.PublishArchive("shop", version, archive)
	world.Files{version + ".tgz": string(archive)}.Write(f.t, f.archives)
}

// clone returns a person's checkout of main.
func (f *fixFixture) clone(token string) string {
	work := f.t.TempDir()
	world.Git(f.t, work, "clone", "--quiet", strings.Replace(f.GitURL(), "://", "://git:"+token+"@", 1), ".")
	return work
}

// awaitOpen waits until the newest pull request is open and has a title that contains part.
func (f *fixFixture) awaitOpen(part string) world.PullRequest {
	f.t.Helper()
	f.await("a pull request is open for "+part, func() bool {
		if len(f.PullRequests()) == 0 {
			return false
		}
		pull := f.latest()
		return pull.State == world.Open && strings.Contains(pull.Title, part) && pull.Checks["pawl"].State != ""
	})
	return f.latest()
}

// expectKeys checks which of the two keys the shared values have on a branch.
func (f *fixFixture) expectKeys(branch string, wantsOld, wantsNew bool) {
	f.t.Helper()
	shared := f.Git("show", branch+":"+sharedRelease) + "\n"
	if strings.Contains(shared, oldKey) != wantsOld || strings.Contains(shared, newKey) != wantsNew {
		f.t.Fatalf("want the old key %t and the new key %t, but %s has:\n%s", wantsOld, wantsNew, branch, shared)
	}
}

// expectValueInEveryCommit renders both clusters at every commit of main, with kubectl and helm rather than with
// Pawl. It checks that each render has the user's value, and that main has had exactly the wanted pairs of versions.
func (f *fixFixture) expectValueInEveryCommit(token, wantVersions string) {
	f.t.Helper()
	work := f.clone(token)
	var pairs []string
	for commit := range strings.FieldsSeq(world.Git(f.t, work, "rev-list", "--reverse", "--first-parent", "main")) {
		world.Git(f.t, work, "checkout", "--quiet", commit)
		var versions []string
		for _, cluster := range fixClusters {
			version, rendered := f.render(filepath.Join(work, "clusters", cluster))
			if !strings.Contains(rendered, "ingressClassName: internal") {
				f.t.Errorf("at %s, %s renders shop %s without the value:\n%s", commit, cluster, version, rendered)
			}
			versions = append(versions, version)
		}
		if pair := strings.Join(versions, "/"); len(pairs) == 0 || pairs[len(pairs)-1] != pair {
			pairs = append(pairs, pair)
		}
	}
	if got := strings.Join(pairs, " "); got != wantVersions {
		f.t.Errorf("staging/prod have had %s, want %s", got, wantVersions)
	}
}

func (f *fixFixture) render(cluster string) (version, rendered string) {
	f.t.Helper()
	var release struct {
		Spec struct {
			Chart  struct{ Spec struct{ Version string } }
			Values map[string]any
		}
	}
	built := mustSucceed(f.t, world.Run(f.t, cluster, "kubectl", "kustomize", "."))
	for document := range strings.SplitSeq(built, "\n---\n") {
		if strings.Contains(document, "kind: HelmRelease\n") {
			world.Must(f.t, yaml.Unmarshal([]byte(document), &release))
		}
	}
	values, err := yaml.Marshal(release.Spec.Values)
	world.Must(f.t, err)
	world.Files{"values.yaml": string(values)}.Write(f.t, f.archives)
	version = release.Spec.Chart.Spec.Version
	result := world.Run(f.t, f.archives, "helm", "template", "shop", version+".tgz", "--values", "values.yaml")
	return version, mustSucceed(f.t, result)
}
