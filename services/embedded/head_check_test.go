package embedded

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
)

// newShopSource serves shop 1.0.0 and 1.1.0, which both need the value color. If losesClaim is true, 1.1.0 lacks the
// volume claim that 1.0.0 has.
func newShopSource(t *testing.T, losesClaim bool) *mockServer {
	t.Helper()
	const settings = `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, ` +
		`data: {color: {{ required "color is needed" .Values.color }} }}`
	const claim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, ` +
		`spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`
	served := map[string][]byte{}
	index := "apiVersion: v1\nentries:\n  shop:\n"
	for _, version := range []string{"1.0.0", "1.1.0"} {
		files := helm.Files{
			"Chart.yaml":              []byte("apiVersion: v2\nname: shop\nversion: " + version),
			"templates/settings.yaml": []byte(settings),
		}
		if version == "1.0.0" || !losesClaim {
			files["templates/claim.yaml"] = []byte(claim)
		}
		archive, err := files.Pack()
		must(t, err)
		served["/"+version+".tgz"] = archive
		index += fmt.Sprintf("  - {name: shop, version: %[1]s, urls: [%[1]s.tgz]}\n", version)
	}
	served["/index.yaml"] = []byte(index)
	return newMockServer(t, func(w http.ResponseWriter, r *http.Request) { _, _ = w.Write(served[r.URL.Path]) })
}

// shopManifests returns a release that takes minor updates by pull request. annotations is "" or ends in a comma.
func shopManifests(source *mockServer, version, annotations, values string) string {
	return fmt.Sprintf(`apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: shop}
spec: {url: %q}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: shop, annotations: {%s pawl.dev/chart: minor, pawl.dev/delivery: pull-request}}
spec:
  chart: {spec: {chart: shop, version: %s, sourceRef: {kind: HelmRepository, name: shop}}}
  values: {%s}
`, source.URL, annotations, version, values)
}

func TestAPersonFinishesADraft(t *testing.T) {
	t.Parallel()
	source := newShopSource(t, true)
	shop := func(version, annotations string) map[string]string {
		return map[string]string{"shop.yaml": shopManifests(source, version, annotations, "color: red")}
	}
	i := newInstallation(t, startTime, shop("1.0.0", ""), "")
	forge := i.addForge()
	i.launch()
	expectAfterScan := func(status string) {
		t.Helper()
		i.startNextScan()
		i.await("the status is "+status, func() bool { return forge.hasStatus(status) })
	}
	defer func() { t.Log(forge.history(), i.firstReason()) }()
	i.await("the draft is opened", func() bool { return forge.hasStatus("failure") })

	forge.push(map[string]string{"NOTES": "The data is being copied."})
	expectAfterScan("failure: shop in default fails preflight: data-loss")
	i.await("the body has the finding", func() bool { return strings.Contains(forge.body(), "Still to mend") })

	forge.push(shop("1.1.0", "pawl.dev/accept: 1.1.0,"))
	expectAfterScan("success")
	if reason := i.firstReason(); !strings.Contains(reason, "its branch passes preflight") {
		t.Errorf("the reason is %q", reason)
	}

	const closedWindow = "rules: [{window: '0 2 * * SAT for 4h'}]"
	i.commit("Add a window", map[string]string{"pawl.yaml": closedWindow})
	expectAfterScan("failure: Waits for the window")

	forge.push(map[string]string{"pawl.yaml": "rules: []"})
	expectAfterScan("failure: Not preflighted: both branches have changed pawl.yaml")
}

func TestABranchCannotOpenItsOwnWindow(t *testing.T) {
	t.Parallel()
	source := newShopSource(t, false)
	files := map[string]string{
		"shop.yaml": shopManifests(source, "1.0.0", "pawl.dev/window: '0 2 * * SAT for 4h',", "color: red"),
	}
	i := newInstallation(t, startTime, files, "")
	forge := i.addForge()
	i.launch()
	i.await("the pull request is opened", func() bool { return forge.hasStatus("failure") })

	forge.push(map[string]string{"shop.yaml": shopManifests(source, "1.1.0", "", "color: red")})
	i.startNextScan()
	i.await("the branch is checked", func() bool { return strings.Contains(forge.body(), "passes preflight") })

	if !forge.hasStatus("failure: Waits for the window") {
		t.Errorf("the statuses are %q", forge.history())
	}
}

// applyOnce does what pawl apply does: it starts Pawl with no state, and scans until no pull request is unfinished.
func (i *installation) applyOnce() {
	i.options.Once = true
	i.start()
	defer i.stop()
	for isUnfinished := true; isUnfinished; {
		scan, err := i.Scan(i.t.Context(), &pawlv1.ScanRequest{})
		must(i.t, err)
		i.repositoryID = scan.GetRepositories()[0].GetId()
		reconciliation := i.awaitRound(scan.GetSweep()).GetTending()
		if reconciliation.GetError() != "" {
			i.t.Fatal(reconciliation.GetError())
		}
		isUnfinished = reconciliation.GetUnfinished()
	}
}

func TestOneCommandChecksAPersonsCommit(t *testing.T) {
	t.Parallel()
	source := newShopSource(t, false)
	unknown := newMockServer(t, serveOK)
	const file = "apps/shop.yaml"
	i := newInstallation(t, startTime, map[string]string{file: shopManifests(source, "1.0.0", "", "color: red")}, "")
	forge := i.addForge()
	checkout := filepath.Join(t.TempDir(), "checkout")
	i.git("clone", "--quiet", i.options.Repositories[0], checkout)
	i.options.Repositories = []string{filepath.Join(checkout, "apps")}
	i.options.Push = true
	i.applyOnce()
	i.commit("Add a note", map[string]string{"NOTES": "The base has moved on."})

	steps := []struct{ content, want string }{
		{shopManifests(source, "1.1.0", "", "colour: red"), "failure: shop in default fails preflight: render"},
		{shopManifests(unknown, "1.1.0", "", "color: red"), "failure: shop in default is unverified"},
		{"kind: HelmRelease\nspec: [", "failure: shop.yaml:"},
		{shopManifests(source, "1.1.0", "", "color: blue"), "success"},
	}
	for _, step := range steps {
		forge.push(map[string]string{file: step.content})
		i.applyOnce()
		statuses := forge.history()
		hasPassed := slices.ContainsFunc(statuses, func(s string) bool { return strings.HasPrefix(s, "success") })
		if !forge.hasStatus(step.want) || hasPassed != (step.want == "success") {
			t.Errorf("got the statuses %q, want %q", statuses, step.want)
		}
	}
	if unknown.requests.Load() > 0 {
		t.Error("Pawl has contacted a source that only the branch names")
	}
}
