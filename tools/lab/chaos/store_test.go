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

// awaitAPI repeats an API call until it returns true. An error counts as false, as any replica may be restarting.
func (h *harness) awaitAPI(what string, call func(context.Context) (bool, error)) {
	h.await(what, func() bool {
		ctx, cancel := context.WithTimeout(h.t.Context(), 5*time.Second)
		defer cancel()
		holds, err := call(ctx)
		return holds && err == nil
	})
}

// awaitState waits for a round in which both of the chart's pins have that latest version and that state.
func (h *harness) awaitState(chart, latest string, state pawlv1.State) {
	h.awaitAPI(chart+" "+latest+" is "+state.String(), func(ctx context.Context) (bool, error) {
		repositories, err := h.api.ListRepositories(ctx, &pawlv1.ListRepositoriesRequest{})
		if len(repositories.GetRepositories()) == 0 {
			return false, err
		}
		id := repositories.GetRepositories()[0].GetRepository().GetId()
		decisions, err := h.api.ListDecisions(ctx, &pawlv1.ListDecisionsRequest{RepositoryId: id})
		fitting := slices.DeleteFunc(decisions.GetDecisions(), func(d *pawlv1.Decision) bool {
			return d.GetName() != chart || d.GetLatest() != latest || d.GetState() != state
		})
		return len(fitting) == len(clusters), err
	})
}

// wipeStore deletes the whole store. It first waits until every commit is announced, so that no notification is lost
// with the store and the final check needs no exception.
func wipeStore(h *harness, _ *rand.Rand) {
	h.awaitAnnouncements()
	h.nats.Wipe()
	h.expectHeldUntilResumed(h.publish("shop"))
}

// damageStore deletes either a suspension or all blobs from the store, while that suspension holds an update back.
func damageStore(h *harness, random *rand.Rand) {
	h.awaitAnnouncements()
	h.awaitAPI("it is suspended", func(ctx context.Context) (bool, error) {
		_, err := h.api.Suspend(ctx, &pawlv1.SuspendRequest{Author: onCall})
		return true, err
	})
	version := h.publish("shop")
	h.awaitState("shop", version, pawlv1.State_STATE_HELD)
	if random.IntN(2) == 0 {
		h.nats.LoseKeys("pawl_state", "controls.all")
	} else {
		h.nats.LoseKeys("pawl_blobs", ">")
		// A scanner checks that every blob exists when it starts, and otherwise only occasionally.
		h.signal("scanner-0", syscall.SIGKILL)
	}
	h.awaitAPI("it says that the store was damaged", func(ctx context.Context) (bool, error) {
		listed, err := h.api.ListControls(ctx, &pawlv1.ListControlsRequest{})
		return slices.ContainsFunc(listed.GetControls(), func(c *pawlv1.Control) bool {
			return c.GetLostStore() && strings.Contains(c.GetAuthor().GetReason(), "the store was damaged")
		}), err
	})
	h.expectHeldUntilResumed(version)
}

// expectHeldUntilResumed checks that a version of shop is not committed before pawl resume, and is committed after.
func (h *harness) expectHeldUntilResumed(version string) {
	h.awaitState("shop", version, pawlv1.State_STATE_HELD)
	if h.clustersAt("shop", version) > 0 {
		h.fail("it has committed shop %s without its store, and before pawl resume", version)
	}
	// After damage, Pawl may find the old store's id in git only after a resume, and then it suspends again.
	// So the test resumes as often as it sees a suspension.
	h.awaitAPI("the update has landed after pawl resume", func(ctx context.Context) (bool, error) {
		listed, err := h.api.ListControls(ctx, &pawlv1.ListControlsRequest{})
		if slices.ContainsFunc(listed.GetControls(), (*pawlv1.Control).GetLostStore) {
			_, err = h.api.Resume(ctx, &pawlv1.ResumeRequest{Author: onCall, All: true})
		}
		return h.hasLanded("shop", version), err
	})
}

// fillDisk fills the disk that holds every replica's clones and caches, while an update is due.
func fillDisk(h *harness, random *rand.Rand) {
	complaints := func() (count int) {
		for _, r := range h.replicas {
			count += strings.Count(r.earlierLogs+r.process.Log(), "is full (no space left on device)")
		}
		return count
	}
	before := complaints()
	h.disk.Fill(0)
	subject := subjects[random.IntN(len(subjects))]
	version := h.publish(subject)
	h.await("each scanner and git-committer names the full disk", func() bool { return complaints() >= before+4 })
	h.disk.Free()
	h.await("the update has landed after the disk was full", func() bool { return h.hasLanded(subject, version) })
}
