package gitops

// Action is what helm-controller does with a release, spelled as in a HelmRelease's spec and status.
type Action string

// The actions after which helm-controller runs a release's tests.
const (
	Install Action = "install"
	Upgrade Action = "upgrade"
)

// IgnoresTestFailures reports whether Flux keeps a HelmRelease as it is when its tests fail after an action.
func (o *Object) IgnoresTestFailures(action Action) bool {
	if override := o.Spec().Get(string(action), "remediation", "ignoreTestFailures"); override != nil {
		return override.IsTrue()
	}
	return o.Spec().IsTrue("test", "ignoreFailures")
}
