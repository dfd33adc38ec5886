package fluxstatus_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/cluster/fluxstatus"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// statusYAML returns the status of a release whose last attempted version is 2.0.0. Each condition is written as
// TYPE=STATUS:REASON. Each revision of the history is written as VERSION:STATUS, oldest first, and ends in "!" if its
// tests failed. extra has any other fields.
func statusYAML(conditions, history, extra string) string {
	var conditionItems, historyItems []string
	for condition := range strings.FieldsSeq(conditions) {
		parts := strings.FieldsFunc(condition, func(r rune) bool { return r == '=' || r == ':' })
		item := fmt.Sprintf("{type: %s, status: %q, reason: %s, observedGeneration: 2}", parts[0], parts[1], parts[2])
		conditionItems = append(conditionItems, item)
	}
	for i, revision := range strings.Fields(history) {
		version, state, _ := strings.Cut(revision, ":")
		state = strings.Replace(state, "!", ", testHooks: {a: {phase: Failed}}", 1)
		item := fmt.Sprintf("{version: %d, chartVersion: %s, status: %s}", i+1, version, state)
		historyItems = append(historyItems, item)
	}
	return fmt.Sprintf("status: {conditions: [%s], history: [%s], lastAttemptedRevision: 2.0.0, %s}",
		strings.Join(conditionItems, ", "), strings.Join(historyItems, ", "), extra)
}

// summarize returns a status as HEALTH REASON VERSION, followed by what is known of a failure.
func summarize(release *pawlv1.ReleaseStatus) string {
	words := []string{
		strings.TrimPrefix(release.GetHealth().String(), "HEALTH_"), release.GetReason(), release.GetVersion(),
	}
	if release.GetPrevious() != "" {
		words = append(words, "after", release.GetPrevious())
	}
	if release.GetWasFailing() {
		words = append(words, "was failing")
	}
	if release.GetWillRetry() {
		words = append(words, "retrying")
	}
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " ")
}

