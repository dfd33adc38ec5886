// Package decide decides what each pin should be. It is a pure function of its inputs.
package decide

import (
	"crypto/sha256"
	"maps"
	"slices"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/schedule"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/renames"
)

// Inputs is all that a round is judged on.
type Inputs struct {
	RepositoryID string
	Inventory    *pawlv1.Inventory
	// Scans is by source id.
	Scans map[string]Scan
	// Defaults applies wherever git says nothing.
	Defaults policy.Settings
	// Preflights is nil to judge by numbers alone.
	Preflights Preflights
	// Adopt judges only floating pins, for which exact version they are to get.
	Adopt bool
	// InGit is false if there is no history to read. History is nil until it has been read.
	InGit   bool
	History *pawlv1.History
	// Controls are those in force for the repository.
	Controls []*pawlv1.Control
	// Clusters has those that have reported, by name.
	Clusters map[string]Observed
	// Requests is nil until the forge has been asked.
	Requests *pawlv1.PullRequests
	// Last is the last round's, if there is one.
	Last Memory
	Now  time.Time
}

// Scan is what is known of a source.
type Scan struct {
	// Catalogs is the last good result, if any.
	Catalogs *pawlv1.Catalogs
	// Error is why the latest scan failed, if it did.
	Error string
}

// Result is a judged round.
type Result struct {
	Decisions []*pawlv1.Decision
	Problems  []*pawlv1.Problem
	Layout    *pawlv1.Layout
	// Change is nil when nothing is due.
	Change *pawlv1.Change
	// Proposals is empty when no pull request is open or due.
	Proposals []*pawlv1.Proposal
	Needs
	// Pinned has the charts that the scanner must keep.
	Pinned []*pawlv1.ArchiveRequest
	// ValidUntil is when time alone may change a decision, and DueUntil when it may change one that is due. Zero is never.
	ValidUntil, DueUntil time.Time
	// Spent has the ids of the rollbacks that are over.
	Spent  []string
	Memory Memory
}

// Needs is what decisions rest on besides the inventory and the scans, fetched or not.
type Needs struct {
	Digests  []*pawlv1.DigestRequest
	Lineages []*pawlv1.ReleaseHistory
	// Requests is true if they rest on the pull requests.
	Requests bool
	// Incomplete is true if some of those, or some preflights, are still to come.
	Incomplete bool
}

type judge struct {
	Inputs
	result Result
	// policy is nil when pawl.yaml is invalid. policyFault is that error, or one in what a guard matches.
	policy      *policy.File
	policyFault *pawlv1.Problem
	// rollbackFault is the first such error that stops a rollback too.
	rollbackFault *pawlv1.Problem
	policyHash    [sha256.Size]byte
	clusters      map[string]*pawlv1.Cluster
	shelves       map[shelfKey]*shelf
	// reported has the shelves whose invalid entries have been mentioned.
	reported map[*shelf]bool
	// cases is by pin id.
	cases map[string]*pinCase
	// charts has each release as its chart's pin has it, and feeders the managed pins that are in its render.
	charts  map[*pawlv1.Release]*member
	feeders map[*pawlv1.Release][]*pinCase
	ladders map[ladderKey]*ladder
	wanted  map[digestKey]bool
	// lineages is by id, calendars by name and zones by cluster.
	lineages  map[string]*lineage
	inquired  map[inquiry]bool
	calendars map[string]*schedule.Calendar
	zones     map[string]*time.Location
	openings  map[string]schedule.Span
	sightings map[*pawlv1.Release]*sighting
	// subjects has every member that has been opened, as the matches of pawl.yaml see it.
	subjects []policy.Subject
	// movedHolds has the releases and workloads that a suspension has followed a rename to.
	movedHolds map[renames.Object]movedHold
	// proposed has the versions of all known pull requests.
	proposed     map[subject][]proposed
	requestsHash [sha256.Size]byte
	// isDry is true while versions are chosen by their numbers alone.
	isDry bool
}

type digestKey struct {
	sourceID, tag, policy string
	created               bool
}

