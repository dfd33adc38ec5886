package journeys

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/Masterminds/semver/v3"
	"sigs.k8s.io/yaml"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// realCharts returns a folder of public charts' archives, each named NAME-VERSION.tgz, or skips the test.
func realCharts(t *testing.T) string {
	t.Helper()
	if os.Getenv("PAWL_CHARTS") == "" {
		t.Skip("PAWL_CHARTS does not name a folder of public charts")
	}
	return os.Getenv("PAWL_CHARTS")
}

// realUpgrades is a fleet with a cluster for each upgrade, served from loopback.
type realUpgrades struct {
	t      *testing.T
	charts *world.Charts
	files  world.Files
}

func newRealUpgrades(t *testing.T) realUpgrades {
	t.Helper()
	return realUpgrades{t: t, charts: world.NewCharts(t), files: world.Files{}}
}

func (u realUpgrades) add(cluster, kubeVersion, chart, from, to string, values []byte) {
	u.files["pawl.yaml"] += fmt.Sprintf("- {name: %q, kubeVersion: %q}\n", cluster, kubeVersion)
	for _, version := range []string{from, to} {
		archive, err := os.ReadFile(filepath.Join(realCharts(u.t), chart+"-"+version+".tgz"))
		world.Must(u.t, err)
		u.charts.PublishArchive(chart, version, archive)
	}
	release := world.HelmRelease(chart, from, "chart="+to) + "  values: " + string(values)
	u.files["clusters/"+cluster+"/all.yaml"] = release + "\n---\n" + world.HelmRepository(u.charts.URL)
}

// decisions plans the fleet, and returns the decisions for its charts. It leaves out the images that the values name.
func (u realUpgrades) decisions() []decision {
	dir := u.t.TempDir()
	u.files["pawl.yaml"] = "clusters:\n" + u.files["pawl.yaml"]
	u.files.Write(u.t, dir)
	// Preflight may look an image up, and must not do so in other people's registries.
	mirror := "oci://=" + world.NewRegistry(u.t).Address + "/"
	all := decodePlan(u.t, pawl(u.t, dir, 0, "plan", "--mirror", mirror, "-o", "json")).Decisions
	return slices.DeleteFunc(all, func(d decision) bool { return d.Kind == "image" })
}

func TestRealUpgradePairs(t *testing.T) {
	realCharts(t)
	content, err := os.ReadFile(world.Corpus(t, "upgrades/pairs.yaml"))
	world.Must(t, err)
	var pairs []struct {
		ID, Chart string
		Old, New  struct{ Version string }
		Values    json.RawMessage
	}
	world.Must(t, yaml.Unmarshal(content, &pairs))
	u := newRealUpgrades(t)
	for _, pair := range pairs {
		u.add(pair.ID, "1.30", pair.Chart, pair.Old.Version, pair.New.Version, pair.Values)
	}
	// blockedFor holds, for each breaking pair, a part of the finding that must block it. Other pairs must pass.
	blockedFor := map[string]string{
		"B1": "render ports.web.redirectTo",
		"B2": "schema webhook.replicas",
		"B3": "render ingress.hosts",
		"B4": "service.main",
		"B5": "lost-value controller.opentelemetry.enabled",
		"B6": "lost-value message",
		"B7": "image image.keda.repository",
		"B8": "lost-value replicaCount",
	}
	// fixedBy holds the proved edit of each pair that has one. No other pair may get an edit.
	fixedBy := map[string][]string{
		"B2": {"delete webhook.replicas"},
		"B3": {
			"move ingress.hosts[0] ingress.hosts[0].host",
			"move ingress.path ingress.hosts[0].paths[0].path",
			"set ingress.hosts[0].paths[0].pathType",
		},
		"B6": {"move message ui.message"},
		"B7": {"move image.keda.repository image.keda.registry", "move image.keda.repository image.keda.repository"},
		"B8": {"move replicaCount admissionController.replicas"},
	}
	decisions := u.decisions()
	for _, d := range decisions {
		id := strings.Split(d.File, "/")[1]
		found := ""
		for _, f := range d.Findings {
			if f.Blocking {
				found += fmt.Sprintf("\n  %s %s: %s", f.Check, f.Path, f.Message)
			}
		}
		t.Logf("%s %s %s: %s%s", id, d.Name, d.Current, d.Preflight, found)
		reason, breaks := blockedFor[id]
		isAsExpected := d.Preflight == "passed"
		if breaks {
			isAsExpected = d.State == "blocked" && strings.Contains(found, reason)
		}
		if !isAsExpected {
			t.Errorf("%s is %s, want %q: %s", id, d.State, reason, d.Reason)
		}
		if got := editsOf(d); !slices.Equal(got, fixedBy[id]) {
			t.Errorf("%s gets the edits %q, want %q", id, got, fixedBy[id])
		}
	}
	if len(decisions) != 12 {
		t.Errorf("%d pairs, want 12", len(decisions))
	}
}

