package deliver

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/testutil/fakeslack"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestLaterWavesGoInTheRolloutsThread(t *testing.T) {
	f := newFixture(t, botDestination, hookDestination)
	stop := f.start()
	first := newCommit("shop", "staging")
	f.publish(commitEvent(first, newCommit("cart", "staging")))
	f.awaitDelivery()
	stop()
	f.start()
	rollback := newCommit("shop", "prod-eu")
	rollback.From = []string{"1.4.9"}
	rollback.To = "1.4.2"
	rollback.Rollback = true
	f.publish(
		commitEvent(newCommit("shop", "prod-eu", "prod-us"), newCommit("db", "staging")),
		blockedEvent(pawlv1.EventKind_EVENT_KIND_UPGRADE_FAILED, "shop", "it timed out", "prod-eu"),
		commitEvent(rollback),
	)
	f.awaitDelivery()

	all := f.slack.MessagesIn("ops")
	reply := "reply to " + all[0].TS + "\n"
	f.expectMessages("ops",
		"*Pawl made 2 commits in fleet*\n• shop 1.4.2 → 1.4.9 in staging (`"+first.GetHash()[:8]+"`)\n• cart",
		"*Pawl made 1 commit in fleet*\n• db ",
		reply+"*Pawl made 1 commit in fleet*\n• shop 1.4.2 → 1.4.9 in prod-eu, prod-us",
		reply+"*1 upgrade failed in the clusters of fleet*",
		reply+"*Pawl made 1 commit in fleet*\n• shop 1.4.9 → 1.4.2 in prod-eu")
	inChannel := lists.Map(all, func(m fakeslack.Message) bool { return m.Thread == "" || m.IsBroadcast })
	if want := []bool{true, true, false, true, true}; !slices.Equal(inChannel, want) {
		t.Errorf("shown in the channel: got %v, want %v", inChannel, want)
	}
	wantLinks := []string{
		"https://pawl.example/releases/web/shop?repo=fleet",
		"https://git.example/platform/fleet/commit/" + first.GetHash(),
	}
	if !lists.ContainsAll(all[0].Links, wantLinks) {
		t.Errorf("got links %q, want %q", all[0].Links, wantLinks)
	}
	f.expectMessages(webhookChannel, "2 commits", "2 commits", "1 upgrade failed", "a rollback")
	f.expectNoRefusal()
}

func TestAThreadThatIsDeletedOrOldIsStartedAgain(t *testing.T) {
	f := newFixture(t, botDestination)
	f.start()
	wave := func(cluster string) {
		f.publish(commitEvent(newCommit("shop", cluster)))
		f.awaitDelivery()
	}
	wave("staging")
	f.slack.Delete(f.slack.MessagesIn("ops")[0].TS)
	wave("canary")
	wave("prod")
	f.clock.Advance(31 * 24 * time.Hour)
	wave("edge")
	f.expectMessages("ops", "message ", "reply to "+f.slack.MessagesIn("ops")[0].TS, "message ")
}

func TestEachDestinationGetsOnlyWhatItMatches(t *testing.T) {
	f := newFixture(t,
		"{name: prod, slack: {$BOT, channel: prod}, match: {labels: {env: prod}}}",
		"{name: data, slack: {$BOT, channel: data}, match: {namespace: 'dat*', cluster: [staging, prod-us]}}",
		"{name: alarms, slack: {$BOT, channel: alarms}, events: [blocked, write-failed]}",
		"{name: other, slack: {$BOT, channel: other}, match: {repository: edge}}")
	f.start()
	blocked := blockedEvent(pawlv1.EventKind_EVENT_KIND_BLOCKED, "cart", "it fails in staging", "staging")
	update := blocked.Blocked[0]
	update.Clusters = []string{"prod-eu", "staging"}
	update.Reaches = append(update.Reaches, releaseGroups("cart", "prod-eu")...)
	update.Reaches[1].Reason = "it fails in prod-eu"
	suspension := &pawlv1.Control{Action: pawlv1.Action_ACTION_SUSPEND}
	f.publish(
		commitEvent(newCommit("shop", "prod-eu", "staging"), newCommit("db", "dev", "staging")),
		blocked,
		&pawlv1.Event{Kind: pawlv1.EventKind_EVENT_KIND_CONTROL, Control: suspension},
	)
	f.awaitDelivery()
	f.expectMessages("prod",
		"1 commit in fleet*\n• shop 1.4.2 → 1.4.9 in prod-eu (",
		"in prod-eu: `it fails in prod-eu`",
		"suspended everything")
	f.expectMessages("data", "1 commit in fleet*\n• db 1.4.2 → 1.4.9 in staging (", "suspended everything")
	f.expectMessages("alarms", "in prod-eu, staging: `it fails in staging`")
	f.expectMessages("other")
}

