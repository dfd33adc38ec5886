package notes

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/notes/releases"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is a reader, and a server that imitates GitHub's API for releases.
type fixture struct {
	t      *testing.T
	server *httptest.Server
	clock  *clockwork.FakeClock
	dir    string
	reader *Reader
	// charts has the files of each version of the chart shop. labels are those of every image.
	charts map[string]helm.Files
	labels map[string]string

	mutex sync.Mutex
	// tags has the releases of each repository, newest first. A tag that ends in "*" has shop's archive attached.
	tags    map[string][]string
	private []string
	// intercept, if it is set, may answer a request in the forge's place.
	intercept func(http.ResponseWriter, *http.Request) bool
	// calls has the path of each request, followed by "+token" and "+etag" if the request had those.
	calls []string
}

// asGitHubCom puts the API of github.com on the fixture's server.
const asGitHubCom = "forges: [{url: 'https://github.com', api: 'SERVER', kind: github, token: secret}]\n"

func newFixture(t *testing.T, settings string) *fixture {
	t.Helper()
	for _, variable := range []string{"GH_TOKEN", "GITHUB_TOKEN", "GITLAB_TOKEN"} {
		t.Setenv(variable, "")
	}
	f := &fixture{
		t:      t,
		clock:  clockwork.NewFakeClockAt(time.Unix(1_800_000_000, 0)),
		dir:    t.TempDir(),
		charts: map[string]helm.Files{},
		tags:   map[string][]string{},
	}
	routes := http.NewServeMux()
	routes.HandleFunc("/repos/acme/{name}", f.serveRepository)
	routes.HandleFunc("/repos/acme/{name}/releases", f.serveList)
	routes.HandleFunc("/repos/acme/{name}/releases/tags/{tag}", f.serveTagged)
	f.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mutex.Lock()
		defer f.mutex.Unlock()
		call := strings.TrimPrefix(r.URL.Path, "/repos/acme/")
		if r.Header.Get("Authorization") != "" {
			call += "+token"
		}
		if r.Header.Get("If-None-Match") != "" {
			call += "+etag"
		}
		f.calls = append(f.calls, call)
		if f.intercept == nil || !f.intercept(w, r) {
			routes.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(f.server.Close)
	f.restart(settings)
	return f
}

// restart replaces the reader with one that has only the cache on disk.
func (f *fixture) restart(settings string) {
	if !strings.Contains(settings, "network:") {
		settings += "\nnetwork: {allowedHosts: [127.0.0.1], requestsPerSecond: 0}"
	}
	file := filepath.Join(f.dir, "config.yaml")
	must(f.t, os.WriteFile(file, []byte(strings.ReplaceAll(settings, "SERVER", f.server.URL)), 0o600))
	loaded, err := config.Load(file)
	must(f.t, err)
	network := httpclient.New(loaded.Network)
	f.t.Cleanup(network.Close)
	f.reader = &Reader{
		Forges: releases.NewClient(loaded, network, f.clock, f.dir),
		Download: func(_ context.Context, request *pawlv1.ArchiveRequest) ([]byte, error) {
			if files := f.charts[request.GetVersion()]; files != nil {
				return files.Pack()
			}
			return nil, ErrGone
		},
		Labels:   func(context.Context, *pawlv1.Source, string) (map[string]string, error) { return f.labels, nil },
		Labelled: releases.NewCache[LabelledSources](filepath.Join(f.dir, "labels"), f.clock),
		Clock:    f.clock,
	}
}

// visibleTags returns the tags of the request's repository, and false if the request may not see the repository.
func (f *fixture) visibleTags(w http.ResponseWriter, r *http.Request) ([]string, bool) {
	tags, exists := f.tags[r.PathValue("name")]
	if !exists || (slices.Contains(f.private, r.PathValue("name")) && r.Header.Get("Authorization") == "") {
		http.NotFound(w, r)
		return nil, false
	}
	return tags, true
}

func (f *fixture) serveRepository(w http.ResponseWriter, r *http.Request) {
	if _, isVisible := f.visibleTags(w, r); isVisible {
		visibility := map[bool]string{false: "public", true: "private"}[slices.Contains(f.private, r.PathValue("name"))]
		_ = json.NewEncoder(w).Encode(map[string]string{"visibility": visibility})
	}
}

func releaseJSON(written string) json.RawMessage {
	name, hasArchive := strings.CutSuffix(written, "*")
	assets := "[]"
	if hasArchive {
		assets = fmt.Sprintf(`[{"name": "shop-%s.tgz"}]`, parseTag(name).version)
	}
	const form = `{"tag_name": %q, "body": %q, "draft": %t, "assets": %s}`
	return fmt.Appendf(nil, form, strings.TrimSuffix(name, "?"), name, strings.HasSuffix(name, "?"), assets)
}

func (f *fixture) serveList(w http.ResponseWriter, r *http.Request) {
	const size = 100
	tags, isVisible := f.visibleTags(w, r)
	if !isVisible {
		return
	}
	etag := strconv.Quote(text.HashID(tags...))
	if r.Header.Get("If-None-Match") == etag {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	page, _ := strconv.Atoi(r.URL.Query().Get("page"))
	if page*size < len(tags) {
		w.Header().Set("Link", `<next>; rel="next"`)
	}
	w.Header().Set("ETag", etag)
	_ = json.NewEncoder(w).Encode(lists.Map(tags[min((page-1)*size, len(tags)):min(page*size, len(tags))], releaseJSON))
}

func (f *fixture) serveTagged(w http.ResponseWriter, r *http.Request) {
	tags, isVisible := f.visibleTags(w, r)
	if isVisible && slices.Contains(tags, r.PathValue("tag")) {
		_, _ = w.Write(releaseJSON(r.PathValue("tag")))
	} else if isVisible {
		http.NotFound(w, r)
	}
}

// takeCalls returns the calls since the last time.
func (f *fixture) takeCalls() string {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	calls := strings.Join(f.calls, " ")
	f.calls = nil
	return calls
}

func (f *fixture) publish(version, appVersion, metadata string) {
	const form = "{name: shop, version: %q, appVersion: %q, %s}"
	f.charts[version] = helm.Files{"Chart.yaml": fmt.Appendf(nil, form, version, appVersion, metadata)}
}

// newRequest returns a request for a chart, or for an image if the name has a slash. versions has the target first.
func newRequest(t *testing.T, name, from string, versions ...string) *pawlv1.NotesRequest {
	t.Helper()
	request := &pawlv1.NotesRequest{
		Id:       text.HashID(append(versions, name)...),
		Kind:     pawlv1.PinKind_PIN_KIND_CHART,
		Name:     name,
		From:     &pawlv1.Version{Version: from},
		Versions: lists.Map(versions, func(v string) *pawlv1.Version { return &pawlv1.Version{Version: v} }),
	}
	var err error
	request.Source, err = source.New("https://charts.example/stable", name)
	if strings.Contains(name, "/") {
		request.Kind = pawlv1.PinKind_PIN_KIND_IMAGE
		request.Source, err = source.ForImage(name)
	}
	must(t, err)
	return request
}

// describe formats ranges as "chart: TEXT TEXT; application: TEXT". The text of each release is its tag.
func describe(ranges []*pawlv1.NotesRange) string {
	return strings.Join(lists.Map(ranges, func(notes *pawlv1.NotesRange) string {
		texts := lists.Map(notes.GetVersions(), (*pawlv1.VersionNotes).GetText)
		return text.Word(notes.GetSubject(), "NOTES_SUBJECT_") + ": " + strings.Join(texts, " ")
	}), "; ")
}

func (f *fixture) expect(request *pawlv1.NotesRequest, want string) {
	f.t.Helper()
	ranges, err := f.reader.Read(f.t.Context(), request)
	if got := describe(ranges); got != want || err != nil {
		f.t.Errorf("got %q and the error %v, want %q", got, err, want)
	}
}

// imageOf makes every image name a source repository, and returns a request for shop's step from 1.0.0 to 1.1.0.
func (f *fixture) imageOf(address string) *pawlv1.NotesRequest {
	f.labels = map[string]string{"org.opencontainers.image.source": strings.ReplaceAll(address, "SERVER", f.server.URL)}
	f.tags["shop"] = []string{"v1.1.0", "v1.0.0"}
	return newRequest(f.t, "registry.example/acme/shop", "1.0.0", "1.1.0")
}

func otherReleases(count int) []string {
	var tags []string
	for i := range count {
		tags = append(tags, fmt.Sprintf("shop-exporter-1.%d.0", count-i))
	}
	return tags
}
