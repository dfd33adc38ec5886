package fleet

import (
	"cmp"
	"fmt"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
)

// Owner is the release or the workload that a member is part of.
type Owner struct {
	Cluster, Namespace, Name string
	Location                 *pawlv1.Location

	// The other fields are empty for a workload.
	Chart, ChartVersion string
	ChartField          pawlv1.PinField
	// HasUnknownValues is true if git lacks some inputs to the release's values.
	HasUnknownValues bool
	// Parent and ParentChart are those of an umbrella chart's release, which the releases of its dependencies have too.
	Parent, ParentChart string
	// DependencyKey is set for a dependency of an umbrella chart. LockedVersion is its version if it has a range.
	DependencyKey, LockedVersion string

	chartURL, releaseKey, helmName, commonName, hub string
	// tool is only passed on, to be shown.
	tool pawlv1.Tool
	// suspendedBy is as in Release.
	suspendedBy string
}

// QualifiedName returns NAMESPACE/NAME.
func (o *Owner) QualifiedName() string { return o.Namespace + "/" + o.Name }

// Member is one of the things that a pin feeds: the chart of a release, or an image, in one cluster.
//
// What differs between a chart's and an image's member goes by Image, and not by the pin's Kind, because a chart's pin
// also feeds the images whose tag is the chart's version.
type Member struct {
	Owner
	// Pin and History are nil for an image in Pin.ImagesAtVersion.
	Pin     *Pin
	History *ReleaseHistory
	// repository holds the member's pin.
	repository *Repository

	// Application names the owner across the clusters of a wave. It is NAME, or NAMESPACE/NAME if NAME is ambiguous.
	Application string

	// Image is nil for a chart.
	Image *pawlv1.Image
	// Subject is the chart's name or the image's repository.
	Subject string
	// Version and Digest are what the member gets from git now, and PinLocation is where the version is written.
	Version, Digest string
	PinLocation     *pawlv1.Location
	Format          candidate.VersionFormat
	// Follows is true for a chart whose version is on a line that follows the pin, and so needs no policy of its own.
	Follows bool
	// IsRendered is false for the image of a workload.
	IsRendered bool
	// SuspendedAt is where spec.suspend is set, if it is set.
	SuspendedAt *pawlv1.Location
	// OtherRevision names what the cluster follows instead of the branch that Pawl writes to. It is usually "".
	OtherRevision string
	// ManualSync names the Application that a person must sync before a commit reaches the cluster. It is usually "".
	ManualSync string

	// Source lists the member's versions, and Unresolved says why the source could not be found.
	Source     *pawlv1.Source
	Unresolved *pawlv1.Problem
	IsScanned  bool
	ScanError  string
	// Index is nil while the versions are not known.
	Index *candidate.Index

	// PolicyKey is the setting that holds the member's policy, and IsManaged is true if there is such a policy.
	PolicyKey  policy.Key
	IsManaged  bool
	sizePolicy policiesBySize
	// Problem is the first mistake in the member's policy.
	Problem *pawlv1.Problem
	// Overridden has a warning for each annotation that a rule with enforce sets aside.
	Overridden           []*pawlv1.Problem
	hasFluxV1Annotations bool

	// Wave is nil if the member is in no wave.
	Wave *policy.Wave
	// PartlyKnownEarlier has the clusters where an earlier wave may have this release without Pawl seeing it.
	PartlyKnownEarlier []*pawlv1.Cluster
	// Observation is nil unless the member's cluster is observed.
	Observation *Observation
	// suspension describes the pawl suspend that holds the member, or is "".
	suspension string
}

// PolicyFor returns the member's policy for updates of one size.
func (m *Member) PolicyFor(size policy.Size) *SizePolicy { return m.sizePolicy[size-policy.Patch] }

// Setting returns one setting of the member's policy for updates of one size.
func (m *Member) Setting(size policy.Size, key policy.Key) policy.Setting {
	return m.PolicyFor(size).Settings[key]
}

// WidestSettings returns the settings for the largest step that the member has a policy for, or nil.
func (m *Member) WidestSettings() policy.Settings {
	for _, sizePolicy := range slices.Backward(m.sizePolicy[:]) {
		if sizePolicy.Settings[m.PolicyKey].Text != "" {
			return sizePolicy.Settings
		}
	}
	return nil
}

func (m *Member) asksForDirectUpdates() bool {
	return slices.ContainsFunc(m.sizePolicy[:], func(sizePolicy *SizePolicy) bool {
		return sizePolicy.Settings[policy.KeyDelivery].Text == policy.DeliveryCluster
	})
}

// Pinned returns the version that the member gets from git now.
func (m *Member) Pinned() *pawlv1.Pinned { return &pawlv1.Pinned{Version: m.Version, Digest: m.Digest} }

// TextFor returns the version or tag that the member would get if its pin moved to a candidate.
func (m *Member) TextFor(version *candidate.Version) string {
	return m.Format.Apply(m.Pin.Kind.PinText(version))
}

// PinnedFor is TextFor with the candidate's digest.
func (m *Member) PinnedFor(version *candidate.Version) *pawlv1.Pinned {
	return &pawlv1.Pinned{Version: m.TextFor(version), Digest: version.Digest()}
}

// IsNamed reports whether a text that a person wrote, in an approval or in accept, means a candidate of the member.
func (m *Member) IsNamed(version *candidate.Version, written string) bool {
	return m.Pin.Kind.IsNamed(written, m.TextFor(version), version)
}

// Field names an image within its owner. It is "" for a chart, as in a cluster's reports.
func (m *Member) Field() string { return m.Image.GetField() }

// String names the member for people.
func (m *Member) String() string {
	name := fmt.Sprintf("%s in %s", m.QualifiedName(), m.Cluster)
	if m.Image != nil {
		return m.Image.GetPath() + " of " + name
	}
	return name
}

// SuspendingSetting names what is set at SuspendedAt.
func (m *Member) SuspendingSetting() string { return cmp.Or(m.suspendedBy, "spec.suspend") }

// Ref describes the member for a decision.
func (m *Member) Ref() *pawlv1.ReleaseRef {
	ref := &pawlv1.ReleaseRef{
		Cluster:   m.Cluster,
		Namespace: m.Namespace,
		Name:      m.Name,
		Chart:     m.Chart,
		Source:    m.chartURL,
		Kind:      m.Image.GetKind(),
		Image:     m.Image.GetRepository(),
		Path:      m.Image.GetPath(),
		Hub:       m.hub,
		Tool:      m.tool,
		Lineage:   m.releaseKey,
		Respelled: m.Image == nil && (m.Format.HasAffixes() || m.Follows),
	}
	ref.CommonName = m.commonName
	if m.Wave != nil {
		ref.Wave = m.Wave.Name
	}
	if m.Observation != nil && m.IsRendered {
		ref.Running = m.Running()
		ref.Health, ref.HealthReason = m.reportedHealth()
	}
	return ref
}

// ClustersOf returns the names of some members' clusters, sorted and distinct.
func ClustersOf(members []*Member) []string {
	names := make([]string, len(members))
	for i, m := range members {
		names[i] = m.Cluster
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// AsWritten returns a version that the member has had as its pin would hold it.
func (m *Member) AsWritten(version *pawlv1.Pinned) *pawlv1.Pinned {
	return &pawlv1.Pinned{Version: m.Format.Strip(version.GetVersion()), Digest: version.GetDigest()}
}
