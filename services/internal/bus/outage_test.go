package bus

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestAFailureOfTheBusParksWorkOnlyIfItLasts(t *testing.T) {
	b, _ := quick(t)
	b.options.LeaseTTL = time.Minute
	must(t, b.js.DeleteStream(t.Context(), eventStream))
	outage := b.Publish(t.Context(), &pawlv1.Event{Id: "e"})
	fail := func(context.Context) error { return outage }
	for name, try := range map[string]func() error{
		"write.r":  func() error { return b.attempt(t.Context(), "write.r", true, fail) },
		"decide.r": func() error { return b.persevere(t.Context(), "decide.r", fail) },
	} {
		for range 2 * attemptsToPark {
			if err := try(); !errors.Is(err, jetstream.ErrNoStreamResponse) {
				t.Fatalf("%s: %v", name, err)
			}
		}
		_, err := FailingJobs.Update(t.Context(), b, name, func(t *pawlv1.Trouble) { t.Since = timestamppb.New(time.Now().Add(-outageLeases * time.Minute)) })
		must(t, err)
		for range attemptsToPark + 1 {
			err = try()
		}
		if !errors.Is(err, errParked) {
			t.Errorf("%s, much later: %v", name, err)
		}
	}
}

func TestSilenceIsAnOutageAndTheCallersDeadlineIsNot(t *testing.T) {
	b, _ := quick(t)
	var err error
	b.js, err = jetstream.New(b.js.Conn(), jetstream.WithDefaultTimeout(time.Millisecond))
	must(t, err)
	_, err = b.js.Conn().Subscribe("silent", func(*nats.Msg) {})
	must(t, err)
	if err := b.send(t.Context(), nats.NewMsg("silent")); !isOutage(err) {
		t.Errorf("silence gave %v", err)
	}
	over, cancel := context.WithDeadline(t.Context(), time.Time{})
	defer cancel()
	if err := b.send(over, nats.NewMsg("silent")); err == nil || isOutage(err) {
		t.Errorf("the deadline gave %v", err)
	}
}

func TestTheWatchOfVerdictsOutlastsAFailure(t *testing.T) {
	b, _ := quick(t)
	must(t, b.js.DeleteKeyValue(t.Context(), verdictBucket))
	log, logged := io.Pipe()
	b.options.Log = slog.New(slog.NewTextHandler(logged, nil))
	taken := make(chan *pawlv1.Verdicts, 1)
	go b.WatchVerdicts(t.Context(), func(verdicts *pawlv1.Verdicts) { taken <- verdicts }, func() {})
	line, err := bufio.NewReader(log).ReadString('\n')
	must(t, errors.Join(err, log.Close()))
	if !strings.Contains(line, "watching the verdicts") {
		t.Errorf("it logged %s", line)
	}
	mended, err := Open(t.Context(), b.js.Conn(), b.options)
	must(t, err)
	must(t, mended.PutVerdicts(t.Context(), &pawlv1.Verdicts{ByKey: map[string]*pawlv1.Verdict{"k": {}}}))
	if got := <-taken; got.GetByKey()["k"] == nil {
		t.Errorf("got %v", got)
	}
}
