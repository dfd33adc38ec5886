package decide_test

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/decidetest"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/propose"
)

// world generates every input of a round from a seed, and changes the inputs at random.
//
// Each fact about the world is a named variable with a few possible values, of which the first is the ordinary value.
// A variable is drawn when it is first read, so the generator is simply code that builds inputs.
type world struct {
	seed   uint64
	random *rand.Rand
	now    time.Time
	// values has each variable's value, and sizes how many values the variable can take.
	values, sizes map[string]int
	// variables lists the names that were read for the latest inputs.
	variables []string
	// committed has the versions that Pawl has written, by pin id. commits has the same as history, by release key.
	committed    map[string]string
	commits      map[string][]*pawlv1.Move
	pullRequests []*pawlv1.PullRequest
	// blobs has the latest message of each name.
	blobs map[string]proto.Message
}

func newWorld(seed uint64) *world {
	return &world{
		seed:      seed,
		random:    rand.New(rand.NewPCG(seed, 0)), //nolint:gosec // the test must be repeatable
		now:       decidetest.Monday,
		values:    map[string]int{},
		sizes:     map[string]int{},
		committed: map[string]string{},
		commits:   map[string][]*pawlv1.Move{},
		blobs:     map[string]proto.Message{},
	}
}

// hash returns a number that depends only on the seed and a name.
func (w *world) hash(name string) int {
	sum := fnv.New64a()
	_, _ = sum.Write([]byte(name))
	return int(rand.NewPCG(w.seed, sum.Sum64()).Uint64() >> 33)
}

// draw returns a variable's value, which is below size. The value is other than 0 in about percent of all cases.
// The name's first word is its feature: each world has some features often, and others never.
func (w *world) draw(name string, percent, size int) int {
	w.variables = append(w.variables, name)
	w.sizes[name] = size
	if value, isDrawn := w.values[name]; isDrawn {
		return value % size
	}
	feature, _, _ := strings.Cut(name, " ")
	percent *= []int{0, 1, 1, 2}[w.hash("feature "+feature)%4]
	w.values[name] = 0
	if w.hash("unusual "+name)%100 < percent {
		w.values[name] = 1 + w.hash(name)%(size-1)
	}
	return w.values[name]
}

// has draws a variable that is true in about percent of all cases.
func (w *world) has(name string, percent int) bool { return w.draw(name, percent, 2) == 1 }

// pick draws one of some options. The first option is the ordinary value.
func pick[T any](w *world, name string, percent int, options ...T) T {
	return options[w.draw(name, percent, len(options))]
}

// stored returns the previous message of that name if the two are equal, as the bus's blob cache does.
func stored[M proto.Message](w *world, name string, message M) M {
	if previous, isKnown := w.blobs[name].(M); isKnown && proto.Equal(previous, message) {
		return previous
	}
	w.blobs[name] = message
	return message
}

// storeEach replaces each message of a list with the previous message at that position, if the two are equal.
func storeEach[M proto.Message](w *world, name string, messages []M) {
	for i, message := range messages {
		messages[i] = stored(w, fmt.Sprint(name, " ", i), message)
	}
}

// change alters the world after a round: it carries out the result, moves the clock or redraws some variables.
// It returns a description of the change.
func (w *world) change(inventory *pawlv1.Inventory, result propose.Result) string {
	switch w.random.IntN(10) {
	case 0:
		w.commit(inventory, result.Change)
		for _, proposal := range result.Proposals {
			w.commit(inventory, proposal.GetChange())
		}
		return "commit"
	case 1, 2:
		w.openPullRequests(result.Proposals)
		return "open pull requests"
	case 3:
		w.changePullRequest()
		return "change a pull request"
	case 4:
		step := []time.Duration{time.Minute, time.Hour, 13 * time.Hour, 50 * time.Hour}[w.random.IntN(4)]
		w.now = w.now.Add(step)
		return "wait " + step.String()
	}
	var changes []string
	for range 1 + w.random.IntN(3) {
		name := w.variables[w.random.IntN(len(w.variables))]
		w.values[name] = (w.values[name] + 1 + w.random.IntN(w.sizes[name]-1)) % w.sizes[name]
		changes = append(changes, fmt.Sprintf("%s=%d", name, w.values[name]))
	}
	return strings.Join(changes, ", ")
}

