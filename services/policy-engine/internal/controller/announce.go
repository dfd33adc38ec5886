package controller

import (
	"context"
	"maps"
	"path/filepath"

	"github.com/jonboulle/clockwork"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/affected"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/propose"
)

const (
	// maxEventBytes keeps an event within one message. The updates that do not fit are announced in the next round.
	maxEventBytes   = 512 << 10
	maxReasonLength = 800

	// refusedSuffix marks a failed upgrade whose automatic rollback was refused. A refusal needs a person, so it is
	// announced even if the failure itself was announced while Flux was still trying.
	refusedSuffix = " (rollback refused)"
)

// topic is a kind of bad news that is announced once for each pin and version.
type topic struct {
	kind pawlv1.EventKind
	// describe returns what to announce for a decision, or nil if the topic does not apply to the decision.
	describe func(*pawlv1.Decision) *pawlv1.BlockedUpdate
	// suffix follows the version in the record of what has been announced.
	suffix string
}

var (
	blockedUpdates   = topic{kind: pawlv1.EventKind_EVENT_KIND_BLOCKED, describe: describeBlockedUpdate}
	failedUpgrades   = topic{kind: pawlv1.EventKind_EVENT_KIND_UPGRADE_FAILED, describe: describeFailedUpgrade}
	refusedRollbacks = topic{kind: failedUpgrades.kind, describe: describeRefusedRollback, suffix: refusedSuffix}
)

func describeBlockedUpdate(decision *pawlv1.Decision) *pawlv1.BlockedUpdate {
	if decision.GetState() != pawlv1.State_STATE_BLOCKED || decision.GetWithheld() == "" {
		return nil
	}
	// An update is announced only once, so the announcement waits for the result of the search.
	if decision.GetFix().GetStatus() == pawlv1.FixStatus_FIX_STATUS_PENDING {
		return nil
	}
	update := &pawlv1.BlockedUpdate{
		Name:   decision.GetName(),
		From:   []string{decision.GetCurrent()},
		To:     decision.GetWithheld(),
		Reason: text.Cut(decision.GetReason(), maxReasonLength),
	}
	if decision.GetFix() != nil {
		update.Fixes = []*pawlv1.PinFix{affected.NewPinFix(decision)}
	}
	return update
}

func describeFailedUpgrade(decision *pawlv1.Decision) *pawlv1.BlockedUpdate {
	if decision.GetFailure() == "" {
		return nil
	}
	return &pawlv1.BlockedUpdate{
		Name:   decision.GetName(),
		To:     text.WithDigest(decision.GetCurrent(), decision.GetCurrentDigest()),
		Reason: text.Cut(decision.GetFailure(), maxReasonLength),
	}
}

func describeRefusedRollback(decision *pawlv1.Decision) *pawlv1.BlockedUpdate {
	if !decision.GetRollbackRefused() {
		return nil
	}
	return describeFailedUpgrade(decision)
}

// announcer publishes the events about one repository's blocked updates and failed upgrades.
type announcer struct {
	repositoryID string
	bus          *bus.Bus
	clock        clockwork.Clock
	store        announcedStore
}

func (c *Controller) newAnnouncer(repositoryID string) *announcer {
	var store announcedStore = announcedOnBus{repositoryID: repositoryID, bus: c.bus}
	if !c.options.hasLastingStore {
		dir := cache.Dir(filepath.Join(c.dir, "announced-v1"))
		store = announcedOnDisk{repositoryID: repositoryID, dir: dir, log: c.log}
	}
	return &announcer{repositoryID: repositoryID, bus: c.bus, clock: c.clock, store: store}
}

// announce publishes what is new in a round, and then records that it has done so. After a crash between the two, the
// event is published again with the same id, and the bus drops the repeat.
func (a *announcer) announce(ctx context.Context, round *pawlv1.Round, result propose.Result) error {
	before, err := a.store.load(ctx)
	if err != nil {
		return err
	}
	// Refusals come first, because announcing a refusal also announces its failure.
	failed, err := a.announceTopic(ctx, round, result, refusedRollbacks, before.GetFailed())
	if err != nil {
		return err
	}
	failed, err = a.announceTopic(ctx, round, result, failedUpgrades, failed)
	if err != nil {
		return err
	}
	blocked, err := a.announceTopic(ctx, round, result, blockedUpdates, before.GetBlocked())
	if err != nil {
		return err
	}
	if maps.Equal(before.GetBlocked(), blocked) && maps.Equal(before.GetFailed(), failed) {
		return nil
	}
	return a.store.save(ctx, &pawlv1.AnnouncedUpdates{Blocked: blocked, Failed: failed})
}

// announceTopic publishes at most one event. It takes the version that was last announced for each pin id, and returns
// those versions as they are after the event, without the pins that are gone.
func (a *announcer) announceTopic(
	ctx context.Context, round *pawlv1.Round, result propose.Result, t topic, before map[string]string,
) (map[string]string, error) {
	announced := map[string]string{}
	eventIDParts := []string{a.repositoryID, t.kind.String()}
	var updates affected.BlockedUpdates
	for _, decision := range result.Decisions {
		pinID := decision.GetId()
		if before[pinID] != "" {
			announced[pinID] = before[pinID]
		}
		update := t.describe(decision)
		if update == nil {
			continue
		}
		version := update.GetTo() + t.suffix
		isRepeat := announced[pinID] == version || announced[pinID] == version+refusedSuffix
		if isRepeat || updates.Size() >= maxEventBytes {
			continue
		}
		announced[pinID] = version
		eventIDParts = append(eventIDParts, pinID, version)
		updates.Add(decision, update)
	}
	if updates.Size() == 0 {
		return announced, nil
	}
	event := &pawlv1.Event{
		Id:         text.HashID(eventIDParts...),
		Kind:       t.kind,
		Time:       timestamppb.New(a.clock.Now()),
		Repository: round.GetRepository(),
		RoundId:    round.GetId(),
		Blocked:    updates.List(),
	}
	affected.New(nil, result.Layout.GetClusters()).SetClusterLabels(event)
	return announced, a.bus.Publish(ctx, event)
}
