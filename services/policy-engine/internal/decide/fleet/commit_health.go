package fleet

import (
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/schedule"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/observation"
)

// A cluster cannot name a version that is in a file of the repository, such as that of an umbrella chart's dependency.
// It reports the health of commits. This file turns that into the health of versions, with the moves in git's history.

// commitVersions says which version a member has in each commit of its pin's repository.
type commitVersions struct {
	// positions has the place of each recent commit on the branch. It is nil until the history has been read.
	positions map[string]int
	// moves are the member's moves in that repository, oldest first.
	moves   []placedMove
	current *pawlv1.Pinned
	isChart bool
}

type placedMove struct {
	*pawlv1.Move
	position int
}

// translateCommits replaces the health of a member's commits by that of its versions.
func (b *builder) translateCommits(m *Member) {
	if !m.IsObservedByCommit() || m.Observation.Reported == nil {
		return
	}
	m.Observation.Health = b.commitVersionsOf(m).translate(m.Observation.Reported, m.Field())
}

func (b *builder) commitVersionsOf(m *Member) commitVersions {
	v := commitVersions{current: m.Pinned(), isChart: m.Image == nil}
	// The moves are complete only from the lowest version that was asked about.
	past := m.History.Past
	for _, text := range m.Pin.Kind.HistoryTexts(m.Format, m.Pinned()) {
		if _, isAnswered := slices.BinarySearch(past.GetVersions(), text); !isAnswered && text != "" {
			return v
		}
	}
	if past == nil || b.inputs.History.GetShallow() {
		return v
	}
	repository := m.Pin.Repository.Name
	v.positions = b.commitPositions(repository)
	for _, move := range past.GetMoves() {
		if move.GetCluster() != m.Cluster || move.GetMember() != repository || move.GetRewritten() {
			continue
		}
		position, isListed := v.positions[observation.ShortCommit(move.GetCommit())]
		if !isListed {
			position = -1 // older than the list
		}
		v.moves = append(v.moves, placedMove{Move: move, position: position})
	}
	return v
}

func (b *builder) commitPositions(repository string) map[string]int {
	if b.positions[repository] == nil {
		ids := b.inputs.History.GetCommits()[repository].GetIds()
		positions := make(map[string]int, len(ids))
		for i, id := range ids {
			positions[id] = i
		}
		b.positions[repository] = positions
	}
	return b.positions[repository]
}

// at returns the version in some commits, and the time from which git has had that version. The version is nil if none
// of the commits is on the branch, or if they disagree. The others are commits of other repositories.
func (v commitVersions) at(commits []string) (version *pawlv1.Pinned, since time.Time) {
	for _, id := range commits {
		position, isListed := v.positions[id]
		if !isListed {
			continue
		}
		found, foundSince := v.atPosition(position)
		if found == nil || (version != nil && !proto.Equal(found, version)) {
			return nil, time.Time{}
		}
		version = found
		since = schedule.Later(since, foundSince)
	}
	if version != nil && v.isChart {
		withoutMetadata, _, _ := strings.Cut(version.GetVersion(), "+")
		version = &pawlv1.Pinned{Version: withoutMetadata}
	}
	return version, since
}

func (v commitVersions) atPosition(position int) (version *pawlv1.Pinned, since time.Time) {
	next := slices.IndexFunc(v.moves, func(move placedMove) bool { return move.position > position })
	version = v.current
	if next >= 0 {
		version = v.moves[next].GetFrom()
	} else {
		next = len(v.moves)
	}
	if next == 0 {
		return version, time.Time{}
	}
	last := v.moves[next-1]
	if !proto.Equal(last.GetTo(), version) {
		return nil, time.Time{} // a move between these two is too low to be listed
	}
	return version, schedule.Later(last.GetTime().AsTime(), last.GetLanded().AsTime())
}

// of returns the version in a version of observation.CommitField, or nil.
func (v commitVersions) of(commits *pawlv1.Pinned) *pawlv1.Pinned {
	version, _ := v.at(observation.CommitsOf(commits))
	return version
}

