package embedded

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// classKeys has the key under ingress that each version of the chart shop reads.
var classKeys = map[string]string{"1.0.0": "class", "1.1.0": "class", "2.0.0": "className"}

// serveRenamingChart is a Helm repository with the versions of classKeys.
func serveRenamingChart(w http.ResponseWriter, r *http.Request) {
	version, isArchive := strings.CutSuffix(strings.TrimPrefix(r.URL.Path, "/"), ".tgz")
	if !isArchive {
		_, _ = io.WriteString(w, "apiVersion: v1\nentries:\n  shop:\n")
		for _, listed := range []string{"2.0.0", "1.1.0", "1.0.0"} {
			_, _ = fmt.Fprintf(w, "  - {name: shop, version: %[1]s, urls: [%[1]s.tgz]}\n", listed)
		}
		return
	}
	key := classKeys[version]
	zipped := gzip.NewWriter(w)
	archive := tar.NewWriter(zipped)
	for _, file := range []struct{ name, content string }{
		{"Chart.yaml", "apiVersion: v2\nname: shop\nversion: " + version},
		{"values.yaml", "ingress: {" + key + ": default}"},
		{"templates/config.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: shop}\n" +
			"data:\n  class: {{ .Values.ingress." + key + " | quote }}\n"},
	} {
		_ = archive.WriteHeader(&tar.Header{Name: "shop/" + file.name, Mode: 0o600, Size: int64(len(file.content))})
		_, _ = io.WriteString(archive, file.content)
	}
	_ = errors.Join(archive.Close(), zipped.Close())
}

const oldValues = "  values:\n    ingress:\n      class: nginx # the public one\n"

func renamedRelease(source *mockServer, version string) string {
	return fmt.Sprintf(`apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: shop, namespace: web}
spec: {url: %q}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: shop, namespace: web, annotations: {pawl.dev/chart: major}}
spec:
  chart: {spec: {chart: shop, version: %s, sourceRef: {kind: HelmRepository, name: shop}}}
`, source.URL, version) + oldValues
}

// awaitFixes returns the decisions of a new scan of the branch's tip, once the search for each fix has ended.
func (i *installation) awaitFixes() []*pawlv1.Decision {
	i.t.Helper()
	ctx := i.t.Context()
	scan, err := i.Scan(ctx, &pawlv1.ScanRequest{})
	must(i.t, err)
	request := &pawlv1.WatchRoundRequest{RepositoryId: i.repositoryID, Sweep: scan.GetSweep(), AwaitsFixes: true}
	stream, err := i.WatchRound(ctx, request)
	must(i.t, err)
	responses := receiveAll(i.t, stream.Recv)
	decided, err := i.ListDecisions(ctx, &pawlv1.ListDecisionsRequest{
		RepositoryId:  i.repositoryID,
		JudgementBlob: responses[len(responses)-1].GetRound().GetJudgementBlob(),
	})
	must(i.t, err)
	return decided.GetDecisions()
}

func receiveAll[Response any](t *testing.T, receive func() (*Response, error)) []*Response {
	t.Helper()
	var all []*Response
	for {
		response, err := receive()
		if errors.Is(err, io.EOF) {
			return all
		}
		must(t, err)
		all = append(all, response)
	}
}

// fixAndCommit commits the change that the API gives to pawl fix, and returns the files that it has changed.
func (i *installation) fixAndCommit(clusters ...string) map[string]string {
	i.t.Helper()
	scan, err := i.Scan(i.t.Context(), &pawlv1.ScanRequest{InventoryOnly: true})
	must(i.t, err)
	request := &pawlv1.FixRequest{
		RepositoryId: i.repositoryID,
		Sweep:        scan.GetSweep(),
		Release:      "shop",
		Clusters:     clusters,
	}
	stream, err := i.Fix(i.t.Context(), request)
	must(i.t, err)
	responses := receiveAll(i.t, stream.Recv)
	edits := map[string][]*pawlv1.Edit{}
	for _, update := range responses[len(responses)-1].GetChange().GetUpdates() {
		for _, edit := range update.GetEdits() {
			file := edit.GetSpan().GetLocation().GetFile()
			edits[file] = append(edits[file], edit)
		}
	}
	if len(edits) == 0 {
		i.t.Fatalf("there is no change: %v", responses)
	}
	files := map[string]string{}
	for file, own := range edits {
		edited, err := yamldoc.Apply([]byte(i.git("show", "HEAD:"+file)+"\n"), own)
		must(i.t, err)
		files[file] = string(edited)
	}
	i.commit("Fix shop", files)
	return files
}

