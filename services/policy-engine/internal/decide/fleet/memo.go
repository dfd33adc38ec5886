package fleet

import (
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

// Memo keeps each member's annotations and settings from round to round, for as long as the inventory has the very
// same messages for that member. The bus gives an unchanged cluster the same messages in each inventory.
// The zero value is ready to use, and a nil Memo keeps nothing.
type Memo struct {
	// rulesKey identifies the rules and the defaults that the settings come from.
	rulesKey string
	entries  map[memberKey]*memberPolicy
}

// memberKey is the messages that a member's annotations and its policy.Subject are made from.
type memberKey struct {
	cluster     *pawlv1.Cluster
	release     *pawlv1.Release
	image       *pawlv1.Image
	pinLocation *pawlv1.Location
}

// memberPolicy is as much of a member's policy as does not depend on the time.
type memberPolicy struct {
	annotated policy.Annotated
	// settings is in the order of policy.Sizes. An element is nil until it is needed.
	settings [policy.Major]policy.Settings
	// isUsed is true if the current round has used the entry.
	isUsed bool
}

// startRound forgets everything if the rules have changed.
func (m *Memo) startRound(inputs Inputs) {
	if m == nil {
		return
	}
	parts := []string{string(inputs.Inventory.GetPolicyFile())}
	for _, member := range inputs.Inventory.GetMembers() {
		parts = append(parts, member.GetName(), string(member.GetPolicyFile()))
	}
	for _, key := range slices.Sorted(maps.Keys(inputs.Defaults)) {
		parts = append(parts, string(key), inputs.Defaults[key].Text, inputs.Defaults[key].Origin)
	}
	if key := text.HashID(parts...); key != m.rulesKey {
		m.rulesKey = key
		m.entries = map[memberKey]*memberPolicy{}
	}
}

// endRound drops the entries that the round has not used.
func (m *Memo) endRound() {
	if m == nil {
		return
	}
	for key, entry := range m.entries {
		if !entry.isUsed {
			delete(m.entries, key)
		}
		entry.isUsed = false
	}
}

// policyOf returns what is known of a member's policy, which is at least its annotations.
func (m *Memo) policyOf(key memberKey) *memberPolicy {
	if m == nil {
		return newMemberPolicy(key)
	}
	entry := m.entries[key]
	if entry == nil {
		entry = newMemberPolicy(key)
		m.entries[key] = entry
	}
	entry.isUsed = true
	return entry
}

func newMemberPolicy(key memberKey) *memberPolicy {
	if key.image != nil {
		return &memberPolicy{annotated: policy.ReadImageAnnotations(key.image.GetAnnotations())}
	}
	return &memberPolicy{annotated: policy.ReadAnnotations(key.release.GetAnnotations())}
}

// settingsFor returns a member's settings for the size of update that a subject has.
func (b *builder) settingsFor(known *memberPolicy, subject policy.Subject) policy.Settings {
	i := subject.Update - policy.Patch
	if known.settings[i] == nil {
		known.settings[i] = b.fleet.Policy.Resolve(subject, b.inputs.Defaults, known.annotated.Settings)
	}
	return known.settings[i]
}
