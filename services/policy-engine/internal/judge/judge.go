// Package judge decides what each pin should be. It is a pure function of its inputs.
package judge

import (
	"fmt"

	"github.com/pawl-dev/pawl/internal/text"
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
	// Incomplete is true if some of those are still to come.
	Incomplete bool
}

type judge struct {
	Inputs
	result Result
	// policy is nil when pawl.yaml is invalid, and policyFault then says how.
	policy      *policy.File
	policyFault *pawlv1.Problem
	labels      map[string]map[string]string
	shelves     map[shelfKey]*shelf
}

// Judge makes one decision for each pin.
func Judge(inputs Inputs) Result {
	j := &judge{Inputs: inputs, labels: map[string]map[string]string{}, shelves: map[shelfKey]*shelf{}}
	j.result.Wants = &pawlv1.Wants{}
	var problems []*pawlv1.Problem
	if j.policy, problems = policy.ParseFile(inputs.Inventory.GetPolicyFile()); j.policy == nil {
		j.policyFault = problems[0]
	}
	for _, cluster := range inputs.Inventory.GetClusters() {
		j.labels[cluster.GetName()] = cluster.GetLabels()
	}
	fed := map[string][]*pawlv1.Release{}
	for _, release := range inputs.Inventory.GetReleases() {
		fed[release.GetPinId()] = append(fed[release.GetPinId()], release)
	}
	var due []*pinCase
	for _, pin := range inputs.Inventory.GetPins() {
		c := j.open(pin, fed[pin.GetId()])
		c.decide()
		c.decision.Reason = text.Line(c.decision.GetReason())
		j.result.Decisions = append(j.result.Decisions, c.decision)
		if c.decision.GetState() == pawlv1.State_STATE_UPDATE {
			due = append(due, c)
		}
	}
	j.result.Change = changeOf(inputs.Inventory, due)
	j.result.Problems = problem.Sorted(append(j.result.Problems, inputs.Inventory.GetProblems()...))
	return j.result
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
		Files: []string{release.GetLocation().GetFile(), pin.GetLocation().GetFile()}, Labels: j.labels[release.GetCluster()],
	}
	for _, subject.Update = range policy.Sizes {
		settings := j.policy.Resolve(subject, j.Defaults, annotated.Settings)
		m.terms[subject.Update] = terms{settings, j.policy.Unenforceable(subject, settings)}
		m.managed = m.managed || settings[policy.KeyChart].Text != ""
	}
	return m
}
