//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const (
	// hostile is valid in a double-quoted YAML string, where it has an escape and a right-to-left override.
	hostile = `<img src=/stray onerror=alert(1)><script>alert(2)</script>\e[31m\u202e`
	// rowsOf spells the matrix as "release: state state; …", ending in a full stop.
	rowsOf = `[...document.querySelectorAll(".matrix tbody tr")].map(r => r.querySelector("a").textContent + ": " +
		[...r.querySelectorAll("td")].map(c => c.querySelector("a")?.classList[1] ?? "-").join(" ")).join("; ") + "."`
	focused = `document.activeElement.getAttribute("href") + "."`
)

// showcase is pawl up on a fleet with one of each thing to show, behind a proxy that puts its dashboard under a path.
type showcase struct {
	charts   *world.Charts
	remote   *world.Remote
	api, top string
}

func ingressChart(tb testing.TB, version, key string) []byte {
	tb.Helper()
	return world.Archive(tb, "shop", version, world.Files{
		"values.yaml": key + ": public\n",
		"templates/ingress.yaml": "apiVersion: networking.k8s.io/v1\nkind: Ingress\nmetadata:\n  name: shop\n  annotations: {note: \"" + version + hostile + "\"}\n" +
			"spec:\n  ingressClassName: {{ .Values." + key + " }}\n",
	})
}

// gates has a window that opens in two and a half days, at whatever hour the test runs, and a freeze over its second opening.
func gates(production string) string {
	opens := time.Now().UTC().Add(60 * time.Hour)
	dayAfter := func(days int) string { return opens.AddDate(0, 0, days).Format(time.DateOnly) }
	return fmt.Sprintf(`windows: {weekly: {cron: "0 %d * * %d", duration: 4h}}
freezes: [{from: %s, until: %s, reason: "Peak %s"}]
clusters: [{name: %q, labels: {env: prod}}]
`, opens.Hour(), opens.Weekday(), dayAfter(6), dayAfter(8), hostile, production)
}

func newShowcase(t *testing.T) *showcase {
	t.Helper()
	needChromium(t)
	s := &showcase{charts: world.NewCharts(t)}
	s.charts.PublishArchive("shop", "1.4.2", ingressChart(t, "1.4.2", "class"))
	s.charts.PublishArchive("shop", "1.4.9", ingressChart(t, "1.4.9", "className"))
	s.charts.Publish("cart", "2.0.0", "2.0.1")
	s.charts.Publish("ledger", "3.1.0")
	s.charts.Publish("api", "1.0.0")
	fleet := world.Shop(s.charts.URL)
	fleet["clusters/prod/shop.yaml"] += "  values: {class: internal}\n"
	fleet["clusters/staging/cart.yaml"] = world.HelmRelease("cart", "2.0.1", "chart=patch")
	fleet["clusters/prod/cart.yaml"] = world.HelmRelease("cart", "2.0.0", "chart=patch", "window=weekly")
	fleet["clusters/prod/ledger.yaml"] = strings.Replace(world.HelmRelease("ledger", "3.1.0", "chart=patch", "hold=WHY"), "WHY", hostile, 1)
	fleet["pawl.yaml"] = gates("prod") + "waves: [{name: first, match: {cluster: staging}}, {name: last}]\n"
	s.remote = world.NewRemote(t, fleet)
	up := world.Start(t, world.Env(t.TempDir()), filepath.Join(bin, "pawl"), "up", s.remote.Address, "--interval", "1h", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")
	proxy := httptest.NewServer(http.StripPrefix("/tools/pawl", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: up.Address(t, "http")})))
	t.Cleanup(proxy.Close)
	s.api = up.Address(t, "api")
	s.top = proxy.URL + "/tools/pawl/"
	world.Await(t, "production is blocked", func() bool { return strings.Contains(s.pawl(t, "scan", "--wait"), "1 blocked") })
	return s
}

func (s *showcase) pawl(t *testing.T, args ...string) string {
	t.Helper()
	return world.Run(t, bin, filepath.Join(bin, "pawl"), append(args, "--server", s.api)...).Stdout
}

