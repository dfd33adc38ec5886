package deliver

import (
	"testing"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
)

// storeRound stores the decisions as the repository's latest round.
func (f *fixture) storeRound(decisions ...*pawlv1.Decision) {
	ctx := f.t.Context()
	layout := &pawlv1.Layout{}
	for _, c := range labelledClusters("staging", "prod-eu", "prod-us") {
		layout.Clusters = append(layout.Clusters, &pawlv1.ClusterLayout{Name: c.GetName(), Labels: c.GetLabels()})
	}
	blob, err := f.env.Bus.PutBlob(ctx, &pawlv1.RoundDecisions{Decisions: decisions, Layout: layout})
	must(f.t, err)
	_, err = bus.Rounds.Update(ctx, f.env.Bus, testRepository.GetId(), func(round *pawlv1.Round) {
		round.Repository = testRepository
		round.JudgementBlob = blob
	})
	must(f.t, err)
}

// awaitDigest waits until the digests that are due by now are dealt with.
func (f *fixture) awaitDigest() {
	f.t.Helper()
	f.awaitWithStep(0, "the digest is dealt with", func() bool {
		delivery, err := f.destinations[0].loadDelivery(f.t.Context())
		must(f.t, err)
		return delivery.GetDigestedAt().AsTime().Equal(f.clock.Now()) && f.hasTimer()
	})
}

func TestADigestIsSentOnceOnItsSchedule(t *testing.T) {
	f := newFixture(t, "{name: prod, slack: {webhook: $HOOK}, match: {labels: {env: prod}}, events: [], "+
		"digest: {cron: '0 9 * * MON-FRI', timezone: Europe/Berlin}}")
	pin := func(state pawlv1.State, chart, reason, cluster string) *pawlv1.Decision {
		return &pawlv1.Decision{
			State:    state,
			Name:     chart,
			Current:  "1.4.2",
			Withheld: "1.4.9",
			Reason:   reason,
			Releases: releaseRefs(chart, cluster),
		}
	}
	f.storeRound(
		pin(pawlv1.State_STATE_WAITING, "cart", "too young", "staging"),
		pin(pawlv1.State_STATE_WAITING, "cart", "the window is shut", "prod-eu"),
		pin(pawlv1.State_STATE_WAITING, "cart", "the window is shut", "prod-us"),
		pin(pawlv1.State_STATE_BLOCKED, "shop", "a value is lost", "prod-eu"),
		pin(pawlv1.State_STATE_BLOCKED, "db", "it fails", "staging"),
		pin(pawlv1.State_STATE_CURRENT, "db", "", "prod-eu"),
	)
	stopFirst := f.start()
	f.awaitDigest()
	stopSecond := f.start()
	f.publishRounds("shop")
	f.clock.Advance(time.Hour - time.Second)
	f.awaitWithStep(0, "the event is dropped", func() bool { return f.status("prod").GetPending() == 0 })
	f.expectMessages(webhookChannel)

	f.clock.Advance(time.Second)
	f.awaitDigest()
	const digest = "*Pawl's digest: 1 update blocked, 1 waiting*\n" +
		"*Blocked in fleet*\n• shop 1.4.2 → 1.4.9 in prod-eu: `a value is lost`\n" +
		"*Waiting in fleet*\n• cart 1.4.2 → 1.4.9 in prod-eu, prod-us: `the window is shut`\nDashboard"
	f.expectMessages(webhookChannel, digest)

	// The other replica takes over, and does not send Monday's digest again.
	stopFirst()
	f.awaitDigest()
	f.expectMessages(webhookChannel, digest)

	// One digest replaces all those that were missed while no replica ran.
	stopSecond()
	f.clock.Advance(3 * 24 * time.Hour)
	f.start()
	f.awaitDigest()
	f.expectMessages(webhookChannel, digest, digest)

	// A digest with nothing for this destination is not sent.
	f.storeRound(pin(pawlv1.State_STATE_BLOCKED, "db", "it fails", "staging"))
	f.clock.Advance(24 * time.Hour)
	f.awaitDigest()
	f.expectMessages(webhookChannel, digest, digest)
}
