package dashboard

import (
	"bytes"
	"compress/gzip"
	"embed"
	"html/template"
	"net/http"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/pawl-dev/pawl/internal/matrix"
	"github.com/pawl-dev/pawl/internal/text"
)

var (
	//go:embed templates
	templateFiles embed.FS
	//go:embed assets
	assets embed.FS
)

const (
	timeLayout = "Mon 2 Jan 2006 15:04 MST"
	// pageTimeout limits the calls that one page makes. It leaves time to fetch and render two charts.
	pageTimeout = 20 * time.Second
	// maxNotices is how many failures, warnings or controls are shown above a page. The system page has them all.
	maxNotices = 3
)

// stateSymbols tell the states apart without colour.
var stateSymbols = map[matrix.State]string{
	matrix.Stuck:     "!",
	matrix.Error:     "✕",
	matrix.Unhealthy: "▼",
	matrix.Blocked:   "■",
	matrix.Declined:  "⊘",
	matrix.Held:      "‖",
	matrix.Waiting:   "◔",
	matrix.Update:    "↑",
	matrix.Proposed:  "⇄",
	matrix.Floating:  "~",
	matrix.External:  "◇",
	matrix.Unmanaged: "○",
	matrix.Current:   "✓",
}

var templateFuncs = template.FuncMap{
	"count":           text.Count,
	"describeFix":     text.DescribeFix,
	"describeFixEdit": text.DescribeFixEdit,
	"enumWord":        text.Word,
	"formatLocation":  formatLocation,
	"formatTime":      func(t time.Time) string { return t.UTC().Format(timeLayout) },
	"list":            text.List,
	"releaseURL":      releaseURL,
	"shortHash":       text.ShortHash,
	"stateOf":         matrix.StateOf,
	"withDigest":      text.WithDigest,
	"symbol":          func(state matrix.State) string { return stateSymbols[state] },
}

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(templateFuncs).ParseFS(templateFiles, "templates/*.html"))
})

// frame is the data that every page has, for its header and its notices.
type frame struct {
	*snapshot
	Title string
	// Tab is the navigation link that is marked as current.
	Tab string
	// Root is the relative URL of the front page. All links are relative, so that a proxy may serve the dashboard
	// under any path.
	Root string
	// ShowsTimes is true for a page that must be reloaded after every round, even if the stamp is unchanged.
	ShowsTimes bool
}

func (d *dashboard) newFrame(r *http.Request, tab, title string) frame {
	current, _ := d.readSnapshot(r.Context())
	depth := strings.Count(r.URL.EscapedPath(), "/") - 1
	return frame{snapshot: current, Title: title, Tab: tab, Root: "./" + strings.Repeat("../", depth)}
}

// asSentence returns an error's message with a capital letter and a full stop.
func asSentence(err error) string {
	message := err.Error()
	if !strings.HasSuffix(message, "?") {
		message += "."
	}
	return strings.ToUpper(message[:1]) + message[1:]
}

// HasSeveralRepositories reports whether a page needs to say which repository a thing belongs to.
func (f frame) HasSeveralRepositories() bool { return len(f.Repositories) > 1 }

// FirstFailures returns the failures that are shown above a page.
func (f frame) FirstFailures() []failure { return f.Failures[:min(len(f.Failures), maxNotices)] }

// FirstWarnings returns the warnings that are shown above a page.
func (f frame) FirstWarnings() []failure { return f.Warnings[:min(len(f.Warnings), maxNotices)] }

// FirstControls returns the controls that are shown above a page.
func (f frame) FirstControls() []string { return f.Controls[:min(len(f.Controls), maxNotices)] }

// page is the data of a page's template: a frame, or a struct that embeds a frame.
type page interface {
	HasSeveralRepositories() bool
}

// render answers a request with the template of that name.
func (d *dashboard) render(w http.ResponseWriter, r *http.Request, statusCode int, name string, data page) {
	var html bytes.Buffer
	if err := templates().ExecuteTemplate(&html, name+".html", data); err != nil {
		d.log.Error("cannot render a page", "page", name, "error", err)
		http.Error(w, "the page cannot be rendered; see the notifier's log", http.StatusInternalServerError)
		return
	}
	body := bytes.Map(dropControlCharacter, html.Bytes())
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Vary", "Accept-Encoding")
	// Write errors are ignored below, because they mean only that the client has left.
	if !strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.WriteHeader(statusCode)
		_, _ = w.Write(body)
		return
	}
	w.Header().Set("Content-Encoding", "gzip")
	w.WriteHeader(statusCode)
	compressor, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // It fails only for an invalid level.
	_, _ = compressor.Write(body)
	_ = compressor.Close()
}

// dropControlCharacter is a mapping for bytes.Map. HTML escaping leaves in the characters that reorder or hide text
// in a browser, or that a terminal obeys when a page is fetched with curl.
func dropControlCharacter(c rune) rune {
	if c == '\n' || c == '\t' || unicode.IsGraphic(c) {
		return c
	}
	return -1
}

func serveAsset(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("file")
	content, err := assets.ReadFile("assets/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("ETag", `"`+text.HashID(string(content))+`"`)
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
