package decide

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// maxProposedDiffs is in bytes, and more than people read.
const maxProposedDiffs = 512 << 10

// proposalOf gathers a bundle's edits, and what a reviewer needs to know of them.
func (j *judge) proposalOf(b *bundle) *pawlv1.Proposal {
	change := j.changeOf(lists.Map(b.bids, func(each *bid) *pawlv1.Update { return each.update }))
	change.Preconditions.Listing = nil
	p := &pawlv1.Proposal{Key: b.key, Number: b.open.GetNumber(), Change: change, Marker: b.marker(), AutoMerge: b.bids[0].route == byAutoMerge, Notes: b.notes()}
	for _, each := range b.bids {
		target := each.pin.members[0].given(each.decision.GetTarget())
		for _, finding := range each.decision.GetFindings() {
			if finding.GetVersion() == target && len(p.GetFindings()) < maxFindings*10 {
				p.Findings = append(p.Findings, finding)
			}
		}
	}
	size := 0
	for _, diff := range b.diffs() {
		size += proto.Size(diff)
		if size > maxProposedDiffs && len(p.GetDiffs()) > 0 {
			p.OmittedDiffs++
		} else {
			p.Diffs = append(p.Diffs, diff)
		}
	}
	return p
}

func (b *bundle) marker() *pawlv1.Marker {
	first := b.bids[0].update
	versions := map[string]*pawlv1.Proposed{}
	marker := &pawlv1.Marker{Rollback: first.GetRollback(), Group: first.GetGroup()}
	weakest := flight{}
	for _, each := range b.bids {
		s := each.pin.subject()
		key := fmt.Sprintf("%d %q %q %q %q", s.kind, s.name, s.wave, each.update.GetTo(), each.digest)
		own := cmp.Or(versions[key], &pawlv1.Proposed{Kind: s.kind, Name: s.name, Wave: s.wave, To: each.update.GetTo(), Digest: each.digest})
		own.From = append(own.From, each.update.GetFrom())
		own.Pins = append(own.Pins, each.pin.mark())
		own.Clusters = append(own.Clusters, each.update.GetClusters()...)
		versions[key] = own
		weakest.join(flight{result: each.update.GetPreflight()})
	}
	for _, key := range slices.Sorted(maps.Keys(versions)) {
		own := versions[key]
		own.From, own.Pins, own.Clusters = lists.Set(own.GetFrom()), lists.Set(own.GetPins()), lists.Set(own.GetClusters())
		marker.Versions = append(marker.Versions, own)
	}
	marker.Preflight = weakest.result
	return marker
}

// diffs has each once, with the clusters that share it.
func (b *bundle) diffs() (all []*pawlv1.ProposedDiff) {
	known := map[string]*pawlv1.ProposedDiff{}
	for _, each := range b.bids {
		for _, r := range each.renders {
			diff := &pawlv1.ProposedDiff{Release: r.release, Diffs: r.verdict.GetDiffs()}
			encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(diff) // it came off the bus
			if known[string(encoded)] == nil && len(diff.GetDiffs()) > 0 {
				known[string(encoded)] = diff
				all = append(all, diff)
			}
			diff = known[string(encoded)]
			if diff != nil {
				diff.Clusters = lists.Set(append(diff.Clusters, r.cluster))
			}
		}
	}
	return all
}

// notes falls back on where a version comes from.
func (b *bundle) notes() (all []*pawlv1.ReleaseNotes) {
	for _, each := range b.bids {
		u := each.update
		if slices.ContainsFunc(all, func(n *pawlv1.ReleaseNotes) bool { return n.GetName() == u.GetName() && n.GetVersion() == each.label }) {
			continue
		}
		var own *pawlv1.ReleaseNotes
		if !each.pin.isImage() && len(each.renders) > 0 {
			own = each.renders[0].verdict.GetNotes()
		}
		all = append(all, &pawlv1.ReleaseNotes{Name: u.GetName(), Version: each.label, Text: own.GetText(), Link: cmp.Or(own.GetLink(), each.pin.members[0].source.GetAddress())})
	}
	return all
}
