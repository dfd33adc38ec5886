package preflight_test

import (
	"strings"
	"testing"
)

func TestTheRenderHasTheIntendedImage(t *testing.T) {
	digest := "sha256:" + strings.Repeat("a", 64)
	moving := func(c chart, intended string, want ...string) upgrade {
		_, tag, _ := strings.Cut(intended, ":")
		return upgrade{
			current:   c,
			candidate: c,
			values:    "tag: 1.0.0",
			newValues: "tag: " + tag,
			intended:  intended,
			want:      want,
		}
	}
	const changed = "note image-changed"
	labelled := chart{"templates/a.yaml": `{apiVersion: v1, kind: Pod, ` +
		`metadata: {name: a, labels: {v: "{{ .Values.tag }}"}}, ` +
		`spec: {containers: [{name: a, image: "app:{{ .Values.tag }}"}]}}`}
	const twoContainers = `{apiVersion: v1, kind: Pod, metadata: {name: a}, ` +
		`spec: {containers: [{name: a, image: "app:{{ .Values.tag }}"}, {name: b, image: "init:{{ .Values.tag }}"}]}}`
	testUpgrades(t, map[string]upgrade{
		"spelled in full": moving(
			deploymentChart("docker.io/library/app:{{ .Values.tag }}"),
			"app:1.1.0",
			changed,
		),
		"with a v that the template adds": moving(
			deploymentChart("app:v{{ .Values.tag }}"),
			"app:1.1.0",
			changed,
			"looks up docker.io/library/app:v1.1.0",
		),
		"with its digest": moving(
			deploymentChart("app:{{ .Values.tag }}"),
			"app:1.1.0@"+digest,
			changed,
		),
		"in an argument": moving(
			configMapChart(`args: "--helper=app:{{ .Values.tag }}"`),
			"app:1.1.0",
		),
		"in an operator's spec": moving(
			objectChart("db.example/v1", "Database", `spec: {repository: app, tag: "{{ .Values.tag }}"}`),
			"app:1.1.0",
		),
		"another registry": moving(
			deploymentChart("quay.example/app:{{ .Values.tag }}"),
			"app:1.1.0",
			changed,
			"image tag: the render has quay.example/app:1.1.0, not app:1.1.0, so",
		),
		"a suffix": moving(
			deploymentChart("app:{{ .Values.tag }}-debug"),
			"app:1.1.0",
			changed,
			"image tag: the render has app:1.1.0-debug, not app:1.1.0",
		),
		"an old digest": moving(
			deploymentChart("app:{{ .Values.tag }}@"+digest),
			"app:1.1.0",
			changed,
			"image tag: the render has app:1.1.0@sha256:aaa",
		),
		"a tag that is unread": moving(
			deploymentChart("app:1.0.0"),
			"app:1.1.0",
			"image tag: the render still has app:1.0.0",
		),
		"a part switched off": moving(
			configMapChart("a: b"),
			"app:1.1.0",
			"image tag: the render does not have app:1.1.0",
		),
		"a digest in a label": moving(
			labelled,
			"app:1.1.0@"+digest,
			changed,
			"image tag: the chart puts the tag in the label v of Pod a",
			"invalid tag: the API server would refuse Pod a: metadata.labels[v]",
		),
		"a digest that is unread": moving(
			deploymentChart("app:{{ .Values.tag | trunc 5 }}"),
			"app:1.1.0@"+digest,
			changed,
			"image tag: the render has app:1.1.0 without its digest",
		),
		"one tag for two images": moving(
			chart{"templates/a.yaml": twoContainers},
			"app:1.1.0",
			changed,
			changed,
			"looks up docker.io/library/init:1.1.0",
		),
		"a tag that changes its home": {
			current:   deploymentChart("app:{{ .Values.tag }}"),
			candidate: deploymentChart("moved:{{ .Values.tag }}"),
			values:    "tag: 1.0.0",
			want:      []string{changed, "looks up docker.io/library/moved:1.0.0"},
		},
		"two tags": moving(
			deploymentChart("app:{{ .Values.tag }}:v1"),
			"app:1.1.0",
			"image tag: the render has app:1.1.0:v1",
			"unverified: Deployment shop has the image",
		),
	})
}
