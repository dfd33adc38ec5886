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

func TestAnOutageParksWorkOnlyIfItLasts(t *testing.T) {
	b, _ := openFastBus(t)
	b.options.LeaseTTL = time.Minute
	must(t, b.js.DeleteStream(t.Context(), EventStream))
	outage := b.Publish(t.Context(), &pawlv1.Event{Id: "e"})
	fail := func(context.Context) error { return outage }
	for name, attempt := range map[string]func() error{
		"write.r":  func() error { return b.attemptJob(t.Context(), "write.r", redelivered, fail) },
		"decide.r": func() error { return b.attemptLeaderWork(t.Context(), "decide.r", fail) },
	} {
		t.Run(name, func(t *testing.T) {
			for range 2 * attemptsToPark {
				if err := attempt(); !errors.Is(err, jetstream.ErrNoStreamResponse) {
					t.Fatalf("early in the outage: %v", err)
				}
			}
			longAgo := timestamppb.New(time.Now().Add(-excusedOutageTTLs * b.options.LeaseTTL))
			backdate := func(failing *pawlv1.Trouble) { failing.Since = longAgo }
			_, err := FailingJobs.Update(t.Context(), b, name, backdate)
			must(t, err)
			for range attemptsToPark + 1 {
				err = attempt()
			}
			if !errors.Is(err, errParked) {
				t.Errorf("late in the outage: %v", err)
			}
		})
	}
}

func TestAnUnansweredRequestIsAnOutageButTheCallersDeadlineIsNot(t *testing.T) {
	b, _ := openFastBus(t)
	var err error
	b.js, err = jetstream.New(b.js.Conn(), jetstream.WithDefaultTimeout(time.Millisecond))
	must(t, err)
	_, err = b.js.Conn().Subscribe("silent", func(*nats.Msg) {})
	must(t, err)
	if err := b.publishMessage(t.Context(), nats.NewMsg("silent")); !isOutage(err) {
		t.Errorf("the unanswered request returned %v", err)
	}
	expired, cancel := context.WithDeadline(t.Context(), time.Time{})
	defer cancel()
	if err := b.publishMessage(expired, nats.NewMsg("silent")); err == nil || isOutage(err) {
		t.Errorf("the request past its deadline returned %v", err)
	}
}

func TestWatchVerdictsRecoversFromAFailure(t *testing.T) {
	b, _ := openFastBus(t)
	must(t, b.js.DeleteKeyValue(t.Context(), verdictBucket))
	logReader, logWriter := io.Pipe()
	b.options.Log = slog.New(slog.NewTextHandler(logWriter, nil))
	received := make(chan *pawlv1.Verdicts, 1)
	go b.WatchVerdicts(t.Context(), func(verdicts *pawlv1.Verdicts) { received <- verdicts }, func() {})
	line, err := bufio.NewReader(logReader).ReadString('\n')
	must(t, err)
	must(t, logReader.Close())
	if !strings.Contains(line, "watching the verdicts") {
		t.Errorf("the log has %s", line)
	}

	// Opening the bus creates the bucket again.
	reopened, err := Open(t.Context(), b.js.Conn(), b.options)
	must(t, err)
	must(t, reopened.PutVerdicts(t.Context(), &pawlv1.Verdicts{ByKey: map[string]*pawlv1.Verdict{"k": {}}}))
	if got := <-received; got.GetByKey()["k"] == nil {
		t.Errorf("got %v", got)
	}
}
