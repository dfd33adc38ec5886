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

// Events are read in batches, until a page has enoughEntries entries or maxBatches batches have been searched.
const (
	enoughEntries = 30
	batchSize     = 25
	maxBatches    = 20
)

// maxListedVersions is how many old versions an entry names.
const maxListedVersions = 3

// historyPage is the data of the page that lists events.
type historyPage struct {
	frame
	// Name is the chart or image that is searched for, if any.
	Name    string
	History history
}

// history is a page of entries, newest first.
type history struct {
	Entries []historyEntry
	// OlderToken is the page token of the events that have not been searched. It is empty if there are none.
	OlderToken string
	Error      string
}

// historyEntry is one commit, failure, blocked update, pull request or control.
type historyEntry struct {
	Time             time.Time
	Repository, Kind string
	// Color is the state whose colour the entry has.
	Color                   matrix.State
	Text, Note, Commit, URL string
	Clusters                []string

	// names holds the charts, images or releases that the entry is about.
	names []string
	// isForAllNames is true for a control that names no release, and so applies to every release.
	isForAllNames bool
}

var eventColors = map[pawlv1.EventKind]matrix.State{
	pawlv1.EventKind_EVENT_KIND_COMMITTED:      matrix.Current,
	pawlv1.EventKind_EVENT_KIND_PATCHED:        matrix.Current,
	pawlv1.EventKind_EVENT_KIND_WRITE_FAILED:   matrix.Error,
	pawlv1.EventKind_EVENT_KIND_UPGRADE_FAILED: matrix.Unhealthy,
	pawlv1.EventKind_EVENT_KIND_BLOCKED:        matrix.Blocked,
	pawlv1.EventKind_EVENT_KIND_CONTROL:        matrix.Held,
	pawlv1.EventKind_EVENT_KIND_PULL_REQUEST:   matrix.Proposed,
}

func (d *dashboard) serveHistory(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	p := &historyPage{frame: d.newFrame(r, "history", "History"), Name: strings.TrimSpace(query.Get("q"))}
	var filter historyFilter
	if p.Name != "" {
		filter.names = []string{p.Name}
	}
	ctx, cancel := context.WithTimeout(r.Context(), pageTimeout)
	defer cancel()
	p.History = d.readHistory(ctx, query.Get("before"), filter)
	d.render(w, r, http.StatusOK, "history", p)
}

// readHistory returns the entries that the filter selects, starting at a page token.
func (d *dashboard) readHistory(ctx context.Context, token string, filter historyFilter) history {
	var h history
	// An event is published at least once, so it may be listed twice.
	seen := map[string]bool{}
	for range maxBatches {
		batch, err := d.notifier.ListEvents(ctx, &pawlv1.ListEventsRequest{PageSize: batchSize, PageToken: token})
		if err != nil {
			h.Error = status.Convert(err).Message()
			break
		}
		for _, event := range batch.GetEvents() {
			if !seen[event.GetId()] {
				h.Entries = append(h.Entries, filter.selectEntries(event)...)
			}
			seen[event.GetId()] = true
		}
		token = batch.GetNextPageToken()
		h.OlderToken = token
		if token == "" || len(h.Entries) >= enoughEntries {
			break
		}
	}
	return h
}

// historyFilter selects entries. It goes by the names of charts, images and clusters, because events name those
// rather than releases. A nil field selects everything.
type historyFilter struct {
	repositoryIDs, names, clusters []string
}

func (f historyFilter) selectEntries(event *pawlv1.Event) []historyEntry {
	if !f.matchesRepository(event.GetRepository().GetId()) {
		return nil
	}
	return slices.DeleteFunc(eventEntries(event), func(entry historyEntry) bool {
		return !f.matchesNames(entry) || !f.matchesClusters(entry)
	})
}

// matchesRepository is true for an event without a repository, which concerns every repository.
func (f historyFilter) matchesRepository(id string) bool {
	return f.repositoryIDs == nil || id == "" || slices.Contains(f.repositoryIDs, id)
}

