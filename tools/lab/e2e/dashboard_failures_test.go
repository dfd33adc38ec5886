//go:build e2e

package e2e

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// staleBanner is a JavaScript expression for the text of the banner over a stale page, or "hidden".
const staleBanner = `(banner => banner.hidden ? "hidden" : banner.innerText)(document.getElementById("stale"))`

// stallingProxy stands between a browser and a dashboard. It presents a token for the browser, and can stall
// responses without closing their connections.
type stallingProxy struct {
	next http.Handler

	mutex sync.Mutex
	token string
	// stalledPath is the path whose responses stall, and stalls counts those responses.
	stalledPath string
	stalls      int
}

func (p *stallingProxy) change(edit func()) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	edit()
}

func (p *stallingProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.change(func() { r.SetBasicAuth("anyone", p.token) })
	p.next.ServeHTTP(stallingWriter{ResponseWriter: w, proxy: p, request: r}, r)
}

// stall waits until a response for a path has stalled. That response never goes on, but later ones are served.
func (p *stallingProxy) stall(t *testing.T, path string, cause func()) {
	t.Helper()
	p.change(func() { p.stalledPath = path })
	cause()
	world.Await(t, "a response has stalled", func() (hasStalled bool) {
		p.change(func() { hasStalled = p.stalls > 0 })
		return hasStalled
	})
}

func (p *stallingProxy) serveNewRequests() {
	p.change(func() {
		p.stalledPath = ""
		p.stalls = 0
	})
}

type stallingWriter struct {
	http.ResponseWriter
	proxy   *stallingProxy
	request *http.Request
}

func (w stallingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w stallingWriter) Write(data []byte) (int, error) {
	isStalled := false
	w.proxy.change(func() {
		isStalled = w.proxy.stalledPath == w.request.URL.Path
		if isStalled {
			w.proxy.stalls++
		}
	})
	if isStalled {
		<-w.request.Context().Done()
		return 0, w.request.Context().Err()
	}
	return w.ResponseWriter.Write(data)
}

// openWithStoppedClock opens the front page, and stops the page's clock. advanceClock then moves the clock.
func (b *browser) openWithStoppedClock() {
	b.t.Helper()
	b.open("")
	b.expect(`(window.now = Date.now(), Date.now = () => window.now, "stopped")`, "stopped")
	b.expect(textOf("#live"), "● Live")
}

func (b *browser) advanceClock(seconds string) { b.evaluate("window.now += 1000 * " + seconds) }

func TestDashboardThatLosesItsConnection(t *testing.T) {
	findChromium(t)
	charts := world.NewCharts(t)
	charts.Publish("shop", "1.4.2")
	home := t.TempDir()
	world.Files{"token": viewerToken}.Write(t, home)
	config := writeConfigFile(t, home, "api: {tokens: [{name: wall, role: viewer, token: {file: token}}]}\n")
	remote := world.NewRemote(t, world.Shop(charts.URL))
	up := startPawlUp(t, home, remote.Address, "--config", config, "--listen", anyPort, "--http", anyPort)
	backend := &url.URL{Scheme: "http", Host: up.Address(t, "http")}
	proxy := &stallingProxy{next: httputil.NewSingleHostReverseProxy(backend), token: viewerToken}
	server := httptest.NewServer(proxy)
	t.Cleanup(server.Close)
	b := newBrowser(t, server.URL+"/")

	t.Run("a stalled stream", func(t *testing.T) {
		b.t = t
		b.openWithStoppedClock()
		b.expect(matrixRows, "web/shop: current current.")
		proxy.stall(t, "/live", func() {})
		b.expect(staleBanner, "hidden")
		b.advanceClock("19")
		b.expect(staleBanner, "This page may be out of date", "Reconnecting")
		b.expect(textOf("#live"), "Not live")
		b.screenshot("stale")

		proxy.serveNewRequests()
		b.advanceClock("19")
		b.expect(staleBanner, "hidden")
		b.expect(textOf("#live"), "● Live")
	})
	t.Run("a refetch that hangs", func(t *testing.T) {
		b.t = t
		b.openWithStoppedClock()
		proxy.stall(t, "/", func() { b.evaluate(`document.body.dataset.stamp = "outdated"`) })
		b.advanceClock("19")
		b.expect(staleBanner, "This page may be out of date")
		proxy.serveNewRequests()
	})
	t.Run("a revoked token", func(t *testing.T) {
		b.t = t
		b.openWithStoppedClock()
		world.Files{"token": adminToken}.Write(t, home)
		b.expect(staleBanner, "Your token is no longer accepted", "Sign in again")

		proxy.change(func() { proxy.token = adminToken })
		b.navigateBy(chromedp.Click(chromedp.CSS("#stale a")))
		b.expect(textOf("#live"), "● Live")
	})
}

func TestDashboardOfSeparateServicesThatGoAway(t *testing.T) {
	findChromium(t)
	i := install(t, world.NewNATS(t))
	b := newBrowser(t, "http://"+i.processes["notifier"].Address(t, "http")+"/")
	b.open("releases/web/shop")
	b.expect(textOf("#diff"), "1.4.2 → 2.0.0: preflight passed")

	// The open page learns of each loss without being loaded again.
	b.open("system")
	b.expect(textOf("#controls"), "Nothing is suspended")
	i.processes["policy-engine"].Kill()
	b.expect(textOf("#failing"), "The policy-engine does not answer")
	b.expect(textOf("#controls"), "The controls are not known")

	// The dashboard still shows the decisions when the services that made them are down.
	i.processes["scanner"].Kill()
	i.processes["git-committer"].Kill()
	b.open("")
	b.expect(textOf("#notices"), "The scanner does not answer", "The git-committer does not answer")
	b.expect(textOf("#content"), "The pull requests are not known")
	b.expect(matrixRows, "web/shop: current current.")
	b.screenshot("failing")

	b.mayLoseServer = true
	i.processes["notifier"].Kill()
	b.expect(staleBanner, "This page may be out of date")
}

func TestDashboardAndStatusAgreeOnWhatIsWrong(t *testing.T) {
	findChromium(t)
	i := install(t, world.NewNATS(t))
	b := newBrowser(t, "http://"+i.processes["notifier"].Address(t, "http")+"/")
	address := i.processes["notifier"].Address(t, "api")
	expectAfterScan := func(page string, parts ...string) {
		t.Helper()
		runClient(t, address, "scan", "--wait")
		b.open(page)
		b.expect(textOf("#content"), parts...)
		if status := runClient(t, address, "status").Stdout; !containsAll(status, parts...) {
			t.Errorf("the status lacks one of %q:\n%s", parts, status)
		}
	}

	i.charts.Publish("shop", "1.4.9")
	i.charts.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, ".tgz") {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			next.ServeHTTP(w, r)
		}
	})
	expectAfterScan("system", "cannot download shop 1.4.9", "503")

	i.remote.Commit("Add waves", world.Files{
		"pawl.yaml": "waves: [{name: first, match: {cluster: staging}}, {name: last}]\n",
	})
	i.remote.Protect("main is protected")
	i.charts.Intercept(nil)
	expectAfterScan("?state=stuck", "stuck, as in staging it cannot be written: refused", "next try after")
	b.screenshot("stuck")

	i.remote.Protect("")
	i.remote.Commit("Break a file", world.Files{"clusters/prod/shop.yaml": "kind: [HelmRelease\n"})
	expectAfterScan("", "Releases in prod may be missing here", "unknown")
	b.screenshot("unknown")
}
