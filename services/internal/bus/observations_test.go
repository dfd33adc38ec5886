package bus

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestALargeObservationIsSentOnceAndInParts(t *testing.T) {
	installation, err := startServer(t)()
	must(t, err)
	received := make(chan *pawlv1.Observation, 10)
	knownDigest := ""
	handle := func(_ context.Context, digest string, observation *pawlv1.Observation) *pawlv1.ObservationReceipt {
		if observation != nil {
			knownDigest = digest
			received <- observation
		}
		return &pawlv1.ObservationReceipt{Resend: digest != knownDigest}
	}
	go func() { _ = installation.ServeReports(t.Context(), "prod", handle) }()

	server := installation.js.Conn().Opts.InProcessServer
	agent, err := nats.Connect("", nats.InProcessServer(server), nats.CustomInboxPrefix(AgentInbox("prod")))
	must(t, err)
	defer agent.Close()
	large := &pawlv1.Observation{Error: strings.Repeat("0123456789", 300_000)}
	// The first reports may be sent before the main installation listens.
	poll := time.Tick(5 * time.Millisecond)
	for len(received) == 0 {
		_, err := ReportObservation(t.Context(), agent, "prod", large)
		if err != nil && !strings.Contains(err.Error(), "no scanner listens") {
			t.Fatal(err)
		}
		<-poll
	}

	// The main installation replies with permissions that the agent lacks, so it must reply only to that cluster's
	// inbox.
	elsewhere, err := agent.SubscribeSync("elsewhere")
	must(t, err)
	must(t, agent.PublishRequest(observationSubjectPrefix+"prod", "elsewhere", nil))
	_, err = ReportObservation(t.Context(), agent, "prod", large)
	must(t, err)
	if replies, _, _ := elsewhere.Pending(); replies != 0 {
		t.Errorf("%d replies went to another subject", replies)
	}
	if len(received) != 1 {
		t.Fatalf("the observation was received %d times", len(received))
	}
	if observation := <-received; observation.GetError() != large.GetError() {
		t.Error("the observation did not arrive intact")
	}
}
