package history_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/history"
)

// editedTip returns an inventory in which one release is edited, and the other messages are the same.
func editedTip(random *rand.Rand, tip *pawlv1.Inventory) *pawlv1.Inventory {
	releases := slices.Clone(tip.GetReleases())
	i := random.IntN(len(releases))
	releases[i] = proto.CloneOf(releases[i])
	switch random.IntN(10) {
	case 0:
		releases[i].Name = fmt.Sprint("renamed", random.IntN(3))
		releases[i].Lineage = releases[i].GetName() + releases[i].GetChart()
	case 1:
		releases[i].Version = ""
	default:
		releases[i].Version = fmt.Sprint("1.0.", random.IntN(5))
	}
	return &pawlv1.Inventory{Clusters: tip.GetClusters(), Releases: releases}
}

func TestLoggingOnlyTheChangedClustersEqualsLoggingThemAll(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1)) //nolint:gosec // it must be repeatable
	tip := &pawlv1.Inventory{}
	for _, cluster := range []string{"a", "b", "c"} {
		tip.Clusters = append(tip.Clusters, &pawlv1.Cluster{Name: cluster})
		for _, chart := range []string{"db", "shop"} {
			tip.Releases = append(tip.Releases, &pawlv1.Release{
				Cluster: cluster, Name: chart, Chart: chart, Lineage: chart, Version: "1.0.2", PinId: cluster + chart,
			})
		}
	}
	log := &pawlv1.BranchLog{}
	want := &pawlv1.BranchLog{}
	var last *history.LoggedReading
	keptCount := 0
	for i := range 200 {
		before := log
		beforeCopy := proto.CloneOf(log)
		log = history.CopyLog(log)
		now := time.Unix(int64(i), 0)
		if i%5 == 4 {
			// The next tip lacks this push, as after a force push.
			r := tip.GetReleases()[random.IntN(len(tip.GetReleases()))]
			pushed := []*pawlv1.Update{{PinId: r.GetPinId(), From: r.GetVersion(), To: "2.0.0"}}
			history.LogPush(log, pushed, "pushed", now)
			history.LogPush(want, pushed, "pushed", now)
		}
		tip = editedTip(random, tip)
		reading := history.TipReading{Commit: fmt.Sprint("commit", i), Inventory: tip, Time: now, LastTime: now}
		history.LogTipReading(want, reading)
		reading.Last = last
		last = history.LogTipReading(log, reading)
		if !proto.Equal(log, want) || !proto.Equal(before, beforeCopy) {
			t.Fatalf("reading %d gives\n%v\nwant\n%v\nor has changed the log before it", i, log, want)
		}
		old := before.GetDeployments().GetDeployments()
		isKept := func(d *pawlv1.Deployment) bool { return slices.Contains(old, d) }
		if slices.ContainsFunc(log.GetDeployments().GetDeployments(), isKept) {
			keptCount++
		}
	}
	if keptCount < 80 {
		t.Errorf("only %d readings have kept a deployment", keptCount)
	}
}

func TestACopyOfALogHasEveryField(t *testing.T) {
	const copiedFields = 7
	if count := (&pawlv1.BranchLog{}).ProtoReflect().Descriptor().Fields().Len(); count != copiedFields {
		t.Errorf("a BranchLog has %d fields, and CopyLog copies %d", count, copiedFields)
	}
}
