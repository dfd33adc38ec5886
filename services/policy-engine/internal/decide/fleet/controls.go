package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/renames"
)

// Rollback is one pin's part in a rollback.
type Rollback struct {
	Control  *pawlv1.Control
	Reversal *pawlv1.Reversal
}

// addControls gives each pin the suspensions, approvals and the rollback that concern it.
func (b *builder) addControls() {
	for _, control := range b.inputs.Controls {
		for _, reversal := range control.GetReversals() {
			pin := b.fleet.Pin(reversal.GetPinId())
			if pin != nil && pin.Rollback == nil && pin.holds(reversal.GetFrom()) {
				pin.Rollback = &Rollback{Control: control, Reversal: reversal}
			}
		}
	}
	for _, pin := range b.fleet.Pins {
		for _, control := range b.inputs.Controls {
			pin.addControl(control)
		}
		for _, m := range pin.Members {
			object := renames.Object{Cluster: m.Cluster, Namespace: m.Namespace, Name: m.Name}
			parent := renames.Object{Cluster: m.Cluster, Namespace: m.Namespace, Name: m.ObjectName()}
			m.suspension = cmp.Or(m.suspension, b.renamed[object], b.renamed[parent])
		}
	}
}

func (p *Pin) holds(version *pawlv1.Pinned) bool {
	return version.GetVersion() == p.Current() && version.GetDigest() == p.CurrentDigest()
}

func (p *Pin) addControl(control *pawlv1.Control) {
	selection := SelectionOf(control.GetScope())
	if control.GetAction() == pawlv1.Action_ACTION_APPROVE && slices.ContainsFunc(p.Members, selection.Has) {
		p.Approvals = append(p.Approvals, control)
	}
	if control.GetAction() != pawlv1.Action_ACTION_SUSPEND {
		return
	}
	if control.GetLostStore() && p.lostStore == nil && selection.Has(p.Primary()) {
		p.lostStore = control
	}
	for _, m := range p.Members {
		if m.suspension == "" && selection.Has(m) {
			m.suspension = describeSuspension(control)
		}
	}
}

// followRenames finds what each suspended cluster or release may have become.
func (b *builder) followRenames() {
	b.renamed = map[renames.Object]string{}
	var refs []*pawlv1.ReleaseRef
	for _, control := range b.inputs.Controls {
		baseline := control.GetBaselines()[b.inputs.RepositoryID]
		if baseline == nil {
			continue
		}
		if refs == nil {
			refs = renames.Refs(b.inputs.Inventory)
		}
		scope := control.GetScope()
		resume := strings.TrimSpace("pawl resume " + scope.GetRelease())
		if scope.GetCluster() != "" {
			resume += " --cluster " + scope.GetCluster()
		}
		for object, why := range renames.Follow(scope, baseline, refs) {
			b.renamed[object] = fmt.Sprintf("%s (%s; %s ends that)", describeSuspension(control), why, resume)
		}
	}
}

func describeSuspension(control *pawlv1.Control) string {
	until := "pawl resume"
	if control.GetExpires() != nil {
		until = FormatTime(control.GetExpires().AsTime())
	}
	author := control.GetAuthor()
	return fmt.Sprintf("suspended by %s until %s: %s", author.GetName(), until, author.GetReason())
}

// IsApprovedBy reports whether an approval is for the member and for a candidate of the member's pin.
func (m *Member) IsApprovedBy(approval *pawlv1.Control, version *candidate.Version) bool {
	return SelectionOf(approval.GetScope()).Has(m) && m.IsNamed(version, approval.GetVersion())
}

// IsApproved reports whether a person has let a candidate past a gate, for a member that the pin touches.
// An approval for a release also covers whatever changes with that release in the same cluster.
func (p *Pin) IsApproved(touched *Member, version *candidate.Version, gate pawlv1.Gate) bool {
	for _, approval := range p.Approvals {
		if !slices.Contains(approval.GetGates(), gate) {
			continue
		}
		if touched.Pin == p {
			if touched.IsApprovedBy(approval, version) {
				return true
			}
			continue
		}
		for _, m := range p.Members {
			if m.Cluster == touched.Cluster && m.IsApprovedBy(approval, version) {
				return true
			}
		}
	}
	return false
}
