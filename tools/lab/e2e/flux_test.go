//go:build e2e

package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"golang.org/x/tools/txtar"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/lab/internal/oracle"
	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

func TestBuildsAgreeWithFlux(t *testing.T) {
	archive, err := txtar.ParseFile(filepath.Join("testdata", "features.txtar"))
	world.Must(t, err)
	files, err := txtar.FS(archive)
	world.Must(t, err)
	dir := t.TempDir()
	world.Must(t, os.CopyFS(dir, files))
	if compared := compareWithFlux(t, dir, "a", "clusters/a"); compared != 4 {
		t.Errorf("the values of %d releases were compared, want all 4", compared)
	}
}

func TestRealFleetsAgreeWithFlux(t *testing.T) {
	for _, c := range []struct{ fleet, cluster, entry string }{
		{"flux-example", "staging", "clusters/staging"},
		{"flux-example", "production", "clusters/production"},
		{"radix", "development", "clusters/development"},
		{"radix", "monitoring", "clusters/monitoring"},
		{"home-ops", "default", "kubernetes/flux/cluster"},
	} {
		t.Run(c.fleet+"/"+c.cluster, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			world.Must(t, os.CopyFS(dir, os.DirFS(world.Corpus(t, "fleets/"+c.fleet))))
			if compareWithFlux(t, dir, c.cluster, c.entry) == 0 {
				t.Error("no release's values were compared")
			}
		})
	}
}

// compareWithFlux checks that Pawl and Flux agree on each release's version and values. It skips the values of a
// release if Pawl reports some of them as unknown, because Flux would treat those values as empty. It returns the
// number of releases whose values it compared.
func compareWithFlux(t *testing.T, dir, cluster, entry string) (compared int) {
	t.Helper()
	objects := oracle.Build(t, dir, entry)
	pawl := world.Embed(t, dir)
	releases := slices.DeleteFunc(slices.Clone(objects), func(o oracle.Object) bool {
		return o.GetKind() != "HelmRelease"
	})
	if listed := strings.Count(runPawl(t, dir, "list").Stdout, "\n"+cluster+" "); listed != len(releases) {
		t.Errorf("Pawl lists %d releases, and Flux builds %d", listed, len(releases))
	}
	for _, release := range releases {
		name := release.GetNamespace() + "/" + release.GetName()
		response, err := pawl.GetValues(t.Context(), &pawlv1.GetValuesRequest{Release: name, Cluster: cluster})
		world.Must(t, err)
		got := response.GetRelease().GetVersion()
		if want := chartVersion(release, objects); got != want {
			t.Errorf("%s is at %s, want %s", name, got, want)
		}
		if len(response.GetValues().GetUnknown()) > 0 {
			continue
		}
		want, err := oracle.Values(t, release, objects)
		world.Must(t, err)
		gotJSON := oracle.NormalizeJSON(t, response.GetValues().GetJson())
		if diff := gocmp.Diff(oracle.NormalizeJSON(t, want), gotJSON); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
		compared++
	}
	t.Logf("%d releases, %d of them with all values known", len(releases), compared)
	return compared
}

// chartVersion returns the version that a release asks for, in its own spec or in the object that its chartRef names.
func chartVersion(release oracle.Object, objects []oracle.Object) string {
	kind := oracle.SpecString(release, "chartRef", "kind")
	name := oracle.SpecString(release, "chartRef", "name")
	namespace := cmp.Or(oracle.SpecString(release, "chartRef", "namespace"), release.GetNamespace())
	for _, o := range objects {
		if o.GetKind() == kind && o.GetName() == name && o.GetNamespace() == namespace {
			return cmp.Or(
				oracle.SpecString(o, "ref", "semver"),
				oracle.SpecString(o, "ref", "tag"),
				oracle.SpecString(o, "version"),
			)
		}
	}
	return oracle.SpecString(release, "chart", "spec", "version")
}
