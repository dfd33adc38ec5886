package bus

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// putRound stores the blobs of a round as the services do, and points the repository's records to them.
func putRound(t *testing.T, b *Bus, number int) (inventoryID, decisionsID string) {
	t.Helper()
	inventory := fleetOf(2, 2)
	inventory.PolicyFile = fmt.Appendf(nil, "round %03d", number)
	decisions := &pawlv1.RoundDecisions{Decisions: []*pawlv1.Decision{{Id: fmt.Sprintf("%03d", number)}}}
	inventoryID = mustPutInventory(t, b, inventory, "")
	decisionsID = mustPut(t, b, decisions)
	_, err := Inventories.Update(t.Context(), b, "r", func(head *pawlv1.InventoryHead) {
		head.InventoryBlob = inventoryID
	})
	must(t, err)
	_, err = Rounds.Update(t.Context(), b, "r", func(round *pawlv1.Round) { round.JudgementBlob = decisionsID })
	must(t, err)
	return inventoryID, decisionsID
}

func TestTheStoredBlobsLevelOff(t *testing.T) {
	t.Parallel()
	writer, reader := openTwoReplicas(t)
	const roundsInGrace = int(blobGrace / collectionInterval)
	clock := clockwork.NewFakeClockAt(time.Now().Add(time.Hour)) // NATS dates the blobs by the real time
	unusedSince := map[string]time.Time{}
	var sizes []uint64
	var inventoryID string
	for round := range 3 * roundsInGrace {
		inventoryID, _ = putRound(t, writer, round)
		clock.Advance(collectionInterval)
		must(t, writer.collectOnce(t.Context(), unusedSince, clock.Now()))
		sizes = append(sizes, blobStreamBytes(t, writer))
	}
	// The sizes vary a little, because hashes do not all compress alike.
	if plateau := sizes[roundsInGrace]; slices.Max(sizes) > plateau+plateau/50 || plateau <= sizes[roundsInGrace-1] {
		t.Errorf("the blobs take %d bytes, want growth for %d rounds and none later", sizes, roundsInGrace)
	}
	const limit = 4 * (roundsInGrace + 1)
	if got := len(unusedSince); got > limit {
		t.Errorf("the collector remembers %d blobs, want at most %d", got, limit)
	}
	_, err := GetBlob[*pawlv1.Inventory](t.Context(), reader, inventoryID)
	must(t, err)
}

func TestOnlyBlobsInUseStayInMemory(t *testing.T) {
	t.Parallel()
	b, _ := openTwoReplicas(t)
	oldInventory, oldDecisions := putRound(t, b, 0)
	oldSplit := mustPut(t, b, manyDecisions())
	inventory, decisions := putRound(t, b, 1)
	beingRead := mustPut(t, b, &pawlv1.Archive{Content: []byte("no record points to it")})
	// Each cache keeps its newest value in any case.
	mustPutInventory(t, b, fleetOf(1), "")
	mustPut(t, b, &pawlv1.RoundDecisions{Decisions: manyDecisions().GetDecisions()})

	clock := clockwork.NewFakeClock()
	go func() { _ = b.PruneCaches(t.Context(), clock) }() // if it fails, the test never sees it wait
	must(t, clock.BlockUntilContext(t.Context(), 1))
	for range 3 {
		b.blobCache.Get(beingRead)
		mustPut(t, b, &pawlv1.Archive{})
		clock.Advance(cachePruneInterval)
		must(t, clock.BlockUntilContext(t.Context(), 1))
	}

	isInMemory := func(id string) bool {
		return b.blobCache.Get(id) != nil || b.inventories.byID.Get(id) != nil ||
			b.splitMessages.message(id, &pawlv1.RoundDecisions{}) != nil
	}
	for i, id := range []string{oldInventory, oldDecisions, oldSplit} {
		if isInMemory(id) {
			t.Errorf("the replaced blob %d is still in memory", i)
		}
	}
	if b.inventories.byID.Get(inventory) == nil || !isInMemory(decisions) || !isInMemory(beingRead) {
		t.Error("a blob that is in use has left memory")
	}
	expectStored(t, b, oldSplit, manyDecisions())
}

func TestANewTipDoesNotStoreTheEarlierTipsAgain(t *testing.T) {
	t.Parallel()
	writer, reader := openTwoReplicas(t)
	const tips, laterCommits = 2000, 10
	log := &pawlv1.BranchLog{Members: map[string]*pawlv1.BranchLog{"a": {Tip: "a"}, "b": {Tip: "b"}}}
	addTip := func(to *pawlv1.BranchLog) {
		commit := text.HashID(to.GetTip(), fmt.Sprint(len(to.GetEarlierTips())))
		to.EarlierTips = append(to.EarlierTips, &pawlv1.SeenTip{Commit: commit})
	}
	for range tips {
		addTip(log)
		addTip(log.GetMembers()["b"])
	}
	expectRoundTripInParts(t, writer, reader, log)
	id := mustPut(t, writer, log)
	first := blobStreamBytes(t, writer)
	for range laterCommits {
		log = proto.CloneOf(log)
		addTip(log)
		id = mustPut(t, writer, log, id)
	}
	if each := (blobStreamBytes(t, writer) - first) / laterCommits; each > first/8 {
		t.Errorf("the log took %d bytes, and each further tip takes %d", first, each)
	}
	expectStored(t, reader, id, log)
}

func TestAnEmbeddedServerKeepsFewVerdicts(t *testing.T) {
	t.Parallel()
	external, _ := openTwoReplicas(t)
	must(t, external.js.DeleteKeyValue(t.Context(), verdictBucket))
	options := external.options
	options.Durability = PersistState
	b, err := Open(t.Context(), external.js.Conn(), options)
	must(t, err)
	large := &pawlv1.Verdict{Error: string(make([]byte, chunkSize))}
	for i := range maxEmbeddedVerdictBytes/chunkSize + 2 {
		must(t, b.PutVerdicts(t.Context(), &pawlv1.Verdicts{ByKey: map[string]*pawlv1.Verdict{fmt.Sprint(i): large}}))
	}
	status, err := b.verdicts.Status(t.Context())
	must(t, err)
	if status.Bytes() > maxEmbeddedVerdictBytes || status.TTL() != embeddedVerdictLifetime {
		t.Errorf("%d bytes of verdicts are kept for %s", status.Bytes(), status.TTL())
	}
}
