package propose

import (
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

const (
	// maxDiffBytes is more than people read.
	maxDiffBytes = 512 << 10
	maxFindings  = 10 * assess.MaxFindings
)

// newProposal gathers a group's edits, and what a reviewer needs to know of them.
func newProposal(group *updateGroup, changes *changeBuilder) *pawlv1.Proposal {
	updates := lists.Map(group.updates, func(u *pullRequestUpdate) *pawlv1.Update { return u.update })
	change := changes.build(updates, group.fixes())
	// The listing is stored once for all proposals.
	change.Preconditions.Listing = nil
	for _, other := range change.GetPreconditions().GetRepositories() {
		other.Listing = nil
	}
	proposal := &pawlv1.Proposal{
		Key:       group.key,
		Number:    group.open.GetNumber(),
		Change:    change,
		Marker:    group.marker(),
		AutoMerge: group.route() == fleet.ByAutoMerge && !group.editsValues(),
		Notes:     group.releaseNotes(),
		Findings:  group.findings(),
	}
	size := 0
	for _, diff := range group.diffs() {
		size += proto.Size(diff)
		if size > maxDiffBytes && len(proposal.GetDiffs()) > 0 {
			proposal.OmittedDiffs++
		} else {
			proposal.Diffs = append(proposal.Diffs, diff)
		}
	}
	return proposal
}

// findings has the findings about the targets, and not those about rejected versions.
func (g *updateGroup) findings() []*pawlv1.Finding {
	var findings []*pawlv1.Finding
	for _, u := range g.updates {
		target := u.pin.Primary().Format.Apply(u.update.GetTo())
		for _, finding := range slices.Concat(u.mendedFindings(), u.route.Decision.GetFindings()) {
			if finding.GetVersion() == target && len(findings) < maxFindings {
				findings = append(findings, finding)
			}
		}
	}
	return findings
}

func (g *updateGroup) marker() *pawlv1.Marker {
	first := g.updates[0].update
	marker := &pawlv1.Marker{
		Rollback: first.GetRollback(),
		Group:    first.GetGroup(),
		Bundle:   first.GetBundle(),
		Fix:      g.editsValues(),
		Draft:    g.isDraft(),
	}
	versions := map[string]*pawlv1.Proposed{}
	for _, u := range g.updates {
		topic := u.pin.Topic()
		to := u.update.GetTo()
		digest := u.movedDigest()
		key := fmt.Sprintf("%d %q %q %q %q", topic.Kind, topic.Name, topic.Wave, to, digest)
		if versions[key] == nil {
			versions[key] = &pawlv1.Proposed{
				Kind:   topic.Kind,
				Name:   topic.Name,
				Wave:   topic.Wave,
				To:     to,
				Digest: digest,
			}
		}
		version := versions[key]
		version.From = append(version.From, u.update.GetFrom())
		version.Pins = append(version.Pins, u.pin.ShortID())
		version.Applications = append(version.Applications, u.update.GetApplications()...)
		version.Clusters = append(version.Clusters, u.update.GetClusters()...)
		marker.Preflight = assess.Weaker(marker.GetPreflight(), u.update.GetPreflight())
	}
	for _, key := range slices.Sorted(maps.Keys(versions)) {
		version := versions[key]
		version.From = lists.Set(version.GetFrom())
		version.Pins = lists.Set(version.GetPins())
		version.Applications = lists.Set(version.GetApplications())
		version.Clusters = lists.Set(version.GetClusters())
		marker.Versions = append(marker.Versions, version)
	}
	return marker
}

// diffs has each distinct diff once, with the clusters that share it.
func (g *updateGroup) diffs() []*pawlv1.ProposedDiff {
	var all []*pawlv1.ProposedDiff
	byContent := map[string]*pawlv1.ProposedDiff{}
	for _, u := range g.updates {
		for _, render := range u.route.Renders {
			if len(render.Verdict.GetDiffs()) == 0 {
				continue
			}
			diff := &pawlv1.ProposedDiff{Release: render.Release, Diffs: render.Verdict.GetDiffs()}
			encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(diff) // the verdict came off the bus
			if known := byContent[string(encoded)]; known != nil {
				diff = known
			} else {
				byContent[string(encoded)] = diff
				all = append(all, diff)
			}
			diff.Clusters = insertSorted(diff.GetClusters(), render.Cluster)
		}
	}
	return all
}
