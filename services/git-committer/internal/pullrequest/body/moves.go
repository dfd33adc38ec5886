package body

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

const (
	maxListedReleases = 12
	maxListedClusters = 12
)

// reviewedPins has a proposal's pins by id.
type reviewedPins map[string]*pawlv1.ReviewedPin

func reviewedPinsOf(proposal *pawlv1.Proposal) reviewedPins {
	pins := reviewedPins{}
	for _, pin := range proposal.GetReview().GetPins() {
		pins[pin.GetPinId()] = pin
	}
	return pins
}

// move is what an update does, apart from where.
type move struct{ what, versions, step, preflight string }

func moveOf(update *pawlv1.Update, pin *pawlv1.ReviewedPin) move {
	const maxVersionLength = 150
	step := cmp.Or(pin.GetSize(), "digest")
	to := update.GetTo()
	if update.GetRollback() {
		step = "rollback"
	}
	if to == update.GetFrom() {
		to = text.WithDigest(to, update.GetDigest())
	}
	return move{
		what:      strings.TrimSpace(codeList(update.GetCharts(), 3) + " " + kindNames[update.GetKind()]),
		versions:  CodeSpan(update.GetFrom(), maxVersionLength) + " → " + CodeSpan(to, maxVersionLength),
		step:      step,
		preflight: text.Word(update.GetPreflight(), "PREFLIGHT_"),
	}
}

var kindNames = map[pawlv1.PinKind]string{
	pawlv1.PinKind_PIN_KIND_CHART: "chart",
	pawlv1.PinKind_PIN_KIND_IMAGE: "image",
}

// listMoves returns the table of what moves where. It has a column for preflight only if the verdicts differ.
func listMoves(proposal *pawlv1.Proposal) foldedList {
	pins := reviewedPinsOf(proposal)
	updates := proposal.GetChange().GetUpdates()
	var moves placed[move]
	for _, update := range updates {
		pin := pins[update.GetPinId()]
		moves.add(moveOf(update, pin), pin.GetReleases(), update.GetClusters())
	}
	verdictsDiffer := slices.ContainsFunc(updates, func(update *pawlv1.Update) bool {
		return update.GetPreflight() != updates[0].GetPreflight()
	})
	columns := []string{"Release", "What moves", "Version", "Step", "Clusters"}
	if verdictsDiffer {
		columns = append(columns, "Preflight")
	}
	rows := lists.Map(moves.entries(), func(entry placedEntry[move]) string {
		m := entry.item
		releases := codeList(entry.releases, maxListedReleases)
		clusters := codeList(entry.clusters, maxListedClusters)
		cells := []string{releases, m.what, m.versions, m.step, clusters, m.preflight}
		return tableRow(cells[:len(columns)])
	})
	header := tableRow(columns) + strings.Repeat("|---", len(columns)) + "|\n"
	return foldedList{tableHeader: header, rows: rows, noun: "update"}
}

func tableRow(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }
