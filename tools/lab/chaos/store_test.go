//go:build e2e

package chaos

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

var onCall = &pawlv1.Author{Name: "on-call"}

// awaitAnswer asks the API until it answers true. Errors count as false, as any replica may be restarting.
func (s *stage) awaitAnswer(what string, call func(context.Context) (bool, error)) {
	s.await(what, func() bool {
		ctx, cancel := context.WithTimeout(s.t.Context(), 5*time.Second)
		defer cancel()
		isSo, err := call(ctx)
		return isSo && err == nil
	})
}

// awaitState waits for a round that knows of a version, and has both of the chart's pins in that state.
func (s *stage) awaitState(chart, latest string, state pawlv1.State) {
	s.awaitAnswer(chart+" "+latest+" is "+state.String(), func(ctx context.Context) (bool, error) {
		repositories, err := s.api.ListRepositories(ctx, &pawlv1.ListRepositoriesRequest{})
		if len(repositories.GetRepositories()) == 0 {
			return false, err
		}
		id := repositories.GetRepositories()[0].GetRepository().GetId()
		decisions, err := s.api.ListDecisions(ctx, &pawlv1.ListDecisionsRequest{RepositoryId: id})
		fitting := slices.DeleteFunc(decisions.GetDecisions(), func(d *pawlv1.Decision) bool {
			return d.GetName() != chart || d.GetLatest() != latest || d.GetState() != state
		})
		return len(fitting) == len(clusters), err
	})
}

// wipe first lets all be announced, so that nothing is in flight and the final check need make no exception.
func wipe(s *stage, _ *rand.Rand) {
	s.awaitAnnouncements()
	s.nats.Wipe()
	s.expectHeldUntilResumed(s.publish("shop"))
}

// damageStore loses a suspension or the blobs, while the suspension holds an update back.
func damageStore(s *stage, random *rand.Rand) {
	s.awaitAnnouncements()
	s.awaitAnswer("it is suspended", func(ctx context.Context) (bool, error) {
		_, err := s.api.Suspend(ctx, &pawlv1.SuspendRequest{Author: onCall})
		return true, err
	})
	version := s.publish("shop")
	s.awaitState("shop", version, pawlv1.State_STATE_HELD)
	if random.IntN(2) == 0 {
		s.nats.LoseKeys("pawl_state", "controls.all")
	} else {
		s.nats.LoseKeys("pawl_blobs", ">")
		// A scanner looks for every blob when it starts, and otherwise only now and then.
		s.signal("scanner-0", syscall.SIGKILL)
	}
	s.awaitAnswer("it says that the store was damaged", func(ctx context.Context) (bool, error) {
		listed, err := s.api.ListControls(ctx, &pawlv1.ListControlsRequest{})
		return slices.ContainsFunc(listed.GetControls(), func(c *pawlv1.Control) bool {
			return c.GetLostStore() && strings.Contains(c.GetAuthor().GetReason(), "the store was damaged")
		}), err
	})
	s.expectHeldUntilResumed(version)
}

func (s *stage) expectHeldUntilResumed(version string) {
	s.awaitState("shop", version, pawlv1.State_STATE_HELD)
	if s.clustersAt("shop", version) > 0 {
		s.fail("it has committed shop %s without its store, and before pawl resume", version)
	}
	// After damage, a resume may come before Pawl has found the old store in git, which it then suspends for too.
	s.awaitAnswer("the update has landed after pawl resume", func(ctx context.Context) (bool, error) {
		listed, err := s.api.ListControls(ctx, &pawlv1.ListControlsRequest{})
		if slices.ContainsFunc(listed.GetControls(), (*pawlv1.Control).GetLostStore) {
			_, err = s.api.Resume(ctx, &pawlv1.ResumeRequest{Author: onCall, All: true})
		}
		return s.hasLanded("shop", version), err
	})
}

// fillDisk takes all room from the clones and caches of every replica, while an update is due.
func fillDisk(s *stage, random *rand.Rand) {
	complaints := func() (count int) {
		for _, r := range s.replicas {
			count += strings.Count(r.earlierLogs+r.process.Log(), "is full (no space left on device)")
		}
		return count
	}
	before := complaints()
	s.disk.Fill(0)
	subject := subjects[random.IntN(len(subjects))]
	version := s.publish(subject)
	s.await("each scanner and git-committer names the full disk", func() bool { return complaints() >= before+4 })
	s.disk.Free()
	s.await("the update has landed after the disk was full", func() bool { return s.hasLanded(subject, version) })
}
