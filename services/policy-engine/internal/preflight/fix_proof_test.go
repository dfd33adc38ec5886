package preflight_test

import (
	"cmp"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight"
)

const webService = "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{name: http, port: 80}]}}"

// serverChart returns a chart of one Deployment, whose container has some more fields.
func serverChart(name, containerFields string) chart {
	return chart{"templates/main.yaml": `apiVersion: apps/v1
kind: Deployment
metadata: {name: "` + name + `"}
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      containers:
      - {name: "` + name + `", image: "example.org/shop:{{ .Chart.Version }}", ` + containerFields + ` }
`}
}

func argsChart(args string) chart { return serverChart("web", "args: [ "+args+" ]") }

func fileChart(lines ...string) chart {
	const head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\ndata:\n  file: |\n    "
	return chart{"templates/main.yaml": head + strings.Join(lines, "\n    ") + "\n"}
}

func (c chart) withService(condition string) chart {
	return c.with("templates/service.yaml", "{{ if "+condition+" }}\n"+webService+"\n{{ end }}")
}

func (c chart) withDefaults(defaults string) chart { return c.with("values.yaml", defaults) }

// fixInput returns the input for some fix work. Without a candidate, the release keeps its chart.
func (u upgrade) fixInput(t *testing.T, work pawlv1.FixWork) preflight.Input {
	t.Helper()
	c := &pawlv1.PreflightCase{
		Current:   u.renderInput(t, u.values),
		Candidate: u.renderInput(t, cmp.Or(u.newValues, u.values)),
		FixWork:   work,
	}
	input := preflight.Input{Case: c, BeforeRender: func(preflight.Stage) {}}
	input.CurrentChart = u.current.load(t, "1.0.0", preflight.Engine(c))
	input.CandidateChart = input.CurrentChart
	if u.candidate != nil {
		input.CandidateChart = u.candidate.load(t, "1.1.0", preflight.Engine(c))
	}
	return input
}

// testProofs wants the start of each objection, and then "remaining CHECK" for each remaining finding.
func testProofs(t *testing.T, upgrades map[string]upgrade) {
	t.Helper()
	for name, u := range upgrades {
		t.Run(name, func(t *testing.T) {
			proof := preflight.Run(u.fixInput(t, pawlv1.FixWork_FIX_WORK_PROOF)).GetFixProof()
			if proof == nil {
				t.Fatal("there is no proof")
			}
			got := proof.GetObjections()
			for _, finding := range proof.GetRemaining() {
				got = append(got, "remaining "+finding.GetCheck())
			}
			expectLines(t, got, u.want)
		})
	}
}

const argsOfWeb = "spec.template.spec.containers[web].args"

