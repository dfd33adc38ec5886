package dispatch

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// A release is surveyed in two steps. The first survey only lists the release's kinds, so one render serves every
// query. The second returns CRDs and objects, and is made only of the few releases that have a kind of the query.

// surveyID names a survey within one pass.
type surveyID struct {
	release              *pawlv1.Release
	definitions, objects string
}

// addOtherReleases adds to an answer what the cluster's other releases have for a query. It returns false while any
// of their surveys is still to come.
func (s *Scheduler) addOtherReleases(
	t *task, releases []*pawlv1.Release, query *pawlv1.KindsQuery, answer *pawlv1.KindsAnswer,
) (isComplete bool) {
	// A chart's CRD counts only if neither git nor the cluster has one.
	undefined := filter(slices.Concat(query.GetDefinitions(), query.GetObjects()), func(kind string) bool {
		defines := func(definition *pawlv1.CustomDefinition) bool { return definition.GetKind() == kind }
		return !slices.ContainsFunc(answer.GetResources().GetDefinitions(), defines)
	})
	wanted := &pawlv1.KindsQuery{Definitions: undefined, Objects: query.GetObjects()}
	if proto.Size(wanted) == 0 {
		return true
	}
	isComplete = true
	for _, release := range releases {
		// The render of an umbrella chart covers its dependencies.
		if nameOf(release) == nameOf(t.After) || release.GetUmbrella().GetKey() != "" {
			continue
		}
		survey, isDone := s.surveyFor(t, release, wanted)
		switch {
		case !isDone:
			isComplete = false
		case survey == nil:
			answer.UnreadReleases = append(answer.UnreadReleases, nameOf(release))
		default:
			addResources(answer.GetResources(), survey.GetResources(), nameOf(release))
		}
	}
	return isComplete
}

// surveyFor returns a survey with what a release has of the wanted kinds, or nil if the release cannot be surveyed.
func (s *Scheduler) surveyFor(t *task, release *pawlv1.Release, wanted *pawlv1.KindsQuery) (*pawlv1.Survey, bool) {
	listing, isDone := s.survey(t, release, &pawlv1.KindsQuery{})
	present := &pawlv1.KindsQuery{
		Definitions: intersect(listing.GetKinds().GetDefinitions(), wanted.GetDefinitions()),
		Objects:     intersect(listing.GetKinds().GetObjects(), wanted.GetObjects()),
	}
	if proto.Size(present) == 0 {
		return listing, isDone
	}
	return s.survey(t, release, present)
}

// survey renders a release at its pinned version, unless the result is cached. It reports whether that is done.
func (s *Scheduler) survey(t *task, release *pawlv1.Release, query *pawlv1.KindsQuery) (*pawlv1.Survey, bool) {
	if assess.CheckRenderable(release) != nil {
		return nil, true
	}
	id := surveyID{
		release:     release,
		definitions: strings.Join(query.GetDefinitions(), " "),
		objects:     strings.Join(query.GetObjects(), " "),
	}
	if survey, isDone := s.kinds.surveys[id]; isDone {
		return survey, true
	}
	// A member without a catalog leaves it to the scanner to find the version.
	archive := assess.RunningArchive(&fleet.Member{}, release)
	check := assess.Check{Before: release, After: release, Cluster: t.Cluster, From: archive, To: archive}
	answer := s.runVariant(t, check, &pawlv1.PreflightCase{Survey: query})
	if answer.IsPending() {
		return nil, false
	}
	s.kinds.surveys[id] = answer.Verdict.GetSurvey()
	return answer.Verdict.GetSurvey(), true
}

// addResources adds copies of a release's CRDs and objects, each with the release's name.
func addResources(all, found *pawlv1.CustomResources, release string) {
	found = proto.CloneOf(found)
	for _, definition := range found.GetDefinitions() {
		definition.Release = release
		all.Definitions = append(all.Definitions, definition)
	}
	for _, object := range found.GetObjects() {
		object.Release = release
		all.Objects = append(all.Objects, object)
	}
}

func nameOf(release *pawlv1.Release) string {
	return path.Join(release.GetNamespace(), cmp.Or(release.GetUmbrella().GetParent(), release.GetName()))
}

func intersect(a, b []string) []string {
	return filter(a, func(item string) bool { return slices.Contains(b, item) })
}
