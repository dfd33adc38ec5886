package gitops

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/fluxversion"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// strictGate is the feature gate with which kustomize-controller fails a build on a variable that is not set. It is
// on by default since Flux 2.9.
const strictGate = "StrictPostBuildSubstitutions"

// unsetRule is what a cluster's Flux does with a variable that is not set and has no default.
type unsetRule struct {
	// failsBuild is false if the variable becomes empty.
	failsBuild bool
	// flux names the Flux in a message, as "Flux 2.8".
	flux string
	// isAssumed is true if neither Flux's version nor its gate is known.
	isAssumed bool
	// gateFile is the file that sets strictGate, or "".
	gateFile string
}

// unsetRuleFor returns the rule of the cluster whose kustomize-controller builds a unit.
func (b *fleetBuilder) unsetRuleFor(u *Unit) unsetRule {
	// While a pass runs, only the previous pass has all of the cluster's objects.
	home := cmp.Or(u.home.previous, u.home)
	if isOn, setBy := home.strictGate(); setBy != nil {
		flux := fmt.Sprintf("Flux with %s=%t", strictGate, isOn)
		return unsetRule{failsBuild: isOn, flux: flux, gateFile: setBy.At().GetFile()}
	}
	configured := ""
	for _, entry := range b.Policy.ClusterEntries(home.Name) {
		configured = cmp.Or(entry.FluxVersion, configured)
	}
	inGit, _ := home.FluxVersion()
	written := cmp.Or(configured, b.ObservedFluxVersions[home.Name], inGit)
	version := fluxversion.OrNewest(written)
	return unsetRule{failsBuild: version.AtLeast(2, 9), flux: "Flux " + version.String(), isAssumed: written == ""}
}

// strictGate returns the setting of strictGate and the object that has it, or nil if git does not set the gate.
func (c *Cluster) strictGate() (isOn bool, setBy *Object) {
	c.eachGate("kustomize-controller", func(o *Object, setting string) {
		if value, isStrictGate := strings.CutPrefix(setting, strictGate+"="); isStrictGate {
			isOn, _ = strconv.ParseBool(value) // The controller does not start with any other value.
			setBy = o
		}
	})
	return isOn, setBy
}

// report returns the problem for a variable that is not set. what says which variable that is.
func (r unsetRule) report(at *pawlv1.Location, what string) *pawlv1.Problem {
	if !r.failsBuild {
		return problem.Warning(at, fmt.Sprintf("%s, so %s makes it empty", what, r.flux))
	}
	message := fmt.Sprintf("%s, so %s fails the whole build; set it under postBuild.substitute, "+
		"or write $${ for a literal ${", what, r.flux)
	if r.isAssumed {
		message += ". If the cluster's Flux is older, set its fluxVersion in pawl.yaml"
	}
	return problem.Error(at, message)
}

// FailsOnUnsetVariable reports whether Flux fails the unit's build on a variable that nothing sets. The unit reads no
// ConfigMap or Secret then, so assume in pawl.yaml cannot supply the variable.
func (u *Unit) FailsOnUnsetVariable() bool { return u.buildFailure != nil }
