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

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/matrix"
	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/internal/timeline"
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
	// Name is the release, chart or image that is searched for, if any.
	Name string
	// Repository is the name of the only repository to show, or empty for all.
	Repository  string
	FilterError string
	History     history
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
	// Caveat says that preflight could not vouch for a commit.
	Caveat             string
	Clusters, Releases []string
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
	p := &historyPage{
		frame:      d.newFrame(r, "history", "History"),
		Name:       strings.TrimSpace(query.Get("q")),
		Repository: query.Get("repo"),
	}
	filter, err := p.filter()
	if err != nil {
		p.FilterError = asSentence(err)
		d.render(w, r, http.StatusBadRequest, "history", p)
		return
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
				h.Entries = append(h.Entries, eventEntries(filter(event))...)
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

// historyFilter returns what is wanted of an event, or nil.
type historyFilter func(*pawlv1.Event) *pawlv1.Event

// filter selects the events of the page's repository, or of all repositories, that concern the page's name.
func (p *historyPage) filter() (historyFilter, error) {
	var ids []string
	if p.Repository != "" {
		repo, err := p.findRepository(p.Repository)
		if err != nil {
			return nil, err
		}
		ids = lists.Map(p.withMembers(repo), (*repository).GetId)
	}
	return func(event *pawlv1.Event) *pawlv1.Event {
		// An event without a repository concerns every repository.
		if id := event.GetRepository().GetId(); ids != nil && id != "" && !slices.Contains(ids, id) {
			return nil
		}
		if p.Name == "" {
			return event
		}
		return timeline.Narrow(event, timeline.Named(p.Name))
	}, nil
}

// eventEntries returns an entry for each thing that an event reports. event may be nil.
func eventEntries(event *pawlv1.Event) []historyEntry {
	var entries []historyEntry
	for _, commit := range slices.Backward(event.GetCommits()) {
		entries = append(entries, commitEntry(commit, event.GetReason()))
	}
	if len(event.GetCommits()) == 0 && event.GetReason() != "" {
		releases := timeline.Releases(event.GetReaches())
		entries = append(entries, historyEntry{Text: event.GetReason(), Releases: releases})
	}
	for _, update := range event.GetBlocked() {
		entries = append(entries, blockedEntry(update))
	}
	for _, pullEvent := range event.GetDeeds() {
		entries = append(entries, pullRequestEntry(pullEvent))
	}
	if control := event.GetControl(); control != nil {
		entries = append(entries, controlEntry(control, event.GetReaches()))
	}
	for i := range entries {
		entry := &entries[i]
		entry.Time = event.GetTime().AsTime()
		entry.Repository = event.GetRepository().GetName()
		entry.Clusters = text.SortNames(entry.Clusters)
		entry.Color = eventColors[event.GetKind()]
		if entry.Caveat != "" && entry.Color == matrix.Current {
			entry.Color = matrix.Waiting
		}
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
		Releases: timeline.Releases(commit.GetReaches()),
		Caveat:   timeline.Caveat(commit),
	}
}

func blockedEntry(update *pawlv1.BlockedUpdate) historyEntry {
	from := text.List(update.GetFrom(), maxListedVersions)
	return historyEntry{
		Text:     fmt.Sprintf("%s %s → %s", update.GetName(), from, update.GetTo()),
		Note:     update.GetReason(),
		Clusters: update.GetClusters(),
		Releases: timeline.Releases(update.GetReaches()),
	}
}

func pullRequestEntry(pullEvent *pawlv1.Deed) historyEntry {
	pullRequest := pullEvent.GetRequest()
	entry := historyEntry{
		Kind:     text.Word(pullEvent.GetKind(), "DEED_KIND_"),
		Text:     pullRequest.GetTitle(),
		Note:     pullEvent.GetNote(),
		URL:      pullRequest.GetUrl(),
		Releases: timeline.Releases(pullEvent.GetReaches()),
	}
	for _, version := range pullRequest.GetMarker().GetVersions() {
		entry.Clusters = append(entry.Clusters, version.GetClusters()...)
	}
	return entry
}

func controlEntry(control *pawlv1.Control, reaches []*pawlv1.Reach) historyEntry {
	scope := control.GetScope()
	return historyEntry{
		Kind:     text.Word(control.GetAction(), "ACTION_"),
		Text:     text.DescribeControl(control),
		Clusters: strings.Fields(scope.GetCluster()),
		Releases: timeline.Releases(reaches),
	}
}
