package text

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// ApprovableGates lists all that can be approved.
var ApprovableGates = []pawlv1.Gate{pawlv1.Gate_GATE_WINDOW, pawlv1.Gate_GATE_FREEZE, pawlv1.Gate_GATE_MIN_AGE, pawlv1.Gate_GATE_WAVE, pawlv1.Gate_GATE_QUARANTINE}

// FormatGate gives the name that people type.
func FormatGate(gate pawlv1.Gate) string {
	return Word(gate, "GATE_")
}

// FormatGates joins their names.
func FormatGates(gates []pawlv1.Gate) string { return strings.Join(lists.Map(gates, FormatGate), ", ") }

// ParseGate also takes minAge, as pawl.yaml spells it.
func ParseGate(name string) (pawlv1.Gate, error) {
	names := lists.Map(ApprovableGates, FormatGate)
	if i := slices.Index(names, strings.Replace(name, "minAge", "min-age", 1)); i >= 0 {
		return ApprovableGates[i], nil
	}
	return 0, fmt.Errorf("%q is not a gate; %s", name, Suggest(name, names))
}

// FormatScope leaves out the repository.
func FormatScope(scope *pawlv1.Scope) string {
	switch release, cluster := scope.GetRelease(), scope.GetCluster(); {
	case release != "" && cluster != "":
		return release + " in " + cluster
	case release != "":
		return release
	case cluster != "":
		return "cluster " + cluster
	}
	return "everything"
}

// DescribeControl says who did what, until when and why.
func DescribeControl(control *pawlv1.Control) string {
	scope := FormatScope(control.GetScope())
	version := control.GetVersion()
	deed := map[pawlv1.Action]string{
		pawlv1.Action_ACTION_SUSPEND:  "suspended " + scope,
		pawlv1.Action_ACTION_RESUME:   "resumed " + scope,
		pawlv1.Action_ACTION_APPROVE:  fmt.Sprintf("approved %s for %s past %s", version, scope, FormatGates(control.GetGates())),
		pawlv1.Action_ACTION_REVOKE:   fmt.Sprintf("revoked the approval of %s for %s", version, scope),
		pawlv1.Action_ACTION_ROLLBACK: fmt.Sprintf("asked to roll back %s from %s", scope, version),
	}[control.GetAction()]
	if control.GetForced() {
		deed += " by force"
	}
	if control.GetExpires() != nil && control.GetAction() != pawlv1.Action_ACTION_ROLLBACK {
		deed += " until " + control.GetExpires().AsTime().Format("2006-01-02 15:04 MST")
	}
	return fmt.Sprintf("%s %s: %s", control.GetAuthor().GetName(), deed, control.GetAuthor().GetReason())
}
