//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const (
	// hostileText has HTML markup, a terminal escape sequence and a right-to-left override. The last two are written
	// as the escapes of a double-quoted YAML string.
	hostileText = `<img src=/stray onerror=alert(1)><script>alert(2)</script>\e[31m\u202e`
	// matrixRows is a JavaScript expression that formats the matrix as "release: state state; …", with a final period.
	matrixRows = `[...document.querySelectorAll(".matrix tbody tr")].map(r => r.querySelector("a").textContent + ": " +
		[...r.querySelectorAll("td")].map(c => c.querySelector("a")?.classList[1] ?? "-").join(" ")).join("; ") + "."`
	// focusedLink is a JavaScript expression for the href of the focused element, with a final period.
	focusedLink = `document.activeElement.getAttribute("href") + "."`
)

// dashboardFixture is pawl up on a fleet that has one example of each thing that the dashboard shows. A reverse
// proxy serves the dashboard under a path prefix.
type dashboardFixture struct {
	charts     *world.Charts
	remote     *world.Remote
	apiAddress string
	baseURL    string
}

// ingressChart returns an archive of the chart shop, whose Ingress takes its class from the value named key.
func ingressChart(tb testing.TB, version, key string) []byte {
	tb.Helper()
	return world.Archive(tb, "shop", version, world.Files{
		"values.yaml": key + ": public\n",
		"templates/ingress.yaml": "apiVersion: networking.k8s.io/v1\nkind: Ingress\nmetadata:\n  name: shop\n" +
			"  annotations: {note: \"" + version + hostileText + "\"}\n" +
			"spec:\n  ingressClassName: {{ .Values." + key + " }}\n",
	})
}

// gatesPolicy returns a policy with a weekly window that opens in two and a half days, whenever the test runs, and a
// freeze over the window's second opening. The clusters that match production get the label env: prod.
func gatesPolicy(production string) string {
	opens := time.Now().UTC().Add(60 * time.Hour)
	dayAfter := func(days int) string { return opens.AddDate(0, 0, days).Format(time.DateOnly) }
	return fmt.Sprintf(`windows: {weekly: {cron: "0 %d * * %d", duration: 4h}}
freezes: [{from: %s, until: %s, reason: "Peak %s"}]
clusters: [{name: %q, labels: {env: prod}}]
`, opens.Hour(), opens.Weekday(), dayAfter(6), dayAfter(8), hostileText, production)
}

func newDashboardFixture(t *testing.T) *dashboardFixture {
	t.Helper()
	findChromium(t)
	f := &dashboardFixture{charts: world.NewCharts(t)}
	f.charts.PublishArchive("shop", "1.4.2", ingressChart(t, "1.4.2", "class"))
	f.charts.PublishArchive("shop", "1.4.9", ingressChart(t, "1.4.9", "className"))
	f.charts.Publish("cart", "2.0.0", "2.0.1")
	f.charts.Publish("ledger", "3.1.0")
	f.charts.Publish("api", "1.0.0")
	fleet := world.Shop(f.charts.URL)
	fleet["clusters/prod/shop.yaml"] += "  values: {class: internal}\n"
	fleet["clusters/staging/cart.yaml"] = world.HelmRelease("cart", "2.0.1", "chart=patch")
	fleet["clusters/prod/cart.yaml"] = world.HelmRelease("cart", "2.0.0", "chart=patch", "window=weekly")
	heldRelease := world.HelmRelease("ledger", "3.1.0", "chart=patch", "hold=WHY")
	fleet["clusters/prod/ledger.yaml"] = strings.Replace(heldRelease, "WHY", hostileText, 1)
	fleet["pawl.yaml"] = gatesPolicy("prod") + "waves: [{name: first, match: {cluster: staging}}, {name: last}]\n"
	f.remote = world.NewRemote(t, fleet)
	up := startPawlUp(t, t.TempDir(), f.remote.Address, "--interval", "1h", "--listen", anyPort, "--http", anyPort)
	backend := &url.URL{Scheme: "http", Host: up.Address(t, "http")}
	proxy := httptest.NewServer(http.StripPrefix("/tools/pawl", httputil.NewSingleHostReverseProxy(backend)))
	t.Cleanup(proxy.Close)
	f.apiAddress = up.Address(t, "api")
	f.baseURL = proxy.URL + "/tools/pawl/"
	world.Await(t, "production is blocked", func() bool {
		return strings.Contains(f.pawl(t, "scan", "--wait"), "1 blocked")
	})
	return f
}

