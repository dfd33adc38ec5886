// Package judge decides what each pin should be. It is a pure function of its inputs.
package judge

import (
	"crypto/sha256"
	"slices"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// Inputs is all that a round is judged on.
type Inputs struct {
	Inventory *pawlv1.Inventory
	// Scans is by source id.
	Scans map[string]Scan
	// Defaults applies wherever git says nothing.
	Defaults policy.Settings
	// Preflights is nil to judge by numbers alone.
	Preflights Preflights
	// Adopt judges only floating pins, for which exact version they are to get.
	Adopt bool
	// Last is the last round's, if there is one. Now is only for stamping new decisions.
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
	// Change is nil when nothing is due.
	Change *pawlv1.Change
	// Wants lists the digests that the decisions rest on, fetched or not.
	Wants *pawlv1.Wants
	// Incomplete is true if some of those, or some preflights, are still to come.
	Incomplete bool
	Memory     Memory
}

type judge struct {
	Inputs
	result Result
	// policy is nil when pawl.yaml is invalid, and policyFault then says how.
	policy      *policy.File
	policyFault *pawlv1.Problem
	policyHash  [sha256.Size]byte
	clusters    map[string]*pawlv1.Cluster
	shelves     map[shelfKey]*shelf
	// cases is by pin id.
	cases map[string]*pinCase
	// charts has each release as its chart's pin has it, and feeders the managed pins that are in its render.
	charts  map[*pawlv1.Release]*member
	feeders map[*pawlv1.Release][]*pinCase
	ladders map[ladderKey]*ladder
	wanted  map[digestKey]bool
	// isDry is true while versions are chosen by their numbers alone.
	isDry bool
}

type digestKey struct{ sourceID, tag, policy string }

func newJudge(inputs Inputs) *judge {
	j := &judge{
		Inputs: inputs, clusters: map[string]*pawlv1.Cluster{}, shelves: map[shelfKey]*shelf{}, cases: map[string]*pinCase{},
		charts: map[*pawlv1.Release]*member{}, feeders: map[*pawlv1.Release][]*pinCase{}, ladders: map[ladderKey]*ladder{}, wanted: map[digestKey]bool{},
	}
	j.result.Wants, j.result.Memory, j.policyHash = &pawlv1.Wants{}, Memory{}, sha256.Sum256(inputs.Inventory.GetPolicyFile())
	var problems []*pawlv1.Problem
	if j.policy, problems = policy.ParseFile(inputs.Inventory.GetPolicyFile()); j.policy == nil {
		j.policyFault = problems[0]
	}
	for _, cluster := range inputs.Inventory.GetClusters() {
		j.clusters[cluster.GetName()] = cluster
	}
	return j
}

// openAll returns a case for each pin.
func (j *judge) openAll() []*pinCase {
	releases, images := map[string][]*pawlv1.Release{}, map[string][]*pawlv1.Image{}
	for _, release := range j.Inventory.GetReleases() {
		releases[release.GetPinId()] = append(releases[release.GetPinId()], release)
	}
	for _, image := range j.Inventory.GetImages() {
		images[image.GetPinId()] = append(images[image.GetPinId()], image)
	}
	return lists.Map(j.Inventory.GetPins(), func(pin *pawlv1.Pin) *pinCase {
		c := j.open(pin, releases[pin.GetId()], images[pin.GetId()])
		j.cases[pin.GetId()] = c
		return c
	})
}

// Judge makes one decision for each pin.
func Judge(inputs Inputs) Result {
	j := newJudge(inputs)
	cases := j.openAll()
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
	for _, c := range cases {
		j.record(c)
	}
	j.result.Change = changeOf(inputs.Inventory, updates)
	j.result.Problems = problem.Sorted(slices.Concat(j.result.Problems, inputs.Inventory.GetProblems(), inputs.Inventory.GetMistakes()))
	return j.result
}

func (j *judge) record(c *pinCase) {
	j.result.Decisions = append(j.result.Decisions, c.decision)
	if c.chose {
		c.checkCatalogs()
	}
	j.result.Incomplete = j.result.Incomplete || c.isPending
	for _, want := range c.wants {
		if key := (digestKey{want.GetSourceId(), want.GetTag(), want.GetImagePolicy()}); !j.wanted[key] {
			j.wanted[key] = true
			j.result.Wants.Digests = append(j.result.Wants.Digests, want)
		}
	}
}

func (j *judge) report(problems ...*pawlv1.Problem) {
	j.result.Problems = append(j.result.Problems, problems...)
}
