package body

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

const maxNameLength = 150

// waveLine is what a wave saw of a version.
type waveLine struct{ wave, version, outcome string }

// listEarlierWaves has a row for each wave, version and outcome. The rows that give cause for concern come first.
func listEarlierWaves(reports []*pawlv1.WaveReport) foldedList {
	isAsPlanned := func(report *pawlv1.WaveReport) bool {
		return judgeWaves([]*pawlv1.WaveReport{report}).concern == noConcern
	}
	troubled := slices.DeleteFunc(slices.Clone(reports), isAsPlanned)
	var lines placed[waveLine]
	// A line that is added again keeps its place.
	for _, report := range slices.Concat(troubled, reports) {
		line := waveLine{wave: describeWave(report), version: report.GetVersion(), outcome: describeOutcome(report)}
		lines.add(line, []string{report.GetRelease()}, report.GetClusters())
	}
	list := foldedList{heading: "#### Earlier waves\n\n", noun: "line"}
	for _, entry := range lines.entries() {
		line := entry.item
		subject := codeList(entry.releases, maxListedReleases) + " at " + CodeSpan(line.version, maxNameLength)
		if len(entry.clusters) > 0 {
			subject += " in " + codeList(entry.clusters, maxListedClusters)
		}
		list.rows = append(list.rows, fmt.Sprintf("- %s%s %s\n", line.wave, subject, line.outcome))
	}
	return list
}

func describeWave(report *pawlv1.WaveReport) string {
	if report.GetWave() == "" {
		return ""
	}
	wave := "Wave " + CodeSpan(report.GetWave(), maxNameLength)
	if report.GetSoak() != "" {
		wave += " (soak " + report.GetSoak() + ")"
	}
	return wave + ": "
}

// describeOutcome completes a sentence about a release at a version.
func describeOutcome(report *pawlv1.WaveReport) string {
	reason := CodeSpan(report.GetReason(), maxMessageLength)
	tense := "has been "
	if report.GetUntil() != nil {
		tense = "was "
	}
	switch report.GetOutcome() {
	case pawlv1.WaveOutcome_WAVE_OUTCOME_HEALTHY:
		if report.GetInterrupted() {
			return tense + "**healthy**" + describePeriod(report) + ", after an interruption."
		}
		return tense + "**healthy**" + describePeriod(report) + "."
	case pawlv1.WaveOutcome_WAVE_OUTCOME_UNOBSERVED:
		return tense + "in git" + describePeriod(report) + ". It is **not observed** there, so its health is unknown."
	case pawlv1.WaveOutcome_WAVE_OUTCOME_NOT_RUN:
		return "has **not been seen to run**."
	case pawlv1.WaveOutcome_WAVE_OUTCOME_FAILING:
		return "is **not healthy**: " + reason
	case pawlv1.WaveOutcome_WAVE_OUTCOME_ABSENT:
		return "is **untried**, as no earlier wave has the release."
	default:
		return "is **not known** to have run: " + reason
	}
}

// describePeriod gives dates rather than a duration, which would change with the clock.
func describePeriod(report *pawlv1.WaveReport) string {
	switch {
	case report.GetSince() == nil:
		return ""
	case report.GetUntil() == nil:
		return " since " + formatTime(report.GetSince())
	}
	return " from " + formatTime(report.GetSince()) + " to " + formatTime(report.GetUntil())
}

func formatTime(at *timestamppb.Timestamp) string {
	return at.AsTime().Format("Mon 2006-01-02 15:04 MST")
}
