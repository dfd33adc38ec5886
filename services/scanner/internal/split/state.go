package split

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/draft"
	"github.com/pawl-dev/pawl/services/scanner/internal/images"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/pin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// state is the fleet with the edits that have been made so far.
type state struct {
	draft    *draft.Draft
	fleet    *gitops.Fleet
	pins     []*pin.Pin
	releases []*release.Release
	problems []*pawlv1.Problem
	// editable is the Member of the Planner.
	editable string
	// members and methods are keyed by the member's id. A member that has kept its pin has no method.
	members   map[string]*member
	methods   map[string]pawlv1.SplitMethod
	membersOf map[*pin.Pin][]*member
}

// member is a release's chart, or an image, in one cluster.
type member struct {
	// id is the same in every state.
	id string
	// namespace and name are those of the release or the workload.
	cluster, namespace, name string
	version                  string
	pin                      *pin.Pin
	// release is nil for the image of a workload, and image is nil for a chart.
	release *release.Release
	image   *images.Use

	// wave is nil for a member that is in no wave.
	wave                  *policy.Wave
	isManaged, obeysWaves bool
	// settings describes the member's policy, so that two policies can be compared.
	settings string
}

func (p Planner) read(ctx context.Context, fleet *gitops.Fleet, edited *draft.Draft) (*state, error) {
	pins, problems, err := p.Trace(ctx, fleet)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnreadable, err)
	}
	s := &state{
		draft:     edited,
		fleet:     fleet,
		pins:      pins,
		problems:  problems,
		editable:  p.Member,
		members:   map[string]*member{},
		methods:   map[string]pawlv1.SplitMethod{},
		membersOf: map[*pin.Pin][]*member{},
	}
	for _, found := range pins {
		for _, r := range found.Releases() {
			s.releases = append(s.releases, r)
			m := chartMember(fleet.Repository(), r, found)
			m.isManaged = m.isManaged || p.HasDefaultPolicy
			s.add(m)
		}
		for _, u := range found.Images() {
			s.add(imageMember(fleet.Repository(), u, found))
		}
	}
	return s, nil
}

func (s *state) add(m *member) {
	s.members[m.id] = m
	s.membersOf[m.pin] = append(s.membersOf[m.pin], m)
}

func (s *state) snapshot() *origin.Snapshot { return s.fleet.Repository().Snapshot }

// withSamePins returns the members that have the same pin as one of the given members, including those.
func (s *state) withSamePins(ids []string) []*member {
	var found []*member
	for _, id := range ids {
		if m := s.members[id]; !slices.Contains(found, m) {
			found = append(found, s.membersOf[m.pin]...)
		}
	}
	return found
}

func chartMember(repository gitops.Repository, r *release.Release, from *pin.Pin) *member {
	message := r.Message
	m := &member{
		id:        r.FullName(),
		cluster:   message.GetCluster(),
		namespace: message.GetNamespace(),
		name:      message.GetName(),
		version:   message.GetVersion(),
		pin:       from,
		release:   r,
	}
	subject := policy.Subject{
		Files:  []string{message.GetLocation().GetFile(), m.pinFile()},
		Marked: message.GetMarkedPolicy(),
	}
	m.applyPolicy(repository, subject, policy.KeyChart, policy.ReadAnnotations(message.GetAnnotations()))
	return m
}

func imageMember(repository gitops.Repository, u *images.Use, from *pin.Pin) *member {
	message := u.Message
	m := &member{
		id:        u.FullName(),
		cluster:   message.GetCluster(),
		namespace: message.GetNamespace(),
		name:      message.GetName(),
		version:   message.GetTag(),
		pin:       from,
		release:   u.Owner.Release,
		image:     u,
	}
	subject := policy.Subject{
		Image:  policy.ImageNames(message),
		Marked: message.GetMarkedPolicy(),
		Files:  []string{message.GetLocation().GetFile(), message.GetPin().GetFile()},
	}
	m.applyPolicy(repository, subject, policy.KeyImages, policy.ReadImageAnnotations(message.GetAnnotations()))
	return m
}

// applyPolicy finds the member's wave and settings. key is the setting that makes the member managed.
func (m *member) applyPolicy(
	repository gitops.Repository, subject policy.Subject, key policy.Key, annotated policy.Annotated,
) {
	subject.Cluster = m.cluster
	subject.Namespace = m.namespace
	subject.Release = m.name
	subject.Labels = repository.ClusterLabels(m.cluster)
	if m.release != nil {
		subject.Chart = m.release.Message.GetChart()
	}
	m.wave = repository.Policy.WaveOf(subject)
	var described []string
	for _, size := range policy.Sizes {
		subject.Update = size
		settings := repository.Policy.Resolve(subject, nil, annotated.Settings)
		m.isManaged = m.isManaged || settings[key].Text != ""
		m.obeysWaves = m.obeysWaves || settings[policy.KeyWaves].Text != "false"
		for _, name := range slices.Sorted(maps.Keys(settings)) {
			described = append(described, fmt.Sprint(size, " ", name, "=", settings[name].Text))
		}
	}
	m.settings = strings.Join(described, "\n")
}

func (m *member) pinFile() string { return m.pin.Message.GetLocation().GetFile() }

func (m *member) follows() bool { return m.image == nil && m.release.Message.GetFollows() }

func (m *member) isNamed(name string) bool {
	return name == m.name || name == m.namespace+"/"+m.name || (m.release != nil && m.release.IsNamed(name))
}

// object returns the object that has the member's version, or whose values have it.
func (m *member) object() *gitops.Object {
	if m.image != nil {
		return m.image.Owner.Object
	}
	return m.release.VersionObject
}

// definition is equal for members that are built from the same field of the same manifest.
func (m *member) definition() string {
	at := problem.Where(m.object().At())
	if m.image != nil {
		return at + " " + m.image.Message.GetPath()
	}
	return at
}
