package decide_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// inputs returns the inputs of a round in the world as it is.
func (w *world) inputs() decide.Inputs {
	w.variables = nil
	var inputs decide.Inputs
	inputs.RepositoryID = "repository"
	inputs.Now = w.now
	inputs.Preflights = w
	inputs.Inventory = w.inventory()
	inputs.Files = worldFiles{world: w, inventory: inputs.Inventory}
	inputs.Scans = map[string]fleet.Scan{"api": w.scan("api", "")}
	for _, chart := range worldCharts {
		inputs.Scans[chart] = w.scan(chart, source.CatalogName(w.chartSource(chart), chart))
	}
	if w.has("defaultPolicy", 10) {
		inputs.Defaults = policy.Settings{}
		_ = inputs.Defaults.Set(policy.KeyChart, "minor", nil) // the value is valid
	}
	inputs.InGit = !w.has("notInGit", 10)
	if inputs.InGit {
		inputs.History = stored(w, "history", w.history(inputs.Inventory, inputs.Scans))
	}
	inputs.Controls = w.controls(inputs.Inventory)
	storeEach(w, "control", inputs.Controls)
	inputs.Clusters = w.observations(inputs.Inventory)
	if !w.has("forge unread", 5) {
		inputs.PullRequests = &pawlv1.PullRequests{
			Requests: w.pullRequests,
			Limit:    pick[int32](w, "limit", 30, 0, 1, 2),
			Error:    pick(w, "forge error", 5, "", "502"),
			Obstacle: pick(w, "forge obstacle", 5, "", "there is no token"),
			Caveat:   pick(w, "forge caveat", 10, "", "this is a dry run"),
		}
		inputs.PullRequests = stored(w, "pull requests", inputs.PullRequests)
	}
	return inputs
}

func (w *world) scan(id, catalogName string) fleet.Scan {
	names := slices.Clone(worldVersions)
	if w.has("oddVersions "+id, 40) {
		names = append(names, "v1.4.9", "1.5", "1.4", "2.1.0-rc.1", "1.4.6_r1", "v1.4.2")
	}
	if w.has("step versions "+id, 60) {
		names = append(names, "1.5.3", "1.7.0", "3.0.0")
	}
	if w.has("manyVersions "+id, 10) {
		for patch := range 20 {
			names = append(names, fmt.Sprint("1.4.", 10+patch))
		}
	}
	if id == "api" {
		names = append(names, "main-a", "main-b", "main-c", "main-d", "latest", "1.4.2-alpine", "1.4.9-alpine")
	}
	catalog := &pawlv1.Catalog{
		Name:           catalogName,
		Missing:        w.has("scan missing "+id, 2),
		InvalidEntries: pick[int32](w, "invalidEntries "+id, 10, 0, 2),
	}
	for i, name := range names {
		key := id + " " + name
		if w.has("unpublished "+key, 15) {
			continue
		}
		version := &pawlv1.Version{
			Version:           name,
			Digest:            "sha256:" + fakeDigest(name+pick(w, "replaced "+key, 10, "", "again")),
			Created:           decidetest.DaysAgo(40 - i),
			FirstSeen:         decidetest.DaysAgo(pick(w, "young "+key, 50, 9, 2, 0)),
			PredatesFirstScan: w.has("predates "+key, 20),
			Inspected:         !w.has("uninspected "+key, 5),
		}
		if id == "api" && !w.has("unreadContents "+key, 5) {
			platform := pick(w, "platform "+key, 5, "linux/amd64", "linux/arm64")
			version.Contents = &pawlv1.ManifestContents{Platforms: []string{platform}}
		}
		if lookup := pick(w, "unreadDigest "+key, 8, "read", "pending", "gone", "failed"); lookup != "read" {
			version.Digest = ""
			version.Gone = lookup == "gone"
			if lookup == "failed" {
				version.DigestError = "429"
			}
		}
		catalog.Versions = append(catalog.Versions, version)
	}
	scan := fleet.Scan{Error: pick(w, "scan error "+id, 3, "", "503")}
	if !w.has("scan pending "+id, 2) {
		scan.Catalogs = stored(w, "catalogs "+id, &pawlv1.Catalogs{Catalogs: []*pawlv1.Catalog{catalog}})
	}
	return scan
}