func (f *dashboardFixture) pawl(t *testing.T, args ...string) string {
	t.Helper()
	return runClient(t, f.apiAddress, args...).Stdout
}

func TestDashboard(t *testing.T) {
	f := newDashboardFixture(t)
	// The steps share one browser and run in order, because the last step changes the fleet.
	b := newBrowser(t, f.baseURL)
	for _, step := range []struct {
		name string
		run  func(*testing.T, *browser)
	}{
		{"matrix", f.testMatrix},
		{"filters", f.testFilters},
		{"keyboard", f.testKeyboard},
		{"release", f.testRelease},
		{"schedule", f.testSchedule},
		{"dark", f.testDark},
		{"hostile text", f.testHostileText},
		{"no script", f.testWithoutScript},
		{"live", f.testLive},
	} {
		t.Run(step.name, func(t *testing.T) {
			b.t = t
			step.run(t, b)
		})
	}
}

func (f *dashboardFixture) testMatrix(_ *testing.T, b *browser) {
	b.open("")
	b.expect(matrixRows, "web/cart: current waiting; web/ledger: - held; web/shop: current blocked.")
	b.expect(textOf(".matrix thead"), "FIRST LAST Release staging prod")
	b.expect(textOf(".cell.blocked"), "1.4.2 → 1.4.9 ■ blocked")
	b.expect(textOf(".reasons"), "lost-value at class")
}

func (f *dashboardFixture) testFilters(_ *testing.T, b *browser) {
	for query, want := range map[string]string{
		"?q=cart":                              "web/cart: current waiting.",
		"?state=blocked":                       "web/shop: blocked.",
		"?wave=first":                          "web/cart: current; web/shop: current.",
		"?label=env%3Dprod&state=waiting,held": "web/cart: waiting; web/ledger: held.",
	} {
		b.open(query)
		b.expect(`"^" + `+matrixRows, "^"+want)
	}
	b.open("")
	b.navigateBy(chromedp.Click(chromedp.CSS(".chip.stuck")))
	b.expect(`"^" + `+matrixRows, "^web/ledger: held; web/shop: blocked.")
	b.expect(textOf("#live"), "Live")
	b.search("sho")
	b.navigateBy(chromedp.KeyEvent(kb.Enter))
	b.expect(`location.search + `+matrixRows, "q=sho&", "state=stuckweb/shop: blocked.")

	// A chip takes typed text along, and Back leaves none of it behind.
	b.open("")
	b.search("led")
	b.navigateBy(chromedp.Click(chromedp.CSS(".chip.stuck")))
	b.expect(`"^" + `+matrixRows, "^web/ledger: held.")
	b.evaluate("history.back()")
	b.expect(`"(" + location.search + document.querySelector("[name=q]").value + ")"`, "()")
}

func (f *dashboardFixture) testKeyboard(_ *testing.T, b *browser) {
	b.open("")
	b.press(kb.Tab)
	b.expect(`document.activeElement.innerText + (document.activeElement.offsetWidth > 50)`, "Skip to the contenttrue")
	b.press(kb.Enter, kb.Tab)
	b.expect(focusedLink, "web/cart?repo=fleet.")
	b.expect(`getComputedStyle(document.activeElement).outlineStyle`, "solid")
	// Staging has no release named ledger, so the arrow key skips that cell.
	b.press(kb.ArrowRight, kb.ArrowDown)
	b.expect(focusedLink, "web/shop?repo=fleet&cluster=staging.")
	b.press(kb.End)
	b.expect(textOf(".hint"), "1.4.9 fails preflight")
	b.do(chromedp.EmulateViewport(1440, 250))
	b.expect(`document.querySelector(".hint").getBoundingClientRect().bottom <= innerHeight`, "true")
	b.do(chromedp.EmulateViewport(1440, 900))
	b.press(kb.Tab)
	b.expect(`document.activeElement.closest("table").className`, "reasons")
	b.do(chromedp.KeyEvent(kb.Tab, chromedp.KeyModifiers(kb.ModifierShift)))
	b.press(kb.ArrowUp)
	b.navigateBy(chromedp.KeyEvent(kb.Enter))
	b.expect(textOf("main"), "web/ledger", "In prod")
}

