package inventory_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// referencesIntoWeb reads a fleet that has some plain manifests.
func referencesIntoWeb(t *testing.T, manifests ...string) *pawlv1.References {
	t.Helper()
	found := read(t, files{"charts.yaml": charts, "shop.yaml": shop, "plain.yaml": strings.Join(manifests, "\n---\n")})
	return found.GetClusters()[0].GetReferences()["web"]
}

func plainObject(apiVersion, kind, name, rest string) string {
	const format = "apiVersion: %s\nkind: %s\nmetadata: {name: %s, namespace: web}\n%s"
	return fmt.Sprintf(format, apiVersion, kind, name, rest)
}

func ingressTo(service string) string {
	return plainObject("networking.k8s.io/v1", "Ingress", "front",
		"spec: {rules: [{http: {paths: [{backend: {service: {name: '"+service+"', port: {number: 80}}}}]}}]}")
}

func TestReferencesThatGitLeavesOpen(t *testing.T) {
	job := plainObject("batch/v1", "CronJob", "backup", `spec: {jobTemplate: {spec: {template: {spec: {
  serviceAccountName: shop, volumes: [{name: a, persistentVolumeClaim: {claimName: data}}],
  containers: [{envFrom: [{secretRef: {name: auth}}, {configMapRef: {name: extra, optional: true}}]}]}}}}}`)
	for name, c := range map[string]struct{ manifests, want []string }{
		"an Ingress": {
			manifests: []string{ingressTo("shop")},
			want:      []string{"Service shop 80"},
		},
		"a Service that git defines": {
			manifests: []string{ingressTo("cart"), plainObject("v1", "Service", "cart", "")},
		},
		"a name that is encrypted": {
			manifests: []string{ingressTo("ENC[AES256_GCM,data:c2hvcA==,iv:YQ==,tag:YQ==,type:str]")},
		},
		"a route from another namespace": {
			manifests: []string{`{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute,
  metadata: {name: r, namespace: edge},
  spec: {rules: [{backendRefs: [{name: shop, namespace: web, port: 80}, {name: local}]}]}}`},
			want: []string{"Service shop 80"},
		},
		"a workload, and a Secret that an operator makes": {
			manifests: []string{job, plainObject("cert-manager.io/v1", "Certificate", "c", "spec: {secretName: auth}")},
			want:      []string{"ServiceAccount shop", "PersistentVolumeClaim data"},
		},
		"an autoscaler": {
			manifests: []string{plainObject("autoscaling/v2", "HorizontalPodAutoscaler", "h",
				"spec: {scaleTargetRef: {kind: StatefulSet, name: shop}}")},
			want: []string{"StatefulSet shop"},
		},
		"a monitor": {
			manifests: []string{plainObject("monitoring.coreos.com/v1", "ServiceMonitor", "m",
				"spec: {selector: {matchLabels: {app: shop}}, endpoints: [{port: metrics}]}")},
			want: []string{"Service app=shop metrics"},
		},
		"a Service in front of a chart's pods": {
			manifests: []string{plainObject("v1", "Service", "outer",
				"spec: {selector: {app: shop}, ports: [{targetPort: http}, {targetPort: 81}]}")},
			want: []string{"Pod app=shop", "Pod app=shop http"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, r := range referencesIntoWeb(t, c.manifests...).GetReferences() {
				target := r.GetName() + strings.Join(r.GetLabels(), ",")
				got = append(got, strings.TrimSpace(r.GetKind()+" "+target+" "+r.GetPart()))
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestDigestOfReferencesChangesOnlyWithThem(t *testing.T) {
	digest := referencesIntoWeb(t, ingressTo("shop")).GetDigest()
	unrelated := plainObject("v1", "ConfigMap", "notes", "data: {a: b}")
	if referencesIntoWeb(t, unrelated, ingressTo("shop")).GetDigest() != digest {
		t.Error("the digest changes with an unrelated object, or with the referrer's line")
	}
	if referencesIntoWeb(t, ingressTo("cart")).GetDigest() == digest {
		t.Error("the digest does not change with a reference")
	}
}