func (w *world) history(inventory *pawlv1.Inventory, scans map[string]fleet.Scan) *pawlv1.History {
	if w.has("historyPending", 5) {
		return nil
	}
	// Every version that a pin may ask about is answered.
	answered := []string{"1.4.7", "1.4.6+r1", "v1.4.0", "v1.4.5", fakeDigest("old")}
	for _, version := range worldVersions {
		answered = append(answered, version, fakeDigest(version))
	}
	for _, scan := range scans {
		for _, catalog := range scan.Catalogs.GetCatalogs() {
			for _, version := range catalog.GetVersions() {
				answered = append(answered, version.GetVersion(), strings.TrimPrefix(version.GetDigest(), "sha256:"))
			}
		}
	}
	request := &pawlv1.HistoryRequest{}
	byKey := map[string]*pawlv1.ReleaseHistory{}
	add := func(key, cluster, current string) {
		if byKey[key] == nil {
			byKey[key] = &pawlv1.ReleaseHistory{Id: key, Versions: lists.Set(answered)}
			if !w.has("unanswered "+key, 4) {
				request.Releases = append(request.Releases, byKey[key])
			}
		}
		byKey[key].Moves = append(byKey[key].Moves, w.pastMoves(key, cluster, current)...)
	}
	for _, release := range inventory.GetReleases() {
		add(release.GetLineage(), release.GetCluster(), release.GetVersion())
	}
	for _, image := range inventory.GetImages() {
		add(image.GetLineage(), image.GetCluster(), image.GetTag())
	}
	for _, past := range request.GetReleases() {
		past.Moves = append(past.Moves, w.commits[past.GetId()]...)
	}
	return &pawlv1.History{
		Answered: request,
		Shallow:  w.has("shallow", 4),
		Error:    pick(w, "historyError", 4, "", "connection refused"),
	}
}

// pastMoves draws one cluster's versions. "-" is a commit without the release, and "=" the current version.
func (w *world) pastMoves(key, cluster, current string) []*pawlv1.Move {
	past := pick(w, "past "+key+cluster, 35,
		"1.4.0 =",
		"=",
		"1.4.0 1.4.9 =",
		"1.4.5 1.4.0 1.4.5 =",
		"1.4.9 ~1.3 - =",
		"1.5.0 ~1.4 =",
		"= 2.0.0",
		"main-a main-c main-d main-a =",
		"1.4.0 = 1.4.0 =",
		"1.3.0 1.4.0 =",
	)
	words := strings.Fields(past)
	var moves []*pawlv1.Move
	var from *pawlv1.Pinned
	for i, word := range words {
		word = strings.Replace(word, "=", current, 1)
		to := &pawlv1.Pinned{Version: word, Digest: "sha256:" + fakeDigest(word)}
		if word == "-" {
			to = nil
		}
		age := len(words) - i - pick(w, "recent "+key+cluster, 40, 0, 1)
		moves = append(moves, &pawlv1.Move{
			Cluster: cluster,
			From:    from,
			To:      to,
			Commit:  word,
			Time:    decidetest.DaysAgo(age),
		})
		from = to
	}
	return moves
}

func (w *world) controls(inventory *pawlv1.Inventory) []*pawlv1.Control {
	var controls []*pawlv1.Control
	add := func(action pawlv1.Action, id string, scope *pawlv1.Scope) *pawlv1.Control {
		control := &pawlv1.Control{
			Id:     id,
			Action: action,
			Scope:  scope,
			Time:   decidetest.DaysAgo(0),
			Author: &pawlv1.Author{Name: "ada", Reason: id},
		}
		controls = append(controls, control)
		return control
	}
	scopes := []*pawlv1.Scope{
		nil,
		{Release: "shop"},
		{Cluster: "eu"},
		{Release: "web/cart", Cluster: "us"},
		{Release: "old"},
	}
	if scope := pick(w, "suspension", 12, scopes...); scope != nil {
		kind := pick(w, "suspension kind", 50, "plain", "lost store", "expiring", "renamed")
		suspension := add(pawlv1.Action_ACTION_SUSPEND, fmt.Sprint("suspend", scope, kind), scope)
		switch kind {
		case "lost store":
			suspension.LostStore = true
		case "expiring":
			suspension.Expires = decidetest.DaysAgo(-100)
		case "renamed":
			scope.Release = "renamed"
			suspension.Baselines = map[string]*pawlv1.Baseline{"repository": {Lost: true}}
		}
	}
	if scope := pick(w, "approval", 40, scopes...); scope != nil {
		version := pick(w, "approval version", 50, "1.4.9", "2.0.0", "1.4.5")
		approval := add(pawlv1.Action_ACTION_APPROVE, fmt.Sprint("approve", scope, version), scope)
		approval.Version = version
		approval.Gates = text.ApprovableGates
	}
	for _, pin := range inventory.GetPins() {
		kind := pick(w, "rollback "+pin.GetId(), 6, "none", "plain", "forced", "finished")
		if kind == "none" {
			continue
		}
		from := &pawlv1.Pinned{Version: pin.GetVersion().GetValue(), Digest: pin.GetDigest().GetValue()}
		if kind == "finished" {
			from.Version = "9.0.0"
		}
		rollback := add(pawlv1.Action_ACTION_ROLLBACK, fmt.Sprint("rollback", pin.GetId(), from, kind), nil)
		rollback.Forced = kind == "forced"
		to := &pawlv1.Pinned{Version: "1.4.0", Digest: from.GetDigest()}
		rollback.Reversals = []*pawlv1.Reversal{{PinId: pin.GetId(), From: from, To: to}}
	}
	return controls
}