func (f *dashboardFixture) testRelease(_ *testing.T, b *browser) {
	b.open("releases/web/shop")
	b.expect(textOf("#explanation"), "In prod", "clusters/prod/shop.yaml", "Policy")
	b.expect(textOf("#findings"), "lost-value", "spec.ingressClassName")
	b.expect(textOf("#diff"), "- ingressClassName: internal", "+ ingressClassName: public")
	b.expect(textOf("#history"), "Update shop chart to 1.4.9", "blocked")
	b.screenshot("release")
	b.navigateBy(chromedp.Click(chromedp.CSS(".places tr:first-child a")))
	b.expect(textOf("#content"), "In staging", "no newer chart")
}

func (f *dashboardFixture) testSchedule(_ *testing.T, b *browser) {
	b.open("schedule")
	b.expect(textOf(".gate"), "Window: weekly", "opens in 2d", "web/cart 2.0.0 → 2.0.1 prod")
	b.expect(textOf(".gate"), "a freeze covers web/cart in prod")
	b.expect(textOf(".gate + .gate"), "Freeze: Peak", "Nothing waits for it")
}

func (f *dashboardFixture) testDark(_ *testing.T, b *browser) {
	b.open("")
	const isDark = `parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < ` +
		`parseInt(getComputedStyle(document.body).color.slice(4))`
	b.setColorScheme("dark")
	b.expect(isDark, "true")
	b.setColorScheme("light")
	b.expect(isDark, "false")
}

func (f *dashboardFixture) testHostileText(t *testing.T, b *browser) {
	t.Helper()
	markup, _, _ := strings.Cut(hostileText, `\e`)
	f.pawl(t, "suspend", "ledger", "--by", "on-call", "--reason", markup+"\x1b[31m\u202e")
	defer f.pawl(t, "resume", "ledger", "--reason", "Over")
	for page, selector := range map[string]string{
		"":                    ".reasons",
		"releases/web/ledger": "#explanation",
		"releases/web/shop":   "#diff",
		"schedule":            "#content",
		"history":             "#events",
		"system":              "#controls",
	} {
		b.open(page)
		b.expect(textOf(selector), markup)
		b.expect(`[document.querySelectorAll("main img, main script").length, `+
			`/[\x1b\u202e]/.test(document.body.innerHTML)]`, "0,false")
	}
	if status := f.pawl(t, "status"); !strings.Contains(status, markup) || strings.ContainsAny(status, "\x1b\u202e") {
		t.Errorf("status:\n%q", status)
	}
}

func (f *dashboardFixture) testWithoutScript(_ *testing.T, b *browser) {
	b.setScriptsDisabled(true)
	defer b.setScriptsDisabled(false)
	b.open("")
	b.expect(`"(" + `+textOf("#live")+` + ")"`, "()")
	b.navigateBy(chromedp.SendKeys(chromedp.CSS("[name=q]"), "shop"+kb.Enter))
	b.expect(`"^" + `+matrixRows, "^web/shop: current blocked.")
	// Follow the link that skips to the content, and move on to the first release.
	b.press(kb.Tab, kb.Enter, kb.Tab)
	b.expect(focusedLink, "web/shop?repo=fleet.")
	b.navigateBy(chromedp.KeyEvent(kb.Enter))
	b.expect(textOf("#diff"), "+ ingressClassName: public")
}

func (f *dashboardFixture) testLive(t *testing.T, b *browser) {
	t.Helper()
	b.do(chromedp.EmulateViewport(900, 300))
	b.open("?cluster=prod")
	b.expect(textOf("#live"), "● Live")
	b.search("half-typed")
	b.do(chromedp.Focus(chromedp.CSS(".cell.blocked")))
	b.expect(`(scrollTo(0, 120), scrollY)`, "120")
	b.expect(`(document.documentElement.style.overflowAnchor = "none")`, "none")

	// This commit adds a row above the focused cell, and changes that cell too.
	f.remote.Commit("Add the API, and rename class", world.Files{
		"clusters/prod/api.yaml":  world.HelmRelease("api", "1.0.0"),
		"clusters/prod/shop.yaml": strings.Replace(f.remote.File("clusters/prod/shop.yaml"), "class:", "className:", 1),
	})
	f.pawl(t, "scan", "--wait")
	b.expect(matrixRows, "web/api: unmanaged; web/cart: waiting; web/ledger: held; web/shop: current.")
	b.expect(focusedLink, "web/shop?repo=fleet&cluster=prod.")
	b.expect(`[scrollY, document.querySelector("[name=q]").value, `+
		`document.querySelectorAll(".matrix [tabindex='0']").length]`, "120,half-typed,1")
}
