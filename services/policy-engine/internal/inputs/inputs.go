// Package inputs reads, from the bus, what a repository's decisions depend on. A Snapshot holds only the small records
// and is cheap to take, so that callers can compare snapshots and load the blobs only when something has changed.
package inputs

import (
	"fmt"
	"slices"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/observation"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/server"
	"github.com/pawl-dev/pawl/services/internal/source"
)

// Snapshot is the state of one repository's inputs at one moment.
type Snapshot struct {
	// ID is a hash of the inputs. Snapshots with the same ID give the same decisions at the same time.
	ID string
	// Head is nil until the scanner has published the repository.
	Head *pawlv1.InventoryHead
	// Sources has the head of each source that the inventory needs, by source id.
	Sources map[string]*pawlv1.SourceHead
	// PendingSources has the ids of the sources whose scan for this generation has not ended.
	PendingSources map[string]bool
	Controls       *pawlv1.Controls
	PullRequests   *pawlv1.PullRequestsHead
	// PullRequestsBlob is the blob that lists the pull requests, or "" if there is no list that is fresh enough.
	PullRequestsBlob string
	// StaleAt is when the first cluster goes stale unless it reports again. It is zero for never.
	StaleAt time.Time
	// AwaitsClusters is true until each cluster has reported since this process started, or has gone stale.
	AwaitsClusters bool
	// Members has a snapshot for each member whose rounds this repository publishes as its root, sorted by name.
	Members []Snapshot
	// Root is set in the snapshot of a member.
	Root *pawlv1.Repository

	// historyBlob is the scanner's answer to a history request about this inventory, or "".
	historyBlob string
	// headChecks has the head checks that have a result for this inventory.
	headChecks []*pawlv1.HeadCheck
	// clusters has the clusters that have reported, by name.
	clusters map[string]cluster
}

type cluster struct {
	healthHistoryBlob string
	staleReason       string
}

// Reader takes snapshots, and loads the blobs that they point to.
type Reader struct {
	bus   *bus.Bus
	view  *bus.View
	clock clockwork.Clock
	// assumedTime is the time that decisions assume. Zero means the clock's time.
	assumedTime time.Time
	isDryRun    bool
	// defaultPolicy is the configuration's policy as it is written, and defaults is the same policy parsed.
	defaultPolicy string
	defaults      policy.Settings
	// inherited has the observations that were on the bus when this process started.
	inherited observation.Inherited
}

