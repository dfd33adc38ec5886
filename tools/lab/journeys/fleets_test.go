package journeys

import (
	"encoding/json"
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

type listedRelease struct {
	Cluster, Namespace, Name, Chart, Source, Version string
	Pin                                              *struct {
		File string
		Line int
	}
}

type listedImage struct {
	Cluster, Name, Path, Image, Tag, Digest string
	Pin                                     struct {
		File string
		Line int
	}
}

type listing struct {
	Releases []listedRelease
	Images   []listedImage
	Problems []struct{ File, Severity, Message string }
}

func list(t *testing.T, dir string) listing {
	t.Helper()
	var l listing
	world.Must(t, json.Unmarshal([]byte(pawl(t, dir, 0, "list", "-o", "json").Stdout), &l))
	return l
}

func (l listing) errors() (files []string) {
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
		want = append(want, strings.Join([]string{cells[0], cluster, cells[2], cells[3], path.Base(cells[4]), cells[5]}, " "))
	}
	for _, fleet := range fluxFleets {
		l := list(t, world.Corpus(t, "fleets/"+fleet))
		if len(l.errors()) > 0 {
			t.Errorf("%s has errors: %q", fleet, l.errors())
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
			for dir := world.Corpus(b, "fleets/"+fleet); b.Loop(); {
				pawl(b, dir, 0, "list")
			}
		})
	}
}

// copyHMCTS describes its clusters, which Flux v1 was told of by flags, in a pawl.yaml that ends in rules.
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
	if l := list(t, world.Corpus(t, "fleets/helm-operator-example")); len(l.Releases) != 4 || len(l.Problems) != 0 {
		t.Errorf("helm-operator-example has %+v", l)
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
	if faults := l.errors(); len(clusters) != described || len(faults) != 1 || !strings.HasPrefix(faults[0], "k8s/aat/cluster-00/static/k8s.yaml: invalid YAML") {
		t.Errorf("%d clusters of %d; errors:\n%s", len(clusters), described, strings.Join(faults, "\n"))
	}
}

// TestApplyUpdatesRealFleets publishes a later patch of everything, and a major that must not be taken.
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
				versions := []string{r.Version, strings.Replace(r.Version, old, next, 1), strings.Replace(r.Version, old, "99999.0.0", 1)}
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
					want[i].Version = versions[1]
					before[r.Pin.File] = strings.Join(lines, "")
					wantFiles[r.Pin.File] = before[r.Pin.File]
				}
			}
			checkIn(t, dir)
			// Nothing in the fleet is to be contacted, whatever else it names.
			pawl(t, dir, 0, append(args, "--mirror", "https://="+charts.URL+"/", "--mirror", "http://="+charts.URL+"/")...)
			expectOnlyVersionsChanged(t, dir, wantFiles)
			if diff := cmp.Diff(want, list(t, dir).Releases); diff != "" {
				t.Error(diff)
			}
			t.Logf("%d files for %d releases", len(wantFiles), len(want))
		})
	}
}
