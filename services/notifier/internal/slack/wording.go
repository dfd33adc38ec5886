package slack

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/affected"
)

// teller puts what happens in one repository into words.
type teller struct {
	links
	repository *pawlv1.Repository
}

func (t teller) name() markup { return plain(t.repository.GetName(), maxName) }

func count(n int, noun string) markup { return markup(text.Count(n, noun)) }

// story heads some of the lines of events like this one.
func (t teller) story(event *pawlv1.Event, lines []line) story {
	s := story{lines: lines, rest: link(t.dashboard("/history", t.repository, url.Values{}), "`pawl history`")}
	if address := t.dashboard("/", t.repository, url.Values{}); address != "" {
		s.footer = link(address, "Dashboard")
	}
	switch n := len(lines); event.GetKind() {
	case pawlv1.EventKind_EVENT_KIND_COMMITTED:
		s.heading = "Pawl made " + count(n, "commit") + " in " + t.name()
		if event.GetUnpushed() {
			s.heading += ", not pushed"
		}
	case pawlv1.EventKind_EVENT_KIND_PATCHED:
		s.heading = "Pawl made " + count(n, "direct update") + " for " + t.name()
	case pawlv1.EventKind_EVENT_KIND_WRITE_FAILED:
		s.heading = "Pawl could not write to " + t.name()
	case pawlv1.EventKind_EVENT_KIND_BLOCKED:
		s.heading = "Pawl is holding back " + count(n, "update") + " in " + t.name()
	case pawlv1.EventKind_EVENT_KIND_UPGRADE_FAILED:
		s.heading = count(n, "upgrade") + " failed in the clusters of " + t.name()
	case pawlv1.EventKind_EVENT_KIND_PULL_REQUEST:
		s.heading = "Pull requests in " + t.name()
	case pawlv1.EventKind_EVENT_KIND_CONTROL:
		s.heading = "Controls on " + cmp.Or(t.name(), "all repositories")
	default: // from a newer service
		s.heading = "Something has happened in " + t.name() + "; see `pawl history`"
	}
	return s
}

// lines is for events of one kind.
func (t teller) lines(events []*pawlv1.Event) []line {
	var lines []line
	var commits []*pawlv1.Commit
	var updates []*pawlv1.BlockedUpdate
	for _, event := range events {
		if reason := code(event.GetReason(), maxReason); reason != "" {
			lines = append(lines, line{text: reason})
		}
		if control := event.GetControl(); control != nil {
			lines = append(lines, line{text: "• " + plain(text.DescribeControl(control), maxReason), brief: plain(text.DescribeControl(control), maxName)})
		}
		lines = append(lines, lists.Map(event.GetDeeds(), deedLine)...)
		commits = append(commits, event.GetCommits()...)
		updates = append(updates, event.GetBlocked()...)
	}
	kind := events[0].GetKind()
	for _, commit := range fold(commits, sameMove, joinCommits) {
		lines = append(lines, t.commitLine(events[0], commit))
	}
	isSame := sameUpdate
	if kind == pawlv1.EventKind_EVENT_KIND_UPGRADE_FAILED {
		isSame = sameFailure
	}
	for _, update := range fold(updates, isSame, joinUpdates) {
		l := t.updateLine(update)
		if kind == pawlv1.EventKind_EVENT_KIND_UPGRADE_FAILED {
			l.rollout = t.rollout(update.GetName(), update.GetTo())
			l.isSetback = true
		}
		lines = append(lines, l)
	}
	return lines
}

// fold joins each item to a copy of the first that is the same, so that what came cluster by cluster is said once.
func fold[T proto.Message](items []T, isSame func(a, b T) bool, join func(into, item T)) []T {
	var folded []T
	for _, item := range items {
		if i := slices.IndexFunc(folded, func(first T) bool { return isSame(first, item) }); i >= 0 {
			join(folded[i], item)
		} else {
			folded = append(folded, proto.CloneOf(item))
		}
	}
	return folded
}

func sameMove(a, b *pawlv1.Commit) bool {
	return a.GetDirect() && b.GetDirect() && a.GetName() == b.GetName() && a.GetTo() == b.GetTo() &&
		a.GetRollback() == b.GetRollback() && a.GetPreflight() == b.GetPreflight()
}

func joinCommits(into, c *pawlv1.Commit) {
	into.From, into.Clusters, into.Images = union(into.GetFrom(), c.GetFrom()), union(into.GetClusters(), c.GetClusters()), union(into.GetImages(), c.GetImages())
	into.Reaches = append(into.Reaches, c.GetReaches()...)
}

func sameUpdate(a, b *pawlv1.BlockedUpdate) bool {
	return a.GetName() == b.GetName() && a.GetTo() == b.GetTo()
}

// sameFailure keeps apart failures whose reasons differ in more than their clusters, as one may ask a person to act.
func sameFailure(a, b *pawlv1.BlockedUpdate) bool {
	gist := func(update *pawlv1.BlockedUpdate) string {
		reason := update.GetReason()
		for _, cluster := range update.GetClusters() {
			reason = strings.ReplaceAll(reason, " in "+cluster+" ", " ")
		}
		return reason
	}
	return sameUpdate(a, b) && gist(a) == gist(b)
}

