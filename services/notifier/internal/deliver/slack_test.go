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
	r := newRig(t, bot, hook)
	stop := r.start()
	first := commit("shop", "staging")
	r.publish(committed(first, commit("cart", "staging")))
	r.settle()
	stop()
	r.start()
	rollback := commit("shop", "prod-eu")
	rollback.From = []string{"1.4.9"}
	rollback.To = "1.4.2"
	rollback.Rollback = true
	r.publish(committed(commit("shop", "prod-eu", "prod-us"), commit("db", "staging")),
		stalled(pawlv1.EventKind_EVENT_KIND_UPGRADE_FAILED, "shop", "it timed out", "prod-eu"), committed(rollback))
	r.settle()

	all := r.slack.In("ops")
	reply := "reply to " + all[0].TS + "\n"
	r.expect("ops",
		"*Pawl made 2 commits in fleet*\n• shop 1.4.2 → 1.4.9 in staging (`"+first.GetHash()[:8]+"`)\n• cart",
		"*Pawl made 1 commit in fleet*\n• db ",
		reply+"*Pawl made 1 commit in fleet*\n• shop 1.4.2 → 1.4.9 in prod-eu, prod-us",
		reply+"*1 upgrade failed in the clusters of fleet*",
		reply+"*Pawl made 1 commit in fleet*\n• shop 1.4.9 → 1.4.2 in prod-eu")
	if got := lists.Map(all, func(m fakeslack.Message) bool { return m.Thread == "" || m.IsBroadcast }); !slices.Equal(got, []bool{true, true, false, true, true}) {
		t.Errorf("seen in the channel: %v", got)
	}
	if want := []string{"https://pawl.example/releases/web/shop?repo=fleet", "https://git.example/platform/fleet/commit/" + first.GetHash()}; !lists.ContainsAll(all[0].Links, want) {
		t.Errorf("links %q, want %q", all[0].Links, want)
	}
	r.expect(hooked, "2 commits", "2 commits", "1 upgrade failed", "a rollback")
	r.expectNoRefusal()
}

func TestAThreadThatIsDeletedOrOldIsStartedAgain(t *testing.T) {
	r := newRig(t, bot)
	r.start()
	wave := func(cluster string) {
		r.publish(committed(commit("shop", cluster)))
		r.settle()
	}
	wave("staging")
	r.slack.Delete(r.slack.In("ops")[0].TS)
	wave("canary")
	wave("prod")
	r.clock.Advance(31 * 24 * time.Hour)
	wave("edge")
	r.expect("ops", "message ", "reply to "+r.slack.In("ops")[0].TS, "message ")
}

func TestEachDestinationHearsOnlyItsOwn(t *testing.T) {
	r := newRig(t,
		"{name: prod, slack: {$BOT, channel: prod}, match: {labels: {env: prod}}}",
		"{name: data, slack: {$BOT, channel: data}, match: {namespace: 'dat*', cluster: [staging, prod-us]}}",
		"{name: alarms, slack: {$BOT, channel: alarms}, events: [blocked, write-failed]}",
		"{name: other, slack: {$BOT, channel: other}, match: {repository: edge}}")
	r.start()
	blocked := stalled(pawlv1.EventKind_EVENT_KIND_BLOCKED, "cart", "it fails in staging", "staging")
	blocked.Blocked[0].Clusters, blocked.Blocked[0].Reaches = []string{"prod-eu", "staging"}, append(blocked.Blocked[0].Reaches, reaches("cart", "prod-eu")...)
	blocked.Blocked[0].Reaches[1].Reason = "it fails in prod-eu"
	r.publish(committed(commit("shop", "prod-eu", "staging"), commit("db", "dev", "staging")), blocked,
		&pawlv1.Event{Kind: pawlv1.EventKind_EVENT_KIND_CONTROL, Control: &pawlv1.Control{Action: pawlv1.Action_ACTION_SUSPEND}})
	r.settle()
	r.expect("prod", "1 commit in fleet*\n• shop 1.4.2 → 1.4.9 in prod-eu (", "in prod-eu: `it fails in prod-eu`", "suspended everything")
	r.expect("data", "1 commit in fleet*\n• db 1.4.2 → 1.4.9 in staging (", "suspended everything")
	r.expect("alarms", "in prod-eu, staging: `it fails in staging`")
	r.expect("other")
}

