package notes

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestChartsAndApplicationsStayApart(t *testing.T) {
	fields := strings.Fields
	for name, c := range map[string]struct {
		tags map[string][]string
		// The chart goes from 1.0.0 to 1.2.0, and its application from the first to the second version.
		app  [2]string
		want string
	}{
		"a repository of charts, and one for the application": {
			tags: map[string][]string{
				"helm-charts": fields("shop-exporter-1.2.0 shop-1.3.0 shop-1.2.0 cart-1.1.0 shop-1.1.0 shop-1.0.0"),
				"shop":        fields("v3.1.0 v2.9.1 v3.0.0 v3.0.0-rc.1 v2.9.0 v1.2.0 v1.1.0"),
			},
			app:  [2]string{"2.9.0", "v3.0.0"},
			want: "chart: shop-1.2.0 shop-1.1.0; application: v3.0.0 v2.9.1",
		},
		"one repository, whose application had the chart's numbers": {
			tags: map[string][]string{"shop": fields("helm-chart-1.2.0 v3.0.0 v2.9.0 v1.2.0 v1.1.0")},
			app:  [2]string{"2.9.0", "3.0.0"},
			want: "chart: helm-chart-1.2.0; application: v3.0.0",
		},
		"no releases of the chart": {
			tags: map[string][]string{"shop": fields("v3.0.0 v2.9.0 v1.2.0 v1.1.0")},
			app:  [2]string{"2.9.0", "3.0.0"},
			want: "application: v3.0.0",
		},
		"both have a prefix": {
			tags: map[string][]string{"gate": fields("chart-1.2.0 controller-v3.0.0 chart-1.1.0 controller-v2.9.0")},
			app:  [2]string{"2.9.0", "3.0.0"},
			want: "chart: chart-1.2.0 chart-1.1.0; application: controller-v3.0.0",
		},
		"the application's tags have the name": {
			tags: map[string][]string{"tools": fields("shop/v3.0.0 shop/v2.9.0 shop/v1.2.0")},
			app:  [2]string{"2.9.0", "3.0.0"},
			want: "application: shop/v3.0.0",
		},
		"an old chart had the application's number": {
			tags: map[string][]string{"kube": fields("shop-1.2.0* shop-0.9.0* shop-0.8.0*")},
			app:  [2]string{"0.8.0", "0.9.0"},
			want: "chart: shop-1.2.0",
		},
		"a repository for one chart": {
			tags: map[string][]string{"shop-helm-chart": fields("v1.2.0 v1.1.0 v1.0.0 v0.9.0 v0.8.0")},
			app:  [2]string{"0.8.0", "0.9.0"},
			want: "chart: v1.2.0 v1.1.0",
		},
		"the chart has the application's version": {
			tags: map[string][]string{"shop": fields("v1.2.0* v1.1.0* v1.0.0*")},
			app:  [2]string{"1.0.0", "1.2.0"},
			want: "application: v1.2.0 v1.1.0",
		},
		"an unrelated repository has the number by chance": {
			tags: map[string][]string{"exporter": fields("v3.0.0 v2.5.0")},
			app:  [2]string{"2.9.0", "3.0.0"},
		},
		"the application stays": {
			tags: map[string][]string{"shop": fields("helm-shop-1.2.0 v3.0.0")},
			app:  [2]string{"3.0.0", "3.0.0"},
			want: "chart: helm-shop-1.2.0",
		},
		"a draft": {
			tags: map[string][]string{"charts": fields("shop-1.2.0? shop-1.1.0")},
			want: "chart: shop-1.1.0",
		},
		"thousands of releases of other charts": {
			tags: map[string][]string{"charts": append(otherReleases(2000), "shop-1.2.0", "shop-1.1.0")},
			want: "chart: shop-1.2.0 shop-1.1.0",
		},
		"the application's releases are on later pages": {
			tags: map[string][]string{
				"shop": slices.Concat(fields("v2.9.0"), otherReleases(150),
					fields("v3.0.0"), otherReleases(60), fields("v2.10.0")),
			},
			app:  [2]string{"2.9.0", "3.0.0"},
			want: "application: v3.0.0 v2.10.0",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, asGitHubCom)
			f.tags = c.tags
			sources := "sources: ["
			for _, repository := range slices.Sorted(maps.Keys(c.tags)) {
				sources += "'https://github.com/acme/" + repository + "/tree/main/deploy', "
			}
			f.publish("1.0.0", c.app[0], "")
			f.publish("1.2.0", c.app[1], sources+"]")
			f.expect(newRequest(t, "shop", "1.0.0", "1.2.0", "1.1.0"), c.want)
			if calls := strings.Fields(f.takeCalls()); len(calls) > 8 {
				t.Errorf("made the calls %q", calls)
			}
		})
	}
}

