package preflight_test

import (
	"slices"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight"
)

const (
	addedFile     = "templates/added.yaml"
	doubtsRefusal = "unverified: the API server would refuse "
	blocksRefusal = "invalid: the API server would refuse "
)

func withoutNotes(verdict *pawlv1.Verdict) []string {
	return slices.DeleteFunc(summarize(verdict), func(line string) bool { return strings.HasPrefix(line, "note ") })
}

// testRefusals is testUpgrades without the notes about what an upgrade adds.
func testRefusals(t *testing.T, upgrades map[string]upgrade) {
	t.Helper()
	for name, u := range upgrades {
		t.Run(name, func(t *testing.T) {
			expectLines(t, withoutNotes(u.run(t)), u.want)
		})
	}
}

func TestAnEmptyValueThatAnUnknownInputMaySet(t *testing.T) {
	ingress := func(host string) chart {
		return objectChart("networking.k8s.io/v1", "Ingress", `spec: {rules: [{host: "`+host+`"}]}`)
	}
	service := func(ports string) chart { return objectChart("v1", "Service", "spec: {ports: "+ports+" }") }
	add := func(defaults string, added chart) upgrade {
		current := configMapChart("").with("values.yaml", defaults)
		candidate := current.with(addedFile, added["templates/main.yaml"])
		return upgrade{current: current, candidate: candidate, settings: unknownValues}
	}
	for name, c := range map[string]struct {
		upgrade
		named string
	}{
		"a part of a host":   {add(`{domain: "", other: ""}`, ingress("auth.{{ .Values.domain }}")), "domain"},
		"without a default":  {add("", ingress("auth.{{ .Values.domain }}")), "domain"},
		"two values at once": {add(`{a: "", b: "", c: ""}`, ingress("{{ .Values.a }}.{{ .Values.c }}")), "a"},
		"in a default list":  {add(`l: [{a: ""}]`, ingress("x.{{ (first .Values.l).a }}")), "l[0].a"},
		"a number":           {add(`port: ""`, service("[{port: {{ int .Values.port }} }]")), "port"},
		"a list":             {add(`ports: []`, service("{{ toJson .Values.ports }}")), "ports"},
		"beside a value that must stay empty": {
			add(`{a: "", z: ""}`, ingress("{{ if .Values.a }}{{ fail `no` }}{{ end }}x.{{ .Values.z }}")), "z",
		},
		"the name of a Secret": {
			add(`s: ""`, validDeployment(`envFrom: [{secretRef: {name: "{{ .Values.s }}"}}]`, "")), "s",
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := withoutNotes(c.run(t))
			expectLines(t, got, findings(doubtsRefusal))
			all := strings.Join(got, "\n")
			if !strings.Contains(all, "unknown input sets "+c.named) || !strings.Contains(all, "assume") {
				t.Errorf("got %q, want it to name %s and assume", all, c.named)
			}
		})
	}

	t.Run("a new release", func(t *testing.T) {
		u := add(`domain: ""`, ingress("auth.{{ .Values.domain }}"))
		verdict := preflight.Run(preflight.Input{
			Case:           &pawlv1.PreflightCase{Candidate: u.renderInput(t, "")},
			CandidateChart: u.candidate.load(t, "1.1.0", helm.Helm4),
			BeforeRender:   func(preflight.Stage) {},
		})
		expectLines(t, withoutNotes(verdict), findings(doubtsRefusal+"Ingress shop"))
	})

	blocked := func(u upgrade) upgrade {
		u.want = findings(blocksRefusal)
		return u
	}
	allKnown := add(`domain: ""`, ingress("auth.{{ .Values.domain }}"))
	allKnown.settings = nil
	testRefusals(t, map[string]upgrade{
		"no input is unknown":         blocked(allKnown),
		"a field that no value feeds": blocked(add(`a: ""`, service(`[{name: "x{{ .Values.a }}"}]`))),
		"a fault that filling keeps":  blocked(add(`a: ""`, ingress("a_b{{ .Values.a }}"))),
		"a fault that filling moves": blocked(add(`a: ""`,
			service("[{{ if .Values.a }}{name: a, port: 1},{{ end }} {name: b}]"))),
		"a value that turns the object off": blocked(add(`a: ""`, chart{
			"templates/main.yaml": "{{ if not .Values.a }}\n" + ingress("a_b")["templates/main.yaml"] + "{{ end }}",
		})),
	})
}

func TestARunningFaultPutsTheApplyMethodInDoubt(t *testing.T) {
	running := validDeployment("foo: 1", "")
	const job = "{apiVersion: batch/v1, kind: Job, metadata: {name: j}, spec: {template: {spec: " +
		"{restartPolicy: Never, containers: [{name: a, image: a, foo: 1}]}}}}"
	testRefusals(t, map[string]upgrade{
		"an unknown field in another kind": {
			current:   running,
			candidate: running.with(addedFile, job),
			want:      findings(doubtsRefusal + "Job j"),
		},
		"a second unknown field": {
			current:   running,
			candidate: validDeployment("foo: 1", "bar: 1"),
			want:      findings(doubtsRefusal + "Deployment shop: spec.bar"),
		},
		"a repeated variable": {
			current:   running,
			candidate: validDeployment("env: [{name: A}, {name: A}]", ""),
			want:      findings(doubtsRefusal + "Deployment shop"),
		},
		"a fault that every method refuses": {
			current:   running,
			candidate: validDeployment("foo: 1", "replicas: -1"),
			want:      findings(blocksRefusal + "Deployment shop: spec.replicas"),
		},
		"a running fault that says nothing of the method": {
			current:   validDeployment("", "replicas: -1"),
			candidate: validDeployment("foo: 1", "replicas: -1"),
			want:      findings(blocksRefusal + "Deployment shop"),
		},
	})
}

func TestAStandInInTheNameOfARefusedObject(t *testing.T) {
	current := configMapChart(`a: "{{ .Values.name }}{{ .Values.port }}"`)
	addService := func(port, want string) upgrade {
		service := `{apiVersion: v1, kind: Service, metadata: {name: "{{ .Values.name }}"}, ` +
			"spec: {ports: [{port: " + port + " }]}}"
		return upgrade{
			current:   current,
			candidate: current.with(addedFile, service),
			values:    "{name: pawl-secret-0123abcd, port: 654321}",
			settings:  &pawlv1.RenderInput{StandIns: []string{"name", "port"}},
			want:      findings(want),
		}
	}
	testRefusals(t, map[string]upgrade{
		"a made-up port":       addService("{{ .Values.port }}", doubtsRefusal+"Service"),
		"the chart's own port": addService("70000", blocksRefusal+"Service"),
	})
}
