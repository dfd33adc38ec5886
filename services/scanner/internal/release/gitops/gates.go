package gitops

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// FeatureGates are those of helm-controller's feature gates that change how it deploys a chart.
type FeatureGates struct {
	// UseHelm3Defaults turns off server-side apply for new releases, and keeps hooks from the post-renderers.
	UseHelm3Defaults bool
	// DisableChartDigestTracking keeps an artifact's digest out of the chart's version.
	DisableChartDigestTracking bool
	// SetBy has the objects that set any of these gates.
	SetBy []*Object
}

// gatesFlagPattern captures the list in an argument such as --feature-gates=A=true,B=false.
var gatesFlagPattern = regexp.MustCompile(`--feature-gates=([\w=,]+)`)

// HelmControllerGates returns the gates that git sets for the cluster's helm-controller. The last setting wins.
func (c *Cluster) HelmControllerGates() FeatureGates {
	var gates FeatureGates
	c.eachGate("helm-controller", gates.set)
	return gates
}

// eachGate visits each NAME=VALUE that git gives a controller in a --feature-gates argument, in the controller's
// Deployment or in the patches of Flux Operator's FluxInstance.
func (c *Cluster) eachGate(controller string, visit func(o *Object, setting string)) {
	read := func(o *Object, texts ...*yamltree.Node) {
		for _, text := range texts {
			for _, match := range gatesFlagPattern.FindAllStringSubmatch(text.Text(), -1) {
				for setting := range strings.SplitSeq(match[1], ",") {
					visit(o, setting)
				}
			}
		}
	}
	for _, deployment := range c.Named("Deployment.apps", controller) {
		for _, container := range deployment.Spec().List("template", "spec", "containers") {
			read(deployment, container.List("args")...)
		}
	}
	// Only one controller knows each gate that Pawl reads, and a controller does not start with a gate that it does
	// not know. So the targets of the patches do not matter.
	for _, instance := range c.Named(FluxInstance, "flux") {
		for _, patch := range instance.Spec().List("kustomize", "patches") {
			read(instance, patch.Get("patch"))
		}
	}
}

func (g *FeatureGates) set(o *Object, setting string) {
	name, value, _ := strings.Cut(setting, "=")
	isOn, _ := strconv.ParseBool(value) // helm-controller does not start with any other value.
	switch name {
	case "UseHelm3Defaults":
		g.UseHelm3Defaults = isOn
	case "DisableChartDigestTracking":
		g.DisableChartDigestTracking = isOn
	default:
		return
	}
	g.SetBy = append(g.SetBy, o)
}
