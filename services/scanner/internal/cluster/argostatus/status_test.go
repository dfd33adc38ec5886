package argostatus_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/cluster/argostatus"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// abbreviations keep the Applications below short. OLD and NEW are sources, and T1 to T3 are times.
var abbreviations = strings.NewReplacer(
	"OLD", "{repoURL: r, chart: shop, targetRevision: 1.0.0}",
	"NEW", "{repoURL: r, chart: shop, targetRevision: 2.0.0}",
	"T1", "'2027-01-04T01:00:00Z'", "T2", "'2027-01-04T02:00:00Z'", "T3", "'2027-01-04T03:00:00Z'",
	"SHA1", strings.Repeat("a", 40), "SHA2", strings.Repeat("b", 40),
)

func read(t *testing.T, spec, status string) []*pawlv1.ReleaseStatus {
	t.Helper()
	const format = "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: a, namespace: argocd}, " +
		"spec: {%s}, status: {%s}}"
	node, err := yamltree.FromYAML([]byte(abbreviations.Replace(fmt.Sprintf(format, spec, status))))
	if err != nil {
		t.Fatal(err)
	}
	return argostatus.Read(&gitops.Object{Node: node, ID: gitops.IDOf(node)})
}

// summarize returns "HEALTH REASON RUNNING>ATTEMPTED", followed by the flags that are set.
func summarize(status *pawlv1.ReleaseStatus) string {
	summary := fmt.Sprintf("%s %s %s>%s",
		text.Word(status.GetHealth(), "HEALTH_"), status.GetReason(), status.GetVersion(), status.GetAttempted())
	if status.GetWillRetry() {
		summary += " retries"
	}
	if status.GetWasFailing() {
		summary += " was failing"
	}
	return summary
}

