package decidetest

import (
	"cmp"
	"slices"

	"github.com/Masterminds/semver/v3"
	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
)

// Mending plays the renderers and the scanner for a chart that renames the value "a" to "b". The zero value of each
// field is the simplest case: the search proves the move, and each release has values of its own.
type Mending struct {
	// Since is the first version that reads the new key.
	Since string
	// Searches has the result of the search for some versions.
	Searches map[string]*pawlv1.FixSearch
	// Remaining are findings of the new versions that no edit mends.
	Remaining []*pawlv1.Finding
	// IsShared is true if every release of the chart reads the same values, and HasBothKeys if those have the new key.
	IsShared, HasBothKeys bool
	// ForbidsBothKeys is true if the old chart refuses the new key.
	ForbidsBothKeys bool
	// Obstacles has the placements that the scanner cannot write, and ScannerError is a transient error.
	Obstacles    map[pawlv1.Placement]string
	ScannerError string
	// PendingWork is never answered.
	PendingWork pawlv1.FixWork

	// Searched has the version of each search that was asked for, and Requests each request to the scanner.
	Searched []string
	Requests []*pawlv1.FileEditRequest

	fixture *Fixture
}

// Rename is the edit that Mending proves.
var Rename = &pawlv1.ValueEdit{
	Action: pawlv1.ValueAction_VALUE_ACTION_MOVE,
	Source: valueedit.Path{valueedit.Key("a")}.Message(),
	Target: valueedit.Path{valueedit.Key("b")}.Message(),
}

// Mend makes a Mending answer for the chart shop. It also gives each release its version and its file, so call it after
// the releases have been added or moved.
func (f *Fixture) Mend(m *Mending) *Fixture {
	m.fixture = f
	f.Preflights = m
	f.Files = m
	for _, release := range f.Inventory.GetReleases() {
		pins := f.Inventory.GetPins()
		pin := pins[slices.IndexFunc(pins, func(pin *pawlv1.Pin) bool { return pin.GetId() == release.GetPinId() })]
		release.Version = pin.GetVersion().GetValue()
		if release.GetChart() != "shop" {
			release.Lineage = release.GetChart()
		}
		release.Pin = pin.GetLocation()
		release.Location = problem.At(release.GetCluster()+".yaml", 1)
	}
	return f
}

func (m *Mending) readsNewKey(chart, version string) bool {
	return chart == "shop" && !semver.MustParse(version).LessThan(semver.MustParse(m.Since))
}

// Ask implements assess.Preflights.
func (m *Mending) Ask(check assess.Check) assess.Answer {
	if check.FixWork != pawlv1.FixWork_FIX_WORK_UNSPECIFIED && check.FixWork == m.PendingWork {
		return assess.Answer{}
	}
	chart := check.After.GetChart()
	to := check.To.GetVersion()
	crosses := chart == "shop" && m.readsNewKey(chart, to) && !m.readsNewKey(chart, check.Before.GetVersion())
	verdict := &pawlv1.Verdict{}
	switch {
	case check.FixWork == pawlv1.FixWork_FIX_WORK_SEARCH:
		m.Searched = append(m.Searched, to)
		proved := &pawlv1.FixSearch{Status: pawlv1.FixStatus_FIX_STATUS_PROVED, Edits: []*pawlv1.ValueEdit{Rename}}
		verdict.FixSearch = cmp.Or(m.Searches[to], proved)
	case check.FixWork == pawlv1.FixWork_FIX_WORK_PROOF:
		verdict.FixProof = &pawlv1.FixProof{}
		if crosses {
			verdict.Findings = m.Remaining
		} else if !m.readsNewKey(chart, to) {
			verdict.FixProof.Objections = m.objectionsOfOldChart(check.After)
		}
	case crosses && m.HasBothKeys:
		verdict.SupersededValues = []*pawlv1.ValuePath{Rename.GetSource()}
	case crosses:
		verdict.Findings = slices.Concat(Fails.Verdict.GetFindings(), m.Remaining)
	}
	return assess.Answer{Verdict: verdict}
}

func (m *Mending) objectionsOfOldChart(built *pawlv1.Release) []string {
	switch {
	case built.GetValuesDigest() == pawlv1.Placement_PLACEMENT_IN_PLACE.String():
		return []string{"the render loses a"}
	case m.ForbidsBothKeys:
		return []string{"the schema refuses b"}
	}
	return nil
}

// Place implements fix.Files. The text of each edit, and the digest of each changed release, is the placement's name.
func (m *Mending) Place(request *pawlv1.FileEditRequest) *pawlv1.FileEditAnswer {
	m.Requests = append(m.Requests, request)
	placement := request.GetPlacement()
	answer := &pawlv1.FileEditAnswer{Obstacle: m.Obstacles[placement], Error: m.ScannerError}
	isShared := m.IsShared && placement != pawlv1.Placement_PLACEMENT_OVERLAY
	for _, release := range m.fixture.Inventory.GetReleases() {
		isRequested := slices.ContainsFunc(request.GetReleases(), func(edits *pawlv1.ReleaseEdits) bool {
			return edits.GetCluster() == release.GetCluster() && edits.GetName() == release.GetName()
		})
		if !isRequested && (!isShared || release.GetChart() != "shop") {
			continue
		}
		built := proto.CloneOf(release)
		built.ValuesDigest = placement.String()
		answer.ChangedReleases = append(answer.ChangedReleases, built)
		if !isShared {
			addEdit(answer, request, release.GetCluster()+".yaml")
		}
	}
	if isShared {
		addEdit(answer, request, "base.yaml")
	}
	return answer
}

func addEdit(answer *pawlv1.FileEditAnswer, request *pawlv1.FileEditRequest, file string) {
	at := problem.At(file, 20)
	edit := request.GetReleases()[0].GetEdits()[0]
	answer.Edits = append(answer.Edits, &pawlv1.Edit{
		Span:  &pawlv1.Span{Location: at},
		Value: request.GetPlacement().String(),
	})
	answer.Described = append(answer.Described, &pawlv1.FixEdit{Location: at, Action: edit.GetAction(), Path: "a"})
	answer.Diff += "--- a/" + file + "\n+++ b/" + file + "\n@@ -20 +20 @@\n-a: 1\n+b: 1\n"
}
