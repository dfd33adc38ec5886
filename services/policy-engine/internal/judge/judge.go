// Package judge decides what each pin should be. It is a pure function of its inputs.
package judge

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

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
}

func newJudge(inputs Inputs) *judge {
	j := &judge{Inputs: inputs, clusters: map[string]*pawlv1.Cluster{}, shelves: map[shelfKey]*shelf{}, cases: map[string]*pinCase{}}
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

// Judge makes one decision for each pin.
func Judge(inputs Inputs) Result {
	j := newJudge(inputs)
	fed := map[string][]*pawlv1.Release{}
	for _, release := range inputs.Inventory.GetReleases() {
		fed[release.GetPinId()] = append(fed[release.GetPinId()], release)
	}
	cases := lists.Map(inputs.Inventory.GetPins(), func(pin *pawlv1.Pin) *pinCase { return j.open(pin, fed[pin.GetId()]) })
	for _, c := range cases {
		j.cases[c.pin.GetId()] = c
	}
	if j.Adopt {
		cases = slices.DeleteFunc(cases, func(c *pinCase) bool { return !c.adopt() })
	}
	var updates []*pawlv1.Update
	for _, party := range connected(cases, (*pinCase).bonds) {
		if !j.Adopt {
			j.decide(party)
		}
		updates = append(updates, updatesOf(party)...)
	}
	for _, c := range cases {
		j.record(c)
	}
	j.result.Change = changeOf(inputs.Inventory, updates)
	j.result.Problems = problem.Sorted(append(j.result.Problems, inputs.Inventory.GetProblems()...))
	return j.result
}

func (j *judge) record(c *pinCase) {
	j.result.Decisions = append(j.result.Decisions, c.decision)
	if c.chose {
		c.checkCatalogs()
	}
	j.result.Incomplete = j.result.Incomplete || c.isPending
	for _, want := range c.wants {
		if !slices.ContainsFunc(j.result.Wants.GetDigests(), func(other *pawlv1.DigestWant) bool { return proto.Equal(want, other) }) {
			j.result.Wants.Digests = append(j.result.Wants.Digests, want)
		}
	}
}

func (j *judge) report(problems ...*pawlv1.Problem) {
	j.result.Problems = append(j.result.Problems, problems...)
}

// member is one of the releases that a pin feeds.
type member struct {
	*pawlv1.Release
	// terms is its policy for each size of update, since rules can match on that.
	terms   map[policy.Size]terms
	managed bool
	// fault is the first annotation that cannot be obeyed.
	fault *pawlv1.Problem
	// shelf is nil when its versions are not known.
	shelf *shelf
	// prefix is a "v" that its version field has in front of the pin.
	prefix string
}

// given returns the chart version that the release gets when the pin holds that text.
func (m *member) given(pinText string) string {
	if m.GetFollows() {
		if pinText = strings.TrimPrefix(pinText, "v"); strings.HasPrefix(m.GetVersion(), "v") {
			pinText = "v" + pinText
		}
	}
	return m.prefix + strings.ReplaceAll(pinText, "_", "+")
}

type terms struct {
	policy.Settings
	unenforceable string
}

func (m *member) String() string {
	return fmt.Sprintf("%s/%s in %s", m.GetNamespace(), m.GetName(), m.GetCluster())
}

func (j *judge) member(release *pawlv1.Release, pin *pawlv1.Pin) *member {
	annotated := policy.ReadAnnotations(release.GetAnnotations())
	j.report(annotated.Problems...)
	m := &member{Release: release, terms: map[policy.Size]terms{}, managed: annotated.NamesPolicy, shelf: j.shelf(release)}
	if release.GetVersion() == "v"+pin.GetVersion().GetValue() && !release.GetFollows() {
		m.prefix = "v"
	}
	for _, p := range annotated.Problems {
		if m.fault == nil && p.GetSeverity() == pawlv1.Severity_SEVERITY_ERROR {
			m.fault = p
		}
	}
	if j.policy == nil {
		return m
	}
	subject := policy.Subject{
		Cluster: release.GetCluster(), Namespace: release.GetNamespace(), Release: release.GetName(), Chart: release.GetChart(),
		Files: []string{release.GetLocation().GetFile(), pin.GetLocation().GetFile()}, Labels: j.clusters[release.GetCluster()].GetLabels(),
	}
	for _, subject.Update = range policy.Sizes {
		settings := j.policy.Resolve(subject, j.Defaults, annotated.Settings)
		m.terms[subject.Update] = terms{settings, j.policy.Unenforceable(subject, settings)}
		m.managed = m.managed || settings[policy.KeyChart].Text != ""
	}
	return m
}
