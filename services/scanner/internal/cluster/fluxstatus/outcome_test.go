package fluxstatus_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/scanner/internal/cluster/fluxstatus"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
)

// status takes conditions as TYPE=STATUS:REASON, and a history of VERSION:STATUS that is oldest first.
func status(conditions, history, more string) string {
	var spelled, snapshots []string
	for condition := range strings.FieldsSeq(conditions) {
		f := strings.FieldsFunc(condition, func(r rune) bool { return r == '=' || r == ':' })
		spelled = append(spelled, fmt.Sprintf("{type: %s, status: %q, reason: %s, observedGeneration: 2}", f[0], f[1], f[2]))
	}
	for i, entry := range strings.Fields(history) {
		version, state, _ := strings.Cut(entry, ":")
		snapshots = append(snapshots, fmt.Sprintf("{version: %d, chartVersion: %s, status: %s}", i+1, version, strings.Replace(state, "!", ", testHooks: {a: {phase: Failed}}", 1)))
	}
	return fmt.Sprintf("status: {conditions: [%s], history: [%s], lastAttemptedRevision: 2.0.0, %s}", strings.Join(spelled, ", "), strings.Join(snapshots, ", "), more)
}

func TestEachOutcome(t *testing.T) {
	const (
		failed   = "Ready=False:UpgradeFailed Released=False:UpgradeFailed"
		retries  = "\nspec: {upgrade: {remediation: {retries: 3}}}"
		operator = "apiVersion: helm.fluxcd.io/v1\nstatus: {observedGeneration: 2, lastAttemptedRevision: 2.0.0, "
	)
	for name, c := range map[string]struct{ object, want string }{
		"deployed":                 {status("Ready=True:UpgradeSucceeded", "1.0.0:superseded 2.0.0:deployed", ""), "HEALTHY UpgradeSucceeded 2.0.0"},
		"with a digest":            {status("Ready=True:TestSucceeded", "2.0.0+0123456789ab:deployed", ""), "HEALTHY TestSucceeded 2.0.0"},
		"of an earlier spec":       {strings.ReplaceAll(status("Ready=True:UpgradeSucceeded", "1.0.0:deployed", ""), "Generation: 2", "Generation: 1"), "PROGRESSING 1.0.0"},
		"never reconciled":         {"", "PROGRESSING"},
		"upgrading":                {status("Ready=Unknown:Progressing Released=False:UpgradeFailed", "1.0.0:deployed", ""), "PROGRESSING Progressing 1.0.0"},
		"failed, left in place":    {status(failed, "1.0.0:deployed 2.0.0:failed", ""), "FAILED UpgradeFailed 1.0.0 after 1.0.0"},
		"failed its tests":         {status("Ready=False:TestFailed TestSuccess=False:TestFailed", "1.0.0:superseded 2.0.0:deployed!", ""), "FAILED TestFailed 2.0.0 after 1.0.0"},
		"rolled back":              {status("Ready=False:RollbackSucceeded Released=False:UpgradeFailed", "1.0.0:superseded 2.0.0:failed 1.0.0:deployed", ""), "FAILED UpgradeFailed 1.0.0 after 1.0.0"},
		"with retries left":        {status(failed, "1.0.0:deployed 2.0.0:failed", "upgradeFailures: 3") + retries, "FAILED UpgradeFailed 1.0.0 after 1.0.0 retrying"},
		"given up":                 {status(failed+" Stalled=True:RetriesExceeded", "1.0.0:deployed 2.0.0:failed", "upgradeFailures: 3") + retries, "FAILED UpgradeFailed 1.0.0 after 1.0.0"},
		"failing before":           {status(failed, "0.9.0:deployed 1.0.0:failed 2.0.0:failed", ""), "FAILED UpgradeFailed 0.9.0 was failing"},
		"its tests failed before":  {status(failed, "1.0.0:deployed! 2.0.0:failed", ""), "FAILED UpgradeFailed 1.0.0 was failing"},
		"new values failed":        {status(failed, "1.0.0:failed 2.0.0:deployed 2.0.0:failed", ""), "FAILED UpgradeFailed 2.0.0 after 2.0.0"},
		"never attempted":          {status("Ready=False:ValuesError Released=False:UpgradeFailed", "1.0.0:deployed", ""), "NOT_READY ValuesError 1.0.0"},
		"waiting for a dependency": {status("Ready=False:DependencyNotReady", "1.0.0:deployed", ""), "PROGRESSING DependencyNotReady 1.0.0"},
		"with no history":          {status("Ready=True:ReconciliationSucceeded", "", "lastAppliedRevision: 2.0.0"), "HEALTHY ReconciliationSucceeded 2.0.0"},
		"Helm Operator's":          {operator + "phase: Succeeded, revision: 2.0.0}", "HEALTHY Succeeded 2.0.0"},
		"and its rollback":         {operator + "phase: RolledBack, revision: 1.0.0}", "FAILED RolledBack 1.0.0 after 1.0.0"},
	} {
		if !strings.HasPrefix(c.object, "apiVersion") {
			c.object = "apiVersion: helm.toolkit.fluxcd.io/v2\n" + c.object
		}
		node, err := yamltree.FromYAML([]byte("metadata: {generation: 2}\n" + c.object))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		r := fluxstatus.Of(&flux.Object{Node: node})
		got := []string{strings.TrimPrefix(r.GetHealth().String(), "HEALTH_"), r.GetReason(), r.GetVersion()}
		if r.GetPrevious() != "" {
			got = append(got, "after", r.GetPrevious())
		}
		got = append(got, map[bool]string{true: "was failing"}[r.GetWasFailing()], map[bool]string{true: "retrying"}[r.GetWillRetry()])
		if got := strings.Join(strings.Fields(strings.Join(got, " ")), " "); got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}