func TestImageTagsFindTheirReleases(t *testing.T) {
	for _, c := range []struct{ from, listed, releases, want string }{
		{"1.0.0-alpine", "1.2.0-alpine", "v1.3.0 v1.2.0 v1.2.0-rc.1 v1.1.0 v1.0.0", "image: v1.2.0 v1.1.0"},
		{"1.25", "1.26", "v1.27.0 v1.26.1 v1.26.0 v1.25.9", "image: v1.26.1 v1.26.0"},
		{"2.0.0-rc.1", "2.0.0 2.0.0-rc.2", "v2.0.0 v2.0.0-rc.2 v2.0.0-rc.1", "image: v2.0.0 v2.0.0-rc.2"},
		{"1.9.0", "2.0.0-rc.1", "v2.0.0 v2.0.0-rc.1 v1.9.0", "image: v2.0.0-rc.1"},
		{"4.1-ls9", "4.1-ls11 4.1-ls10", "4.1-ls12 4.1-ls11 4.1-ls10 4.1-ls9", "image: 4.1-ls11 4.1-ls10"},
		{"1.0.0-r1", "1.0.0-r2", "v1.0.0", ""},
		{"build-41", "build-42", "build-43 build-42 build-41", "image: build-42"},
		{"1.0.0", "1.1.0", "cart-1.1.0 shop-chart-1.1.0 shop-chart-1.0.0", ""},
	} {
		t.Run(c.from+" to "+c.listed, func(t *testing.T) {
			f := newFixture(t, asGitHubCom)
			name := f.imageOf("git@github.com:acme/shop.git").GetName()
			f.tags["shop"] = strings.Fields(c.releases)
			f.expect(newRequest(t, name, c.from, strings.Fields(c.listed)...), c.want)
		})
	}
}

func TestArchivesHaveTheNotesThatTheForgeLacks(t *testing.T) {
	f := newFixture(t, asGitHubCom)
	f.tags["charts"] = []string{"shop-1.4.0", "shop-1.3.0"}
	f.publish("1.1.0", "", "annotations: {artifacthub.io/changes: '[one]'}")
	// The release's text is the description, as chart-releaser writes it.
	f.publish("1.4.0", "", "home: 'https://acme.github.io/charts', description: shop-1.4.0, "+
		"annotations: {artifacthub.io/changes: '[four]'}")
	f.charts["1.4.0"]["CHANGELOG.md"] = []byte("# Log\r\n## [1.2.0](x)\r\n### Fixed\r\ntwo\r\n## 1.0.0\r\nold\r\n")
	request := newRequest(t, "shop", "1.0.0", "1.4.0", "1.3.0", "1.2.0", "1.1.0")
	f.expect(request, "chart: - four shop-1.3.0 ### Fixed\r\ntwo - one")
}

func TestALongRangeKeepsItsMinorVersions(t *testing.T) {
	f := newFixture(t, asGitHubCom)
	name := f.imageOf("https://github.com/acme/shop").GetName()
	f.tags["shop"] = nil
	for patch := 80; patch >= 0; patch-- {
		f.tags["shop"] = append(f.tags["shop"], fmt.Sprint("v2.0.", patch))
	}
	ranges, err := f.reader.Read(t.Context(), newRequest(t, name, "1.0.0", "2.0.80"))
	must(t, err)
	versions := ranges[0].GetVersions()
	if len(versions) != maxVersions || versions[maxVersions-1].GetVersion() != "2.0.0" || !ranges[0].GetIsPartial() {
		t.Errorf("got %s", describe(ranges))
	}
}

