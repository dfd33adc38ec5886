package fleet

import (
	"cmp"
	"fmt"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
)

func (b *builder) chartMember(release *pawlv1.Release, pin *pawlv1.Pin) *Member {
	scan := b.inputs.Scans[release.GetSource().GetId()]
	m := &Member{
		Owner:         releaseOwner(release),
		Subject:       release.GetChart(),
		Version:       release.GetVersion(),
		Digest:        release.GetDigest(),
		PinLocation:   release.GetPin(),
		Format:        candidate.ChartFormat(release, pin),
		Follows:       release.GetFollows(),
		IsRendered:    true,
		SuspendedAt:   release.GetSuspended(),
		OtherRevision: release.GetOtherRevision(),
		ManualSync:    release.GetManualSync(),
		Source:        release.GetSource(),
		IsScanned:     release.GetSource() != nil,
		Unresolved:    release.GetUnresolved(),
		ScanError:     scan.Error,
		Index:         b.indexes.Chart(release.GetSource(), release.GetChart(), scan.Catalogs),
		PolicyKey:     policy.KeyChart,
	}
	render := b.renderOf(release)
	render.Chart = m
	b.fleet.renders[m] = render
	b.observe(m, release.GetReportedAs())
	b.applyPolicy(m, pin.GetLocation(), release.GetMarkedPolicy())
	return m
}

func (b *builder) imageMember(image *pawlv1.Image) *Member {
	// The release is nil for the image of a workload.
	var release *pawlv1.Release
	if image.Release != nil {
		release = b.inputs.Inventory.GetReleases()[image.GetRelease()]
	}
	scan := b.inputs.Scans[image.GetSource().GetId()]
	m := &Member{
		Image:         image,
		Subject:       cmp.Or(image.GetRepository(), image.GetPath()),
		Version:       image.GetTag(),
		Digest:        image.GetDigest(),
		PinLocation:   cmp.Or(image.GetPin(), release.GetPin()),
		Format:        candidate.ImageFormat(image),
		IsRendered:    release != nil,
		SuspendedAt:   cmp.Or(image.GetSuspended(), release.GetSuspended()),
		OtherRevision: cmp.Or(release.GetOtherRevision(), image.GetOtherRevision()),
		ManualSync:    image.GetManualSync(),
		Source:        image.GetSource(),
		IsScanned:     image.GetSource() != nil && image.GetWatched(),
		Unresolved:    image.GetUnresolved(),
		ScanError:     scan.Error,
		PolicyKey:     policy.KeyImages,

		hasFluxV1Annotations: slices.ContainsFunc(release.GetAnnotations(), isFluxV1ImageAnnotation),
	}
	if release != nil {
		m.Owner = releaseOwner(release)
		b.fleet.renders[m] = b.renderOf(release)
	} else {
		m.Owner = workloadOwner(image)
		b.fleet.renders[m] = &Render{}
	}
	m.suspendedBy = cmp.Or(image.GetSuspendedBy(), m.suspendedBy)
	if image.GetWatched() {
		m.Index = b.indexes.Image(image.GetSource(), scan.Catalogs)
	}
	b.observe(m, release.GetReportedAs())
	b.applyPolicy(m, image.GetPin(), image.GetMarkedPolicy())
	if m.IsRendered {
		m.Index = m.Index.AsValuesSpell(m.Version, m.isBlockedByPreflight())
	}
	return m
}

// isBlockedByPreflight reports whether a blocking finding stops an update of any size.
func (m *Member) isBlockedByPreflight() bool {
	return !slices.ContainsFunc(m.sizePolicy[:], func(sizePolicy *SizePolicy) bool {
		mode := sizePolicy.Settings[policy.KeyPreflight].Text
		return mode == "off" || mode == "warn"
	})
}

func isFluxV1ImageAnnotation(annotation *pawlv1.Annotation) bool {
	meaning := policy.MeaningOf(annotation.GetKey())
	return meaning.IsFluxV1 && meaning.IsAboutImages()
}

func releaseOwner(release *pawlv1.Release) Owner {
	return Owner{
		Cluster:          release.GetCluster(),
		Namespace:        release.GetNamespace(),
		Name:             release.GetName(),
		Location:         release.GetLocation(),
		Chart:            release.GetChart(),
		ChartVersion:     release.GetVersion(),
		ChartField:       release.GetField(),
		HasUnknownValues: len(release.GetUnknown()) > 0,
		Parent:           release.GetUmbrella().GetParent(),
		ParentChart:      release.GetUmbrella().GetParentChart(),
		DependencyKey:    release.GetUmbrella().GetKey(),
		LockedVersion:    source.LockedVersion(release),
		chartURL:         release.GetSource().GetUrl(),
		releaseKey:       release.GetLineage(),
		helmName:         release.GetHelmName(),
		hub:              release.GetHub(),
		commonName:       release.GetCommonName(),
		tool:             release.GetTool(),
		suspendedBy:      release.GetSuspendedBy(),
	}
}

func workloadOwner(image *pawlv1.Image) Owner {
	return Owner{
		Cluster:   image.GetCluster(),
		Namespace: image.GetNamespace(),
		Name:      image.GetName(),
		Location:  image.GetLocation(),
		tool:      image.GetTool(),
	}
}

func (b *builder) renderOf(release *pawlv1.Release) *Render {
	render := b.renders[release]
	if render == nil {
		render = &Render{Release: release, Cluster: b.clusters[release.GetCluster()]}
		b.renders[release] = render
	}
	return render
}