func TestARoundOf450UpdatesIsOneMessage(t *testing.T) {
	charts := numbered("chart", 30)
	clusters := numbered("prod", 15)
	commits := lists.Map(charts, func(chart string) *pawlv1.Commit { return commit(chart, clusters...) })
	var patches []*pawlv1.Event
	for _, cluster := range clusters {
		patches = append(patches, lists.Map(charts, func(chart string) *pawlv1.Event { return patched(chart, cluster) })...)
	}
	for name, events := range map[string][]*pawlv1.Event{"30 commits": {committed(commits...)}, "30 direct updates": patches} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, bot, hook)
			r.publish(events...)
			r.start()
			r.settle()
			for _, channel := range []string{"ops", hooked} {
				r.expect(channel, name)
				if strings.Count(r.shown(channel), "prod-004 and 10 more") != 30 {
					t.Errorf("%s has:\n%s", channel, r.shown(channel))
				}
			}
			r.expectNoRefusal()
		})
	}
}

func TestARoundOf450CommitsOverflowsIntoItsThread(t *testing.T) {
	r := newRig(t, bot, hook)
	r.start()
	commits := lists.Map(numbered("chart", 450), func(chart string) *pawlv1.Commit { return commit(chart, "prod") })
	r.publish(committed(commits...))
	r.settle()
	all := r.slack.In("ops")
	shown := r.shown("ops")
	for _, m := range all[1:] {
		if m.Thread != all[0].TS || m.IsBroadcast {
			t.Errorf("message %s is in the channel", m.TS)
		}
	}
	for _, c := range commits {
		if strings.Count(shown, c.GetHash()[:8]) != 1 {
			t.Errorf("%s is not told of once", c.GetName())
		}
	}
	r.expect(hooked, "*Pawl made 450 commits in fleet*", "continued", fmt.Sprintf("… and %d more; see `pawl history`", 450-strings.Count(r.shown(hooked), "•")))
	r.expectNoRefusal()
}

func TestPullRequestsThatTrickleAreGathered(t *testing.T) {
	r := newRig(t, hook)
	r.start()
	titles := numbered("Update", 60)
	for _, title := range titles {
		r.publish(opened(title, "https://git.example/pull/1"))
		r.clock.Advance(time.Second)
		// Were each sent by itself, it would have the time.
		r.awaitWhile(0, "it is sent or held", func() bool {
			return r.status("hook").GetPending() == 0 || r.isWaiting()
		})
	}
	r.settle()
	if got := len(r.slack.In(hooked)); got > burst+3 {
		t.Errorf("%d messages", got)
	}
	for _, title := range titles {
		if strings.Count(r.shown(hooked), title) != 1 {
			t.Errorf("%s is not told of once:\n%s", title, r.shown(hooked))
		}
	}
}

func TestOutsideTextStaysText(t *testing.T) {
	r := newRig(t, hook)
	r.start()
	for _, hostile := range []string{
		"<!channel> @here <@U1> `<#C1>` <https://evil.example|x> https://evil.example www.evil.example <b>*a* @@everyone \x1b[2J\n",
		strings.Repeat("&<", 600), strings.Repeat("界", 1000),
	} {
		c := commit(hostile, hostile)
		c.From = []string{hostile}
		c.To = hostile
		c.Images = []string{hostile}
		c.Charts = []string{hostile}
		c.PullRequest = "javascript:alert(1)"
		c.Reaches[0].Wave = hostile
		r.publish(committed(slices.Repeat([]*pawlv1.Commit{c}, 20)...), stalled(pawlv1.EventKind_EVENT_KIND_BLOCKED, hostile, hostile, hostile),
			opened(hostile, "https://git.example/pull/1?a=>|<!here>"),
			&pawlv1.Event{Kind: pawlv1.EventKind_EVENT_KIND_WRITE_FAILED, Reason: hostile},
			&pawlv1.Event{Kind: pawlv1.EventKind_EVENT_KIND_CONTROL, Control: &pawlv1.Control{Author: &pawlv1.Author{Name: hostile, Reason: hostile}}})
	}
	r.settle()
	for _, m := range r.slack.In(hooked) {
		foreign := slices.DeleteFunc(m.Links, func(link string) bool {
			return strings.HasPrefix(link, "https://pawl.example/") || strings.HasPrefix(link, "https://git.example/")
		})
		if len(m.Mentions)+len(foreign) > 0 || strings.Contains(m.Shown, "\x1b") || strings.Contains(m.Shown, "&l") || strings.Contains(m.Shown, "&a…") {
			t.Errorf("mentions %q and links %q in:\n%s", m.Mentions, foreign, m.Shown)
		}
	}
	r.expectNoRefusal()
	if !strings.Contains(r.shown(hooked), "• <!channel> @\u200bhere <@\u200bU1> '<#C1>'") {
		t.Errorf("got:\n%s", r.shown(hooked))
	}
}
