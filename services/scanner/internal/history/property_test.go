package history_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

var seeds = flag.Uint64("seeds", 8, "how many histories to generate")

// fleetModel is a fleet that can be changed at random and written out as files.
type fleetModel interface {
	change()
	files() git.Memory
	source() *rand.Rand
	// identify recognises a deployment, whatever its names are.
	identify(d *pawlv1.Deployment) identity
}

// TestReaderFindsTheMovesOfBuildingEveryCommit compares the reader with a build of each commit of random histories.
func TestReaderFindsTheMovesOfBuildingEveryCommit(t *testing.T) {
	const commits = 30
	models := map[string]fleetModel{}
	for seed := range *seeds {
		models[fmt.Sprint("Flux seed ", seed)] = newModel(seed)
	}
	for seed := range *seeds * 5 / 8 {
		// Five seeds cover every style. The first style is there twice, so that two charts share its files.
		first := addOnStyle(2 * seed % uint64(addOnStyles))
		models[fmt.Sprint("Argo CD seed ", seed)] = newArgoModel(seed, first, first, first+1)
	}
	for name, m := range models {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBranch()
			reader := newReader(t)
			reference := &referenceReader{moves: map[identity][]string{}}
			for i := range commits {
				commitAtRandom(m, b)
				reference.buildTip(t, m, b)
				// The reader's cache must serve later commits, and other questions.
				if i == commits/2 || i == commits-1 {
					reference.expectRelevantMoves(t, b.readMoves(t, reader, nil, "1.4.11"))
				}
			}
			allVersions := []string{"1.4"}
			for patch := range 12 {
				allVersions = append(allVersions, fmt.Sprint("1.4.", patch))
			}
			got := reference.groupMoves(b.readMoves(t, reader, nil, allVersions...))
			if diff := cmp.Diff(reference.movesAtTip(), got); diff != "" {
				t.Errorf("the moves differ (-every build +reader):\n%s", diff)
			}
		})
	}
}

// commitAtRandom adds a commit with up to three changes. It may be a merge, whose other side never was the branch.
func commitAtRandom(m fleetModel, b *branch) {
	m.change()
	between := m.files()
	for range m.source().IntN(3) {
		m.change()
	}
	files := m.files()
	switch kind := m.source().IntN(8); {
	case kind == 0 && b.tip != "":
		topic := b.putCommit(between, "On a topic", b.tip)
		b.tip = b.putCommit(files, "Merge branch 'topic'", b.tip, topic)
	case kind == 1 && b.tip != "":
		// This is what "git pull" makes: the branch is the second parent.
		local := b.putCommit(between, "Local", b.tip)
		b.tip = b.putCommit(files, "Merge branch 'main' of example.org:fleet", local, b.tip)
	default:
		b.commit(files)
	}
	b.files = files
}

// identity is a deployment as the model knows it, whatever its names are.
type identity struct {
	App     string
	IsImage bool
	Cluster int
}

// referenceReader finds moves by building each commit. It uses the model to recognise renamed deployments.
type referenceReader struct {
	builder inventory.Reader
	last    map[identity]*pawlv1.Deployment
	moves   map[identity][]string
}

func describe(commit string, from, to *pawlv1.Pinned) string {
	return fmt.Sprintf("%.8s from %s to %s", commit, from.GetVersion(), to.GetVersion())
}

// buildTip builds the tip of the branch, and records the moves since the previous call.
func (r *referenceReader) buildTip(t *testing.T, m fleetModel, b *branch) {
	t.Helper()
	built, err := r.builder.Deployments(t.Context(), b.files, &policy.File{})
	if err != nil {
		t.Fatal(err)
	}
	now := map[identity]*pawlv1.Deployment{}
	for _, d := range built.GetDeployments() {
		now[m.identify(d)] = d
	}
	both := maps.Clone(now)
	maps.Copy(both, r.last)
	for id := range both {
		from := r.last[id].GetPinned()
		to := now[id].GetPinned()
		if from.GetVersion() != to.GetVersion() {
			r.moves[id] = append(r.moves[id], describe(b.tip, from, to))
		}
	}
	r.last = now
}

// movesAtTip returns the moves of the deployments that the tip has.
func (r *referenceReader) movesAtTip() map[identity][]string {
	moves := map[identity][]string{}
	for id := range r.last {
		moves[id] = r.moves[id]
	}
	return moves
}

// groupMoves groups the reader's moves by the deployment that has their release key and cluster at the tip.
func (r *referenceReader) groupMoves(found []*pawlv1.Move) map[identity][]string {
	moves := map[identity][]string{}
	for id, d := range r.last {
		for _, move := range found {
			if move.GetLineage() == d.GetReleaseKey() && move.GetCluster() == d.GetCluster() {
				moves[id] = append(moves[id], describe(move.GetCommit(), move.GetFrom(), move.GetTo()))
			}
		}
	}
	return moves
}

// expectRelevantMoves checks an answer that may leave out the moves at or below what the clusters have today,
// and the arrivals and removals of versions that were not requested.
func (r *referenceReader) expectRelevantMoves(t *testing.T, found []*pawlv1.Move) {
	t.Helper()
	const requestedPatch = 11
	got := r.groupMoves(found)
	for id, want := range r.movesAtTip() {
		today := highestPatch(r.last[id].GetPinned().GetVersion())
		for _, move := range want {
			patch := highestPatch(move)
			isBetweenVersions := strings.Count(move, "1.4") == 2
			isAboveTip := isBetweenVersions && patch > today
			isRelevant := isAboveTip || patch == requestedPatch
			if isRelevant && !slices.Contains(got[id], move) {
				t.Errorf("%v lacks the move %s", id, move)
			}
		}
		for _, move := range got[id] {
			if !slices.Contains(want, move) {
				t.Errorf("%v has the move %s, which no build shows", id, move)
			}
		}
	}
}

// highestPatch returns the highest N of the versions 1.4.N in a text.
func highestPatch(text string) int {
	highest := 0
	for word := range strings.FieldsSeq(text) {
		if patch, isVersion := strings.CutPrefix(word, "1.4."); isVersion {
			n, _ := strconv.Atoi(patch)
			highest = max(highest, n)
		}
	}
	return highest
}
