package text

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// ApprovableGates lists the gates that an approval can open.
var ApprovableGates = []pawlv1.Gate{
	pawlv1.Gate_GATE_WINDOW,
	pawlv1.Gate_GATE_FREEZE,
	pawlv1.Gate_GATE_MIN_AGE,
	pawlv1.Gate_GATE_WAVE,
	pawlv1.Gate_GATE_STEP,
	pawlv1.Gate_GATE_QUARANTINE,
}

// FormatGate returns the name by which users refer to a gate, such as "min-age".
func FormatGate(gate pawlv1.Gate) string {
	return Word(gate, "GATE_")
}

// FormatGates joins the names of gates with commas.
func FormatGates(gates []pawlv1.Gate) string { return strings.Join(lists.Map(gates, FormatGate), ", ") }

// ParseGate parses the name of an approvable gate. It also accepts "minAge", which is the key in pawl.yaml.
func ParseGate(name string) (pawlv1.Gate, error) {
	names := lists.Map(ApprovableGates, FormatGate)
	if i := slices.Index(names, strings.Replace(name, "minAge", "min-age", 1)); i >= 0 {
		return ApprovableGates[i], nil
	}
	return 0, fmt.Errorf("%q is not a gate; %s", name, Suggest(name, names))
}

// FormatScope describes the releases that a control applies to. It does not mention the repository.
func FormatScope(scope *pawlv1.Scope) string {
	release := scope.GetRelease()
	cluster := scope.GetCluster()
	switch {
	case release != "" && cluster != "":
		return release + " in " + cluster
	case release != "":
		return release
	case cluster != "":
		return "cluster " + cluster
	}
	return "everything"
}

// DescribeControl describes a control in one sentence: who did what, until when, and why.
func DescribeControl(control *pawlv1.Control) string {
	action := describeAction(control)
	if control.GetForced() {
		action += " by force"
	}
	if control.GetExpires() != nil && control.GetAction() != pawlv1.Action_ACTION_ROLLBACK {
		action += " until " + control.GetExpires().AsTime().Format("2006-01-02 15:04 MST")
	}
	author := control.GetAuthor()
	return fmt.Sprintf("%s %s: %s", author.GetName(), action, author.GetReason())
}

func describeAction(control *pawlv1.Control) string {
	scope := FormatScope(control.GetScope())
	version := control.GetVersion()
	switch control.GetAction() {
	case pawlv1.Action_ACTION_SUSPEND:
		return "suspended " + scope
	case pawlv1.Action_ACTION_RESUME:
		return "resumed " + scope
	case pawlv1.Action_ACTION_APPROVE:
		return fmt.Sprintf("approved %s for %s past %s", version, scope, FormatGates(control.GetGates()))
	case pawlv1.Action_ACTION_REVOKE:
		return fmt.Sprintf("revoked the approval of %s for %s", version, scope)
	case pawlv1.Action_ACTION_ROLLBACK:
		return fmt.Sprintf("asked to roll back %s from %s", scope, version)
	default:
		return ""
	}
}