func newJudge(inputs Inputs) *judge {
	j := &judge{
		Inputs: inputs, clusters: map[string]*pawlv1.Cluster{}, shelves: map[shelfKey]*shelf{}, cases: map[string]*pinCase{},
		charts: map[*pawlv1.Release]*member{}, feeders: map[*pawlv1.Release][]*pinCase{}, ladders: map[ladderKey]*ladder{}, wanted: map[digestKey]bool{},
		lineages: map[string]*lineage{}, inquired: map[inquiry]bool{}, calendars: map[string]*schedule.Calendar{}, zones: map[string]*time.Location{}, openings: map[string]schedule.Span{},
		sightings: map[*pawlv1.Release]*sighting{}, reported: map[*shelf]bool{},
	}
	j.result.Memory = inputs.Last.next(j.shelves)
	j.policyHash = sha256.Sum256(inputs.Inventory.GetPolicyFile())
	var problems []*pawlv1.Problem
	j.policy, problems = policy.ParseFile(inputs.Inventory.GetPolicyFile())
	if j.policy == nil {
		j.policyFault = problems[0]
		j.rollbackFault = problems[0]
	}
	for _, cluster := range inputs.Inventory.GetClusters() {
		j.clusters[cluster.GetName()] = cluster
	}
	j.indexRequests()
	j.followRenames()
	for _, past := range inputs.History.GetAnswered().GetReleases() {
		j.lineage(past.GetId()).past = past
	}
	return j
}

// openAll returns a case for each pin.
func (j *judge) openAll() []*pinCase {
	releases := map[string][]*pawlv1.Release{}
	images := map[string][]*pawlv1.Image{}
	for _, release := range j.Inventory.GetReleases() {
		releases[release.GetPinId()] = append(releases[release.GetPinId()], release)
	}
	for _, image := range j.Inventory.GetImages() {
		images[image.GetPinId()] = append(images[image.GetPinId()], image)
	}
	cases := lists.Map(j.Inventory.GetPins(), func(pin *pawlv1.Pin) *pinCase {
		c := j.open(pin, releases[pin.GetId()], images[pin.GetId()])
		j.cases[pin.GetId()] = c
		return c
	})
	j.linkNamesakes(cases)
	j.checkGuards()
	return cases
}

// Judge makes one decision for each pin.
func Judge(inputs Inputs) Result {
	j := newJudge(inputs)
	cases := j.openAll()
	j.result.Pinned = j.pinnedArchives(cases)
	if j.Adopt {
		cases = slices.DeleteFunc(cases, func(c *pinCase) bool { return !c.adopt() })
	}
	var updates []*pawlv1.Update
	for _, household := range households(cases) {
		if !j.Adopt {
			j.decide(household)
		}
		updates = append(updates, updatesOf(household)...)
	}
	j.result.Proposals = j.propose(cases, true)
	for _, c := range cases {
		j.record(c)
	}
	j.result.Change, j.result.Needs, j.result.Spent = j.changeOf(updates), j.needs(), j.spent()
	j.result.Layout = j.layout(cases)
	j.keepMemory()
	j.expireWithControls()
	if j.History.GetShallow() && len(j.inquired) > 0 {
		j.report(Shallow)
	}
	j.result.Problems = problem.Sorted(slices.Concat(j.result.Problems, inputs.Inventory.GetProblems(), inputs.Inventory.GetAnnotationProblems()))
	return j.result
}

func (j *judge) record(c *pinCase) {
	j.result.Decisions = append(j.result.Decisions, c.decision)
	if c.chose {
		c.checkCatalogs()
	}
	c.flagUngated()
	j.report(c.faults...)
	maps.Copy(j.inquired, c.consulted)
	j.result.ValidUntil = schedule.Earlier(j.result.ValidUntil, c.validUntil)
	if c.decision.GetState() == pawlv1.State_STATE_UPDATE {
		j.result.DueUntil = schedule.Earlier(j.result.DueUntil, c.validUntil)
	}
	j.result.Incomplete = j.result.Incomplete || c.isPending
	j.result.Requests = j.result.Requests || c.readsRequests
	for _, want := range c.wants {
		if key := (digestKey{want.GetSourceId(), want.GetTag(), want.GetImagePolicy(), want.GetCreated()}); !j.wanted[key] {
			j.wanted[key] = true
			j.result.Digests = append(j.result.Digests, want)
		}
	}
}

func (j *judge) needs() Needs {
	return Needs{Digests: j.result.Digests, Lineages: j.inquiries(), Requests: j.result.Requests, Incomplete: j.result.Incomplete}
}

// Shallow is the problem of a history that is cut short.
var Shallow = problem.Warning(problem.At(".git/shallow", 1),
	"the repository is shallow, so reverts and soak times may be missed, and Pawl will not write to it; run: git fetch --unshallow")

func (j *judge) report(problems ...*pawlv1.Problem) {
	j.result.Problems = append(j.result.Problems, problems...)
}