// matchesNames also matches the end of a path, so "redis" finds the image "docker.io/library/redis".
func (f historyFilter) matchesNames(entry historyEntry) bool {
	if f.names == nil || entry.isForAllNames {
		return true
	}
	for _, name := range entry.names {
		for _, wanted := range f.names {
			if strings.HasSuffix("/"+name, "/"+wanted) {
				return true
			}
		}
	}
	return false
}

// matchesClusters is true for an entry without clusters, which concerns every cluster.
func (f historyFilter) matchesClusters(entry historyEntry) bool {
	if f.clusters == nil || len(entry.Clusters) == 0 {
		return true
	}
	return slices.ContainsFunc(entry.Clusters, func(name string) bool { return slices.Contains(f.clusters, name) })
}

// eventEntries returns an entry for each thing that an event reports.
func eventEntries(event *pawlv1.Event) []historyEntry {
	var entries []historyEntry
	for _, commit := range slices.Backward(event.GetCommits()) {
		entries = append(entries, commitEntry(commit, event.GetReason()))
	}
	if len(event.GetCommits()) == 0 && event.GetReason() != "" {
		entries = append(entries, historyEntry{Text: event.GetReason()})
	}
	for _, update := range event.GetBlocked() {
		entries = append(entries, blockedEntry(update))
	}
	for _, pullEvent := range event.GetDeeds() {
		entries = append(entries, pullRequestEntry(pullEvent))
	}
	if control := event.GetControl(); control != nil {
		entries = append(entries, controlEntry(control))
	}
	for i := range entries {
		entry := &entries[i]
		entry.Time = event.GetTime().AsTime()
		entry.Repository = event.GetRepository().GetName()
		entry.Color = eventColors[event.GetKind()]
		entry.Kind = cmp.Or(entry.Kind, text.Word(event.GetKind(), "EVENT_KIND_"))
	}
	return entries
}

// commitEntry describes a commit. failure says why the commit could not be written, if it could not.
func commitEntry(commit *pawlv1.Commit, failure string) historyEntry {
	return historyEntry{
		Text:     commit.GetSubject(),
		Note:     cmp.Or(failure, "from "+text.List(commit.GetFrom(), maxListedVersions)),
		Commit:   commit.GetHash(),
		URL:      commit.GetPullRequest(),
		Clusters: commit.GetClusters(),
		names:    slices.Concat([]string{commit.GetName()}, commit.GetCharts(), commit.GetImages()),
	}
}

func blockedEntry(update *pawlv1.BlockedUpdate) historyEntry {
	from := text.List(update.GetFrom(), maxListedVersions)
	return historyEntry{
		Text:     fmt.Sprintf("%s %s → %s", update.GetName(), from, update.GetTo()),
		Note:     update.GetReason(),
		Clusters: update.GetClusters(),
		names:    []string{update.GetName()},
	}
}

func pullRequestEntry(pullEvent *pawlv1.Deed) historyEntry {
	pullRequest := pullEvent.GetRequest()
	entry := historyEntry{
		Kind: text.Word(pullEvent.GetKind(), "DEED_KIND_"),
		Text: pullRequest.GetTitle(),
		Note: pullEvent.GetNote(),
		URL:  pullRequest.GetUrl(),
	}
	for _, version := range pullRequest.GetMarker().GetVersions() {
		entry.names = append(entry.names, version.GetName())
		entry.Clusters = append(entry.Clusters, version.GetClusters()...)
	}
	return entry
}

func controlEntry(control *pawlv1.Control) historyEntry {
	scope := control.GetScope()
	return historyEntry{
		Kind:          text.Word(control.GetAction(), "ACTION_"),
		Text:          text.DescribeControl(control),
		Clusters:      strings.Fields(scope.GetCluster()),
		names:         []string{scope.GetRelease()},
		isForAllNames: scope.GetRelease() == "",
	}
}
