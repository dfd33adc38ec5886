package slack

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/affected"
)

// A line names this many items of a list, and counts the rest.
const (
	maxListedClusters = 5
	maxListedItems    = 3
)

// formatter turns the events of one repository into Slack's markup.
type formatter struct {
	links      links
	repository *pawlv1.Repository
}

func (f formatter) repositoryName() markup { return plainText(f.repository.GetName(), maxName) }

func count(n int, noun string) markup { return markup(text.Count(n, noun)) }

// dashboardFooter returns the footer that links to a page of the dashboard, or nothing if address is empty.
func dashboardFooter(address string) markup {
	if address == "" {
		return ""
	}
	return link(address, "Dashboard")
}

// notification puts lines under the heading for an event's kind.
func (f formatter) notification(event *pawlv1.Event, lines []line) notification {
	return notification{
		heading: f.heading(event, len(lines)),
		lines:   lines,
		footer:  dashboardFooter(f.links.dashboardURL("/", f.repository, url.Values{})),
		seeMore: link(f.links.dashboardURL("/history", f.repository, url.Values{}), "`pawl history`"),
	}
}

func (f formatter) heading(event *pawlv1.Event, lineCount int) markup {
	name := f.repositoryName()
	switch event.GetKind() {
	case pawlv1.EventKind_EVENT_KIND_COMMITTED:
		heading := "Pawl made " + count(lineCount, "commit") + " in " + name
		if event.GetUnpushed() {
			heading += ", not pushed"
		}
		return heading
	case pawlv1.EventKind_EVENT_KIND_PATCHED:
		return "Pawl made " + count(lineCount, "direct update") + " for " + name
	case pawlv1.EventKind_EVENT_KIND_WRITE_FAILED:
		return "Pawl could not write to " + name
	case pawlv1.EventKind_EVENT_KIND_BLOCKED:
		return "Pawl is holding back " + count(lineCount, "update") + " in " + name
	case pawlv1.EventKind_EVENT_KIND_UPGRADE_FAILED:
		return count(lineCount, "upgrade") + " failed in the clusters of " + name
	case pawlv1.EventKind_EVENT_KIND_PULL_REQUEST:
		return "Pull requests in " + name
	case pawlv1.EventKind_EVENT_KIND_CONTROL:
		return "Controls on " + cmp.Or(name, "all repositories")
	default:
		// A service that is newer than the notifier may publish other kinds.
		return "Something has happened in " + name + "; see `pawl history`"
	}
}

// eventLines returns the lines for events, which must all be of one kind.
func (f formatter) eventLines(events []*pawlv1.Event) []line {
	var lines []line
	var commits []*pawlv1.Commit
	var updates []*pawlv1.BlockedUpdate
	for _, event := range events {
		if reason := inlineCode(event.GetReason(), maxReason); reason != "" {
			lines = append(lines, line{text: reason})
		}
		if control := event.GetControl(); control != nil {
			lines = append(lines, controlLine(control))
		}
		lines = append(lines, lists.Map(event.GetDeeds(), pullRequestLine)...)
		commits = append(commits, event.GetCommits()...)
		updates = append(updates, event.GetBlocked()...)
	}
	for _, commit := range mergeSimilar(commits, isSameDirectUpdate, mergeCommit) {
		lines = append(lines, f.commitLine(events[0], commit))
	}
	if events[0].GetKind() == pawlv1.EventKind_EVENT_KIND_UPGRADE_FAILED {
		failures := mergeSimilar(updates, isSameFailure, mergeUpdate)
		return append(lines, lists.Map(failures, f.failedUpgradeLine)...)
	}
	blocked := mergeSimilar(updates, isSameUpdate, mergeUpdate)
	return append(lines, lists.Map(blocked, f.blockedUpdateLine)...)
}

// rolloutID identifies the rollout of one version of a chart or image. The ids are stored on the bus.
func (f formatter) rolloutID(name, version string) string {
	return text.HashID(f.repository.GetId(), name, version)
}

// versionChange is what pawlv1.Commit and pawlv1.BlockedUpdate have in common.
type versionChange interface {
	GetName() string
	GetFrom() []string
	GetTo() string
	GetClusters() []string
	GetReaches() []*pawlv1.Reach
}

// versionLine returns a line such as "• shop 1.4.2 → 1.4.9 in staging", for the caller to add to.
func (f formatter) versionLine(change versionChange) line {
	address := f.links.releasesURL(f.repository, change.GetName(), change.GetReaches())
	name := link(address, plainText(change.GetName(), maxName))
	versions := plainList(change.GetFrom(), maxListedItems)
	if versions != "" && change.GetTo() != "" {
		versions += " → "
	}
	versions += plainText(change.GetTo(), maxName)
	return line{
		text:    "• " + name + " " + versions + " in " + plainList(change.GetClusters(), maxListedClusters),
		summary: plainText(change.GetName()+" "+change.GetTo(), maxName),
	}
}

