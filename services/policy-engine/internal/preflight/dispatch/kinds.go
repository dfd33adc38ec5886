package dispatch

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
)

// This file runs the second stage of the checks of custom kinds, which package preflight describes. Nothing here runs
// for a verdict without a query.

// clusterKinds is what the inventory knows of one cluster's custom kinds.
type clusterKinds struct {
	// definitions are the CRDs of git and of the cluster, and objects are git's custom objects.
	definitions []*pawlv1.CustomDefinition
	objects     []*pawlv1.CustomObject
	releases    []*pawlv1.Release
	// err is set if a blob is gone.
	err error
}

// kindsState is what a Scheduler remembers about custom kinds.
type kindsState struct {
	inventoryBlob string
	// clusters has the clusters that have been read from the bus, and wanted those that the next send reads.
	clusters map[string]*clusterKinds
	wanted   map[string]*pawlv1.Cluster
	// surveys has the surveys that this pass has finished. A release that cannot be surveyed has nil.
	surveys map[surveyID]*pawlv1.Survey
}

// begin starts a pass. It keeps the clusters that have been read for as long as the inventory stays the same.
func (k *kindsState) begin(inventoryBlob string) {
	if k.clusters == nil || inventoryBlob != k.inventoryBlob {
		k.clusters = map[string]*clusterKinds{}
	}
	k.inventoryBlob = inventoryBlob
	k.wanted = map[string]*pawlv1.Cluster{}
	k.surveys = map[surveyID]*pawlv1.Survey{}
}

// loadWantedKinds reads the clusters that tasks are waiting for, and has those tasks looked at again.
func (s *Scheduler) loadWantedKinds(ctx context.Context) error {
	for name, cluster := range s.kinds.wanted {
		inventory, inventoryErr := bus.GetBlob[*pawlv1.Inventory](ctx, s.bus, s.kinds.inventoryBlob)
		definitions, definitionsErr := bus.GetBlob[*pawlv1.CustomResources](ctx, s.bus, cluster.GetDefinitionsBlob())
		objects, objectsErr := bus.GetBlob[*pawlv1.CustomResources](ctx, s.bus, cluster.GetCustomObjectsBlob())
		err := cmp.Or(inventoryErr, definitionsErr, objectsErr)
		if err != nil && !errors.Is(err, bus.ErrNoBlob) {
			return err
		}
		isInCluster := func(release *pawlv1.Release) bool { return release.GetCluster() == name }
		s.kinds.clusters[name] = &clusterKinds{
			definitions: definitions.GetDefinitions(),
			objects:     objects.GetObjects(),
			releases:    filter(inventory.GetReleases(), isInCluster),
			err:         err,
		}
		delete(s.kinds.wanted, name)
		s.verdicts.announce()
	}
	return nil
}

// withSecondStage returns a verdict together with what the checks of custom kinds find once they have the answer to
// its query. While that is pending, it sets the task's awaitsScanner.
func (s *Scheduler) withSecondStage(t *task, first *pawlv1.Verdict) assess.Answer {
	query := first.GetKindsQuery()
	if query == nil {
		return assess.Answer{Verdict: first}
	}
	t.awaitsScanner = false
	known := s.kinds.clusters[t.Cluster.GetName()]
	if known == nil {
		s.kinds.wanted[t.Cluster.GetName()] = t.Cluster
		return assess.Answer{}
	}
	if known.err != nil {
		return assess.Answer{Error: "cannot read the cluster's CRDs: " + known.err.Error()}
	}
	answer := known.answer(query)
	answer.IsObserved = t.Cluster.GetContentsBlob() != ""
	if !s.addOtherReleases(t, known.releases, query, answer) {
		return assess.Answer{}
	}
	hasFound := proto.Size(answer.GetResources()) > 0 || len(answer.GetUnreadReleases()) > 0
	if !hasFound && len(query.GetDefinitions()) == 0 {
		return assess.Answer{Verdict: first}
	}
	second := s.runVariant(t, t.Check, &pawlv1.PreflightCase{KindsAnswer: answer})
	if second.Verdict == nil {
		return second
	}
	merged := proto.CloneOf(first)
	proto.Merge(merged, second.Verdict)
	return assess.Answer{Verdict: merged}
}

// answer returns what git and the cluster have for a query. The objects of a kind come with the kind's CRDs.
func (c *clusterKinds) answer(query *pawlv1.KindsQuery) *pawlv1.KindsAnswer {
	defined := slices.Concat(query.GetDefinitions(), query.GetObjects())
	return &pawlv1.KindsAnswer{Resources: &pawlv1.CustomResources{
		Definitions: filter(c.definitions, func(definition *pawlv1.CustomDefinition) bool {
			return slices.Contains(defined, definition.GetKind())
		}),
		Objects: filter(c.objects, func(object *pawlv1.CustomObject) bool {
			return slices.Contains(query.GetObjects(), object.GetKind())
		}),
	}}
}

// runVariant answers a check whose case has the fields of variant too, on behalf of a task that waits for it.
func (s *Scheduler) runVariant(waiting *task, check assess.Check, variant *pawlv1.PreflightCase) assess.Answer {
	check.IsDeferred = true // Only the waiting task has its source confirm anything.
	t := &task{Check: check, variant: variant}
	queuedCount := len(s.queuedAt)
	answer, hasCharts := s.prepareRender(t)
	if !hasCharts {
		waiting.awaitsScanner = waiting.awaitsScanner || answer.IsPending()
		return answer
	}
	if len(s.queuedAt) > queuedCount {
		s.verdicts.announce() // What let this task get further may do so for the tasks behind it.
	}
	return t.answerWithoutPass(s.verdicts.get(t.key, s.generation))
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
