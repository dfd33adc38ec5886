package sandbox_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/sandbox"
)

func pack(t *testing.T, name, content string) sandbox.Archive {
	t.Helper()
	var archive bytes.Buffer
	compressed := gzip.NewWriter(&archive)
	packed := tar.NewWriter(compressed)
	for _, file := range [][2]string{{"Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}"}, {name, content}} {
		err := packed.WriteHeader(&tar.Header{Name: "shop/" + file[0], Size: int64(len(file[1]))})
		if _, writeErr := packed.Write([]byte(file[1])); err != nil || writeErr != nil {
			t.Fatal(err, writeErr)
		}
	}
	if err := errors.Join(packed.Close(), compressed.Close()); err != nil {
		t.Fatal(err)
	}
	return sandbox.Archive{ID: text.HashID(name, content), Content: archive.Bytes()}
}

const loop = `{{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}`

func TestAChartFailsOnlyItsOwnPreflight(t *testing.T) {
	t.Setenv("PAWL_TOKEN", "hunter2")
	pool := &sandbox.Pool{Limits: sandbox.Limits{CPU: 2 * time.Second, Memory: 256 << 20}}
	defer pool.Close()
	template := func(content string) sandbox.Archive { return pack(t, "templates/a.yaml", content) }
	good := template("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: '{{ .Values.a }}'}}")
	for name, c := range map[string]struct {
		current, candidate sandbox.Archive
		want               string
	}{
		"it loops":                 {good, template(loop), "render: the chart takes more than the limit of 2s of CPU"},
		"include recurses":         {good, template(`{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}`), "nested reference"},
		"a map holds itself":       {good, template(`{{ $m := dict }}{{ $_ := set $m "m" $m }}{{ print $m }}`), "render: the chart recurses without end"},
		"it doubles a string":      {good, template(`{{ $s := "x" }}{{ range until 40 }}{{ $s = print $s $s }}{{ end }}`), "more than the limit of 256 MiB"},
		"it asks for it at once":   {good, template(`{{ repeat 4000000000 "x" | len }}`), "more than the limit of 256 MiB"},
		"it unpacks to too much":   {good, pack(t, "big", strings.Repeat("0", 101<<20)), "above the limit of 100 MiB"},
		"it has a path with ..":    {good, pack(t, "../../escape", ""), "illegally references parent directory"},
		"it is no archive":         {good, sandbox.Archive{ID: "text", Content: []byte("<html>")}, "render: the chart cannot be loaded"},
		"it reads the environment": {good, template(`{{ env "PAWL_TOKEN" }}`), `function "env" not defined`},
		"it asks DNS":              {good, template(`{{ fail (print "found [" (getHostByName "localhost") "]") }}`), "found []"},
		"the current one loops":    {template(loop), good, "not compared: the current version takes more"},
		"only a probe loops":       {good, template(`{{ if ne .Values.a "x" }}` + loop + `{{ end }}`), "not compared: 1 of its values were not checked"},
		"it outgrows Flux":         {good, sandbox.Archive{ID: "padded", Content: append(make([]byte, 0, 11<<20), good.Content...)[:11<<20]}, "render: the chart's archive has grown past 10 MiB"},
		"nothing is wrong":         {good, good, ""},
	} {
		t.Run(name, func(t *testing.T) {
			batch := pool.Open(c.current, c.candidate)
			defer batch.Close()
			verdict, err := batch.Run(t.Context(), &pawlv1.PreflightCase{Current: &pawlv1.RenderInput{Name: "shop", Namespace: "web", Values: []byte(`{"a":"x"}`)}})
			got := strings.Join(append(lists.Map(verdict.GetFindings(), func(f *pawlv1.Finding) string { return f.GetCheck() + ": " + f.GetMessage() }),
				lists.Map(verdict.GetUnverified(), func(reason string) string { return "unverified: " + reason })...), "\n")
			if reason := verdict.GetNotCompared(); reason != "" {
				got += "not compared: " + reason
			}
			if err != nil || !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
				t.Errorf("got %s, %v; want %s", got, err, c.want)
			}
		})
	}
}