// translate returns a release's health for one field, whose versions are those of the reported commits.
func (v commitVersions) translate(reported *pawlv1.ReleaseHealth, field string) *pawlv1.ReleaseHealth {
	status := proto.CloneOf(reported.GetStatus())
	health := &pawlv1.ReleaseHealth{
		Status:         status,
		Settled:        reported.GetSettled(),
		HealthyPeriods: v.healthyPeriods(reported, field),
	}
	running := v.of(reported.GetGood()[observation.CommitField])
	attempted, since := v.at(status.GetCommits().GetIds())
	isHealthy := status.GetHealth() == pawlv1.Health_HEALTH_HEALTHY
	// A version that renders the same as its predecessor is never applied, and yet it runs.
	if status.GetCommits().GetIsCompared() && running != nil && attempted != nil && !proto.Equal(running, attempted) {
		running = attempted
		health.HealthyPeriods = withUnappliedVersion(health.GetHealthyPeriods(), attempted, since)
	}
	health.Failures = v.failures(reported, field, health.GetHealthyPeriods())
	if isHealthy && running == nil && v.positions != nil {
		status.Health = pawlv1.Health_HEALTH_UNKNOWN
		status.Reason = "UnknownCommit"
	}

	status.Commits = nil
	if running != nil {
		health.Good = map[string]*pawlv1.Pinned{field: running}
	}
	if v.isChart {
		status.Version = running.GetVersion()
		status.Attempted = attempted.GetVersion()
	} else {
		status.Tags = map[string]*pawlv1.Pinned{field: {Version: attempted.GetVersion(), Digest: attempted.GetDigest()}}
	}
	return health
}

// healthyPeriods joins the periods of commits that follow each other and have the same version. The time between two
// such periods does not count.
func (v commitVersions) healthyPeriods(reported *pawlv1.ReleaseHealth, field string) []*pawlv1.HealthyPeriod {
	var periods []*pawlv1.HealthyPeriod
	var previous *pawlv1.HealthyPeriod
	for _, ofCommits := range reported.GetHealthyPeriods() {
		if ofCommits.GetField() != observation.CommitField {
			continue
		}
		period := proto.CloneOf(ofCommits)
		period.Field = field
		period.Version = v.of(ofCommits.GetVersion())
		if period.GetVersion() == nil {
			previous = nil
			continue
		}
		if period.GetFollows() && proto.Equal(previous.GetVersion(), period.GetVersion()) {
			length := previous.GetEnd().AsTime().Sub(previous.GetStart().AsTime())
			period.Start = timestamppb.New(period.GetStart().AsTime().Add(-length))
			periods = periods[:len(periods)-1]
		}
		periods = append(periods, period)
		previous = period
	}
	return periods
}

// withUnappliedVersion gives the part of the open period after a time to another version.
func withUnappliedVersion(
	periods []*pawlv1.HealthyPeriod, version *pawlv1.Pinned, since time.Time,
) []*pawlv1.HealthyPeriod {
	if len(periods) == 0 || periods[len(periods)-1].GetEnd() != nil {
		return periods
	}
	open := periods[len(periods)-1]
	open.End = timestamppb.New(schedule.Later(open.GetStart().AsTime(), since))
	return append(periods, &pawlv1.HealthyPeriod{Field: open.GetField(), Version: version, Start: open.GetEnd()})
}

// failures returns the failures of the commits that changed the version, unless that version has been healthy since.
func (v commitVersions) failures(
	reported *pawlv1.ReleaseHealth, field string, periods []*pawlv1.HealthyPeriod,
) []*pawlv1.UpgradeFailure {
	var failures []*pawlv1.UpgradeFailure
	for _, ofCommits := range reported.GetFailures() {
		if ofCommits.GetField() != observation.CommitField {
			continue
		}
		failure := proto.CloneOf(ofCommits)
		failure.Field = field
		failure.Version = v.of(ofCommits.GetVersion())
		failure.Good = v.of(ofCommits.GetGood())
		isKnown := failure.GetVersion() != nil && (failure.GetGood() != nil || ofCommits.GetGood() == nil)
		hasRecovered := slices.ContainsFunc(periods, func(period *pawlv1.HealthyPeriod) bool {
			isLater := period.GetEnd() == nil || period.GetEnd().AsTime().After(failure.GetTime().AsTime())
			return isLater && proto.Equal(period.GetVersion(), failure.GetVersion())
		})
		if isKnown && !hasRecovered && !proto.Equal(failure.GetVersion(), failure.GetGood()) {
			failures = append(failures, failure)
		}
	}
	return failures
}
