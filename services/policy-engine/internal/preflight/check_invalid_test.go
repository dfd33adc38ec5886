package preflight_test

import (
	"fmt"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

const (
	refusesShop   = "the API server would refuse Deployment shop: "
	firstInPod    = "spec.template.spec.containers[0]."
	refusesChange = "immutable: the API server would refuse to change "
)

var clientSideCluster = &pawlv1.Cluster{FluxVersion: "2.7"}

// validDeployment returns a chart of a Deployment with further fields in its container and in its spec.
func validDeployment(container, spec string) chart {
	return objectChart("apps/v1", "Deployment", fmt.Sprintf(`spec:
  %s
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      containers:
        - name: app
          image: shop:1
          %s`, spec, container))
}

func TestInvalidObjects(t *testing.T) {
	plain := validDeployment("", "")
	misplaced := validDeployment("nodeSelector: {disk: ssd}", "")
	usersEnv := validDeployment("env: [{{ toJson .Values.env }}]", "")
	repeatedEnv := validDeployment("env: [{name: MODE, value: a}, {{ toJson .Values.env }}]", "")
	strategy := validDeployment("", "strategy: {{ toJson .Values.strategy }}")
	hook := func(event string) chart {
		return plain.with("templates/hook.yaml",
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: Bad, annotations: {helm.sh/hook: "+event+"}}}")
	}
	testUpgrades(t, map[string]upgrade{
		"value: true in env": {
			current:   validDeployment(`env: [{name: DEBUG, value: "{{ .Values.debug }}"}]`, ""),
			candidate: validDeployment(`env: [{name: DEBUG, value: {{ .Values.debug }} }]`, ""),
			values:    "debug: true",
			want: findings("invalid debug: " + refusesShop + firstInPod +
				"env[0].value must be a string, in quotes if need be (found: true)"),
		},
		"nodeSelector inside a container": {
			current:   plain,
			candidate: misplaced,
			want:      findings("invalid: " + refusesShop + firstInPod + "nodeSelector is not a field of Container"),
		},
		"an unknown field, which client-side apply drops": {
			current:   plain,
			candidate: misplaced,
			cluster:   clientSideCluster,
			want:      findings("note invalid: the API server would drop " + firstInPod + "nodeSelector of Deployment"),
		},
		"an unknown field in a cluster that is newer than the libraries": {
			current:   plain,
			candidate: validDeployment("warpDrive: true", ""),
			cluster:   &pawlv1.Cluster{KubeVersion: "1.99"},
			want:      findings("unverified: " + refusesShop + firstInPod + "warpDrive is not a field"),
		},
		"an empty containerPort": {
			current:   validDeployment("ports: [{containerPort: 80}]", ""),
			candidate: validDeployment("ports: [{containerPort: {{ .Values.port }} }]", ""),
			want:      findings("invalid: " + refusesShop + firstInPod + "ports[0].containerPort is required"),
		},
		"a repeated variable under server-side apply": {
			current:   usersEnv,
			candidate: repeatedEnv,
			values:    "env: {name: MODE, value: b}",
			want:      findings("invalid env.name: " + refusesShop + firstInPod + "env[1] repeats an earlier item"),
		},
		"a repeated variable under client-side apply": {
			current:   usersEnv,
			candidate: repeatedEnv,
			values:    "env: {name: MODE, value: b}",
			cluster:   clientSideCluster,
		},
		"a new default rollingUpdate, with Recreate": {
			current:   strategy,
			candidate: strategy.with("values.yaml", "strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1}}"),
			values:    "strategy: {type: Recreate}",
			want:      findings("invalid strategy.type: " + refusesShop + "spec.strategy.rollingUpdate must be absent"),
		},
		"a fault that the running version has too": {
			current:   misplaced,
			candidate: misplaced,
		},
		"a hook that runs": {
			current:   plain,
			candidate: hook("pre-upgrade"),
			want:      findings("invalid: the API server would refuse ConfigMap Bad: metadata.name must be a DNS name"),
		},
		"a hook that does not run": {
			current:   plain,
			candidate: hook("pre-delete"),
		},
	})
}