func TestRead(t *testing.T) {
	const (
		upgraded = "Ready=True:UpgradeSucceeded"
		failed   = "Ready=False:UpgradeFailed Released=False:UpgradeFailed"
		stalled  = failed + " Stalled=True:RetriesExceeded"
		retries  = "\nspec: {upgrade: {remediation: {retries: 3}}}"
		operator = "apiVersion: helm.fluxcd.io/v1\nstatus: {observedGeneration: 2, lastAttemptedRevision: 2.0.0, "

		testFailed  = " TestSuccess=False:TestFailed"
		tested      = "1.0.0:superseded 2.0.0:deployed!"
		ignoreTests = "test: {enable: true, ignoreFailures: true}"
	)
	for name, c := range map[string]struct{ object, want string }{
		"deployed": {
			statusYAML(upgraded, "1.0.0:superseded 2.0.0:deployed", ""),
			"HEALTHY UpgradeSucceeded 2.0.0",
		},
		"with a digest": {
			statusYAML("Ready=True:TestSucceeded", "2.0.0+0123456789ab:deployed", ""),
			"HEALTHY TestSucceeded 2.0.0",
		},
		"of an earlier spec": {
			strings.ReplaceAll(statusYAML(upgraded, "1.0.0:deployed", ""), "Generation: 2", "Generation: 1"),
			"PROGRESSING 1.0.0",
		},
		"never reconciled": {"", "PROGRESSING"},
		"upgrading": {
			statusYAML("Ready=Unknown:Progressing Released=False:UpgradeFailed", "1.0.0:deployed", ""),
			"PROGRESSING Progressing 1.0.0",
		},
		"failed, left in place": {
			statusYAML(failed, "1.0.0:deployed 2.0.0:failed", ""),
			"FAILED UpgradeFailed 1.0.0 after 1.0.0",
		},
		"failed its tests": {
			statusYAML("Ready=False:TestFailed TestSuccess=False:TestFailed", "1.0.0:superseded 2.0.0:deployed!", ""),
			"FAILED TestFailed 2.0.0 after 1.0.0",
		},
		"ignores its tests": {
			statusYAML(upgraded+testFailed, tested, "") + "\nspec: {" + ignoreTests + "}",
			"HEALTHY UpgradeSucceeded 2.0.0",
		},
		"ignores its tests after an upgrade": {
			statusYAML("Ready=False:TestFailed"+testFailed, tested, "lastAttemptedReleaseAction: upgrade") +
				"\nspec: {upgrade: {remediation: {ignoreTestFailures: true}}}",
			"HEALTHY TestFailed 2.0.0",
		},
		"ignores its tests after an install": {
			statusYAML("Ready=False:TestFailed"+testFailed, "2.0.0:deployed!", "lastAttemptedReleaseAction: install") +
				"\nspec: {install: {remediation: {ignoreTestFailures: true}}}",
			"HEALTHY TestFailed 2.0.0",
		},
		"ignores its tests only after an install": {
			statusYAML("Ready=False:TestFailed"+testFailed, tested, "lastAttemptedReleaseAction: upgrade") +
				"\nspec: {install: {remediation: {ignoreTestFailures: true}}}",
			"FAILED TestFailed 2.0.0 after 1.0.0",
		},
		"ignores its tests except after an upgrade": {
			statusYAML(upgraded+testFailed, tested, "lastAttemptedReleaseAction: upgrade") +
				"\nspec: {" + ignoreTests + ", upgrade: {remediation: {ignoreTestFailures: false}}}",
			"FAILED TestFailed 2.0.0 after 1.0.0",
		},
		"ignored its tests before": {
			statusYAML(failed, "0.9.0:superseded 1.0.0:deployed! 2.0.0:failed", "") +
				"\nspec: {upgrade: {remediation: {ignoreTestFailures: true}}}",
			"FAILED UpgradeFailed 1.0.0 after 1.0.0",
		},
		"ignores its tests under Helm Operator": {
			operator + "phase: TestFailed, revision: 1.0.0}\nspec: {" + ignoreTests + "}",
			"PROGRESSING TestFailed 1.0.0",
		},
		"rolled back": {
			statusYAML("Ready=False:RollbackSucceeded Released=False:UpgradeFailed",
				"1.0.0:superseded 2.0.0:failed 1.0.0:deployed", ""),
			"FAILED UpgradeFailed 1.0.0 after 1.0.0",
		},
		"with retries left": {
			statusYAML(failed, "1.0.0:deployed 2.0.0:failed", "upgradeFailures: 3") + retries,
			"FAILED UpgradeFailed 1.0.0 after 1.0.0 retrying",
		},
		"given up": {
			statusYAML(stalled, "1.0.0:deployed 2.0.0:failed", "upgradeFailures: 3") + retries,
			"FAILED UpgradeFailed 1.0.0 after 1.0.0",
		},
		"failing before": {
			statusYAML(failed, "0.9.0:deployed 1.0.0:failed 2.0.0:failed", ""),
			"FAILED UpgradeFailed 0.9.0 was failing",
		},
		"its tests failed before": {
			statusYAML(failed, "1.0.0:deployed! 2.0.0:failed", ""),
			"FAILED UpgradeFailed 1.0.0 was failing",
		},
		"new values failed": {
			statusYAML(failed, "1.0.0:failed 2.0.0:deployed 2.0.0:failed", ""),
			"FAILED UpgradeFailed 2.0.0 after 2.0.0",
		},
		"never attempted": {
			statusYAML("Ready=False:ValuesError Released=False:UpgradeFailed", "1.0.0:deployed", ""),
			"NOT_READY ValuesError 1.0.0",
		},
		"waiting for a dependency": {
			statusYAML("Ready=False:DependencyNotReady", "1.0.0:deployed", ""),
			"PROGRESSING DependencyNotReady 1.0.0",
		},
		"with no history": {
			statusYAML("Ready=True:ReconciliationSucceeded", "", "lastAppliedRevision: 2.0.0"),
			"HEALTHY ReconciliationSucceeded 2.0.0",
		},
		"deployed by Helm Operator": {
			operator + "phase: Succeeded, revision: 2.0.0}",
			"HEALTHY Succeeded 2.0.0",
		},
		"rolled back by Helm Operator": {
			operator + "phase: RolledBack, revision: 1.0.0}",
			"FAILED RolledBack 1.0.0 after 1.0.0",
		},
	} {
		t.Run(name, func(t *testing.T) {
			manifest := c.object
			if !strings.HasPrefix(manifest, "apiVersion") {
				manifest = "apiVersion: helm.toolkit.fluxcd.io/v2\n" + manifest
			}
			node, err := yamltree.FromYAML([]byte("metadata: {generation: 2}\n" + manifest))
			if err != nil {
				t.Fatal(err)
			}
			if got := summarize(fluxstatus.Read(&gitops.Object{Node: node})); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}