func TestHealthOfAnUpgrade(t *testing.T) {
	const (
		synced    = "sync: {status: Synced, revision: 2.0.0, comparedTo: {source: NEW}}, "
		outOfSync = "sync: {status: OutOfSync, revision: 2.0.0, comparedTo: {source: NEW}}, "
		hadOld    = "history: [{revision: 1.0.0, source: OLD}], "
		hasNew    = "history: [{revision: 1.0.0, source: OLD}, {revision: 2.0.0, source: NEW}], "
		healthy   = "health: {status: Healthy}, "
		degraded  = "health: {status: Degraded}, "
		triedNew  = "syncResult: {revision: 2.0.0, source: NEW}"
		refused   = "syncResult: {revision: 2.0.0, source: NEW, resources: [{status: SyncFailed}]}"
		retrying  = "operationState: {phase: Running, retryCount: 1, finishedAt: T1, "
	)
	for _, c := range []struct{ name, status, want string }{
		{"no status", "", "progressing Refreshing >"},
		{"synced and healthy", synced + healthy, "healthy Healthy 2.0.0>2.0.0"},
		{
			"the status is of the old spec",
			"sync: {status: Synced, revision: 1.0.0, comparedTo: {source: OLD}}, " + healthy,
			"progressing Refreshing 1.0.0>1.0.0",
		},
		{"healthy at the old version", outOfSync + hadOld + healthy, "progressing OutOfSync 1.0.0>2.0.0"},
		{"degraded at the old version", outOfSync + hadOld + degraded, "failed Degraded 1.0.0>1.0.0"},
		{"degraded at the new version", synced + hasNew + degraded, "failed Degraded 2.0.0>2.0.0"},
		{"degraded and never synced", outOfSync + degraded, "not-ready Degraded >2.0.0"},
		{
			"degraded since before the sync",
			synced + "health: {status: Degraded, lastTransitionTime: T1}, operationState: {startedAt: T2}",
			"failed Degraded 2.0.0>2.0.0 was failing",
		},
		{"changed by hand", outOfSync + hasNew + healthy, "progressing OutOfSync 2.0.0>2.0.0"},
		{
			"only a leftover differs",
			outOfSync + healthy + "resources: [{status: Synced}, {status: OutOfSync, requiresPruning: true}]",
			"healthy Healthy 2.0.0>2.0.0",
		},
		{
			"more than a leftover differs",
			outOfSync + healthy + "resources: [{status: OutOfSync, requiresPruning: true}, {status: OutOfSync}]",
			"progressing OutOfSync >2.0.0",
		},
		{"progressing", synced + "health: {status: Progressing}", "progressing Progressing 2.0.0>2.0.0"},
		{"suspended", synced + "health: {status: Suspended}", "progressing Suspended 2.0.0>2.0.0"},
		{"missing", outOfSync + hadOld + "health: {status: Missing}", "unknown Missing 1.0.0>2.0.0"},
		{"unknown health", synced + "health: {status: Unknown}", "unknown HealthUnknown 2.0.0>2.0.0"},
		{
			"a comparison error",
			synced + degraded + "conditions: [{type: ComparisonError}]",
			"unknown ComparisonError 2.0.0>2.0.0",
		},
		{"a warning", synced + healthy + "conditions: [{type: SharedResourceWarning}]", "healthy Healthy 2.0.0>2.0.0"},
		{"an unknown sync status", "sync: {status: Unknown}, " + healthy, "unknown SyncUnknown >"},
		{"hooks still run", synced + healthy + "operationState: {phase: Running}", "progressing Syncing 2.0.0>2.0.0"},
		{
			"not compared since the sync",
			synced + healthy + "reconciledAt: T1, operationState: {phase: Succeeded, finishedAt: T2}",
			"progressing Refreshing 2.0.0>2.0.0",
		},
		{
			"a failed sync",
			outOfSync + hadOld + healthy + "operationState: {phase: Failed, " + triedNew + "}",
			"failed SyncFailed 1.0.0>2.0.0",
		},
		{
			"a failed hook after everything was applied",
			synced + healthy + "operationState: {phase: Failed, " + triedNew + "}",
			"failed SyncFailed 2.0.0>2.0.0",
		},
		{
			"a failed sync of an earlier version",
			outOfSync + healthy + "operationState: {phase: Failed, syncResult: {revision: 1.0.0, source: OLD}}",
			"failed SyncFailed >1.0.0",
		},
		{
			"a failed sync that a revert has left behind",
			synced + healthy + "operationState: {phase: Failed, syncResult: {revision: 1.0.0, source: OLD}}",
			"healthy Healthy 2.0.0>2.0.0",
		},
		{
			"a failed dry run",
			synced + healthy + "operationState: {phase: Failed, operation: {sync: {dryRun: true}}, " + triedNew + "}",
			"healthy Healthy 2.0.0>2.0.0",
		},
		{
			"retries are left",
			outOfSync + hadOld + retrying + "operation: {retry: {limit: 5}}, " + refused + "}",
			"failed SyncFailed 1.0.0>2.0.0 retries",
		},
		{
			"unlimited retries",
			outOfSync + hadOld + retrying + "operation: {retry: {limit: -1}}, " + refused + "}",
			"failed SyncFailed 1.0.0>2.0.0",
		},
		{"a retry after an error", outOfSync + retrying + triedNew + "}", "progressing Retrying >2.0.0"},
		{"an error", outOfSync + "operationState: {phase: Error, " + triedNew + "}", "unknown SyncError >2.0.0"},
		{
			"a person has terminated the sync",
			outOfSync + "operationState: {phase: Failed, message: Operation terminated, " + triedNew + "}",
			"unknown SyncTerminated >2.0.0",
		},
		{
			"local manifests",
			synced + healthy + "operationState: {operation: {sync: {manifests: [x]}}}",
			"unknown LocalManifests 2.0.0>2.0.0",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			status := read(t, "source: NEW, syncPolicy: {automated: {}}", c.status)[0]
			if got := summarize(status); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestSpecsAndRevisions(t *testing.T) {
	const oci = "{repoURL: 'oci://r/shop', path: ., targetRevision: 2.0.0_b1}"
	for _, c := range []struct{ name, spec, sync, want string }{
		{
			"manual sync",
			"source: NEW",
			"status: OutOfSync, revision: 2.0.0, comparedTo: {source: NEW}",
			"progressing AwaitsManualSync >2.0.0",
		},
		{
			"empty settings are not copied into the status",
			"source: {repoURL: r, chart: shop, targetRevision: 2.0.0, path: '', helm: {skipCrds: false}}",
			"status: Synced, revision: 2.0.0, comparedTo: {source: NEW}",
			"healthy Healthy 2.0.0>2.0.0",
		},
		{
			"only the values have changed",
			"source: {repoURL: r, chart: shop, targetRevision: 2.0.0, helm: {values: 'a: 1'}}",
			"status: Synced, revision: 2.0.0, comparedTo: {source: NEW}",
			"progressing Refreshing 2.0.0>2.0.0",
		},
		{
			"the destination has changed",
			"source: NEW, destination: {name: b}",
			"status: Synced, revision: 2.0.0, comparedTo: {source: NEW, destination: {name: a}}",
			"progressing Refreshing 2.0.0>2.0.0",
		},
		{
			"a range",
			"source: {chart: shop, targetRevision: 2.x}",
			"status: Synced, revision: 2.3.0, comparedTo: {source: {chart: shop, targetRevision: 2.x}}",
			"healthy Healthy 2.3.0>2.3.0",
		},
		{
			"an OCI artifact",
			"source: " + oci,
			"status: Synced, revision: 'sha256:SHA1', comparedTo: {source: " + oci + "}",
			"healthy Healthy 2.0.0>2.0.0",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			status := read(t, c.spec, "health: {status: Healthy}, sync: {"+c.sync+"}")[0]
			if got := summarize(status); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestEachSourceHasItsOwnVersionAndTags(t *testing.T) {
	const sources = "sources: [{repoURL: g, ref: values}, OLD, {repoURL: g, path: plain}, " +
		"{repoURL: r, chart: db, targetRevision: 7.0.0, helm: {values: 'image: {tag: x1}\n\nproxy: {tag: p1}', " +
		"parameters: [{name: image.tag, value: x2}]}}]"
	statuses := read(t, sources, "health: {status: Healthy}, sourceTypes: ['', Helm, Directory, Helm], "+
		"sync: {status: Synced, revisions: [SHA1, 1.0.0, SHA1, 7.0.0], "+
		"comparedTo: {source: {repoURL: ''}, "+sources+"}}")
	var got []string
	for _, status := range statuses {
		var tags []string
		for _, tag := range status.GetTags() {
			tags = append(tags, tag.GetVersion())
		}
		slices.Sort(tags)
		got = append(got, fmt.Sprint(status.GetName(), " ", summarize(status), tags, status.GetCommits().GetIds()))
	}
	want := []string{
		"Application/a/shop healthy Healthy 1.0.0>1.0.0[] [aaaaaaaaaaaa]",
		"Application/a/db healthy Healthy 7.0.0>7.0.0[p1 x2] [aaaaaaaaaaaa]",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFailedHookOutlastsAnUnrelatedCommit(t *testing.T) {
	const folder = "source: {repoURL: g, path: chart}"
	for phase, want := range map[string]string{"PostSync": "failed aaaaaaaaaaaa", "PreSync": "healthy bbbbbbbbbbbb"} {
		status := read(t, folder, "health: {status: Healthy}, "+
			"sync: {status: Synced, revision: SHA2, comparedTo: {"+folder+"}}, operationState: {phase: Failed, "+
			"syncResult: {revision: SHA1, "+folder+", resources: [{hookPhase: Failed, syncPhase: "+phase+"}]}}")[0]
		if got := text.Word(status.GetHealth(), "HEALTH_") + " " + status.GetCommits().GetIds()[0]; got != want {
			t.Errorf("after a failure in %s, got %q, want %q", phase, got, want)
		}
	}
}

func TestAVersionIsHealthyOnlySinceItsSync(t *testing.T) {
	const synced = "sync: {status: Synced, revision: 2.0.0, comparedTo: {source: NEW}}, "
	for status, wantHour := range map[string]int{
		"health: {status: Healthy, lastTransitionTime: T1}, operationState: {finishedAt: T2}": 2,
		"health: {status: Healthy, lastTransitionTime: T1}, history: [{deployedAt: T2}]":      2,
		"health: {status: Healthy, lastTransitionTime: T3}, history: [{deployedAt: T2}]":      3,
		"health: {status: Healthy}, history: [{deployedAt: T2}]":                              0,
	} {
		if got := read(t, "source: NEW", synced+status)[0].GetSince(); got.AsTime().Hour() != wantHour {
			t.Errorf("%s gives %v", status, got)
		}
	}
}