func (w *world) commit(inventory *pawlv1.Inventory, change *pawlv1.Change) {
	for _, update := range change.GetUpdates() {
		w.committed[update.GetPinId()] = update.GetTo()
		record := func(pinID, releaseKey, cluster string) {
			if pinID != update.GetPinId() {
				return
			}
			w.commits[releaseKey] = append(w.commits[releaseKey], &pawlv1.Move{
				Cluster: cluster,
				From:    &pawlv1.Pinned{Version: update.GetFrom()},
				To:      &pawlv1.Pinned{Version: update.GetTo()},
				Commit:  "abcdef0123",
				Time:    timestamppb.New(w.now),
			})
		}
		for _, release := range inventory.GetReleases() {
			record(release.GetPinId(), release.GetLineage(), release.GetCluster())
		}
		for _, image := range inventory.GetImages() {
			record(image.GetPinId(), image.GetLineage(), image.GetCluster())
		}
	}
}

func (w *world) openPullRequests(proposals []*pawlv1.Proposal) {
	w.pullRequests = slices.Clone(w.pullRequests)
	for _, proposal := range proposals {
		if proposal.GetNumber() == 0 {
			w.pullRequests = append(w.pullRequests, &pawlv1.PullRequest{
				Number: int32(len(w.pullRequests) + 1),
				Key:    proposal.GetKey(),
				Commit: "abcdef0123",
				Marker: proposal.GetMarker(),
				State:  pawlv1.PullRequestState_PULL_REQUEST_STATE_OPEN,
			})
		}
	}
}

func (w *world) changePullRequest() {
	if len(w.pullRequests) == 0 {
		return
	}
	i := w.random.IntN(len(w.pullRequests))
	changed := proto.CloneOf(w.pullRequests[i])
	switch w.random.IntN(4) {
	case 0:
		changed.Marker.Edited = true
	case 1:
		changed.State = pawlv1.PullRequestState_PULL_REQUEST_STATE_MERGED
		changed.MergedAt = timestamppb.New(w.now)
	default:
		changed.State = pawlv1.PullRequestState_PULL_REQUEST_STATE_DECLINED
	}
	w.pullRequests = slices.Clone(w.pullRequests)
	w.pullRequests[i] = changed
}

// Ask implements the preflights. The answer depends on the release, the chart version and the moved values.
func (w *world) Ask(check assess.Check) assess.Answer {
	withFindings := func(findings ...*pawlv1.Finding) assess.Answer {
		return assess.Answer{Verdict: &pawlv1.Verdict{Findings: findings}}
	}
	name := fmt.Sprint(check.After.GetName(), check.From.GetVersion(), check.To.GetVersion(), check.Moves)
	if w.has("answersByCluster", 30) {
		name += check.After.GetCluster() + check.After.GetValuesDigest()
	}
	if check.FixWork != pawlv1.FixWork_FIX_WORK_UNSPECIFIED {
		return w.answerFixWork(check, name)
	}
	passed := &pawlv1.Verdict{}
	if w.has("superseded "+name, 15) {
		passed.SupersededValues = []*pawlv1.ValuePath{decidetest.Rename.GetSource()}
	}
	if check.WithDiff {
		passed.Diffs = []*pawlv1.ResourceDiff{{Kind: "Deployment", Text: name}}
		passed.Notes = &pawlv1.ReleaseNotes{Text: "notes"}
	}
	broken := withFindings(&pawlv1.Finding{Check: "render", Blocking: true, Message: "broken"})
	if w.has("brokenChart "+check.After.GetName(), 10) && check.To.GetVersion() > "1.4.3" {
		return broken
	}
	missingImage := &pawlv1.Finding{Check: "image", Blocking: true, PinId: "idevshop"}
	return pick(w, "answer "+name, 30,
		assess.Answer{Verdict: passed},
		assess.Answer{},
		assess.Answer{Error: "timeout"},
		broken,
		withFindings(&pawlv1.Finding{Check: "lost-value", Blocking: true, Path: "a.b", Keys: []string{"a", "b"}}),
		withFindings(missingImage, &pawlv1.Finding{Check: "note"}),
		assess.Answer{Verdict: &pawlv1.Verdict{Unverified: []string{"a lookup"}}},
		assess.Answer{Verdict: &pawlv1.Verdict{NotCompared: "it does not render", BrokenCurrent: "nil pointer"}},
		assess.Answer{Verdict: &pawlv1.Verdict{NotCompared: "no current chart"}, IsCurrentMissing: true},
	)
}
