package journeys

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/Masterminds/semver/v3"
	"helm.sh/helm/v3/pkg/repo"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/pkg/client"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/embedded"
	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// initRepository makes dir a git repository, commits all its files, and tags that commit "before".
func initRepository(t *testing.T, dir string) {
	t.Helper()
	world.Git(t, dir, "init", "--quiet")
	world.Git(t, dir, "add", "--all")
	world.Git(t, dir, "commit", "--quiet", "--message", initialSubject)
	world.Git(t, dir, "tag", "before")
}

// expectOnlyVersionsChanged checks that exactly the files in want differ from the tag "before", that they have the
// wanted content, and that everything is committed.
func expectOnlyVersionsChanged(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	changed := strings.Fields(world.Git(t, dir, "diff", "--name-only", "before"))
	if len(changed) != len(want) || len(want) == 0 {
		t.Errorf("%d files changed, want %d", len(changed), len(want))
	}
	for name, content := range want {
		if got, _ := os.ReadFile(filepath.Join(dir, name)); string(got) != content {
			t.Errorf("%s is:\n%s\nwant:\n%s", name, got, content)
		}
	}
	if status := world.Git(t, dir, "status", "--porcelain"); status != "" {
		t.Errorf("left uncommitted:\n%s", status)
	}
}

// realIndexes serves the corpus's indexes, and returns them as Helm's own loader reads them.
func realIndexes(t *testing.T) (url string, indexes map[string]*repo.IndexFile) {
	t.Helper()
	dir := world.Corpus(t, "indexes")
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	t.Cleanup(server.Close)
	files, _ := filepath.Glob(filepath.Join(dir, "*", "index.yaml"))
	if len(files) == 0 {
		t.Fatalf("%s has no indexes", dir)
	}
	indexes = map[string]*repo.IndexFile{}
	for _, file := range files {
		index, err := repo.LoadIndexFile(file)
		world.Must(t, err)
		indexes[filepath.Base(filepath.Dir(file))] = index
	}
	return server.URL, indexes
}

func TestRealIndexes(t *testing.T) {
	t.Parallel()
	url, indexes := realIndexes(t)
	// These indexes name archives on other people's hosts, which no test may contact, so preflight is off.
	dir := t.TempDir()
	files := world.Files{"pawl.yaml": `rules: [{preflight: "off"}]`}
	want := map[string]string{}
	for name, index := range indexes {
		files["clusters/"+name+"/charts.yaml"] = world.HelmRepository("https://charts.example/" + name)
		for chart, versions := range index.Entries {
			// Each release starts at the oldest version, which Helm sorts last. Helm's own lookup gives the expected
			// update: the newest version in the same series.
			oldest := versions[len(versions)-1].Version
			file := "clusters/" + name + "/" + chart + ".yaml"
			files[file] = world.HelmRelease(chart, `"`+oldest+`"`)
			from := semver.MustParse(oldest)
			series := fmt.Sprintf("%d.x", from.Major())
			if from.Major() == 0 {
				series = fmt.Sprintf("0.%d.x", from.Minor())
			}
			if to, err := index.Get(chart, series); err == nil && semver.MustParse(to.Version).GreaterThan(from) {
				want[file] = world.HelmRelease(chart, `"`+to.Version+`"`)
			}
		}
	}
	files.Write(t, dir)
	initRepository(t, dir)
	mirror := "https://charts.example=" + url

	t.Run("versions equal Helm's", func(t *testing.T) { expectHelmsVersions(t, dir, mirror, indexes) })
	t.Run("apply", func(t *testing.T) {
		pawl(t, dir, 0, "apply", "--policy", "minor", "--mirror", mirror,
			"--mirror", "https://="+url+"/", "--mirror", "http://="+url+"/", "--mirror", "oci://="+url+"/")
		expectOnlyVersionsChanged(t, dir, want)
		t.Logf("%d of %d releases moved", len(want), len(files)-len(indexes)-1)
	})
}

// expectHelmsVersions checks that Pawl's catalogs hold the same versions as Helm reads from the indexes.
func expectHelmsVersions(t *testing.T, dir, mirror string, indexes map[string]*repo.IndexFile) {
	t.Helper()
	ctx := t.Context()
	running, err := embedded.Start(ctx, embedded.Options{
		Repositories: []string{dir},
		Mirrors:      []string{mirror},
		Once:         true,
		DryRun:       true,
		DataDir:      t.TempDir(),
	})
	world.Must(t, err)
	defer func() { world.Must(t, running.Close()) }()
	api := client.New(running.Conn())
	scan, err := api.Scan(ctx, &pawlv1.ScanRequest{})
	world.Must(t, err)
	round, err := api.WatchRound(ctx, &pawlv1.WatchRoundRequest{
		RepositoryId: scan.GetRepositories()[0].GetId(),
		Sweep:        scan.GetSweep(),
	})
	// The stream ends when the round does.
	for err == nil {
		_, err = round.Recv()
	}
	var sources *pawlv1.ListSourcesResponse
	world.Await(t, "every source is scanned", func() bool {
		sources, err = api.ListSources(ctx, &pawlv1.ListSourcesRequest{})
		world.Must(t, err)
		isUnscanned := func(head *pawlv1.SourceHead) bool { return head.GetSweep() == 0 }
		return len(sources.GetSources()) == len(indexes) && !slices.ContainsFunc(sources.GetSources(), isUnscanned)
	})
	for _, head := range sources.GetSources() {
		source := head.GetSource()
		for chart, entries := range indexes[filepath.Base(source.GetUrl())].Entries {
			got := listVersions(t, api, source.GetId(), chart)
			want := lists.Set(lists.Map(entries, func(e *repo.ChartVersion) string { return e.Version }))
			if !slices.Equal(got, want) {
				t.Errorf("%s in %s:\n got %q\nwant %q", chart, source.GetUrl(), got, want)
			}
		}
	}
}

// listVersions returns all pages of a chart's catalog.
func listVersions(t *testing.T, api *client.Client, sourceID, chart string) []string {
	t.Helper()
	readPage := func(token string) (*pawlv1.ListVersionsResponse, error) {
		request := &pawlv1.ListVersionsRequest{SourceId: sourceID, Chart: chart, PageSize: 100, PageToken: token}
		return api.ListVersions(t.Context(), request)
	}
	var versions []string
	for page, err := range client.Pages(readPage) {
		world.Must(t, err)
		versions = append(versions, lists.Map(page.GetVersions(), (*pawlv1.Version).GetVersion)...)
	}
	return versions
}