func TestWhatIsContactedAndWithWhichToken(t *testing.T) {
	const (
		ownForge = "forges: [{url: 'https://git.example', api: 'SERVER', kind: github, token: secret}]\n"
		found    = "image: v1.1.0"
	)
	allow := func(source, repositories string) string {
		return fmt.Sprintf("releaseNotes: {private: [{source: %q, repositories: %q}]}", source, repositories)
	}
	for name, c := range map[string]struct {
		settings, address string
		isPrivate         bool
		want, wantCalls   string
	}{
		"a server that is no forge": {settings: asGitHubCom, address: "SERVER/acme/shop"},
		"a path that climbs":        {settings: asGitHubCom, address: "https://github.com/acme/shop%3F/../x"},
		"public on github.com": {
			settings: asGitHubCom, address: "http://www.github.com/acme/shop#readme",
			want: found, wantCalls: "shop+token shop/releases+token",
		},
		"private on github.com": {
			settings: asGitHubCom, address: "https://github.com/acme/shop", isPrivate: true, wantCalls: "shop+token",
		},
		"private on another forge": {
			settings: ownForge, address: "https://git.example/acme/shop", isPrivate: true, wantCalls: "shop/releases",
		},
		"private, and allowed for the source": {
			settings: ownForge + allow("oci://registry.example/acme", "https://git.example/acme"),
			address:  "https://git.example/acme/shop", isPrivate: true, want: found, wantCalls: "shop/releases+token",
		},
		"private, and allowed for another source": {
			settings: ownForge + allow("oci://registry.example/ac", "https://git.example/acme"),
			address:  "https://git.example/acme/shop", isPrivate: true, wantCalls: "shop/releases",
		},
		"a mirror of the API gets no token": {
			settings: "forges: [{url: 'https://github.com', kind: github, token: secret}]\n" +
				"mirrors: [{from: 'https://api.github.com', to: 'SERVER'}]",
			address: "https://github.com/acme/shop", want: found, wantCalls: "shop/releases",
		},
		"a mirror of the repository, on a forge": {
			settings: ownForge + "mirrors: [{from: 'https://github.com', to: 'https://git.example'}]",
			address:  "https://github.com/acme/shop", want: found, wantCalls: "shop/releases",
		},
		"a mirror of the repository, elsewhere": {
			settings: asGitHubCom + "mirrors: [{from: 'https://github.com', to: 'SERVER'}]",
			address:  "https://github.com/acme/shop",
		},
		"a host that is not allowed": {
			settings: asGitHubCom + "network: {allowedHosts: [charts.example]}",
			address:  "https://github.com/acme/shop",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, c.settings)
			if c.isPrivate {
				f.private = []string{"shop"}
			}
			f.expect(f.imageOf(c.address), c.want)
			if calls := f.takeCalls(); calls != c.wantCalls {
				t.Errorf("made the calls %q, want %q", calls, c.wantCalls)
			}
		})
	}
}

func TestTheCacheGivesNoPrivateReleaseToAStranger(t *testing.T) {
	f := newFixture(t, asGitHubCom+
		"releaseNotes: {private: [{source: 'oci://registry.example/acme', repositories: 'https://github.com/acme'}]}")
	f.private = []string{"shop"}
	f.expect(f.imageOf("https://github.com/acme/shop"), "image: v1.1.0")
	f.expect(newRequest(t, "registry.example/stranger/shop", "1.0.0", "1.1.0"), "")
}

func TestARedirectStaysOnTheForge(t *testing.T) {
	elsewhere := newFixture(t, "")
	f := newFixture(t, asGitHubCom)
	f.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		http.Redirect(w, r, elsewhere.server.URL+r.URL.Path, http.StatusMovedPermanently)
		return true
	}
	_, err := f.reader.Read(t.Context(), f.imageOf("https://github.com/acme/shop"))
	if calls := elsewhere.takeCalls(); err == nil || calls != "" {
		t.Errorf("got the error %v, and the other server got %q", err, calls)
	}
}

func TestReleasesAreCachedAndOutlastARateLimit(t *testing.T) {
	f := newFixture(t, asGitHubCom)
	request := f.imageOf("https://github.com/acme/shop")
	read := func(wantCalls, wantError string) {
		t.Helper()
		ranges, err := f.reader.Read(t.Context(), request)
		calls := f.takeCalls()
		if describe(ranges) != "image: v1.1.0" || calls != wantCalls || !strings.Contains(fmt.Sprint(err), wantError) {
			t.Errorf("got %q and the error %v, after the calls %q", describe(ranges), err, calls)
		}
	}
	read("shop+token shop/releases+token", "<nil>")
	f.restart(asGitHubCom)
	read("", "<nil>")
	f.clock.Advance(time.Hour)
	read("shop+token shop/releases+token+etag", "<nil>")

	// The rest of the token's quota is left for pull requests.
	f.clock.Advance(time.Hour)
	f.intercept = func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("X-RateLimit-Limit", "5000")
		w.Header().Set("X-RateLimit-Remaining", "900")
		w.Header().Set("X-RateLimit-Reset", strconv.FormatInt(f.clock.Now().Add(30*time.Minute).Unix(), 10))
		return false
	}
	read("shop+token", "rate limit")
	f.clock.Advance(29 * time.Minute)
	read("", "rate limit")

	f.clock.Advance(time.Minute)
	f.intercept = func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusForbidden)
		return true
	}
	read("shop+token", "answered 403")
}
