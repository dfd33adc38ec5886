package deliver

import (
	"testing"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
)

// judge stores a round.
func (r *rig) judge(decisions ...*pawlv1.Decision) {
	ctx := r.t.Context()
	clusters := lists.Map(labelled("staging", "prod-eu", "prod-us"), func(c *pawlv1.Cluster) *pawlv1.ClusterLayout {
		return &pawlv1.ClusterLayout{Name: c.GetName(), Labels: c.GetLabels()}
	})
	judgement, err := r.Bus.PutBlob(ctx, &pawlv1.RoundDecisions{Decisions: decisions, Layout: &pawlv1.Layout{Clusters: clusters}})
	must(r.t, err)
	_, err = bus.Rounds.Update(ctx, r.Bus, fleet.GetId(), func(round *pawlv1.Round) {
		round.Repository = fleet
		round.JudgementBlob = judgement
	})
	must(r.t, err)
}

// awaitDigest waits until those that are due by now are dealt with.
func (r *rig) awaitDigest() {
	r.t.Helper()
	r.awaitWhile(0, "the digest is dealt with", func() bool {
		delivery, err := r.destinations[0].delivery(r.t.Context())
		must(r.t, err)
		return delivery.GetDigestedAt().AsTime().Equal(r.clock.Now()) && r.isWaiting()
	})
}

func TestADigestIsSentOnceOnItsSchedule(t *testing.T) {
	r := newRig(t, "{name: prod, slack: {webhook: $HOOK}, match: {labels: {env: prod}}, events: [], digest: {cron: '0 9 * * MON-FRI', timezone: Europe/Berlin}}")
	pin := func(state pawlv1.State, chart, reason, cluster string) *pawlv1.Decision {
		return &pawlv1.Decision{State: state, Name: chart, Current: "1.4.2", Withheld: "1.4.9", Reason: reason, Releases: releases(chart, cluster)}
	}
	r.judge(
		pin(pawlv1.State_STATE_WAITING, "cart", "too young", "staging"), pin(pawlv1.State_STATE_WAITING, "cart", "the window is shut", "prod-eu"),
		pin(pawlv1.State_STATE_WAITING, "cart", "the window is shut", "prod-us"), pin(pawlv1.State_STATE_BLOCKED, "shop", "a value is lost", "prod-eu"),
		pin(pawlv1.State_STATE_BLOCKED, "db", "it fails", "staging"), pin(pawlv1.State_STATE_CURRENT, "db", "", "prod-eu"))
	stopFirst := r.start()
	r.awaitDigest()
	stopSecond := r.start()
	r.publishRounds("shop")
	r.clock.Advance(time.Hour - time.Second)
	r.awaitWhile(0, "the event is dropped", func() bool { return r.status("prod").GetPending() == 0 })
	r.expect(hooked)

	r.clock.Advance(time.Second)
	r.awaitDigest()
	const digest = "*Pawl's digest: 1 update blocked, 1 waiting*\n" +
		"*Blocked in fleet*\n• shop 1.4.2 → 1.4.9 in prod-eu: `a value is lost`\n" +
		"*Waiting in fleet*\n• cart 1.4.2 → 1.4.9 in prod-eu, prod-us: `the window is shut`\nDashboard"
	r.expect(hooked, digest)

	// The other replica takes over, and does not send Monday's again.
	stopFirst()
	r.awaitDigest()
	r.expect(hooked, digest)

	stopSecond()
	r.clock.Advance(3 * 24 * time.Hour)
	r.start()
	r.awaitDigest()
	r.expect(hooked, digest, digest)

	r.judge(pin(pawlv1.State_STATE_BLOCKED, "db", "it fails", "staging"))
	r.clock.Advance(24 * time.Hour)
	r.awaitDigest()
	r.expect(hooked, digest, digest)
}