func TestARoundOf450UpdatesIsOneMessage(t *testing.T) {
	charts := numberedNames("chart", 30)
	clusters := numberedNames("prod", 15)
	commits := lists.Map(charts, func(chart string) *pawlv1.Commit { return newCommit(chart, clusters...) })
	var patches []*pawlv1.Event
	for _, cluster := range clusters {
		for _, chart := range charts {
			patches = append(patches, patchEvent(chart, cluster))
		}
	}
	for name, events := range map[string][]*pawlv1.Event{
		"30 commits":        {commitEvent(commits...)},
		"30 direct updates": patches,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, botDestination, hookDestination)
			f.publish(events...)
			f.start()
			f.awaitDelivery()
			for _, channel := range []string{"ops", webhookChannel} {
				f.expectMessages(channel, name)
				if strings.Count(f.shown(channel), "prod-004 and 10 more") != 30 {
					t.Errorf("%s has:\n%s", channel, f.shown(channel))
				}
			}
			f.expectNoRefusal()
		})
	}
}

func TestARoundOf450CommitsOverflowsIntoItsThread(t *testing.T) {
	f := newFixture(t, botDestination, hookDestination)
	f.start()
	charts := numberedNames("chart", 450)
	commits := lists.Map(charts, func(chart string) *pawlv1.Commit { return newCommit(chart, "prod") })
	f.publish(commitEvent(commits...))
	f.awaitDelivery()
	all := f.slack.MessagesIn("ops")
	shown := f.shown("ops")
	for _, m := range all[1:] {
		if m.Thread != all[0].TS || m.IsBroadcast {
			t.Errorf("message %s is in the channel", m.TS)
		}
	}
	for _, c := range commits {
		if strings.Count(shown, c.GetHash()[:8]) != 1 {
			t.Errorf("%s is not announced exactly once", c.GetName())
		}
	}
	omitted := 450 - strings.Count(f.shown(webhookChannel), "•")
	f.expectMessages(webhookChannel,
		"*Pawl made 450 commits in fleet*",
		"continued",
		fmt.Sprintf("… and %d more; see `pawl history`", omitted))
	f.expectNoRefusal()
}

func TestPullRequestsThatArriveSlowlyAreGrouped(t *testing.T) {
	f := newFixture(t, hookDestination)
	f.start()
	titles := numberedNames("Update", 60)
	for _, title := range titles {
		f.publish(pullRequestEvent(title, "https://git.example/pull/1"))
		f.clock.Advance(time.Second)
		// Give the notifier the time to send each event alone, so that only grouping can reduce the messages.
		f.awaitWithStep(0, "it is sent or held", func() bool {
			return f.status("hook").GetPending() == 0 || f.hasTimer()
		})
	}
	f.awaitDelivery()
	if got := len(f.slack.MessagesIn(webhookChannel)); got > groupBurst+3 {
		t.Errorf("%d messages", got)
	}
	for _, title := range titles {
		if strings.Count(f.shown(webhookChannel), title) != 1 {
			t.Errorf("%s is not announced exactly once:\n%s", title, f.shown(webhookChannel))
		}
	}
}

func TestOutsideTextStaysText(t *testing.T) {
	f := newFixture(t, hookDestination)
	f.start()
	for _, hostile := range []string{
		"<!channel> @here <@U1> `<#C1>` <https://evil.example|x> " +
			"https://evil.example www.evil.example <b>*a* @@everyone \x1b[2J\n",
		strings.Repeat("&<", 600),
		strings.Repeat("界", 1000),
	} {
		c := newCommit(hostile, hostile)
		c.From = []string{hostile}
		c.To = hostile
		c.Images = []string{hostile}
		c.Charts = []string{hostile}
		c.PullRequest = "javascript:alert(1)"
		c.Reaches[0].Wave = hostile
		control := &pawlv1.Control{Author: &pawlv1.Author{Name: hostile, Reason: hostile}}
		f.publish(
			commitEvent(slices.Repeat([]*pawlv1.Commit{c}, 20)...),
			blockedEvent(pawlv1.EventKind_EVENT_KIND_BLOCKED, hostile, hostile, hostile),
			pullRequestEvent(hostile, "https://git.example/pull/1?a=>|<!here>"),
			&pawlv1.Event{Kind: pawlv1.EventKind_EVENT_KIND_WRITE_FAILED, Reason: hostile},
			&pawlv1.Event{Kind: pawlv1.EventKind_EVENT_KIND_CONTROL, Control: control},
		)
	}
	f.awaitDelivery()
	for _, m := range f.slack.MessagesIn(webhookChannel) {
		foreign := slices.DeleteFunc(m.Links, func(link string) bool {
			return strings.HasPrefix(link, "https://pawl.example/") || strings.HasPrefix(link, "https://git.example/")
		})
		hasBrokenEntity := strings.Contains(m.Shown, "&l") || strings.Contains(m.Shown, "&a…")
		if len(m.Mentions) > 0 || len(foreign) > 0 || strings.Contains(m.Shown, "\x1b") || hasBrokenEntity {
			t.Errorf("mentions %q and links %q in:\n%s", m.Mentions, foreign, m.Shown)
		}
	}
	f.expectNoRefusal()
	if !strings.Contains(f.shown(webhookChannel), "• <!channel> @\u200bhere <@\u200bU1> '<#C1>'") {
		t.Errorf("got:\n%s", f.shown(webhookChannel))
	}
}