func TestDashboard(t *testing.T) {
	s := newShowcase(t)
	// In order, and in one browser, as the last changes the fleet.
	b := newBrowser(t, s.top)
	for _, step := range []struct {
		name string
		run  func(*testing.T, *browser)
	}{
		{"matrix", s.testMatrix}, {"filters", s.testFilters}, {"keyboard", s.testKeyboard}, {"release", s.testRelease}, {"schedule", s.testSchedule},
		{"dark", s.testDark}, {"hostile text", s.testHostileText}, {"no script", s.testWithoutScript}, {"live", s.testLive},
	} {
		t.Run(step.name, func(t *testing.T) {
			b.t = t
			step.run(t, b)
		})
	}
}

func (s *showcase) testMatrix(_ *testing.T, b *browser) {
	b.open("")
	b.expect(rowsOf, "web/cart: current waiting; web/ledger: - held; web/shop: current blocked.")
	b.expect(textOf(".matrix thead"), "FIRST LAST Release staging prod")
	b.expect(textOf(".cell.blocked"), "1.4.2 → 1.4.9 ■ blocked")
	b.expect(textOf(".reasons"), "lost-value at class")
}

func (s *showcase) testFilters(_ *testing.T, b *browser) {
	for query, want := range map[string]string{
		"?q=cart": "web/cart: current waiting.", "?state=blocked": "web/shop: blocked.", "?wave=first": "web/cart: current; web/shop: current.",
		"?label=env%3Dprod&state=waiting,held": "web/cart: waiting; web/ledger: held.",
	} {
		b.open(query)
		b.expect(`"^" + `+rowsOf, "^"+want)
	}
	b.open("")
	b.do(chromedp.Click(chromedp.CSS(".chip.stuck")))
	b.expect(`"^" + `+rowsOf, "^web/ledger: held; web/shop: blocked.")
	b.expect(textOf("#live"), "Live")
	b.search("sho", kb.Enter)
	b.expect(`location.search + `+rowsOf, "q=sho&", "state=stuckweb/shop: blocked.")
}

func (s *showcase) testKeyboard(_ *testing.T, b *browser) {
	b.open("")
	b.press(kb.Tab)
	b.expect(`document.activeElement.innerText + (document.activeElement.offsetWidth > 50)`, "Skip to the contenttrue")
	b.press(kb.Enter, kb.Tab)
	b.expect(focused, "web/cart?repo=fleet.")
	b.expect(`getComputedStyle(document.activeElement).outlineStyle`, "solid")
	// Staging has no ledger, so its cell is passed over.
	b.press(kb.ArrowRight, kb.ArrowDown)
	b.expect(focused, "web/shop?repo=fleet&cluster=staging.")
	b.press(kb.End)
	b.expect(textOf(".hint"), "1.4.9 fails preflight")
	b.press(kb.Tab)
	b.expect(`document.activeElement.closest("table").className`, "reasons")
	b.do(chromedp.KeyEvent(kb.Tab, chromedp.KeyModifiers(kb.ModifierShift)))
	b.press(kb.ArrowUp, kb.Enter)
	b.expect(textOf("main"), "web/ledger", "In prod")
}

func (s *showcase) testRelease(_ *testing.T, b *browser) {
	b.open("releases/web/shop")
	b.expect(textOf("#explanation"), "In prod", "clusters/prod/shop.yaml", "Policy")
	b.expect(textOf("#findings"), "lost-value", "spec.ingressClassName")
	b.expect(textOf("#diff"), "- ingressClassName: internal", "+ ingressClassName: public")
	b.expect(textOf("#history"), "Update shop chart to 1.4.9", "blocked")
	b.shoot("release")
	b.do(chromedp.Click(chromedp.CSS(".places tr:first-child a")))
	b.expect(textOf("#content"), "In staging", "no newer chart")
}