func (f formatter) commitLine(event *pawlv1.Event, commit *pawlv1.Commit) line {
	l := f.versionLine(commit)
	if hash := inlineCode(text.ShortHash(commit.GetHash()), maxName); hash != "" {
		if event.GetKind() == pawlv1.EventKind_EVENT_KIND_COMMITTED && !event.GetUnpushed() {
			hash = link(f.links.commitURL(f.repository, commit.GetHash()), hash)
		}
		l.text += " (" + hash + ")"
	}
	l.text += describeTargets(commit)
	if len(commit.GetImages()) > 0 && len(commit.GetCharts()) > 0 {
		l.text += ", with " + plainList(commit.GetImages(), maxListedItems)
	}
	if names := releaseNames(commit); len(names) > 0 && !slices.Equal(names, []string{path.Base(commit.GetName())}) {
		l.text += ", for " + plainList(names, maxListedItems)
	}
	if commit.GetPullRequest() != "" {
		l.text += ", by " + link(commit.GetPullRequest(), "pull request")
	}
	if waves := affected.Distinct(commit.GetReaches(), (*pawlv1.Reach).GetWave); len(waves) > 0 {
		l.text += ", wave " + plainText(text.List(waves, maxListedItems), maxName)
	}
	rolloutVersion := commit.GetTo()
	if commit.GetRollback() {
		l.text += ", a rollback"
		l.isBadNews = true
		// A rollback belongs to the rollout that it undoes.
		rolloutVersion = cmp.Or(commit.GetFrom()...)
	} else if verdict := commit.GetPreflight(); verdict != pawlv1.Preflight_PREFLIGHT_UNSPECIFIED {
		l.text += ", preflight " + markup(text.Word(verdict, "PREFLIGHT_"))
	}
	if event.GetKind() != pawlv1.EventKind_EVENT_KIND_WRITE_FAILED {
		l.rolloutID = f.rolloutID(commit.GetName(), rolloutVersion)
	}
	return l
}

// describeTargets says which clusters get which version, if a commit takes its chart or image to several versions.
func describeTargets(commit *pawlv1.Commit) markup {
	clustersByTarget := map[string][]string{}
	for _, reach := range commit.GetReaches() {
		if reach.GetName() == commit.GetName() && reach.GetKind() == commit.GetKind() {
			clusters := lists.Map(reach.GetReleases(), (*pawlv1.ReleaseRef).GetCluster)
			clustersByTarget[reach.GetTo()] = union(clustersByTarget[reach.GetTo()], clusters)
		}
	}
	if len(clustersByTarget) < 2 || len(clustersByTarget) > maxListedItems {
		return ""
	}
	var description markup
	for _, target := range slices.Sorted(maps.Keys(clustersByTarget)) {
		description += ", " + plainText(target, maxName) + " in " + plainList(clustersByTarget[target], maxListedItems)
	}
	return description
}

// releaseNames tells apart the commits of applications that have the same chart or image.
func releaseNames(commit *pawlv1.Commit) []string {
	var names []string
	for _, reach := range commit.GetReaches() {
		names = append(names, lists.Map(reach.GetReleases(), (*pawlv1.ReleaseRef).GetName)...)
	}
	return slices.DeleteFunc(lists.Set(names), func(name string) bool { return name == "" })
}

func (f formatter) blockedUpdateLine(update *pawlv1.BlockedUpdate) line {
	l := f.versionLine(update)
	l.text += ": " + inlineCode(update.GetReason(), maxReason)
	l.text = withFixes(l.text, update.GetFixes())
	return l
}

func (f formatter) failedUpgradeLine(update *pawlv1.BlockedUpdate) line {
	l := f.blockedUpdateLine(update)
	l.rolloutID = f.rolloutID(update.GetName(), update.GetTo())
	l.isBadNews = true
	return l
}

func controlLine(control *pawlv1.Control) line {
	description := text.DescribeControl(control)
	return line{
		text:    "• " + plainText(description, maxReason),
		summary: plainText(description, maxName),
	}
}

func pullRequestLine(pullEvent *pawlv1.Deed) line {
	pullRequest := pullEvent.GetRequest()
	action := markup(text.Word(pullEvent.GetKind(), "DEED_KIND_"))
	title := link(pullRequest.GetUrl(), plainText(pullRequest.GetTitle(), maxList))
	return line{
		text:    withFixes("• pull request "+action+": "+title, pullEvent.GetFixes()),
		summary: plainText(pullRequest.GetTitle(), maxName),
	}
}

// formatDigest lists unreadable repositories, then blocked updates, then waiting updates. The most urgent come
// first because the end of a long notification is cut off.
func formatDigest(l links, digest *pawlv1.Digest) notification {
	var unreadable, blocked, waiting []line
	for _, backlog := range digest.GetBacklogs() {
		f := formatter{links: l, repository: backlog.GetRepository()}
		if backlog.GetError() != "" {
			cause := inlineCode(backlog.GetError(), maxReason)
			unreadable = append(unreadable, line{text: "*" + f.repositoryName() + " cannot be read:* " + cause})
		}
		blocked = append(blocked, f.digestLines("Blocked", backlog.GetBlocked())...)
		waiting = append(waiting, f.digestLines("Waiting", backlog.GetWaiting())...)
	}
	heading := fmt.Sprintf("Pawl's digest: %s blocked, %d waiting", count(len(blocked), "update"), len(waiting))
	address := l.dashboardURL("/", nil, url.Values{"state": {"blocked,waiting"}})
	return notification{
		heading: markup(heading),
		lines:   slices.Concat(unreadable, blocked, waiting),
		footer:  dashboardFooter(address),
		seeMore: link(address, "`pawl status`"),
	}
}

// digestLines returns a line for each update. The first line starts with a subheading.
func (f formatter) digestLines(title markup, updates []*pawlv1.BlockedUpdate) []line {
	if len(updates) == 0 {
		return nil
	}
	lines := lists.Map(updates, f.blockedUpdateLine)
	lines[0].text = "*" + title + " in " + f.repositoryName() + "*\n" + lines[0].text
	return lines
}
