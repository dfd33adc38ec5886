package preflight

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/objectref"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// portFields are the fields of a container that may name one of the container's own ports.
var portFields = []path{
	{"startupProbe", "httpGet", "port"},
	{"startupProbe", "tcpSocket", "port"},
	{"readinessProbe", "httpGet", "port"},
	{"readinessProbe", "tcpSocket", "port"},
	{"livenessProbe", "httpGet", "port"},
	{"livenessProbe", "tcpSocket", "port"},
	{"lifecycle", "postStart", "httpGet", "port"},
	{"lifecycle", "preStop", "httpGet", "port"},
}

// podContainer is a container of a workload.
type podContainer struct {
	manifest.Value
	workload *manifest.Object
	// pod is the spec of the workload's pods.
	pod    manifest.Value
	isInit bool
}

func (c podContainer) name() string { return c.Text("name") }

func (c podContainer) isSameAs(other podContainer) bool {
	return c.workload.ID == other.workload.ID && c.name() == other.name()
}

func (c podContainer) String() string {
	return fmt.Sprintf("the container %s of %s", c.name(), c.workload.ID)
}

func (c podContainer) hasPort(name string) bool {
	return slices.ContainsFunc(c.Items("ports"), func(port manifest.Value) bool { return port.Text("name") == name })
}

// podContainersIn returns the containers and init containers of a render's workloads.
func podContainersIn(objects manifest.Set) []podContainer {
	var found []podContainer
	for _, object := range objects {
		keys, isWorkload := objectref.PodTemplatePath(object.ID.Kind)
		if !isWorkload {
			continue
		}
		pod := object.Get(keys...).Get("spec")
		for _, item := range pod.Items("initContainers") {
			found = append(found, podContainer{Value: item, workload: object, pod: pod, isInit: true})
		}
		for _, item := range pod.Items("containers") {
			found = append(found, podContainer{Value: item, workload: object, pod: pod})
		}
	}
	return found
}

// checkProbePorts blocks an upgrade after which a container's probe names a port that the container has lost. The API
// server accepts such a probe, and the kubelet cannot run it.
func (r *run) checkProbePorts() {
	before := podContainersIn(r.currentObjects())
	for _, c := range podContainersIn(r.candidate.objects) {
		for _, field := range portFields {
			port := c.Get(field...).AsString()
			if !objectref.IsPortName(port) || c.hasPort(port) || containsStandIn(port) {
				continue
			}
			hadPort := func(previous podContainer) bool { return previous.hasPort(port) }
			if slices.ContainsFunc(predecessorsOf(c, before), hadPort) {
				r.reportProbePort(c, field, port)
			}
		}
	}
}

// predecessorsOf returns the same container in the current render. If the upgrade renames the container or its
// workload, it returns the containers that share either of the two names.
func predecessorsOf(c podContainer, before []podContainer) []podContainer {
	if i := slices.IndexFunc(before, c.isSameAs); i >= 0 {
		return before[i : i+1]
	}
	return slices.DeleteFunc(slices.Clone(before), func(other podContainer) bool {
		return other.name() != c.name() && other.workload.ID != c.workload.ID
	})
}

func (r *run) reportProbePort(c podContainer, field path, port string) {
	stillNamesPort := func(other podContainer) bool { return c.isSameAs(other) && other.Text(field...) == port }
	var cause path
	for _, change := range r.changesOfName([]string{port}) {
		objects, err := r.probe(r.candidate, change.applyTo(r.candidate.values))
		if err == nil && !slices.ContainsFunc(podContainersIn(objects), stillNamesPort) {
			cause = change.at
			break
		}
	}
	if !slices.ContainsFunc(podContainersIn(r.candidate.chartOutput), stillNamesPort) {
		cause = nil // A post-renderer has set the field.
	}
	r.block(Reference, cause, describeGoneTarget(strings.Join(field, "."), c.String(), "the port "+port))
}