func TestARenamedKeyIsMendedAfterTheSmallerUpdate(t *testing.T) {
	t.Parallel()
	source := newMockServer(t, serveRenamingChart)
	i := newInstallation(t, startTime, map[string]string{"shop.yaml": renamedRelease(source, "1.0.0")}, "")
	i.launch()
	i.expectCommits("Update shop chart to 1.1.0")

	decision := i.awaitFixes()[0]
	fix := decision.GetFix()
	if decision.GetState() != pawlv1.State_STATE_BLOCKED || fix.GetStatus() != pawlv1.FixStatus_FIX_STATUS_PROVED ||
		fix.GetEdits()[0].GetTo() != "ingress.className" || !strings.Contains(decision.GetReason(), "pawl fix") {
		t.Fatalf("decision: %v", decision)
	}
	stream, err := i.Diff(t.Context(), &pawlv1.DiffRequest{RepositoryId: i.repositoryID, Release: "shop"})
	must(t, err)
	if compared := receiveAll(t, stream.Recv)[0].GetComparison().GetFix(); compared.GetDiff() != fix.GetDiff() {
		t.Errorf("pawl diff has the fix %v, want %v", compared, fix)
	}

	want := strings.Replace(renamedRelease(source, "2.0.0"), "class:", "className:", 1)
	if got := i.fixAndCommit()["shop.yaml"]; got != want {
		t.Errorf("the fixed file:\n%s\nwant:\n%s", got, want)
	}
}

// sharedValuesFleet returns the files of two clusters that have shop 1.1.0, each with a pin of its own.
func sharedValuesFleet(source *mockServer, policy string) map[string]string {
	const clusters = "clusters: [{name: staging, paths: [staging]}, {name: prod, paths: [prod]}]\n"
	files := map[string]string{
		"base/shop.yaml":          renamedRelease(source, "1.1.0"),
		"base/kustomization.yaml": "resources: [shop.yaml]\n",
		"pawl.yaml":               clusters + policy,
	}
	for _, cluster := range []string{"staging", "prod"} {
		files[cluster+"/kustomization.yaml"] = "resources: [../base]\npatches: [{path: version.yaml}]\n"
		files[cluster+"/version.yaml"] = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\n" +
			"metadata: {name: shop, namespace: web}\nspec: {chart: {spec: {version: 1.1.0}}}\n"
	}
	return files
}

func TestAPendingFixDelaysNoOtherUpdate(t *testing.T) {
	t.Parallel()
	// Only the proof for production, which stays, needs 1.0.0. That download never ends.
	source := newMockServer(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/1.0.0.tgz" {
			<-r.Context().Done()
			return
		}
		serveRenamingChart(w, r)
	})
	files := sharedValuesFleet(source, "rules: [{match: {cluster: prod}, hold: not now}]\n")
	files["prod/version.yaml"] = strings.Replace(files["prod/version.yaml"], "1.1.0", "1.0.0", 1)
	files["staging/cart.yaml"] = releaseManifests("cart", newMockServer(t, serveIndex("cart", "1.1.0")))
	files["staging/kustomization.yaml"] = "resources: [../base, cart.yaml]\npatches: [{path: version.yaml}]\n"
	i := newInstallation(t, startTime, files, "")
	first := i.tip()
	i.launch()

	i.await("cart is updated", func() bool { return i.tip() != first })
	decided, err := i.ListDecisions(t.Context(), &pawlv1.ListDecisionsRequest{RepositoryId: i.repositoryID})
	must(t, err)
	isPending := func(decision *pawlv1.Decision) bool {
		return decision.GetFix().GetStatus() == pawlv1.FixStatus_FIX_STATUS_PENDING
	}
	subject := i.git("log", "-1", "--format=%s")
	if !strings.Contains(subject, "cart") || !slices.ContainsFunc(decided.GetDecisions(), isPending) {
		t.Errorf("the last commit is %q, and the decisions are %v", subject, decided.GetDecisions())
	}
}

func TestSharedValuesKeepBothKeysUntilTheLastWave(t *testing.T) {
	t.Parallel()
	source := newMockServer(t, serveRenamingChart)
	files := sharedValuesFleet(source, "waves: [{name: first, match: {cluster: staging}, soak: 1d}, {name: last}]\n")
	i := newInstallation(t, startTime, files, "")
	i.launch()

	first := i.fixAndCommit("staging")
	base := first["base/shop.yaml"]
	hasBothKeys := strings.Contains(base, "class: nginx") && strings.Contains(base, "className: nginx")
	if !hasBothKeys || !strings.Contains(first["staging/version.yaml"], "2.0.0") || len(first) != 2 {
		t.Fatalf("after staging's fix: %v", first)
	}
	last := i.fixAndCommit("prod")
	base = last["base/shop.yaml"]
	hasNewKeyOnly := !strings.Contains(base, "class: nginx") && strings.Contains(base, "className: nginx")
	if !hasNewKeyOnly || !strings.Contains(last["prod/version.yaml"], "2.0.0") {
		t.Fatalf("after prod's fix: %v", last)
	}
}