func TestProofOfFields(t *testing.T) {
	oldLevel := argsChart(`"--log-level={{ .Values.level }}"`).withDefaults("level: info")
	newLevel := argsChart(`"--log-level={{ .Values.log }}", "--audit-level={{ .Values.audit }}"`).
		withDefaults("{log: warn, audit: warn}")
	level := upgrade{current: oldLevel, candidate: newLevel, values: "level: debug"}
	levelChanges := findings(argsOfWeb + "[--log-level] of Deployment web, which depends on level, changes")
	levelIsGone := findings(argsOfWeb + "[--log-level] of Deployment web, which depends on level, is gone")
	sections := func(a, b string) chart {
		return fileChart("[a]", "size = {{ or .Values."+a+" 1 }}", "[b]", "size = {{ or .Values."+b+" 1 }}")
	}
	nested := func(a, b string) chart {
		return fileChart("a:", "  tls: {{ or .Values."+a+" false }}", "b:", "  tls: {{ or .Values."+b+" false }}")
	}
	testProofs(t, map[string]upgrade{
		"moved":                level.editedTo("log: debug"),
		"beside":               level.editedTo("{level: debug, log: debug}"),
		"moved to another key": level.editedTo("audit: debug", levelChanges...),
		"deleted":              level.editedTo("{}", levelChanges...),
		"equal to the old default, which changes": {
			current: oldLevel, candidate: newLevel, values: "level: info", newValues: "{}", want: levelChanges,
		},
		"deleted without having an effect": {current: oldLevel, candidate: newLevel, values: "x: 1", newValues: "{}"},
		"an old default that only chooses a branch": {
			current:   argsChart(`{{ if eq .Values.mode "fast" }}--fast{{ end }}`).withDefaults("mode: safe"),
			candidate: argsChart(`--fast`),
			values:    "mode: safe", newValues: "{}",
			want: findings(argsOfWeb + "[--fast] of Deployment web, which is absent because of mode, appears"),
		},
		"renamed object and container": {
			current: oldLevel, candidate: serverChart("web-server", `args: ["--log-level={{ .Values.log }}"]`),
			values: "level: debug", newValues: "log: debug",
		},
		"a flag becomes a variable": {
			current:   oldLevel,
			candidate: serverChart("web", `env: [{name: SHOP_LOG_LEVEL, value: "{{ .Values.log }}"}]`),
			values:    "level: debug", newValues: "log: debug",
		},
		"another flag has the same content": {
			current: oldLevel, candidate: argsChart(`"--audit-log-level={{ .Values.log }}"`),
			values: "level: debug", newValues: "log: debug", want: levelIsGone,
		},
		"the chart renames the flag of a key that stays": {
			current: oldLevel, candidate: argsChart(`"--verbosity={{ .Values.level }}"`), values: "level: debug",
		},
		"the right section": {
			current: sections("x", "z"), candidate: sections("w", "z"), values: "x: 5", newValues: "w: 5",
		},
		"the wrong section": {
			current: sections("x", "z"), candidate: sections("w", "z"), values: "x: 5", newValues: "z: 5",
			want: findings("data.file[[a]size] of ConfigMap web, which depends on x, changes"),
		},
		"the wrong place in a YAML file": {
			current: nested("x", "z"), candidate: nested("w", "z"), values: "x: true", newValues: "z: true",
			want: findings("data.file.a.tls of ConfigMap web, which depends on x, changes"),
		},
		"an item of a list is lost": {
			current:   argsChart(`{{ range .Values.a }}{{ . }},{{ end }}`),
			candidate: argsChart(`{{ range .Values.b }}{{ . }},{{ end }}`),
			values:    "a: [one, two]", newValues: "b: [one]",
			want: findings(argsOfWeb+"[] of Deployment web, which depends on a, is gone", argsOfWeb+"[] of"),
		},
		"a field that only repeats the server's default": {
			current:   serverChart("web", `imagePullPolicy: "{{ .Values.pull }}"`),
			candidate: serverChart("web", ""),
			values:    "pull: IfNotPresent", newValues: "{}",
		},
		"a new key that only spells out the server's default": {
			current:   serverChart("web", ""),
			candidate: serverChart("web", `{{ with .Values.pull }}imagePullPolicy: {{ . }}{{ end }}`),
			newValues: "pull: IfNotPresent",
		},
		"a chart that refuses every other content": {
			current: argsChart(`{{ if not (has .Values.a (list "x")) }}{{ fail "no" }}{{ end }}`).
				withDefaults("a: x"),
			candidate: argsChart(""),
			values:    "a: x", newValues: "{}",
			want: findings("the old chart refuses another value at a"),
		},
	})
}

func TestProofOfImages(t *testing.T) {
	const spec = `{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "%s"}]}}`
	imageChart := func(image string) chart {
		return chart{"templates/main.yaml": strings.Replace(spec, "%s", image+":{{ .Chart.Version }}", 1)}
	}
	split := upgrade{
		current:   imageChart("{{ .Values.repo }}").withDefaults("repo: a.example/shop"),
		candidate: imageChart("{{ .Values.host }}/{{ .Values.path }}").withDefaults("{host: a.example, path: shop}"),
		values:    "repo: b.example/my/shop",
	}
	testProofs(t, map[string]upgrade{
		"split, while the tag changes": split.editedTo("{host: b.example, path: my/shop}"),
		"the registry is lost": split.editedTo("path: my/shop",
			"spec.containers[app].image.repository of Pod web, which depends on repo, changes"),
	})
}

