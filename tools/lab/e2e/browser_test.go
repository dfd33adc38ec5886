//go:build e2e

package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// pageLoadTimeout is how long a page may take to load after a click or a key press.
const pageLoadTimeout = time.Minute

// browser is one tab of a headless Chromium.
type browser struct {
	t   testing.TB
	ctx context.Context
	// baseURL is the dashboard's URL, ending in a slash.
	baseURL string

	// mutex guards violations: the console messages, and the requests outside baseURL, that fail the test at its end.
	mutex      sync.Mutex
	violations []string
	// mayLoseServer is true if the test stops the server, so that failed connections are no violations.
	mayLoseServer bool
}

// findChromium returns the path of Chromium, or skips the test if Chromium is not installed.
func findChromium(tb testing.TB) string {
	tb.Helper()
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	tb.Skip("chromium is not on PATH")
	return ""
}

// newBrowser starts Chromium. The test fails if a page requests a URL outside baseURL or writes to the console.
func newBrowser(tb testing.TB, baseURL string) *browser {
	tb.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(findChromium(tb)),
		chromedp.DisableGPU,
		chromedp.WindowSize(1440, 900),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-sync", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	)
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	ctx, quit := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &browser{t: tb, ctx: ctx, baseURL: baseURL}
	var listening sync.WaitGroup
	tb.Cleanup(func() {
		closeTab()
		quit()
		cancel()
		listening.Wait()
		if b.mayLoseServer {
			b.violations = slices.DeleteFunc(b.violations, func(v string) bool { return strings.Contains(v, "net::") })
		}
		if len(b.violations) > 0 {
			tb.Errorf("the browser saw:\n%s", strings.Join(b.violations, "\n"))
		}
	})
	b.do(chromedp.EmulateViewport(1440, 900))
	messages := chromedp.Console(ctx)
	requests := chromedp.Events(ctx, network.RequestWillBeSent)
	listening.Go(func() {
		for message, err := range messages {
			if err == nil {
				b.recordViolation("on the console: " + message.Text)
			}
		}
	})
	listening.Go(func() {
		for sent, err := range requests {
			if err != nil {
				continue
			}
			// Chromium draws some of its own form controls from data: URLs.
			url := sent.Request.URL
			if !strings.HasPrefix(url, baseURL) && !strings.HasPrefix(url, "data:") {
				b.recordViolation("a request for " + url)
			}
		}
	})
	return b
}

func (b *browser) recordViolation(what string) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.violations = append(b.violations, what)
}

func (b *browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	world.Must(b.t, chromedp.Do(b.ctx, actions...))
}

// open loads a page, given relative to baseURL, and waits until the page has loaded.
func (b *browser) open(page string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.baseURL + page))
}

// navigateBy runs an action that leads to another page, such as a click on a link, and waits until that page has
// loaded. Waiting for the page's content is not enough: the content can be read while the style sheet and the
// scripts are still loading, and until then key presses do not move the focus as they do on a loaded page.
func (b *browser) navigateBy(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, pageLoadTimeout)
	defer cancel()
	if _, err := chromedp.RunResponse(ctx, action); err != nil {
		b.t.Fatalf("waiting for the next page to load: %v", err)
	}
}

// press types keys that stay on the current page. For a key that loads another page, use navigateBy.
func (b *browser) press(keys ...string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(strings.Join(keys, "")))
}

// search presses the slash key, which focuses the search field, and then types text. The slash is sent as a single
// event, as a keyboard sends it. With press, the slash would be typed even though the page has handled the key.
func (b *browser) search(text string) {
	b.t.Helper()
	slash := input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"}
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, slash)
	world.Must(b.t, err)
	b.press(text)
}

// evaluate returns the value of a JavaScript expression as text, with runs of white space folded into one space.
// If the expression fails, as it may while a page loads, evaluate returns the error's text.
func (b *browser) evaluate(expression string) string {
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		return err.Error()
	}
	return strings.Join(strings.Fields(value), " ")
}

// expect waits until the value of a JavaScript expression contains each of the parts.
func (b *browser) expect(expression string, parts ...string) {
	b.t.Helper()
	for _, part := range parts {
		last := ""
		defer func() {
			if !strings.Contains(last, part) {
				b.t.Logf("the last value was: %s", last)
			}
		}()
		world.Await(b.t, expression+" has "+part, func() bool {
			last = b.evaluate(expression)
			return strings.Contains(last, part)
		})
	}
}

// textOf returns a JavaScript expression for the visible text of the first element that matches selector.
func textOf(selector string) string { return "document.querySelector(`" + selector + "`).innerText" }

func (b *browser) setColorScheme(scheme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	world.Must(b.t, err)
}

// setScriptsDisabled turns the pages' JavaScript off or on. The test's own expressions are evaluated either way.
func (b *browser) setScriptsDisabled(disabled bool) {
	b.t.Helper()
	params := emulation.SetScriptExecutionDisabledParams{Value: disabled}
	_, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, params)
	world.Must(b.t, err)
}

// screenshot saves a picture of the page in each color scheme, if PAWL_SCREENSHOTS names a folder.
func (b *browser) screenshot(name string) {
	b.t.Helper()
	dir := os.Getenv("PAWL_SCREENSHOTS")
	if dir == "" {
		return
	}
	for _, scheme := range []string{"dark", "light"} {
		b.setColorScheme(scheme)
		picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		world.Must(b.t, err)
		world.Must(b.t, os.WriteFile(filepath.Join(dir, name+"-"+scheme+".png"), picture, 0o600))
	}
}