func (s *showcase) testSchedule(_ *testing.T, b *browser) {
	b.open("schedule")
	b.expect(textOf(".gate"), "Window: weekly", "opens in 2d", "a freeze covers 1 cluster", "cart 2.0.0 → 2.0.1 prod")
	b.expect(textOf(".gate + .gate"), "Freeze: Peak", "Nothing waits for it")
}

func (s *showcase) testDark(_ *testing.T, b *browser) {
	b.open("")
	const isDark = `parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < parseInt(getComputedStyle(document.body).color.slice(4))`
	b.prefer("dark")
	b.expect(isDark, "true")
	b.prefer("light")
	b.expect(isDark, "false")
}

func (s *showcase) testHostileText(t *testing.T, b *browser) {
	t.Helper()
	markup, _, _ := strings.Cut(hostile, `\e`)
	s.pawl(t, "suspend", "ledger", "--by", "on-call", "--reason", markup+"\x1b[31m\u202e")
	defer s.pawl(t, "resume", "ledger", "--reason", "Over")
	for page, where := range map[string]string{
		"": ".reasons", "releases/web/ledger": "#explanation", "releases/web/shop": "#diff", "schedule": "#content", "history": "#events", "system": "#controls",
	} {
		b.open(page)
		b.expect(textOf(where), markup)
		b.expect(`[document.querySelectorAll("main img, main script").length, /[\x1b\u202e]/.test(document.body.innerHTML)]`, "0,false")
	}
	if status := s.pawl(t, "status"); !strings.Contains(status, markup) || strings.ContainsAny(status, "\x1b\u202e") {
		t.Errorf("status:\n%q", status)
	}
}

func (s *showcase) testWithoutScript(t *testing.T, b *browser) {
	t.Helper()
	disable := func(off bool) {
		_, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: off})
		world.Must(t, err)
	}
	disable(true)
	defer disable(false)
	b.open("")
	b.expect(`"(" + `+textOf("#live")+` + ")"`, "()")
	b.do(chromedp.SendKeys(chromedp.CSS("[name=q]"), "shop"+kb.Enter))
	b.expect(`"^" + `+rowsOf, "^web/shop: current blocked.")
	b.press(kb.Tab, kb.Enter, kb.Tab, kb.Enter)
	b.expect(textOf("#diff"), "+ ingressClassName: public")
}

func (s *showcase) testLive(t *testing.T, b *browser) {
	t.Helper()
	b.do(chromedp.EmulateViewport(900, 300))
	b.open("?cluster=prod")
	b.expect(textOf("#live"), "● Live")
	b.search("half-typed")
	b.do(chromedp.Focus(chromedp.CSS(".cell.blocked")))
	b.expect(`(scrollTo(0, 120), scrollY)`, "120")
	b.expect(`(document.documentElement.style.overflowAnchor = "none")`, "none")

	// A new row comes above the focused cell, and that cell changes too.
	s.remote.Commit("Add the API, and rename class", world.Files{
		"clusters/prod/api.yaml":  world.HelmRelease("api", "1.0.0"),
		"clusters/prod/shop.yaml": strings.Replace(s.remote.File("clusters/prod/shop.yaml"), "class:", "className:", 1),
	})
	s.pawl(t, "scan", "--wait")
	b.expect(rowsOf, "web/api: unmanaged; web/cart: waiting; web/ledger: held; web/shop: current.")
	b.expect(focused, "web/shop?repo=fleet&cluster=prod.")
	b.expect(`[scrollY, document.querySelector("[name=q]").value, document.querySelectorAll(".matrix [tabindex='0']").length]`, "120,half-typed,1")
}

func TestDashboardOfASeparateNotifier(t *testing.T) {
	needChromium(t)
	i := install(t, world.NewNATS(t))
	b := newBrowser(t, "http://"+i.processes["notifier"].Address(t, "http")+"/")
	b.open("releases/web/shop")
	b.expect(textOf("#diff"), "1.4.2 → 2.0.0: preflight passed")
	// The decisions outlast the services that made them.
	for _, name := range []string{"scanner", "policy-engine"} {
		i.processes[name].Kill()
	}
	b.open("")
	b.expect(textOf("#notices"), "The scanner does not answer", "The policy-engine does not answer")
	b.expect(rowsOf, "web/shop: current current.")
	b.shoot("failing")
}

