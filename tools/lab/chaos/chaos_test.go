//go:build e2e

// Package chaos breaks a replicated installation again and again, and checks that git and Slack end up right.
package chaos

import (
	"cmp"
	"context"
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

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

var (
	faultCount = flag.Int("faults", 0, "how many faults to make; the first are one of each kind")
	seed       = flag.Uint64("seed", 1, "decides which")
	only       = flag.String("only", "", "make only the faults with this in their name")
)

func TestChaos(t *testing.T) {
	if *faultCount == 0 {
		t.Skip("run it with make chaos")
	}
	s, random := newStage(t), rand.New(rand.NewPCG(*seed, 0)) //nolint:gosec // it must be repeatable
	kinds := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !strings.Contains(f.name, *only) })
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
	stopPeople := s.people()
	for i, f := range plan {
		if i == len(plan)/2 {
			s.wipe()
		}
		s.update(f, random)
	}
	s.check(stopPeople())
	for _, r := range s.replicas {
		s.checkLog(r)
	}
}

// update publishes a version, and waits until the fault has struck and git has the version.
func (s *stage) update(f fault, random *rand.Rand) {
	var hasHit atomic.Bool
	started, subject := time.Now(), cmp.Or(f.subject, subjects[random.IntN(len(subjects))])
	end := f.begin(s, random, func() { hasHit.Store(true) })
	defer end()
	version := s.publish(subject)
	s.await(fmt.Sprintf("%s %s has landed despite this: %s", subject, version, f.name), func() bool { return hasHit.Load() && s.hasLanded(subject, version) })
	s.t.Logf("%5.1fs  %s", time.Since(started).Seconds(), f.name)
}

// wipe first lets all be announced, so that nothing is in flight and the final check need make no exception.
func (s *stage) wipe() {
	s.awaitAnnouncements()
	s.nats.Wipe()
	version, pawl := s.publish("shop"), world.Dial(s.t, s.replicas[3].address)
	ask := func(call func(context.Context) (bool, error)) func() bool {
		return func() bool {
			ctx, cancel := context.WithTimeout(s.t.Context(), 5*time.Second)
			defer cancel()
			isSo, err := call(ctx)
			return isSo && err == nil
		}
	}
	s.await("it has seen the new version, and holds it back", ask(func(ctx context.Context) (bool, error) {
		repositories, err := pawl.ListRepositories(ctx, &pawlv1.ListRepositoriesRequest{})
		if err != nil {
			return false, err
		}
		decisions, err := pawl.ListDecisions(ctx, &pawlv1.ListDecisionsRequest{RepositoryId: repositories.GetRepositories()[0].GetRepository().GetId()})
		return slices.ContainsFunc(decisions.GetDecisions(), func(d *pawlv1.Decision) bool {
			return d.GetName() == "shop" && d.GetLatest() == version && d.GetState() == pawlv1.State_STATE_HELD
		}), err
	}))
	if s.clustersAt("shop", version) > 0 {
		s.fail("it has committed after the wipe, and before pawl resume")
	}
	s.await("it is resumed", ask(func(ctx context.Context) (bool, error) {
		_, err := pawl.Resume(ctx, &pawlv1.ResumeRequest{Author: &pawlv1.Author{Name: "on-call"}, All: true})
		return err == nil || status.Code(err) == codes.NotFound, nil // an earlier call may have got through
	}))
	s.await("the update has landed after the wipe", func() bool { return s.hasLanded("shop", version) })
	s.t.Log("        wipe the store")
}

func (s *stage) awaitAnnouncements() {
	hashes := strings.Fields(s.remote.Git("log", "--format=%H", "--author=Pawl", "main"))
	s.await("each commit has been announced", func() bool {
		said := strings.Join(s.slack.Messages(), "\n")
		return !slices.ContainsFunc(hashes, func(hash string) bool { return !strings.Contains(said, hash[:7]) })
	})
}

var addedVersion = regexp.MustCompile(`(?m)^\+.*[: ]1\.0\.(\d+)$`)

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
	for _, subject := range subjects {
		var want []string
		for patch := range s.newest[subject] + 1 {
			want = append(want, strconv.Itoa(patch))
		}
		for _, cluster := range clusters {
			var got []string
			for _, match := range addedVersion.FindAllStringSubmatch(s.remote.Git("log", "--reverse", "--patch", "--format=", "main", "--", "clusters/"+cluster+"/"+subject+".yaml"), -1) {
				got = append(got, match[1])
			}
			if !slices.Equal(got, want) {
				s.fail("%s in %s has gone through %v, want each of 0 to %d once and in order", subject, cluster, got, s.newest[subject])
			}
		}
		updates += s.newest[subject]
	}
	if got := s.remote.Git("rev-list", "--count", "--author=Pawl", "main"); got != strconv.Itoa(updates) {
		s.fail("%s commits for %d updates", got, updates)
	}
	s.t.Logf("%d updates, %d commits by people and %d messages", updates, len(peoples), len(s.slack.Messages()))
}
