package journeys

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/Masterminds/semver/v3"
	"github.com/google/go-cmp/cmp"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

var fluxFleets = []string{"flux-example", "flux-example-artifacts", "home-ops", "radix"}

// listedPin, listedRelease, listedImage and listing are the parts of pawl list's JSON that the tests read.
type listedPin struct {
	File string
	Line int
}

type listedRelease struct {
	Cluster, Namespace, Name, Chart, Source, Version string
	Pin                                              *listedPin
}

type listedImage struct {
	Cluster, Name, Path, Image, Tag, Digest string
	Pin                                     listedPin
}

type listing struct {
	Releases []listedRelease
	Images   []listedImage
	Problems []struct{ File, Severity, Message string }
}

func list(t *testing.T, dir string) listing {
	t.Helper()
	return decodeJSON[listing](t, pawl(t, dir, 0, "list", "-o", "json").Stdout)
}

func (l listing) errorMessages() (files []string) {
	for _, p := range l.Problems {
		if p.Severity == "error" {
			files = append(files, p.File+": "+p.Message)
		}
	}
	return files
}

func copyFleet(t *testing.T, name string) string {
	t.Helper()
	dir := t.TempDir()
	world.Must(t, os.CopyFS(dir, os.DirFS(world.Corpus(t, "fleets/"+name))))
	return dir
}

func TestRealFleetsAreListedAsFluxBuildsThem(t *testing.T) {
	t.Parallel()
	table, err := os.ReadFile(world.Corpus(t, "fleets/expected-releases.tsv"))
	world.Must(t, err)
	var got, want []string
	for _, row := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
		cells := strings.Split(row, "\t")
		cluster, isNamed := strings.CutPrefix(cells[1], "clusters/")
		if !isNamed {
			cluster = "default"
		}
		fields := []string{cells[0], cluster, cells[2], cells[3], path.Base(cells[4]), cells[5]}
		want = append(want, strings.Join(fields, " "))
	}
	for _, fleet := range fluxFleets {
		l := list(t, world.Corpus(t, "fleets/"+fleet))
		if len(l.errorMessages()) > 0 {
			t.Errorf("%s has errors: %q", fleet, l.errorMessages())
		}
		for _, r := range l.Releases {
			got = append(got, strings.Join([]string{fleet, r.Cluster, r.Namespace, r.Name, r.Chart, r.Version}, " "))
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	if diff := cmp.Diff(want, got); diff != "" || len(got) != 181 {
		t.Errorf("%d releases:\n%s", len(got), diff)
	}
}

func BenchmarkList(b *testing.B) {
	for _, fleet := range fluxFleets {
		b.Run(fleet, func(b *testing.B) {
			dir := world.Corpus(b, "fleets/"+fleet)
			for b.Loop() {
				pawl(b, dir, 0, "list")
			}
		})
	}
}

// copyHMCTS copies the HMCTS fleet, and adds a pawl.yaml that describes its clusters and ends with rules.
// Flux v1 was given each cluster's paths by flags, so the fleet itself does not name them.
func copyHMCTS(t *testing.T, rules string) (dir string, clusters int) {
	t.Helper()
	dir = copyFleet(t, "hmcts-cnp-2019")
	policy := "clusters:\n- {name: aat-old, paths: [k8s/aat-old]}\n- {name: preview, paths: [k8s/preview]}\n"
	folders, _ := filepath.Glob(filepath.Join(dir, "k8s", "*", "cluster-0*"))
	for _, folder := range folders {
		environment := filepath.Base(filepath.Dir(folder))
		number := filepath.Base(folder)
		var paths []string
		for _, name := range []string{"common", environment + "/common", environment + "/" + number} {
			if _, err := os.Stat(filepath.Join(dir, "k8s", name)); err == nil {
				paths = append(paths, "k8s/"+name)
			}
		}
		policy += fmt.Sprintf("- {name: %s-%s, paths: [%s]}\n", environment, number, strings.Join(paths, ", "))
	}
	world.Files{"pawl.yaml": policy + rules}.Write(t, dir)
	return dir, len(folders) + 2
}

func TestRealFleetsOfHelmOperator(t *testing.T) {
	t.Parallel()
	example := list(t, world.Corpus(t, "fleets/helm-operator-example"))
	if len(example.Releases) != 4 || len(example.Problems) != 0 {
		t.Errorf("helm-operator-example has %+v", example)
	}
	dir, described := copyHMCTS(t, "")
	l := list(t, dir)
	clusters := map[string]bool{}
	for _, r := range l.Releases {
		clusters[r.Cluster] = true
		if r.Version != "" && r.Pin == nil {
			t.Errorf("%+v has no pin", r)
		}
	}
	problems := l.errorMessages()
	const knownProblem = "k8s/aat/cluster-00/static/k8s.yaml: invalid YAML"
	hasOnlyKnownProblem := len(problems) == 1 && strings.HasPrefix(problems[0], knownProblem)
	if len(clusters) != described || !hasOnlyKnownProblem {
		t.Errorf("%d clusters of %d; errors:\n%s", len(clusters), described, strings.Join(problems, "\n"))
	}
}

// TestApplyUpdatesRealFleets publishes a later patch version of every chart, and a major version that Pawl must skip.
func TestApplyUpdatesRealFleets(t *testing.T) {
	t.Parallel()
	for _, fleet := range []string{"radix", "home-ops"} {
		t.Run(fleet, func(t *testing.T) {
			dir := copyFleet(t, fleet)
			charts := world.NewCharts(t)
			registry := world.NewRegistry(t)
			want := list(t, dir).Releases
			before := world.ReadFiles(t, dir)
			args := []string{"apply", "--policy", "patch", "--mirror", "oci://=" + registry.Address + "/"}
			wantFiles := map[string]string{}
			for i, r := range want {
				lines := strings.SplitAfter(before[r.Pin.File], "\n")
				old := strings.TrimPrefix(r.Version, "v")
				current := semver.MustParse(r.Version)
				next := fmt.Sprintf("%d.%d.99", current.Major(), current.Minor())
				patch := strings.Replace(r.Version, old, next, 1)
				major := strings.Replace(r.Version, old, "99999.0.0", 1)
				versions := []string{r.Version, patch, major}
				if address, isOCI := strings.CutPrefix(r.Source, "oci://"); isOCI {
					for _, version := range versions {
						registry.Push(address, version)
						registry.Push(path.Join(address, r.Chart), version)
					}
				} else {
					charts.Publish(r.Chart, versions...)
					args = append(args, "--mirror", r.Source+"="+charts.URL)
				}
				if !strings.Contains(lines[r.Pin.Line-1], "$imagepolicy") {
					lines[r.Pin.Line-1] = strings.Replace(lines[r.Pin.Line-1], old, next, 1)
					want[i].Version = patch
					before[r.Pin.File] = strings.Join(lines, "")
					wantFiles[r.Pin.File] = before[r.Pin.File]
				}
			}
			initRepository(t, dir)
			// These mirrors keep Pawl from contacting any other host that the fleet names.
			args = append(args, "--mirror", "https://="+charts.URL+"/", "--mirror", "http://="+charts.URL+"/")
			pawl(t, dir, 0, args...)
			expectOnlyVersionsChanged(t, dir, wantFiles)
			if diff := cmp.Diff(want, list(t, dir).Releases); diff != "" {
				t.Error(diff)
			}
			t.Logf("%d files for %d releases", len(wantFiles), len(want))
		})
	}
}
