//go:build e2e

package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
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

// browser is one tab of a headless Chromium.
type browser struct {
	t   testing.TB
	ctx context.Context
	// top is the dashboard's URL, ending in a slash.
	top string

	mutex      sync.Mutex
	complaints []string
}

func needChromium(tb testing.TB) string {
	tb.Helper()
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	tb.Skip("chromium is not on PATH")
	return ""
}

// newBrowser fails the test if anything is asked for that is not below top, or the console gets a message.
func newBrowser(tb testing.TB, top string) *browser {
	tb.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(needChromium(tb)), chromedp.DisableGPU, chromedp.WindowSize(1440, 900),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-sync", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	ctx, quit := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &browser{t: tb, ctx: ctx, top: top}
	var listening sync.WaitGroup
	tb.Cleanup(func() {
		closeTab()
		quit()
		cancel()
		listening.Wait()
		if len(b.complaints) > 0 {
			tb.Errorf("the browser saw:\n%s", strings.Join(b.complaints, "\n"))
		}
	})
	b.do(chromedp.EmulateViewport(1440, 900))
	messages := chromedp.Console(ctx)
	requests := chromedp.Events(ctx, network.RequestWillBeSent)
	listening.Go(func() {
		for message, err := range messages {
			if err == nil {
				b.complain("on the console: " + message.Text)
			}
		}
	})
	listening.Go(func() {
		for sent, err := range requests {
			// The browser draws some of its own controls from data.
			if err == nil && !strings.HasPrefix(sent.Request.URL, top) && !strings.HasPrefix(sent.Request.URL, "data:") {
				b.complain("a request for " + sent.Request.URL)
			}
		}
	})
	return b
}

func (b *browser) complain(what string) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.complaints = append(b.complaints, what)
}

func (b *browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	world.Must(b.t, chromedp.Do(b.ctx, actions...))
}

func (b *browser) open(page string) { b.t.Helper(); b.do(chromedp.Navigate(b.top + page)) }

func (b *browser) press(keys ...string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(strings.Join(keys, "")))
}

// search types a slash, and then the keys. The slash is one event, as from a keyboard; press would send its character regardless of the page.
func (b *browser) search(keys ...string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"})
	world.Must(b.t, err)
	b.press(keys...)
}

// read returns an expression's value as text, with white space folded. While a page loads, it may be the error's.
func (b *browser) read(expression string) string {
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		return err.Error()
	}
	return strings.Join(strings.Fields(value), " ")
}

// expect waits until an expression's value has each of the parts.
func (b *browser) expect(expression string, parts ...string) {
	b.t.Helper()
	for _, part := range parts {
		last := ""
		defer func() {
			if !strings.Contains(last, part) {
				b.t.Logf("it was: %s", last)
			}
		}()
		world.Await(b.t, expression+" has "+part, func() bool {
			last = b.read(expression)
			return strings.Contains(last, part)
		})
	}
}

func textOf(selector string) string { return "document.querySelector(`" + selector + "`).innerText" }

func (b *browser) prefer(scheme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	world.Must(b.t, err)
}

// shoot saves the page in light and in dark, if PAWL_SCREENSHOTS names a folder.
func (b *browser) shoot(name string) {
	b.t.Helper()
	if dir := os.Getenv("PAWL_SCREENSHOTS"); dir != "" {
		for _, scheme := range []string{"dark", "light"} {
			b.prefer(scheme)
			picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
			world.Must(b.t, err)
			world.Must(b.t, os.WriteFile(filepath.Join(dir, name+"-"+scheme+".png"), picture, 0o600))
		}
	}
}
