//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// This file has the parts that the charts of upgradeRows are made of.

// chartOf returns a chart whose template has some objects.
func chartOf(objects ...string) world.Files {
	return world.Files{"templates/all.yaml": strings.Join(objects, "---\n")}
}

// withFile returns a copy of a chart with one more file.
func withFile(chart world.Files, name, content string) world.Files {
	chart = maps.Clone(chart)
	chart[name] = content
	return chart
}

// deploymentOf returns a Deployment whose Pods have the label app. The other arguments are one more line for its spec,
// and one for its container.
func deploymentOf(app, specLine, containerLine string) string {
	return fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  %[2]s
  selector:
    matchLabels: {app: %[1]s}
  template:
    metadata:
      labels: {app: %[1]s}
    spec:
      containers:
        - name: app
          image: IMAGE
          %[3]s
`, app, specLine, containerLine)
}

// containerChart returns a chart with a Deployment whose container has one more line.
func containerChart(line string) world.Files { return chartOf(deploymentOf("app", "", line)) }

// configMapOf returns a ConfigMap with one more line.
func configMapOf(line string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: app\n" + line + "\n"
}

// loadBalancerOf returns a Service with one more line in its spec.
func loadBalancerOf(line string) string {
	return `apiVersion: v1
kind: Service
metadata:
  name: app
spec:
  type: LoadBalancer
  ports: [{port: 80}]
  ` + line + "\n"
}

// jobOf returns a Job that is kept for 30 days after it has finished.
func jobOf(name, argument string) string {
	return fmt.Sprintf(`apiVersion: batch/v1
kind: Job
metadata:
  name: %s
spec:
  ttlSecondsAfterFinished: 2592000
  template:
    spec:
      restartPolicy: Never
      containers: [{name: job, image: "IMAGE", args: [%s]}]
`, name, argument)
}

// budgetFor returns a PodDisruptionBudget that has the API policy/v1 if Kubernetes' version is in a range, and
// otherwise an API that is long gone.
func budgetFor(kubeRange string) string {
	return `apiVersion: policy/{{ semverCompare "` + kubeRange + `" .Capabilities.KubeVersion.Version ` +
		`| ternary "v1" "v1beta1" }}
kind: PodDisruptionBudget
metadata:
  name: app
spec:
  minAvailable: 1
`
}

// betaObject has an API that Kubernetes 1.34 knows, and serves only if it is told to.
const betaObject = `apiVersion: storage.k8s.io/v1beta1
kind: VolumeAttributesClass
metadata:
  name: NAMESPACE
driverName: disk.example.com
parameters: {speed: high}
`

// widgets is the name of the CRD. Each run has a group of its own, because a CRD belongs to no namespace.
const widgets = "widgets.NAMESPACE.example.com"

// widgetCRD returns a CRD that stores its first version. A version that ends in "!" is not served.
func widgetCRD(versions ...string) string {
	crd := `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ` + widgets + `
spec:
  group: NAMESPACE.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
`
	const entry = `    - name: %s
      served: %t
      storage: %t
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                size: {type: integer, maximum: 10}
`
	for i, version := range versions {
		name, isUnserved := strings.CutSuffix(version, "!")
		crd += fmt.Sprintf(entry, name, !isUnserved, i == 0)
	}
	return crd
}

func widgetOf(version string, size int) string {
	return fmt.Sprintf(`apiVersion: NAMESPACE.example.com/%s
kind: Widget
metadata:
  name: app
  namespace: NAMESPACE
spec:
  size: %d
`, version, size)
}

// incompressible returns the same random bytes each time.
func incompressible(size int) string {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content) // it never fails
	return string(content)
}
