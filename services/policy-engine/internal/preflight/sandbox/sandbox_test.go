package sandbox_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/sandbox"
)

// pack returns the archive of a chart that has one file besides Chart.yaml.
func pack(t *testing.T, name, content string) sandbox.Archive {
	t.Helper()
	return packFiles(t, map[string]string{name: content})
}

// packFiles returns the archive of a chart that has some files besides Chart.yaml.
func packFiles(t *testing.T, files map[string]string) sandbox.Archive {
	t.Helper()
	files["Chart.yaml"] = "{apiVersion: v2, name: shop, version: 1.0.0}"
	var archive bytes.Buffer
	compressed := gzip.NewWriter(&archive)
	packed := tar.NewWriter(compressed)
	for name, content := range files {
		header := &tar.Header{Name: "shop/" + name, Size: int64(len(content))}
		if err := packed.WriteHeader(header); err != nil {
			t.Fatal(err)
		}
		if _, err := packed.Write([]byte(content)); err != nil {
			t.Fatal(err)
		}
	}
	if err := errors.Join(packed.Close(), compressed.Close()); err != nil {
		t.Fatal(err)
	}
	return sandbox.Archive{ID: text.HashID(fmt.Sprint(files)), Content: archive.Bytes()}
}

// summarize returns a verdict's findings and reasons, one on each line.
func summarize(verdict *pawlv1.Verdict) string {
	var lines []string
	for _, finding := range verdict.GetFindings() {
		lines = append(lines, finding.GetCheck()+": "+finding.GetMessage())
	}
	for _, reason := range verdict.GetUnverified() {
		lines = append(lines, "unverified: "+reason)
	}
	if reason := verdict.GetNotCompared(); reason != "" {
		lines = append(lines, "not compared: "+reason)
	}
	return strings.Join(lines, "\n")
}

// loop runs for far longer than the limit on CPU.
const loop = `{{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}`

func TestAWholePreflightIsBounded(t *testing.T) {
	// Each render stays far below its own limit.
	const slow = `{{ range until 300 }}{{ range until 1000 }}{{ end }}{{ end }}`
	const outOfCPU = "not compared: the preflight does not end within its limit of 1s of CPU, " +
		"which is preflight.totalCPU"
	configMap := func(data string) sandbox.Archive {
		return pack(t, "templates/a.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: { "+data+" }")
	}
	numbers := map[string]int{}
	for i := range 900 {
		numbers[fmt.Sprint("n", i)] = i
	}
	values, err := json.Marshal(numbers)
	if err != nil {
		t.Fatal(err)
	}
	// Every value is in a line that changes, so each needs probes of its own.
	listing := func(version string) sandbox.Archive {
		return configMap(slow + `{{ range $k, $v := .Values }}{{ $k }}: "{{ $v }} ` + version + `",{{ end }}`)
	}
	pool := &sandbox.Pool{Limits: sandbox.Limits{CPU: time.Minute, Memory: 256 << 20, TotalCPU: time.Second}}
	defer pool.Close()
	for _, c := range []struct {
		name               string
		current, candidate sandbox.Archive
		want               string
	}{
		{"many slow probes", listing("old"), listing("new"), outOfCPU},
		{"the candidate's render", configMap("a: b"), configMap(loop), outOfCPU},
		{"the current render", configMap(loop), configMap("a: b"), outOfCPU},
		{"the next case starts afresh", configMap("a: b"), configMap("a: c"), ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			batch := pool.Open(c.current, c.candidate)
			defer batch.Close()
			input := &pawlv1.RenderInput{Name: "shop", Namespace: "web", Values: values}
			verdict, err := batch.Run(t.Context(), &pawlv1.PreflightCase{Current: input})
			if got := summarize(verdict); err != nil || got != c.want {
				t.Errorf("got %s, %v; want %s", got, err, c.want)
			}
		})
	}
}

