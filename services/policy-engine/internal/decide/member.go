package decide

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// member is one of the things that a pin feeds: a release's chart, or an image.
type member struct {
	// Release is made up for a workload's image, and has only its names then.
	*pawlv1.Release
	// image is nil for a chart.
	image *pawlv1.Image
	// subject is the chart's name or the image's repository.
	subject    string
	source     *pawlv1.Source
	unresolved *pawlv1.Problem
	// key is the setting that holds its policy.
	key policy.Key
	// terms is its policy for each size of update, since rules can match on that.
	terms   map[policy.Size]terms
	managed bool
	// fault is the first annotation that cannot be obeyed.
	fault *pawlv1.Problem
	// overridden has a warning for each annotation that a rule with enforce sets aside.
	overridden []*pawlv1.Problem
	// shelf is nil when its versions are not known.
	shelf *shelf
	// prefix and suffix are what its version field has around the pin.
	prefix, suffix string

	// of is its pin. It and lineage are nil for a rider.
	of      *pinCase
	lineage *lineage
	// wave is nil if it is in none.
	wave      *policy.Wave
	isSoaking *bool
	// seen is nil unless its cluster is observed.
	seen *sighting
	// unsure has the clusters where an earlier wave may have it unseen.
	unsure []*pawlv1.Cluster
}

type terms struct {
	policy.Settings
	window  window
	freezes []freeze
}

func (j *judge) member(release *pawlv1.Release, pin *pawlv1.Pin) *member {
	m := &member{Release: release, subject: release.GetChart(), source: release.GetSource(), unresolved: release.GetUnresolved(), key: policy.KeyChart, shelf: j.shelf(release)}
	if release.GetVersion() == "v"+pin.GetVersion().GetValue() && !release.GetFollows() {
		m.prefix = "v"
	}
	j.setTerms(m, pin.GetLocation(), policy.ReadAnnotations(release.GetAnnotations()))
	return m
}

func (j *judge) imageMember(image *pawlv1.Image) *member {
	m := &member{
		Release: &pawlv1.Release{Cluster: image.GetCluster(), Namespace: image.GetNamespace(), Name: image.GetName(), Location: image.GetLocation()},
		image:   image, subject: cmp.Or(image.GetRepository(), image.GetPath()), source: image.GetSource(), unresolved: image.GetUnresolved(),
		key: policy.KeyImages, prefix: image.GetPrefix(), suffix: image.GetSuffix(),
	}
	if image.Release != nil {
		m.Release = j.Inventory.GetReleases()[image.GetRelease()]
	}
	if image.GetWatched() {
		m.shelf = j.tagShelf(image.GetSource())
	}
	j.setTerms(m, image.GetPin(), policy.ReadImageAnnotations(image.GetAnnotations()))
	return m
}

func (j *judge) setTerms(m *member, pin *pawlv1.Location, annotated policy.Annotated) {
	j.report(annotated.Problems...)
	m.seen = j.sightingOf(m)
	m.terms = map[policy.Size]terms{}
	m.fault = cmp.Or(annotated.Problems...)
	if j.policy == nil {
		m.managed = annotated.NamesPolicy
		return
	}
	m.managed = annotated.NamesPolicy && m.fault != nil
	subject := policy.Subject{
		Cluster: m.GetCluster(), Namespace: m.GetNamespace(), Release: m.GetName(), Chart: m.GetChart(),
		Files: []string{m.GetLocation().GetFile(), pin.GetFile()}, Labels: j.clusters[m.GetCluster()].GetLabels(),
	}
	if m.image != nil {
		subject.Image = policy.ImageNames(m.image)
	}
	for _, subject.Update = range policy.Sizes {
		settings := j.policy.Resolve(subject, j.Defaults, annotated.Settings)
		window, fault := j.windowFor(settings[policy.KeyWindow], m.GetCluster())
		m.fault = cmp.Or(m.fault, fault)
		if fault != nil {
			j.report(fault)
		}
		m.terms[subject.Update] = terms{settings, window, j.freezesFor(subject)}
		m.managed = m.managed || settings[m.key].Text != ""
	}
	j.subjects = append(j.subjects, subject)
	j.placeInWave(m, subject)
	for key, own := range annotated.Settings {
		isKept := func(size policy.Size) bool { return m.terms[size].Settings[key].Text == own.Text }
		if rule := m.terms[policy.Major].Settings[key]; !slices.ContainsFunc(policy.Sizes, isKept) {
			m.overridden = append(m.overridden, problem.Warning(own.At, fmt.Sprintf("%s has no effect where the rule at %s enforces %s: %s", own.Annotation, rule.Origin, key, rule.Text)))
		}
	}
}

// widest returns its settings for the largest step that any policy covers.
func (m *member) widest() policy.Settings {
	for _, size := range slices.Backward(policy.Sizes) {
		if m.terms[size].Settings[m.key].Text != "" {
			return m.terms[size].Settings
		}
	}
	return nil
}

// isRendered is false for a workload's image.
func (m *member) isRendered() bool { return m.image == nil || m.image.Release != nil }

func (m *member) suspendedAt() *pawlv1.Location {
	return cmp.Or(m.image.GetSuspended(), m.GetSuspended())
}

// otherRevision names what its cluster follows instead of the branch that Pawl writes to, or returns "".
func (m *member) otherRevision() string {
	return cmp.Or(m.GetOtherRevision(), m.image.GetOtherRevision())
}

// pinAt returns where its version is written.
func (m *member) pinAt() *pawlv1.Location { return cmp.Or(m.image.GetPin(), m.GetPin()) }

// given returns the version or the tag that it gets when the pin holds that text.
func (m *member) given(pinText string) string {
	if m.image != nil {
		return m.prefix + pinText + m.suffix
	}
	if m.GetFollows() {
		pinText = strings.TrimPrefix(pinText, "v")
		if strings.HasPrefix(m.GetVersion(), "v") {
			pinText = "v" + pinText
		}
	}
	return m.prefix + strings.ReplaceAll(pinText, "_", "+")
}

func (m *member) describeAffixes() string {
	if m.suffix == "" {
		return fmt.Sprintf("a %q is put in front of the pin", m.prefix)
	}
	return fmt.Sprintf("the field makes %s of the pin", m.given("PIN"))
}

func (m *member) String() string {
	name := fmt.Sprintf("%s/%s in %s", m.GetNamespace(), m.GetName(), m.GetCluster())
	if m.image != nil {
		return m.image.GetPath() + " of " + name
	}
	return name
}

func (m *member) ref() *pawlv1.ReleaseRef {
	ref := refOf(m.Release)
	ref.Kind = m.image.GetKind()
	ref.Image = m.image.GetRepository()
	ref.Path = m.image.GetPath()
	ref.Respelled = m.image == nil && (m.prefix != "" || m.GetFollows())
	ref.Lineage = m.GetLineage()
	if m.wave != nil {
		ref.Wave = m.wave.Name
	}
	m.addSighting(ref)
	return ref
}

func refOf(r *pawlv1.Release) *pawlv1.ReleaseRef {
	return &pawlv1.ReleaseRef{Cluster: r.GetCluster(), Namespace: r.GetNamespace(), Name: r.GetName(), Chart: r.GetChart(), Source: r.GetSource().GetUrl()}
}
