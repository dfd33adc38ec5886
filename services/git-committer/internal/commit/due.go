package commit

import (
	"context"
	"fmt"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/draft"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/observed"
)

// checkControls is for the grounds that people and the clock take away.
func (w *writer) checkControls(ctx context.Context) error {
	controls, err := bus.Controls.Get(ctx, w.Bus, bus.ControlsKey)
	switch {
	case err != nil:
		return busError{err}
	case controls.GetRevision() != w.round.GetControlsRevision():
		return &draft.StaleError{Reason: "a suspension or an approval has changed"}
	case !w.Clock.Now().Before(w.round.GetVoidAfter().AsTime()):
		return &draft.StaleError{Reason: "the change has expired, or its window has closed"}
	}
	return nil
}

func (c *committer) inherit(ctx context.Context) error {
	c.inherited = observed.Inherited{}
	if c.Config.Once {
		return nil
	}
	for _, cluster := range c.Config.Clusters {
		head, err := bus.Observations.Get(ctx, c.Bus, cluster.Value.Name)
		if err != nil {
			return err
		}
		c.inherited[cluster.Value.Name] = head
	}
	return nil
}

// checkClusters is for what clusters have reported.
func (w *writer) checkClusters(ctx context.Context, grounds *pawlv1.Grounds) error {
	for _, judged := range grounds.GetClusters() {
		head, err := bus.Observations.Get(ctx, w.Bus, judged.GetCluster())
		if err != nil {
			return busError{err}
		}
		ledger, err := bus.GetBlob[*pawlv1.Ledger](ctx, w.Bus, head.GetLedgerBlob())
		if err != nil {
			return busError{err}
		}
		stale := func(why string) error { return &draft.StaleError{Reason: "cluster " + judged.GetCluster() + " " + why} }
		if doubt := observed.Doubt(head, w.Clock.Now()); doubt != "" && judged.GetFresh() {
			return stale(doubt)
		}
		if w.inherited.Awaits(head, w.Clock.Now()) {
			return busError{fmt.Errorf("cluster %s has not been heard from since git-committer started", judged.GetCluster())}
		}
		if judged.ContentsBlob != nil && judged.GetContentsBlob() != head.GetContentsBlob() {
			return stale("holds something else now")
		}
		for release, hash := range judged.GetCourses() {
			if namespace, name, _ := strings.Cut(release, "/"); observed.Hash(observed.Find(ledger, namespace, name)) != hash {
				return stale("has news of " + release)
			}
		}
	}
	return nil
}
