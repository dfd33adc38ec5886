//go:build e2e

// Package chaos breaks a replicated installation again and again, and checks that git and Slack end up right.
package chaos

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

var (
	faultCount = flag.Int("faults", 0, "how many faults to inject; every kind is used once before any is repeated")
	seed       = flag.Uint64("seed", 1, "seed for the choice and the order of the faults")
	only       = flag.String("only", "", "inject only the faults whose name matches this regular expression")
)

func TestChaos(t *testing.T) {
	if *faultCount == 0 {
		t.Skip("run it with make chaos")
	}
	h := newHarness(t)
	random := rand.New(rand.NewPCG(*seed, 0)) //nolint:gosec // it must be repeatable
	plan := planFaults(t, random)

	h.updateDuring(fault{name: "none", begin: noFault}, random)
	h.awaitState(harmfulChart, "1.0.1", pawlv1.State_STATE_BLOCKED)
	stopPeople := h.startPeople()
	for i, f := range plan {
		if i == len(plan)/2 {
			h.inject(fault{name: "wipe the store", run: wipeStore}, random)
		}
		h.inject(f, random)
	}
	h.checkHistory(stopPeople())
	for _, r := range h.replicas {
		h.checkLog(r)
	}
}

// planFaults chooses the faults, in random order. It returns one fewer than -faults, because every run also wipes
// the store once.
func planFaults(t *testing.T, random *rand.Rand) []fault {
	t.Helper()
	wanted := regexp.MustCompile(*only)
	kinds := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !wanted.MatchString(f.name) })
	if len(kinds) == 0 {
		t.Fatalf("no fault has %q in its name", *only)
	}
	plan := slices.Clone(kinds)
	for len(plan) < *faultCount-1 {
		plan = append(plan, kinds[random.IntN(len(kinds))])
	}
	plan = plan[:*faultCount-1]
	random.Shuffle(len(plan), reflect.Swapper(plan))
	return plan
}

// inject causes one fault, and returns once Pawl has recovered from it.
func (h *harness) inject(f fault, random *rand.Rand) {
	started := time.Now()
	if f.run != nil {
		f.run(h, random)
	} else {
		h.updateDuring(f, random)
	}
	h.t.Logf("%5.1fs  %s", time.Since(started).Seconds(), f.name)
}

// updateDuring sets up a fault, publishes a version, and waits until the fault has occurred and git has the version.
func (h *harness) updateDuring(f fault, random *rand.Rand) {
	var hasHit atomic.Bool
	subject := cmp.Or(f.subject, subjects[random.IntN(len(subjects))])
	end := f.begin(h, random, func() { hasHit.Store(true) })
	defer end()
	version := h.publish(subject)
	what := fmt.Sprintf("%s %s has landed despite this: %s", subject, version, f.name)
	h.await(what, func() bool { return hasHit.Load() && h.hasLanded(subject, version) })
}

// awaitAnnouncements waits until Slack's messages mention every commit of Pawl's.
func (h *harness) awaitAnnouncements() {
	hashes := strings.Fields(h.remote.Git("log", "--format=%H", "--author=Pawl", "main"))
	h.await("each commit has been announced", func() bool {
		said := strings.Join(h.slack.Messages(), "\n")
		return !slices.ContainsFunc(hashes, func(hash string) bool { return !strings.Contains(said, hash[:7]) })
	})
}

var addedVersion = regexp.MustCompile(`(?m)^\+.*[: ]1\.0\.(\d+)$`)

// patchesOf returns the patch number of each version that a pin has had, oldest first.
func (h *harness) patchesOf(cluster, subject string) (patches []int) {
	log := h.remote.Git("log", "--reverse", "--patch", "--format=", "main", "--", fileOf(cluster, subject))
	for _, match := range addedVersion.FindAllStringSubmatch(log, -1) {
		patch, err := strconv.Atoi(match[1])
		world.Must(h.t, err)
		patches = append(patches, patch)
	}
	return patches
}

// checkHistory checks that no commit of people's is lost, and that each update was committed once and in order.
func (h *harness) checkHistory(peoplesCommits []string) {
	h.awaitAnnouncements()
	history := h.remote.Git("log", "--format=%H", "main")
	for _, hash := range peoplesCommits {
		if !strings.Contains(history, hash) {
			h.fail("a person's commit %s is lost", hash)
		}
	}
	notes := h.remote.File("NOTES") + "\n" + h.remote.File("clusters/prod/shop.yaml")
	if got := strings.Count(notes, "# note"); got != len(peoplesCommits) || got == 0 {
		h.fail("%d of people's %d lines are there", got, len(peoplesCommits))
	}
	updates := 0
	count := []string{"rev-list", "--count", "--full-history", "--author=Pawl", "main", "--"}
	for _, subject := range subjects {
		var want []int
		for patch := range h.newest[subject] + 1 {
			want = append(want, patch)
		}
		for _, cluster := range clusters {
			if got := h.patchesOf(cluster, subject); !slices.Equal(got, want) {
				h.fail("%s in %s has gone through %v, want each of 0 to %d once and in order",
					subject, cluster, got, h.newest[subject])
			}
			count = append(count, fileOf(cluster, subject))
		}
		updates += h.newest[subject]
	}
	if got := h.remote.Git(count...); got != strconv.Itoa(updates) {
		h.fail("%s commits for %d updates", got, updates)
	}
	h.checkPromises()
	h.t.Logf("%d updates, %d commits by people and %d messages", updates, len(peoplesCommits), len(h.slack.Messages()))
}