func (u upgrade) editedTo(values string, want ...string) upgrade {
	u.newValues = values
	u.want = want
	return u
}

func TestProofOfObjects(t *testing.T) {
	pod := argsChart("")
	const guard = `{{ if .Values.service.enabled }}{{ required "no controller" .Values.service.controller }}{{ end }}`
	needsController := pod.withService(".Values.service.enabled").with("templates/guard.txt", "# "+guard)
	byDefault := upgrade{
		current:   pod.withService(".Values.service.enabled").withDefaults("service: {enabled: true}"),
		candidate: needsController.withDefaults("service: {enabled: true}"),
	}
	byValue := upgrade{
		current:   pod.withService(".Values.service.enabled").withDefaults("service: {}"),
		candidate: needsController.withDefaults("service: {}"),
		values:    "service: {enabled: true}",
	}
	turnedOff := upgrade{
		current:   pod.withService("not .Values.hide"),
		candidate: pod.withService(".Values.show").withDefaults("show: true"),
		values:    "hide: true",
	}
	unrelated := upgrade{
		current: argsChart(`"--a={{ .Values.a }}", --b=1`).withService("true"),
		candidate: argsChart(`"--a={{ .Values.x }}", "--b={{ .Values.b }}", {{ if .Values.c }}--c{{ end }}`).
			withService(".Values.service").withDefaults("{b: 1, service: true}"),
		values: "a: one",
	}
	testProofs(t, map[string]upgrade{
		"the required key is set": byValue.editedTo("service: {enabled: true, controller: main}"),
		// Both of these edits pass preflight.
		"the Service's values are deleted": byValue.editedTo("{}",
			"Service web, which exists because of service.enabled, is gone"),
		"a default Service is turned off": byDefault.editedTo("service: {enabled: false}",
			"Service web is gone, and the edit may be the cause"),

		"an inverted switch": turnedOff.editedTo("show: false"),
		"a switch that is not inverted": turnedOff.editedTo("show: true",
			"Service web, which is absent because of hide, appears"),
		"the edit also changes a default": unrelated.editedTo("{x: one, b: 2}",
			"the edit changes "+argsOfWeb+"[--b]", "b changes "+argsOfWeb+"[--b]", "b changes"),
		"the edit also turns something on": unrelated.editedTo("{x: one, c: true}",
			"c changes "+argsOfWeb+"[--c] of Deployment web, and restores nothing"),
		"the edit also removes an object": unrelated.editedTo("{x: one, service: false}",
			"the edit removes Service web", "service removes Service web", "service changes"),
		"the chart itself drops an object": {
			current: unrelated.current, candidate: argsChart(`"--a={{ .Values.x }}"`),
			values: "a: one", newValues: "x: one",
		},
	})
}

func TestProofOfFindings(t *testing.T) {
	current := argsChart(`"--a={{ .Values.a }}", "--b={{ .Values.b }}"`)
	candidate := argsChart(`"--a={{ .Values.x }}", "--b={{ .Values.z }}"`)
	withLabel := func(label string) chart {
		template := strings.ReplaceAll(candidate["templates/main.yaml"], "{app: shop}", "{app: "+label+" }")
		return chart{"templates/main.yaml": template}
	}
	testProofs(t, map[string]upgrade{
		"a lost value is left": {
			current: current, candidate: candidate, values: "{a: one, b: two}", newValues: "{x: one, b: two}",
			want: findings("a finding is left: lost-value at b"),
		},
		"a changed selector remains": {
			current: current, candidate: withLabel("other"), values: "a: one", newValues: "x: one",
			want: findings("remaining immutable"),
		},
		"the edit changes the selector": {
			current: current, candidate: withLabel(`{{ if .Values.l }}other{{ else }}shop{{ end }}`),
			values: "a: one", newValues: "{x: one, l: true}",
			want: findings("the edit adds a finding: immutable"),
		},
	})
}