func TestAProbeForANoteCannotStopAnUpgrade(t *testing.T) {
	pool := &sandbox.Pool{Limits: sandbox.Limits{CPU: time.Minute, Memory: 256 << 20, TotalCPU: time.Second}}
	defer pool.Close()
	const object = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: '{{ .Values.fast }}'}}"
	current := packFiles(t, map[string]string{"values.yaml": "fast: false", "templates/a.yaml": object})
	candidate := packFiles(t, map[string]string{
		"values.yaml":      "fast: true",
		"templates/a.yaml": object + "{{ if not .Values.fast }}" + loop + "{{ end }}",
	})
	batch := pool.Open(current, candidate)
	defer batch.Close()
	input := &pawlv1.RenderInput{Name: "shop", Namespace: "web", Values: []byte("{}")}
	verdict, err := batch.Run(t.Context(), &pawlv1.PreflightCase{Current: input})
	if got := summarize(verdict); err != nil || got != "" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestAChartFailsOnlyItsOwnPreflight(t *testing.T) {
	t.Setenv("PAWL_TOKEN", "hunter2")
	pool := &sandbox.Pool{Limits: sandbox.Limits{CPU: 2 * time.Second, Memory: 256 << 20}}
	defer pool.Close()
	template := func(content string) sandbox.Archive { return pack(t, "templates/a.yaml", content) }
	good := template("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: '{{ .Values.a }}'}}")
	padded := sandbox.Archive{ID: "padded", Content: make([]byte, 11<<20)}
	copy(padded.Content, good.Content)
	for name, c := range map[string]struct {
		current, candidate sandbox.Archive
		want               string
	}{
		"it loops": {
			current:   good,
			candidate: template(loop),
			want:      "render: the chart takes more than the limit of 2s of CPU",
		},
		"include recurses": {
			current:   good,
			candidate: template(`{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}`),
			want:      "nested reference",
		},
		"a map holds itself": {
			current:   good,
			candidate: template(`{{ $m := dict }}{{ $_ := set $m "m" $m }}{{ print $m }}`),
			want:      "render: the chart recurses without end",
		},
		"it doubles a string": {
			current:   good,
			candidate: template(`{{ $s := "x" }}{{ range until 40 }}{{ $s = print $s $s }}{{ end }}`),
			want:      "more than the limit of 256 MiB",
		},
		"it asks for it at once": {
			current:   good,
			candidate: template(`{{ repeat 4000000000 "x" | len }}`),
			want:      "more than the limit of 256 MiB",
		},
		"it unpacks to too much": {
			current:   good,
			candidate: pack(t, "big", strings.Repeat("0", 101<<20)),
			want:      "above the limit of 100 MiB",
		},
		"it has a path with ..": {
			current:   good,
			candidate: pack(t, "../../escape", ""),
			want:      "illegally references parent directory",
		},
		"it is no archive": {
			current:   good,
			candidate: sandbox.Archive{ID: "text", Content: []byte("<html>")},
			want:      "render: the chart cannot be loaded",
		},
		"it reads the environment": {
			current:   good,
			candidate: template(`{{ env "PAWL_TOKEN" }}`),
			want:      `function "env" not defined`,
		},
		"it asks DNS": {
			current:   good,
			candidate: template(`{{ fail (print "found [" (getHostByName "localhost") "]") }}`),
			want:      "found []",
		},
		"the current one loops": {
			current:   template(loop),
			candidate: good,
			want:      "not compared: the current version takes more",
		},
		"only a probe loops": {
			current:   good,
			candidate: template(`{{ if ne .Values.a "x" }}` + loop + `{{ end }}`),
			want:      "not compared: 1 of its values were not checked",
		},
		"it outgrows Flux": {
			current:   good,
			candidate: padded,
			want:      "render: the chart's archive has grown past 10 MiB",
		},
		"nothing is wrong": {
			current:   good,
			candidate: good,
			want:      "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			batch := pool.Open(c.current, c.candidate)
			defer batch.Close()
			input := &pawlv1.RenderInput{Name: "shop", Namespace: "web", Values: []byte(`{"a":"x"}`)}
			verdict, err := batch.Run(t.Context(), &pawlv1.PreflightCase{Current: input})
			got := summarize(verdict)
			if err != nil || !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
				t.Errorf("got %s, %v; want %s", got, err, c.want)
			}
		})
	}
}

func TestOneWorkerRendersAChartWithEitherHelm(t *testing.T) {
	pool := &sandbox.Pool{Limits: sandbox.Limits{CPU: time.Minute, Memory: 256 << 20}}
	defer pool.Close()
	batch := pool.Open(pack(t, "templates/a.yaml", ""), pack(t, "templates/a.yaml", "# {{ mustToYaml 1 }}"))
	defer batch.Close()
	for _, fluxVersion := range []string{"2.8", "2.7", "2.9"} {
		verdict, err := batch.Run(t.Context(), &pawlv1.PreflightCase{
			Current: &pawlv1.RenderInput{Name: "shop", Namespace: "web", Values: []byte("{}")},
			Cluster: &pawlv1.Cluster{FluxVersion: fluxVersion},
		})
		got := summarize(verdict)
		lacksFunction := strings.Contains(got, `function "mustToYaml" not defined`)
		if err != nil || lacksFunction != (fluxVersion == "2.7") || (got != "") != lacksFunction {
			t.Errorf("under Flux %s: got %s, %v", fluxVersion, got, err)
		}
	}
}