// NewReader returns a Reader. It fails if the configuration's default policy is invalid.
func NewReader(env server.Env, view *bus.View) (*Reader, error) {
	r := &Reader{
		bus:           env.Bus,
		view:          view,
		clock:         env.Clock,
		assumedTime:   env.Mode.At,
		isDryRun:      env.Mode.DryRun,
		defaultPolicy: string(env.Config.Policy),
		defaults:      policy.Settings{},
		inherited:     observation.Inherited{},
	}
	// A single command starts with an empty bus, so any observation that it finds is its own.
	if !env.Mode.Once {
		for _, name := range bus.Observations.IDs(view) {
			r.inherited[name] = bus.Observations.FromView(view, name)
		}
	}
	if r.defaultPolicy != "" {
		if err := r.defaults.Set(policy.KeyChart, r.defaultPolicy, nil); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// Snapshot returns the inputs that a round of the repository would have now.
func (r *Reader) Snapshot(repositoryID string) Snapshot {
	return r.SnapshotAt(bus.Inventories.FromView(r.view, repositoryID), repositoryID)
}

// SnapshotAt returns the present inputs for a given inventory. It takes the history that the scanner has read for
// requesterID, which is the id of a dispatch.Scheduler.
func (r *Reader) SnapshotAt(head *pawlv1.InventoryHead, requesterID string) Snapshot {
	snapshot := Snapshot{Head: head}
	r.readSources(&snapshot)
	clusterNames := bus.Observations.IDs(r.view)
	r.readClusters(&snapshot, clusterNames)
	snapshot.historyBlob = r.historyBlob(head, requesterID)
	r.readPullRequests(&snapshot)
	snapshot.Controls = bus.Controls.FromView(r.view, bus.ControlsKey)
	snapshot.ID = r.hash(&snapshot, clusterNames, requesterID)
	r.addMembers(&snapshot)
	return snapshot
}

func (r *Reader) readPullRequests(snapshot *Snapshot) {
	head := snapshot.Head
	// A scheduled round uses the last list of pull requests, so that a slow forge delays no commit. That is safe,
	// because git-committer acts on pull requests only for a round that used its latest list.
	snapshot.PullRequests = bus.PullRequests.FromView(r.view, head.GetRepository().GetId())
	snapshot.PullRequestsBlob = ""
	if snapshot.PullRequests.GetSweep() >= head.GetForced() {
		snapshot.PullRequestsBlob = snapshot.PullRequests.GetListingBlob()
	}
	snapshot.headChecks = r.finishedHeadChecks(head)
}

func (r *Reader) readSources(snapshot *Snapshot) {
	snapshot.Sources = map[string]*pawlv1.SourceHead{}
	snapshot.PendingSources = map[string]bool{}
	for _, need := range snapshot.Head.GetNeeds() {
		id := need.GetSource().GetId()
		head := bus.Sources.FromView(r.view, id)
		snapshot.Sources[id] = head
		if snapshot.Head.GetError() == "" && !source.Satisfies(head, need) {
			snapshot.PendingSources[id] = true
		}
	}
}

func (r *Reader) readClusters(snapshot *Snapshot, names []string) {
	snapshot.clusters = map[string]cluster{}
	for _, name := range names {
		head := bus.Observations.FromView(r.view, name)
		now := r.clock.Now() // staleness goes by the real time, whatever time the decisions assume
		staleReason := observation.StaleReason(head, now)
		snapshot.clusters[name] = cluster{healthHistoryBlob: head.GetLedgerBlob(), staleReason: staleReason}
		if staleReason == "" && head.GetFreshUntil() != nil {
			snapshot.StaleAt = schedule.Earlier(snapshot.StaleAt, head.GetFreshUntil().AsTime())
		}
		snapshot.AwaitsClusters = snapshot.AwaitsClusters || r.inherited.Awaits(head, now)
	}
}

// historyBlob returns the history that the scanner has read for a requester. It returns "" if that history is about
// another inventory, or if it was incomplete in an earlier scan generation and so will be read again.
func (r *Reader) historyBlob(head *pawlv1.InventoryHead, requesterID string) string {
	history := bus.Histories.FromView(r.view, requesterID)
	isAboutInventory := history.GetRevision() == head.GetRevision() &&
		history.GetInventoryBlob() == head.GetInventoryBlob() &&
		history.GetBranchLogBlob() == head.GetBranchLogBlob()
	willBeReadAgain := history.GetIncompleteIn() != 0 && history.GetIncompleteIn() < head.GetSweep()
	if !isAboutInventory || willBeReadAgain {
		return ""
	}
	return history.GetHistoryBlob()
}

// hash returns a snapshot's ID. The ID goes into the ids of stored rounds, so the parts must keep their order and form.
func (r *Reader) hash(snapshot *Snapshot, clusterNames []string, requesterID string) string {
	head := snapshot.Head
	parts := []string{
		r.bus.StoreID,
		head.GetRepository().GetId(),
		fmt.Sprint(head.GetSweep(), r.isDryRun),
		r.defaultPolicy,
	}
	for _, need := range head.GetNeeds() {
		id := need.GetSource().GetId()
		scan := snapshot.Sources[id]
		parts = append(parts, scan.GetCatalogsBlob(), scan.GetError(), fmt.Sprint(snapshot.PendingSources[id]))
	}
	for _, name := range clusterNames {
		parts = append(parts, name, snapshot.clusters[name].healthHistoryBlob, snapshot.clusters[name].staleReason)
	}
	isChecked := slices.Contains(snapshot.Controls.GetCheckedRepositories(), requesterID)
	parts = append(parts,
		snapshot.historyBlob,
		snapshot.PullRequestsBlob,
		fmt.Sprint(snapshot.Controls.GetRevision(), isChecked),
	)
	for _, check := range snapshot.headChecks {
		parts = append(parts, check.GetMerge().GetCommit(), check.GetResultBlob())
	}
	return text.HashID(parts...)
}