// editsOf returns the edits of a decision's fix, sorted, each as its action and its paths.
func editsOf(d decision) []string {
	var edits []string
	for _, edit := range d.Fix.Edits {
		edits = append(edits, strings.Join(strings.Fields(edit.Action+" "+edit.Path+" "+edit.To), " "))
	}
	slices.Sort(edits)
	return edits
}

// TestRealPatchUpgrades takes each chart in testdata/patches.yaml from every version to its next patch.
func TestRealPatchUpgrades(t *testing.T) {
	dir := realCharts(t)
	content, err := os.ReadFile(filepath.Join("testdata", "patches.yaml"))
	world.Must(t, err)
	var series []struct {
		Chart, Versions, KubeVersion string
		Values                       json.RawMessage
		// Breaking holds the versions that are known to break, so that blocking them is correct.
		Breaking map[string]string
	}
	world.Must(t, yaml.UnmarshalStrict(content, &series))
	u := newRealUpgrades(t)
	breaking := map[string]bool{}
	for _, s := range series {
		versions := versionsIn(t, dir, s.Chart, s.Versions)
		for i, to := range versions[1:] {
			if from := versions[i]; from.Major() == to.Major() && from.Minor() == to.Minor() {
				cluster := s.Chart + "-" + to.Original()
				u.add(cluster, cmp.Or(s.KubeVersion, "1.29"), s.Chart, from.Original(), to.Original(), s.Values)
				breaking[cluster] = s.Breaking[to.Original()] != ""
			}
		}
	}
	counts := map[string]int{}
	decisions := u.decisions()
	for _, d := range decisions {
		verdict := d.Preflight
		if cluster := strings.Split(d.File, "/")[1]; verdict == "failed" && !breaking[cluster] {
			verdict = "failed falsely"
		}
		counts[verdict]++
		if verdict != "passed" {
			t.Logf("%s %s: %s: %s", d.Name, d.Current, verdict, d.Reason)
		}
	}
	t.Logf("%d upgrades: %v", len(decisions), counts)
	total := len(decisions)
	verified := counts["passed"] + counts["failed"] + counts["failed falsely"]
	tooManyFalseBlocks := 100*counts["failed falsely"] > 2*total
	tooFewVerified := 100*verified < 95*total
	if total < 100 || tooManyFalseBlocks || tooFewVerified {
		t.Error("want at least 100, at most 2 in 100 falsely blocked, and 95 in 100 with a real verdict")
	}
}

// versionsIn returns the versions of a chart whose archives are in dir and that satisfy a range, oldest first.
func versionsIn(t *testing.T, dir, chart, within string) []*semver.Version {
	t.Helper()
	constraints, err := semver.NewConstraint(within)
	world.Must(t, err)
	archives, _ := filepath.Glob(filepath.Join(dir, chart+"-*.tgz"))
	var versions []*semver.Version
	for _, archive := range archives {
		name := strings.TrimSuffix(filepath.Base(archive), ".tgz")
		version, err := semver.NewVersion(strings.TrimPrefix(name, chart+"-"))
		if err == nil && constraints.Check(version) {
			versions = append(versions, version)
		}
	}
	if len(versions) < 2 {
		t.Fatalf("%s has too few versions of %s within %s", dir, chart, within)
	}
	slices.SortFunc(versions, (*semver.Version).Compare)
	return versions
}