func TestProofWithUnknownInputs(t *testing.T) {
	login := func(key string) chart {
		return argsChart(`"--user={{ .Values.` + key + `.user }}", "--password={{ .Values.` + key + `.password }}"`).
			withDefaults(key + `: {user: "", password: ""}`)
	}
	level := upgrade{
		current: argsChart(`"--a={{ .Values.a }}", {{ if .Values.tls }}"--b={{ .Values.b }}"{{ end }}`).
			withDefaults("{a: 1, b: 1}"),
		candidate: argsChart(`"--a={{ .Values.x }}"`).withDefaults("{x: 1}"),
		values:    "{a: 2, b: 2}",
		settings:  unknownValues,
	}
	standIn := upgrade{
		current:   argsChart(`"--from={{ .Values.a }}"`),
		candidate: argsChart(`"--from={{ .Values.host }}/{{ .Values.path }}"`),
		values:    "a: example.org/pawl-unknown-1",
		settings:  &pawlv1.RenderInput{StandIns: []string{"a", "path"}},
	}
	testProofs(t, map[string]upgrade{
		"an independent move":          level.editedTo("{x: 2, b: 2}"),
		"a key that only seems unused": level.editedTo("{x: 2}", "b seems unused"),
		"a Secret may hold the key next to it": {
			current: login("auth"), candidate: login("login"), settings: unknownValues,
			values: "auth: {user: me}", newValues: "login: {user: me}",
			want: findings("an input that Pawl cannot read may have keys next to auth.user"),
		},
		"a variable is split": standIn.editedTo("{host: example.org, path: pawl-unknown-1}",
			"the real value for path is unknown"),
	})
}

func TestProofForTheSameChart(t *testing.T) {
	stays := upgrade{current: argsChart(`"--a={{ .Values.a }}"`).withService(".Values.s"), values: "a: one"}
	testProofs(t, map[string]upgrade{
		"a key beside":  stays.editedTo("{a: one, x: one}"),
		"a moved key":   stays.editedTo("x: one", "the edit changes Deployment web", "a finding is left: lost-value"),
		"a new object":  stays.editedTo("{a: one, s: true}", "the edit adds Service web"),
		"only the case": stays.editedTo("a: ONE", "the edit changes Deployment web"),
		"a checksum of all values": {
			current: configMapChart("a: b"), newValues: "x: 1", want: findings("the edit changes ConfigMap shop"),
		},
	})
}

func TestUnfinishedWorkIsNoProof(t *testing.T) {
	u := upgrade{
		current: argsChart(`"--a={{ .Values.a }}"`), candidate: argsChart(`"--a={{ .Values.x }}"`), values: "a: one",
	}
	for _, work := range []pawlv1.FixWork{pawlv1.FixWork_FIX_WORK_SEARCH, pawlv1.FixWork_FIX_WORK_PROOF} {
		if work == pawlv1.FixWork_FIX_WORK_PROOF {
			u.newValues = "x: one"
		}
		input := u.fixInput(t, work)
		// The time runs out at each question in turn, until the work ends before it.
		for allowed, isSpent := 0, true; isSpent; allowed++ {
			asked := 0
			verdict := preflight.RunWithinBudget(input, preflight.CPUBudget{Reason: "no time", IsSpent: func() bool {
				asked++
				return asked > allowed
			}})
			isSpent = asked > allowed
			isProved := verdict.GetFixSearch().GetStatus() == pawlv1.FixStatus_FIX_STATUS_PROVED ||
				verdict.GetFixProof() != nil && len(verdict.GetFixProof().GetObjections()) == 0
			if isProved == isSpent {
				t.Fatalf("%s with time for %d of %d questions gave %v", work, allowed, asked, verdict)
			}
		}
	}
}

func TestCompleteProof(t *testing.T) {
	missingImage := preflight.Failure(preflight.Image, "no such image")
	missingImage.FixProof = &pawlv1.FixProof{}
	for want, verdict := range map[string]*pawlv1.Verdict{
		"a finding is left: image":           missingImage,
		"a finding is left: missing-chart":   preflight.Failure(preflight.MissingChart, "gone"),
		"the versions could not be compared": {NotCompared: "no time", FixProof: &pawlv1.FixProof{}},
		"the release could not be rendered":  {},
	} {
		expectLines(t, preflight.CompleteProof(verdict).GetFixProof().GetObjections(), findings(want))
	}
}
