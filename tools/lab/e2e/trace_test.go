//go:build e2e

package e2e

import (
	"encoding/json"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

const hookSecret = "hook-0123456789abcdef"

func (i *installation) sendWebhook(parent string) {
	world.SendWebhook(i.t, "http://"+i.processes["scanner"].Address(i.t, "http")+"/hooks/ci", http.Header{"Authorization": {"Bearer " + hookSecret}, "Traceparent": {parent}}, "")
}

// lineage names the steps that led to the notification, first to last. It is cut short while one of them has yet to arrive.
func lineage(spans []world.Span) (steps []string, trace string) {
	at := slices.IndexFunc(spans, func(s world.Span) bool { return s.Name == "notify" })
	for ; at >= 0; at = slices.IndexFunc(spans, func(s world.Span) bool { return s.ID == spans[at].Parent && s.Trace == trace }) {
		steps = slices.Insert(steps, 0, spans[at].Service+" "+spans[at].Name)
		trace = spans[at].Trace
	}
	return steps, trace
}

func expectOneTrace(t *testing.T, collector *world.Collector, first ...string) (trace string) {
	t.Helper()
	want := slices.Concat(first, []string{"pawl-scanner sweep", "pawl-scanner read", "pawl-policy-engine round", "pawl-git-committer write", "pawl-notifier notify"})
	missing := []string{
		"pawl-scanner scan", "pawl-scanner GET", "pawl-scanner archive", "pawl-policy-engine judge", "pawl-policy-engine preflight",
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
		steps, trace = lineage(spans)
		missing = slices.DeleteFunc(missing, func(step string) bool {
			return slices.ContainsFunc(spans, func(s world.Span) bool { return s.Trace == trace && s.Service+" "+s.Name == step })
		})
		return slices.Equal(steps, want) && len(missing) == 0
	})
	for _, span := range collector.Spans() {
		if strings.Contains(span.Whole, "hook-secret") || strings.Contains(span.Whole, hookSecret) {
			t.Errorf("a span has a secret: %s", span.Whole)
		}
	}
	return trace
}

func TestOneTraceFromAWebhookToTheNotification(t *testing.T) {
	t.Parallel()
	const callers = "4bf92f3577b34da6a3ce929d0e0e4736"
	collector := world.NewCollector(t)
	i := installWith(t, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.HTTP, "OTEL_BSP_SCHEDULE_DELAY=50"}, world.NewNATS(t),
		"webhooks: [{name: ci, kind: generic, secret: "+hookSecret+"}]\n")
	i.charts.Publish("shop", "1.4.9")
	i.sendWebhook("00-" + callers + "-00f067aa0ba902b7-01")
	if trace := expectOneTrace(t, collector, "pawl-scanner webhook"); trace != callers {
		t.Errorf("the trace is %s, and not the caller's", trace)
	}
	for service, message := range map[string]string{"scanner": "took a webhook", "policy-engine": "rendered", "git-committer": "Update shop chart"} {
		if !slices.ContainsFunc(strings.Split(i.processes[service].Log(), "\n"), func(line string) bool {
			return strings.Contains(line, message) && strings.Contains(line, "trace_id="+callers)
		}) {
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
	i := installWith(t, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.GRPC, "OTEL_EXPORTER_OTLP_PROTOCOL=grpc", "OTEL_BSP_SCHEDULE_DELAY=50"}, world.NewNATS(t))
	i.charts.Publish("shop", "1.4.9")
	i.pawl("scan")
	expectOneTrace(t, collector, "pawl-notifier pawl.v1.ScannerService/Scan", "pawl-scanner pawl.v1.ScannerService/Scan")
}

func TestJSONLogsHaveTraceIDsWithNoCollector(t *testing.T) {
	t.Parallel()
	charts := world.NewCharts(t)
	charts.Publish("shop", "1.4.2", "1.4.9")
	up := world.Start(t, append(world.Env(t.TempDir()), "PAWL_LOG_FORMAT=json"), filepath.Join(bin, "pawl"), "up", world.NewRemote(t, world.Shop(charts.URL)).Address,
		"--listen", "127.0.0.1:0", "--http", "")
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
	if rendered, pushed := traces["policy-engine"], traces["git-committer"]; len(pushed) != 32 || rendered != pushed {
		t.Errorf("the render has the trace %q, and the commit %q", rendered, pushed)
	}
}