// BenchmarkDashboard loads and draws the pages of 4,500 releases: 30 in each of 150 clusters.
func BenchmarkDashboard(b *testing.B) {
	needChromium(b)
	charts := world.NewCharts(b)
	charts.PublishArchive("shop", "1.4.2", ingressChart(b, "1.4.2", "class"))
	charts.PublishArchive("shop", "1.4.9", ingressChart(b, "1.4.9", "className"))
	fleet := world.Files{"pawl.yaml": gates("prod-*") + `waves: [{name: staging, match: {cluster: "staging-*"}}, {name: canary, match: {cluster: "canary-*"}}, {name: prod}]`}
	for app := range 29 {
		charts.Publish(fmt.Sprintf("app-%02d", app), "1.4.2", "1.4.9")
	}
	for n := range 150 {
		wave := map[int]string{0: "staging", 1: "canary", 2: "canary", 3: "prod"}[min(n/3, 3)]
		folder := fmt.Sprintf("clusters/%s-%03d/", wave, n)
		fleet[folder+"charts.yaml"], fleet[folder+"shop.yaml"] = world.HelmRepository(charts.URL), world.HelmRelease("shop", "1.4.9", "chart=~1.4")
		if n%10 == 9 {
			fleet[folder+"shop.yaml"] = world.HelmRelease("shop", "1.4.2", "chart=~1.4") + "  values: {class: internal}\n"
		}
		for app := range 29 {
			name := fmt.Sprintf("app-%02d", app)
			version := "1.4.9"
			annotations := []string{"chart=~1.4"}
			if wave == "prod" && app%6 == 1 {
				version = "1.4.2"
				annotations = append(annotations, "window=weekly")
			} else if wave == "prod" && app == 4 && n%5 == 0 {
				version = "1.4.2"
				annotations = append(annotations, "hold=Migration")
			}
			fleet[folder+name+".yaml"] = world.HelmRelease(name, version, annotations...)
		}
	}
	up := world.Start(b, world.Env(b.TempDir()), filepath.Join(bin, "pawl"), "up", world.NewRemote(b, fleet).Address, "--interval", "1h", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")
	pawl := func(args ...string) string {
		return world.Run(b, bin, filepath.Join(bin, "pawl"), append(args, "--server", up.Address(b, "api"))...).Stdout
	}
	pawl("scan", "--wait")
	tab := newBrowser(b, "http://"+up.Address(b, "http")+"/")
	tab.open("")
	tab.expect(`document.querySelectorAll(".cell").length`, "4500")
	tab.press(kb.Tab, kb.Enter, kb.Tab, kb.End, kb.PageDown, kb.PageDown, kb.PageDown)
	tab.expect(focused, "web/shop?repo=fleet&cluster=prod-149.")
	tab.shoot("large-corner")
	for name, page := range map[string]string{"all": "", "by-wave": "?by=wave", "blocked": "?state=blocked", "release": "releases/web/shop", "schedule": "schedule"} {
		b.Run(name, func(b *testing.B) {
			for tab.t = b; b.Loop(); {
				tab.open(page)
				tab.do(chromedp.Evaluate[chromedp.Void](`new Promise(drawn => requestAnimationFrame(() => setTimeout(drawn)))`, chromedp.EvalAwaitPromise))
			}
			for unit, field := range map[string]string{"server-ms": "responseStart", "sent-bytes": "transferSize"} {
				value, err := strconv.ParseFloat(tab.read(`performance.getEntriesByType("navigation")[0].`+field), 64)
				world.Must(b, err)
				b.ReportMetric(value, unit)
			}
			tab.shoot("large-" + name)
		})
	}
	b.Run("status", func(b *testing.B) {
		for b.Loop() {
			pawl("status")
		}
		b.Log(pawl("status", "--state", "stuck"))
	})
}
