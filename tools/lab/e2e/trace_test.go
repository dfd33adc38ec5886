//go:build e2e

package e2e

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const (
	hookSecret = "hook-0123456789abcdef"
	// webhookConfig configures the webhook that sendWebhook calls.
	webhookConfig = "webhooks: [{name: ci, kind: generic, secret: " + hookSecret + "}]\n"
)

// sendWebhook calls the scanner's generic webhook with the given Traceparent header.
func (i *installation) sendWebhook(traceparent string) {
	url := "http://" + i.processes["scanner"].Address(i.t, "http") + "/hooks/ci"
	header := http.Header{"Authorization": {"Bearer " + hookSecret}, "Traceparent": {traceparent}}
	world.SendWebhook(i.t, url, header, "")
}

// stepName returns a span's service and name, as "SERVICE NAME".
func stepName(span world.Span) string { return span.Service + " " + span.Name }

// stepsToNotification returns the notify span and its ancestors, root first, and the id of their trace. While an
// ancestor has not reached the collector, the list starts below that ancestor.
func stepsToNotification(spans []world.Span) (steps []string, trace string) {
	at := slices.IndexFunc(spans, func(s world.Span) bool { return s.Name == "notify" })
	for at >= 0 {
		span := spans[at]
		steps = slices.Insert(steps, 0, stepName(span))
		trace = span.Trace
		at = slices.IndexFunc(spans, func(s world.Span) bool { return s.ID == span.Parent && s.Trace == span.Trace })
	}
	return steps, trace
}

// expectOneTrace waits until a single trace leads from the steps in first to the notification, and has the other
// spans of an update too. It checks that no span has a secret, and returns the trace's id.
func expectOneTrace(t *testing.T, collector *world.Collector, first ...string) (trace string) {
	t.Helper()
	want := slices.Concat(first, []string{
		"pawl-scanner sweep", "pawl-scanner read", "pawl-policy-engine round", "pawl-git-committer write",
		"pawl-notifier notify",
	})
	missing := []string{
		"pawl-scanner scan", "pawl-scanner GET", "pawl-scanner archive",
		"pawl-policy-engine judge", "pawl-policy-engine preflight",
		"pawl-git-committer push", "pawl-git-committer POST", "pawl-notifier POST",
	}
	var steps []string
	defer func() {
		if t.Failed() {
			t.Logf("the notification came by %q, and its trace lacks %q", steps, missing)
		}
	}()
	world.Await(t, "one trace has every step", func() bool {
		spans := collector.Spans()
		steps, trace = stepsToNotification(spans)
		for _, span := range spans {
			if span.Trace == trace {
				missing = slices.DeleteFunc(missing, func(step string) bool { return step == stepName(span) })
			}
		}
		return slices.Equal(steps, want) && len(missing) == 0
	})
	for _, span := range collector.Spans() {
		if strings.Contains(span.Text, "hook-secret") || strings.Contains(span.Text, hookSecret) {
			t.Errorf("a span has a secret: %s", span.Text)
		}
	}
	return trace
}

func TestOneTraceFromAWebhookToTheNotification(t *testing.T) {
	t.Parallel()
	const callerTrace = "4bf92f3577b34da6a3ce929d0e0e4736"
	collector := world.NewCollector(t)
	env := []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.HTTP, "OTEL_BSP_SCHEDULE_DELAY=50"}
	i := installWithEnv(t, env, world.NewNATS(t), webhookConfig)
	i.charts.Publish("shop", "1.4.9")
	i.sendWebhook("00-" + callerTrace + "-00f067aa0ba902b7-01")
	if trace := expectOneTrace(t, collector, "pawl-scanner webhook"); trace != callerTrace {
		t.Errorf("the trace is %s, and not the caller's", trace)
	}
	for service, message := range map[string]string{
		"scanner":       "accepted a webhook",
		"policy-engine": "rendered",
		"git-committer": "Update shop chart",
	} {
		lines := strings.Split(i.processes[service].Log(), "\n")
		isTraced := func(line string) bool { return containsAll(line, message, "trace_id="+callerTrace) }
		if !slices.ContainsFunc(lines, isTraced) {
			t.Errorf("the %s has not logged %q with the trace's id", service, message)
		}
	}
	i.processes["git-committer"].Stop()
	if !collector.HasMetric("pawl_commits") {
		t.Error("git-committer did not send its metrics as it stopped")
	}
}

func TestOneTraceFromAScanOverGRPC(t *testing.T) {
	t.Parallel()
	collector := world.NewCollector(t)
	env := []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.GRPC,
		"OTEL_EXPORTER_OTLP_PROTOCOL=grpc",
		"OTEL_BSP_SCHEDULE_DELAY=50",
	}
	i := installWithEnv(t, env, world.NewNATS(t))
	i.charts.Publish("shop", "1.4.9")
	i.pawl("scan")
	expectOneTrace(t, collector,
		"pawl-notifier pawl.v1.ScannerService/Scan", "pawl-scanner pawl.v1.ScannerService/Scan")
}

func TestJSONLogsHaveTraceIDsWithNoCollector(t *testing.T) {
	t.Parallel()
	charts := world.NewCharts(t)
	charts.Publish("shop", "1.4.2", "1.4.9")
	remote := world.NewRemote(t, world.Shop(charts.URL))
	env := append(world.Env(t.TempDir()), "PAWL_LOG_FORMAT=json")
	up := world.Start(t, env, pawlBinary(), "up", remote.Address, "--listen", anyPort, "--http", "")
	world.Await(t, "the update is logged", func() bool { return strings.Contains(up.Log(), "Update shop chart") })
	up.Stop()
	traces := map[string]string{}
	for line := range strings.Lines(up.Log()) {
		var record struct {
			Service string
			Trace   string `json:"trace_id"`
		}
		world.Must(t, json.Unmarshal([]byte(line), &record))
		traces[record.Service] = record.Trace
	}
	rendered := traces["policy-engine"]
	pushed := traces["git-committer"]
	if len(pushed) != 32 || rendered != pushed {
		t.Errorf("the render has the trace %q, and the commit %q", rendered, pushed)
	}
}