func joinUpdates(into, u *pawlv1.BlockedUpdate) {
	into.From, into.Clusters = union(into.GetFrom(), u.GetFrom()), union(into.GetClusters(), u.GetClusters())
	into.Reaches = append(into.Reaches, u.GetReaches()...)
}

func union(a, b []string) []string { return lists.Set(slices.Concat(a, b)) }

func (t teller) rollout(name, version string) string {
	return text.HashID(t.repository.GetId(), name, version)
}

// move begins a line about a new version.
func (t teller) move(name string, from []string, to string, clusters []string, reaches []*pawlv1.Reach) line {
	versions := list(from, 3)
	if versions != "" && to != "" {
		versions += " → "
	}
	versions += plain(to, maxName)
	return line{
		text:  "• " + link(t.releases(t.repository, name, reaches), plain(name, maxName)) + " " + versions + " in " + list(clusters, 5),
		brief: plain(name+" "+to, maxName),
	}
}

func (t teller) commitLine(event *pawlv1.Event, commit *pawlv1.Commit) line {
	l := t.move(commit.GetName(), commit.GetFrom(), commit.GetTo(), commit.GetClusters(), commit.GetReaches())
	if hash := code(text.ShortHash(commit.GetHash()), maxName); hash != "" {
		if event.GetKind() == pawlv1.EventKind_EVENT_KIND_COMMITTED && !event.GetUnpushed() {
			hash = link(t.commit(t.repository, commit.GetHash()), hash)
		}
		l.text += " (" + hash + ")"
	}
	if len(commit.GetImages()) > 0 && len(commit.GetCharts()) > 0 {
		l.text += ", with " + list(commit.GetImages(), 3)
	}
	if commit.GetPullRequest() != "" {
		l.text += ", by " + link(commit.GetPullRequest(), "pull request")
	}
	if waves := affected.Distinct(commit.GetReaches(), (*pawlv1.Reach).GetWave); len(waves) > 0 {
		l.text += ", wave " + plain(text.List(waves, 3), maxName)
	}
	version := commit.GetTo()
	l.isSetback = commit.GetRollback()
	if l.isSetback {
		// It belongs to the rollout that it undoes.
		l.text = l.text + ", a rollback"
		version = cmp.Or(commit.GetFrom()...)
	} else if verdict := commit.GetPreflight(); verdict != pawlv1.Preflight_PREFLIGHT_UNSPECIFIED {
		l.text += ", preflight " + markup(text.Word(verdict, "PREFLIGHT_"))
	}
	if event.GetKind() != pawlv1.EventKind_EVENT_KIND_WRITE_FAILED {
		l.rollout = t.rollout(commit.GetName(), version)
	}
	return l
}

func (t teller) updateLine(update *pawlv1.BlockedUpdate) line {
	l := t.move(update.GetName(), update.GetFrom(), update.GetTo(), update.GetClusters(), update.GetReaches())
	l.text += ": " + code(update.GetReason(), maxReason)
	return l
}

func deedLine(deed *pawlv1.Deed) line {
	title := plain(deed.GetRequest().GetTitle(), maxList)
	return line{
		text:  markup(fmt.Sprintf("• pull request %s: %s", text.Word(deed.GetKind(), "DEED_KIND_"), link(deed.GetRequest().GetUrl(), title))),
		brief: plain(deed.GetRequest().GetTitle(), maxName),
	}
}

// digest lists all that is blocked before anything that only waits, as the end may be cut.
func (l links) digest(digest *pawlv1.Digest) story {
	var unread, blocked, waiting []line
	for _, backlog := range digest.GetBacklogs() {
		t := teller{l, backlog.GetRepository()}
		part := func(title markup, updates []*pawlv1.BlockedUpdate) []line {
			if len(updates) == 0 {
				return nil
			}
			lines := lists.Map(updates, t.updateLine)
			lines[0].text = "*" + title + " in " + t.name() + "*\n" + lines[0].text
			return lines
		}
		if backlog.GetError() != "" {
			unread = append(unread, line{text: "*" + t.name() + " cannot be read:* " + code(backlog.GetError(), maxReason)})
		}
		blocked = append(blocked, part("Blocked", backlog.GetBlocked())...)
		waiting = append(waiting, part("Waiting", backlog.GetWaiting())...)
	}
	address := l.dashboard("/", nil, url.Values{"state": {"blocked,waiting"}})
	s := story{
		heading: "Pawl's digest: " + count(len(blocked), "update") + markup(fmt.Sprintf(" blocked, %d waiting", len(waiting))),
		lines:   slices.Concat(unread, blocked, waiting), rest: link(address, "`pawl status`"),
	}
	if address != "" {
		s.footer = link(address, "Dashboard")
	}
	return s
}