func TestImmutableFields(t *testing.T) {
	selecting := func(app string) chart {
		return chart{"templates/main.yaml": strings.ReplaceAll(
			validDeployment("", "")["templates/main.yaml"], "app: shop", "app: "+app)}
	}
	balancer := func(rest string) chart {
		return objectChart("v1", "Service", "spec: {type: LoadBalancer, ports: [{port: 80}], "+rest+"}")
	}
	secret := func(rest string) chart { return objectChart("v1", "Secret", rest) }
	job := func(ttl int, argument string) chart {
		return objectChart("batch/v1", "Job", fmt.Sprintf("spec: {ttlSecondsAfterFinished: %d, template: {spec: "+
			"{restartPolicy: Never, containers: [{name: a, image: a, args: [%s]}]}}}", ttl, argument))
	}
	const day = 24 * 60 * 60
	testUpgrades(t, map[string]upgrade{
		"a selector, with force": {
			current:   selecting("a"),
			candidate: selecting("b"),
			settings:  &pawlv1.RenderInput{Force: true},
			cluster:   clientSideCluster,
			want:      findings(refusesChange + "spec.selector of Deployment shop"),
		},
		"a Service gets a loadBalancerClass": {
			current:   balancer(""),
			candidate: balancer("loadBalancerClass: example.com/metal"),
			want:      findings(refusesChange + "spec.loadBalancerClass of Service shop, from nothing to"),
		},
		"immutable: true is turned off": {
			current:   secret("immutable: true"),
			candidate: secret("immutable: false"),
			want:      findings(refusesChange + "immutable of Secret shop, from true to false"),
		},
		"the template of a Job whose TTL is 30 days": {
			current:   job(30*day, "a"),
			candidate: job(30*day, "b"),
			want:      findings(refusesChange + "spec.template of Job shop"),
		},
		"the template of a Job whose TTL is a day": {
			current:   job(day, "a"),
			candidate: job(day, "b"),
			want:      findings("unverified: the API server would refuse to change spec.template of Job shop"),
		},
		"the template of a Job whose TTL is a minute": {
			current:   job(60, "a"),
			candidate: job(60, "b"),
		},
	})
}

func TestARefusalShowsNoSecretData(t *testing.T) {
	for name, rest := range map[string]string{
		"changed": "immutable: true\nstringData: {password: hunter2}",
		"invalid": "immutable: true\ndata: {password: hunter2}",
	} {
		t.Run(name, func(t *testing.T) {
			u := upgrade{
				current:   objectChart("v1", "Secret", "immutable: true\nstringData: {password: hunter1}"),
				candidate: objectChart("v1", "Secret", rest),
			}
			got := strings.Join(summarize(u.run(t)), "\n")
			if !strings.Contains(got, "would refuse") || strings.Contains(got, "hunter") {
				t.Errorf("got %q, want a refusal without the password", got)
			}
		})
	}
}

func TestAMadeUpValueNeverMakesAnObjectInvalid(t *testing.T) {
	standIn := &pawlv1.RenderInput{StandIns: []string{"secret"}}
	inEnv := `env: [{name: A, value: "{{ .Values.secret }}"}]` + "\n          "
	claimOfClass := func(class string) chart {
		return objectChart("v1", "PersistentVolumeClaim", "spec: {storageClassName: "+class+" }")
	}
	testUpgrades(t, map[string]upgrade{
		"a string as an enum": {
			current:   validDeployment(inEnv, ""),
			candidate: validDeployment(inEnv+"imagePullPolicy: {{ .Values.secret }}", ""),
			values:    "secret: pawl-secret-0123abcd",
			settings:  standIn,
			want:      findings("unverified: " + refusesShop + firstInPod + "imagePullPolicy must be one of"),
		},
		"a number as a port": {
			current:   validDeployment(inEnv, ""),
			candidate: validDeployment(inEnv+"ports: [{containerPort: {{ .Values.secret }} }]", ""),
			values:    "secret: 654321",
			settings:  standIn,
			want:      findings("unverified: " + refusesShop + firstInPod + "ports[0].containerPort must be from"),
		},
		"a string in an immutable field": {
			current:   claimOfClass("fast"),
			candidate: claimOfClass("{{ .Values.secret }}"),
			values:    "secret: pawl-secret-0123abcd",
			settings:  standIn,
			want:      findings("unverified: the API server would refuse to change spec.storageClassName"),
		},
		"a fault beside a stand-in": {
			current:   validDeployment(inEnv, ""),
			candidate: validDeployment(inEnv+"ports: [{containerPort: 654321}]", ""),
			values:    "secret: pawl-secret-0123abcd",
			settings:  standIn,
			want:      findings("invalid: " + refusesShop + firstInPod + "ports[0].containerPort must be from"),
		},
	})
}