// applyPolicy gives a member its policies and its wave, from pawl.yaml, the member's annotations and the ImagePolicy
// that its line names.
func (b *builder) applyPolicy(m *Member, pinLocation *pawlv1.Location, marked *pawlv1.MarkedPolicy) {
	var annotated policy.Annotated
	if m.Image != nil {
		annotated = policy.ReadImageAnnotations(m.Image.GetAnnotations())
	} else {
		annotated = policy.ReadAnnotations(b.fleet.renders[m].Release.GetAnnotations())
	}
	m.repository = b.fleet.RepositoryOf(cmp.Or(pinLocation, m.Location).GetFile())
	b.report(annotated.Problems...)
	m.Problem = cmp.Or(annotated.Problems...)
	if b.fleet.Policy == nil {
		m.IsManaged = annotated.HasPolicy
		none := &SizePolicy{}
		m.sizePolicy = policiesBySize{none, none, none}
		return
	}
	m.IsManaged = annotated.HasPolicy && m.Problem != nil
	subject := policy.Subject{
		Cluster:   m.Cluster,
		Namespace: m.Namespace,
		Release:   m.Name,
		Chart:     m.Chart,
		Files:     []string{m.Location.GetFile(), pinLocation.GetFile()},
		Labels:    b.clusters[m.Cluster].GetLabels(),
		Marked:    marked,

		ParentChart: m.ParentChart,
	}
	if m.Image != nil {
		subject.Image = policy.ImageNames(m.Image)
	}
	for i, size := range policy.Sizes {
		subject.Update = size
		if i > 0 && !b.policyDependsOnSize && marked == nil {
			m.sizePolicy[i] = m.sizePolicy[0]
			continue
		}
		settings := b.fleet.Policy.Resolve(subject, b.inputs.Defaults, annotated.Settings)
		sizePolicy, invalid := b.resolveSizePolicy(subject, settings)
		if invalid != nil {
			b.report(invalid)
			m.Problem = cmp.Or(m.Problem, invalid)
		}
		// Sizes with equal policies share one value, which keeps the member's fingerprint cheap.
		if i > 0 && sizePolicy.equal(m.sizePolicy[i-1]) {
			sizePolicy = m.sizePolicy[i-1]
		}
		m.sizePolicy[i] = sizePolicy
		m.IsManaged = m.IsManaged || sizePolicy.Settings[m.PolicyKey].Text != ""
	}
	if b.hasPolicyFile {
		b.subjects = append(b.subjects, subject)
	}
	b.placeInWave(m, subject)
	m.Overridden = overriddenAnnotations(m, annotated.Settings)
}

// overriddenAnnotations warns of each annotation that a rule with enforce sets aside for every size of update.
func overriddenAnnotations(m *Member, annotated policy.Settings) []*pawlv1.Problem {
	var warnings []*pawlv1.Problem
	for key, written := range annotated {
		if key == policy.KeyWindow && written.Member() != "" {
			key = policy.KeyMemberWindow
		}
		isKept := func(sizePolicy *SizePolicy) bool {
			setting := sizePolicy.Settings[key]
			return setting.Text == written.Text || setting.IsMarked
		}
		if slices.ContainsFunc(m.sizePolicy[:], isKept) {
			continue
		}
		if key == policy.KeyAccept && m.Setting(policy.Major, key).At == nil {
			key = policy.KeyPreflight // another repository may not accept what the root's enforced preflight finds
		}
		rule := m.PolicyFor(policy.Major).Settings[key]
		warnings = append(warnings, problem.Warning(written.At, fmt.Sprintf(
			"%s has no effect where the rule at %s enforces %s: %s", written.Annotation, rule.Origin, key, rule.Text)))
	}
	if len(warnings) > 1 {
		return problem.Sorted(warnings)
	}
	return warnings
}

func (b *builder) placeInWave(m *Member, subject policy.Subject) {
	file := b.fleet.Policy
	m.Wave = file.WaveOf(subject)
	if m.Wave != nil {
		m.PartlyKnownEarlier = b.partlyKnownBefore(m.Wave, subject)
		return
	}
	if len(file.Waves) > 0 {
		unplaced := problem.Error(file.Waves[0].At, fmt.Sprintf(
			"cluster %s has releases that are in no wave, so they are not updated; "+
				"widen a wave's match, or add a last wave with no match", m.Cluster))
		b.report(unplaced)
		m.Problem = cmp.Or(m.Problem, unplaced)
	}
}

// partlyKnownBefore returns the partly known clusters in which the subject might be in an earlier wave.
func (b *builder) partlyKnownBefore(wave *policy.Wave, subject policy.Subject) []*pawlv1.Cluster {
	if wave.Rank == 0 {
		return nil
	}
	var found []*pawlv1.Cluster
	for _, cluster := range b.partlyKnown {
		subject.Cluster = cluster.GetName()
		subject.Labels = cluster.GetLabels()
		subject.Files = []string{cluster.GetIncomplete().GetLocation().GetFile()}
		other := b.fleet.Policy.WaveOf(subject)
		isEarlier := other != nil && other.Rank < wave.Rank
		mayBeEarlier := other == nil && cluster.GetIncomplete() != nil
		if isEarlier || mayBeEarlier {
			found = append(found, cluster)
		}
	}
	return found
}
