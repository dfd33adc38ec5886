package validate_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/validate"
)

var allMethods = []validate.Method{
	validate.ClientSideApply, validate.ServerSideApply, validate.Replace, validate.StrictReplace,
}

func describe(problems []validate.Problem) []string {
	var lines []string
	for _, problem := range problems {
		line := problem.Field + " " + problem.Reason
		if problem.Doubt != "" {
			line = "perhaps " + line
		}
		lines = append(lines, line)
	}
	return lines
}

func TestRealisticObjectsAreValid(t *testing.T) {
	for _, object := range realisticObjects(t) {
		for _, method := range allMethods {
			options := validate.Options{Minor: 34, Method: method}
			problems := slices.Concat(validate.Create(object, options), validate.Update(object, object, options))
			if len(problems) > 0 {
				t.Errorf("%s %v: %q", object["kind"], object["metadata"], describe(problems))
			}
		}
	}
}

// The objects come from other people's charts, and renders share them.
func TestValidationNeitherPanicsNorChangesAnObject(t *testing.T) {
	objects := realisticObjects(t)
	m := newMutator(1, objects)
	for range 3000 {
		original := pick(m, objects...)
		before, _ := m.mutate(original, false)
		after, mutation := m.mutate(pick(m, original, before), false)
		written := asJSON(before) + asJSON(after)
		options := validate.Options{Minor: pick(m, 25, 34, 99), Method: pick(m, allMethods...)}
		validate.Create(after, options)
		validate.Update(before, after, options)
		if asJSON(before)+asJSON(after) != written {
			t.Fatalf("validation has changed the %s after the mutation %s", after["kind"], mutation)
		}
	}
}

func workload(kind, spec, container string) string {
	return "{apiVersion: apps/v1, kind: " + kind + ", metadata: {name: a}, spec: {selector: {matchLabels: {a: a}}, " +
		"template: {metadata: {labels: {a: a}}, spec: {containers: [{name: a, image: a, " + container + "}]}}, " +
		spec + "}}"
}

func service(spec string) string {
	return "{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {" + spec + "}}"
}

func job(container string) string {
	return "{apiVersion: batch/v1, kind: Job, metadata: {name: a}, " +
		"spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: 'a:1', " + container + "}]}}}}"
}

func TestUpdates(t *testing.T) {
	const container = "spec.template.spec.containers[0]."
	plain := workload("Deployment", "", "")
	cases := map[string]struct {
		before, after string
		options       validate.Options
		// want has the start of each problem.
		want []string
	}{
		"server-side apply keeps a default that conflicts": {
			before:  plain,
			after:   workload("Deployment", "strategy: {type: Recreate}", ""),
			options: validate.Options{Minor: 34, Method: validate.ServerSideApply},
			want:    []string{"spec.strategy.rollingUpdate must be absent"},
		},
		"a patch removes that default from a Deployment": {
			before: plain,
			after:  workload("Deployment", "strategy: {type: Recreate}", ""),
		},
		"a patch keeps that default in a StatefulSet": {
			before: workload("StatefulSet", "", ""),
			after:  workload("StatefulSet", "updateStrategy: {type: OnDelete}", ""),
			want:   []string{"spec.updateStrategy.rollingUpdate must be absent"},
		},
		"a Job spells out its defaults": {
			before: job("resources: {limits: {cpu: 1}}"),
			after:  job("resources: {limits: {cpu: 1000m}}, imagePullPolicy: IfNotPresent, env: []"),
		},
		"a Service keeps the node port of its old type": {
			before: service("type: NodePort, ports: [{port: 80, nodePort: 30080}]"),
			after:  service("type: ClusterIP, ports: [{port: 80, nodePort: 30080}]"),
		},
		"a wrong type is reported once, without its consequences": {
			before: plain,
			after:  workload("Deployment", "", "ports: [{containerPort: '80'}]"),
			want:   []string{container + "ports[0].containerPort must be a whole number"},
		},
		"a forced upgrade of Helm 4 refuses an unknown field": {
			before:  plain,
			after:   workload("Deployment", "", "colour: red"),
			options: validate.Options{Minor: 34, Method: validate.StrictReplace},
			want:    []string{container + "colour is not a field of Container"},
		},
		"a newer cluster may know a field, a value and a handler": {
			before:  plain,
			after:   workload("Deployment", "", "imagePullPolicy: Daily, livenessProbe: {ping: {}}"),
			options: validate.Options{Minor: validate.LibraryMinor + 1, Method: validate.ServerSideApply},
			want: []string{
				"perhaps " + container + "livenessProbe.ping is not a field",
				"perhaps " + container + "imagePullPolicy must be one of",
				"perhaps " + container + "livenessProbe must have a handler",
			},
		},
		"a CRD changes its scope": {
			before: "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {scope: Cluster}}",
			after:  "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {scope: Namespaced}}",
			want:   []string{"spec.scope cannot change"},
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			got := describe(validate.Update(parse(t, c.before), parse(t, c.after), c.options))
			if !slices.EqualFunc(got, c.want, strings.HasPrefix) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
