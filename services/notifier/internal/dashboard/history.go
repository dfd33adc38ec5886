package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/status"

	"github.com/pawl-dev/pawl/internal/matrix"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// A page of history ends with the batch that fills it, or once that many have been searched.
const (
	enoughEntries = 30
	batchSize     = 25
	maxBatches    = 20
)

type history struct {
	Entries []entry
	// Older is the token of what has not been searched, if anything has not.
	Older string
	Fault string
}

// entry is one commit, blocked update, pull request or control.
type entry struct {
	Time             time.Time
	Repository, Kind string
	// Tone is the state whose colour it has.
	Tone                    matrix.State
	Text, Note, Commit, URL string
	Clusters                []string
}

// topic selects entries. Events name charts, images and clusters rather than releases. An empty field selects all.
type topic struct{ repositories, names, clusters []string }

func (t topic) has(names, clusters []string) bool {
	isAsked := func(name string) bool {
		return slices.ContainsFunc(t.names, func(asked string) bool { return strings.HasSuffix("/"+name, "/"+asked) })
	}
	return (t.names == nil || slices.ContainsFunc(names, isAsked)) &&
		(t.clusters == nil || len(clusters) == 0 || slices.ContainsFunc(clusters, func(c string) bool { return slices.Contains(t.clusters, c) }))
}

func (d *dashboard) history(ctx context.Context, token string, about topic) (h history) {
	seen := map[string]bool{}
	for range maxBatches {
		page, err := d.notifier.ListEvents(ctx, &pawlv1.ListEventsRequest{PageSize: batchSize, PageToken: token})
		if err != nil {
			h.Fault = status.Convert(err).Message()
			break
		}
		for _, event := range page.GetEvents() {
			id := event.GetRepository().GetId()
			if !seen[event.GetId()] && (id == "" || about.repositories == nil || slices.Contains(about.repositories, id)) {
				h.Entries = append(h.Entries, entriesOf(event, about)...)
			}
			seen[event.GetId()] = true
		}
		token = page.GetNextPageToken()
		h.Older = page.GetNextPageToken()
		if token == "" || len(h.Entries) >= enoughEntries {
			break
		}
	}
	return h
}

var tones = map[pawlv1.EventKind]matrix.State{
	pawlv1.EventKind_EVENT_KIND_COMMITTED: matrix.Current, pawlv1.EventKind_EVENT_KIND_PATCHED: matrix.Current,
	pawlv1.EventKind_EVENT_KIND_WRITE_FAILED: matrix.Error, pawlv1.EventKind_EVENT_KIND_UPGRADE_FAILED: matrix.Unhealthy,
	pawlv1.EventKind_EVENT_KIND_BLOCKED: matrix.Blocked, pawlv1.EventKind_EVENT_KIND_CONTROL: matrix.Held, pawlv1.EventKind_EVENT_KIND_PULL_REQUEST: matrix.Proposed,
}

func entriesOf(event *pawlv1.Event, about topic) (entries []entry) {
	add := func(names []string, e entry) {
		e.Time = event.GetTime().AsTime()
		e.Repository = event.GetRepository().GetName()
		e.Tone = tones[event.GetKind()]
		e.Kind = cmp.Or(e.Kind, text.Word(event.GetKind(), "EVENT_KIND_"))
		if about.has(names, e.Clusters) {
			entries = append(entries, e)
		}
	}
	for _, c := range slices.Backward(event.GetCommits()) {
		add(slices.Concat([]string{c.GetName()}, c.GetCharts(), c.GetImages()), entry{
			Text: c.GetSubject(), Note: cmp.Or(event.GetReason(), "from "+text.List(c.GetFrom(), 3)), Commit: c.GetHash(), URL: c.GetPullRequest(), Clusters: c.GetClusters(),
		})
	}
	if len(event.GetCommits()) == 0 && event.GetReason() != "" {
		add(nil, entry{Text: event.GetReason()})
	}
	for _, b := range event.GetBlocked() {
		add([]string{b.GetName()}, entry{Text: fmt.Sprintf("%s %s → %s", b.GetName(), text.List(b.GetFrom(), 3), b.GetTo()), Note: b.GetReason(), Clusters: b.GetClusters()})
	}
	for _, deed := range event.GetDeeds() {
		var names, clusters []string
		for _, version := range deed.GetRequest().GetMarker().GetVersions() {
			names = append(names, version.GetName())
			clusters = append(clusters, version.GetClusters()...)
		}
		add(names, entry{Kind: text.Word(deed.GetKind(), "DEED_KIND_"), Text: deed.GetRequest().GetTitle(), Note: deed.GetNote(), URL: deed.GetRequest().GetUrl(), Clusters: clusters})
	}
	if c := event.GetControl(); c != nil {
		// One that names no release is for all of them.
		names := about.names
		if release := c.GetScope().GetRelease(); release != "" {
			names = []string{release}
		}
		add(names, entry{Kind: text.Word(c.GetAction(), "ACTION_"), Text: text.DescribeControl(c), Clusters: strings.Fields(c.GetScope().GetCluster())})
	}
	return entries
}

type historyPage struct {
	frame
	Name    string
	History history
}

func (d *dashboard) serveHistory(w http.ResponseWriter, r *http.Request) {
	p := &historyPage{frame: d.frame(r, "history", "History"), Name: strings.TrimSpace(r.URL.Query().Get("q"))}
	var about topic
	if p.Name != "" {
		about.names = []string{p.Name}
	}
	ctx, cancel := context.WithTimeout(r.Context(), answerWithin)
	defer cancel()
	p.History = d.history(ctx, r.URL.Query().Get("before"), about)
	d.render(w, r, http.StatusOK, "history", p)
}