func (w *world) observations(inventory *pawlv1.Inventory) map[string]fleet.ClusterReport {
	clusters := map[string]fleet.ClusterReport{}
	for _, cluster := range worldClusters {
		history := &pawlv1.HealthHistory{}
		for i, release := range slices.Backward(inventory.GetReleases()) {
			if release.GetCluster() != cluster || w.has("unreported "+release.GetName()+cluster, 10) {
				continue
			}
			tag := ""
			for _, image := range inventory.GetImages() {
				if image.Release != nil && int(image.GetRelease()) == i {
					tag = image.GetTag()
				}
			}
			history.Releases = append(history.Releases, w.health(release, tag))
		}
		if !w.has("silent "+cluster, 5) {
			stale := pick(w, "stale "+cluster, 8, "", "is stale")
			clusters[cluster] = fleet.ClusterReport{StaleReason: stale, Health: stored(w, "health "+cluster, history)}
		}
	}
	return clusters
}

func (w *world) health(release *pawlv1.Release, tag string) *pawlv1.ReleaseHealth {
	name := release.GetName() + release.GetCluster()
	states := []pawlv1.Health{
		pawlv1.Health_HEALTH_HEALTHY,
		// A failure is listed three times so that it is drawn more often.
		pawlv1.Health_HEALTH_FAILED,
		pawlv1.Health_HEALTH_FAILED,
		pawlv1.Health_HEALTH_FAILED,
		pawlv1.Health_HEALTH_PROGRESSING,
		pawlv1.Health_HEALTH_MISSING,
	}
	current := &pawlv1.Pinned{Version: release.GetVersion()}
	older := &pawlv1.Pinned{Version: "1.4.0"}
	newer := &pawlv1.Pinned{Version: "1.4.9"}
	running := pick(w, "running "+name, 40, current, older, newer)
	health := &pawlv1.ReleaseHealth{
		Status: &pawlv1.ReleaseStatus{
			Namespace: release.GetNamespace(),
			Name:      release.GetName(),
			Health:    pick(w, "health "+name, 40, states...),
			Reason:    "Reason",
			Version:   running.GetVersion(),
			Attempted: pick(w, "running attempted "+name, 40, current, older).GetVersion(),
			Tags:      map[string]*pawlv1.Pinned{"image": {Version: tag}},
		},
		Settled: pick(w, "settled "+name, 20, pawlv1.Health_HEALTH_HEALTHY, pawlv1.Health_HEALTH_FAILED),
		HealthyPeriods: []*pawlv1.HealthyPeriod{{
			Version: running,
			Start:   decidetest.DaysAgo(pick(w, "recent "+name, 40, 3, 0)),
		}},
		VersionChanges: []*pawlv1.VersionChange{{From: pick(w, "past "+name, 30, older, newer), To: current}},
	}
	failure := pick(w, "health failure "+name, 40,
		nil,
		&pawlv1.UpgradeFailure{Version: current, Good: older},
		&pawlv1.UpgradeFailure{Version: current},
		&pawlv1.UpgradeFailure{Version: newer, Good: current},
		&pawlv1.UpgradeFailure{Field: "image", Version: &pawlv1.Pinned{Version: tag}, Good: older},
	)
	if failure != nil {
		failure.Time = decidetest.DaysAgo(0)
		failure.Reason = "UpgradeFailed"
		health.Failures = []*pawlv1.UpgradeFailure{failure}
	}
	return health
}
