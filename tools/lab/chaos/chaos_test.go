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
	faultCount = flag.Int("faults", 0, "how many faults to make; the first are one of each kind")
	seed       = flag.Uint64("seed", 1, "decides which")
	only       = flag.String("only", "", "make only the faults whose name fits this regular expression")
)

func TestChaos(t *testing.T) {
	if *faultCount == 0 {
		t.Skip("run it with make chaos")
	}
	s := newStage(t)
	random := rand.New(rand.NewPCG(*seed, 0)) //nolint:gosec // it must be repeatable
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

	s.update(fault{name: "none", begin: func(_ *stage, _ *rand.Rand, hit func()) func() { hit(); return func() {} }}, random)
	s.awaitState(harmful, "1.0.1", pawlv1.State_STATE_BLOCKED)
	stopPeople := s.people()
	for i, f := range plan {
		if i == len(plan)/2 {
			s.strike(fault{name: "wipe the store", run: wipe}, random)
		}
		s.strike(f, random)
	}
	s.check(stopPeople())
	for _, r := range s.replicas {
		s.checkLog(r)
	}
}

// strike makes one fault, and returns once Pawl has got over it.
func (s *stage) strike(f fault, random *rand.Rand) {
	started := time.Now()
	if f.run != nil {
		f.run(s, random)
	} else {
		s.update(f, random)
	}
	s.t.Logf("%5.1fs  %s", time.Since(started).Seconds(), f.name)
}

// update publishes a version, and waits until the fault has struck and git has the version.
func (s *stage) update(f fault, random *rand.Rand) {
	var hasHit atomic.Bool
	subject := cmp.Or(f.subject, subjects[random.IntN(len(subjects))])
	end := f.begin(s, random, func() { hasHit.Store(true) })
	defer end()
	version := s.publish(subject)
	s.await(fmt.Sprintf("%s %s has landed despite this: %s", subject, version, f.name), func() bool { return hasHit.Load() && s.hasLanded(subject, version) })
}

func (s *stage) awaitAnnouncements() {
	hashes := strings.Fields(s.remote.Git("log", "--format=%H", "--author=Pawl", "main"))
	s.await("each commit has been announced", func() bool {
		said := strings.Join(s.slack.Messages(), "\n")
		return !slices.ContainsFunc(hashes, func(hash string) bool { return !strings.Contains(said, hash[:7]) })
	})
}

var addedVersion = regexp.MustCompile(`(?m)^\+.*[: ]1\.0\.(\d+)$`)

// patchesOf returns the last number of each version that a pin has had, oldest first.
func (s *stage) patchesOf(cluster, subject string) (patches []int) {
	log := s.remote.Git("log", "--reverse", "--patch", "--format=", "main", "--", fileOf(cluster, subject))
	for _, match := range addedVersion.FindAllStringSubmatch(log, -1) {
		patch, err := strconv.Atoi(match[1])
		world.Must(s.t, err)
		patches = append(patches, patch)
	}
	return patches
}

func (s *stage) check(peoples []string) {
	s.awaitAnnouncements()
	history := s.remote.Git("log", "--format=%H", "main")
	for _, hash := range peoples {
		if !strings.Contains(history, hash) {
			s.fail("a person's commit %s is lost", hash)
		}
	}
	notes := s.remote.File("NOTES") + "\n" + s.remote.File("clusters/prod/shop.yaml")
	if got := strings.Count(notes, "# note"); got != len(peoples) || got == 0 {
		s.fail("%d of people's %d lines are there", got, len(peoples))
	}
	updates := 0
	count := []string{"rev-list", "--count", "--full-history", "--author=Pawl", "main", "--"}
	for _, subject := range subjects {
		var want []int
		for patch := range s.newest[subject] + 1 {
			want = append(want, patch)
		}
		for _, cluster := range clusters {
			if got := s.patchesOf(cluster, subject); !slices.Equal(got, want) {
				s.fail("%s in %s has gone through %v, want each of 0 to %d once and in order", subject, cluster, got, s.newest[subject])
			}
			count = append(count, fileOf(cluster, subject))
		}
		updates += s.newest[subject]
	}
	if got := s.remote.Git(count...); got != strconv.Itoa(updates) {
		s.fail("%s commits for %d updates", got, updates)
	}
	s.checkPromises()
	s.t.Logf("%d updates, %d commits by people and %d messages", updates, len(peoples), len(s.slack.Messages()))
}
