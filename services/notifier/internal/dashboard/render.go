package dashboard

import (
	"bytes"
	"compress/gzip"
	"embed"
	"html/template"
	"net/http"
	"strings"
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

// marks tell the states apart without colour.
var marks = map[matrix.State]string{
	matrix.Stuck: "!", matrix.Error: "✕", matrix.Unhealthy: "▼", matrix.Blocked: "■", matrix.Held: "‖", matrix.Waiting: "◔", matrix.Update: "↑",
	matrix.Proposed: "⇄", matrix.Floating: "~", matrix.External: "◇", matrix.Unmanaged: "○", matrix.Current: "✓",
}

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"mark": func(s matrix.State) string { return marks[s] }, "count": text.Count, "list": text.List, "word": text.Word, "short": text.ShortHash,
	"where": where, "stateOf": matrix.StateOf, "releaseURL": releaseURL,
	"when": func(t time.Time) string { return t.UTC().Format(timeLayout) },
}).ParseFS(templateFiles, "templates/*.html"))

const timeLayout = "Mon 2 Jan 2006 15:04 MST"

// frame is what every page has.
type frame struct {
	*snapshot
	Title string
	// Tab is the page in the navigation that it is, or belongs to.
	Tab string
	// Root leads to the dashboard's top. Links are relative, so that a proxy may put it under any path.
	Root string
	// Timely is true if it shows times, and so changes with every round.
	Timely bool
}

func (d *dashboard) frame(r *http.Request, tab, title string) frame {
	s, _ := d.read(r.Context())
	return frame{snapshot: s, Title: title, Tab: tab, Root: "./" + strings.Repeat("../", strings.Count(r.URL.EscapedPath(), "/")-1)}
}

// Several reports whether repositories need to be named.
func (f frame) Several() bool { return len(f.Repositories) > 1 }

// Shown returns the troubles that fit above a page; the system page has all.
func (f frame) Shown() []trouble { return f.Troubles[:min(len(f.Troubles), 3)] }

// ShownControls is the same for controls.
func (f frame) ShownControls() []string { return f.Controls[:min(len(f.Controls), 3)] }

// page is a template's data.
type page interface{ Several() bool }

func (d *dashboard) render(w http.ResponseWriter, r *http.Request, code int, name string, data page) {
	var html bytes.Buffer
	if err := templates.ExecuteTemplate(&html, name+".html", data); err != nil {
		d.log.Error("cannot render a page", "page", name, "error", err)
		http.Error(w, "the page cannot be rendered; see the notifier's log", http.StatusInternalServerError)
		return
	}
	// Escaping leaves what would reorder or hide text in a browser, or be obeyed by a terminal after curl.
	body := bytes.Map(func(c rune) rune {
		if c == '\n' || c == '\t' || unicode.IsGraphic(c) {
			return c
		}
		return -1
	}, html.Bytes())
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Vary", "Accept-Encoding")
	if !strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.WriteHeader(code)
		_, _ = w.Write(body) // the reader has left
		return
	}
	w.Header().Set("Content-Encoding", "gzip")
	w.WriteHeader(code)
	packer, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
	_, _ = packer.Write(body)
	_ = packer.Close()
}

func serveAsset(w http.ResponseWriter, r *http.Request) {
	content, err := assets.ReadFile("assets/" + r.PathValue("file"))
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("ETag", `"`+text.HashID(string(content))+`"`)
	http.ServeContent(w, r, r.PathValue("file"), time.Time{}, bytes.NewReader(content))
}
