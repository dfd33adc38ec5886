package bus

import (
	"crypto/sha256"
	"encoding/hex"
	"testing"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// A store holds blobs under ids that hash these names, so no rename of a message may change one.
func TestBlobIDsKeepTheStoredNames(t *testing.T) {
	messages := map[string]proto.Message{
		"Archive":         &pawlv1.Archive{},
		"BranchLog":       &pawlv1.BranchLog{},
		"Catalogs":        &pawlv1.Catalogs{},
		"Change":          &pawlv1.Change{},
		"ClusterContents": &pawlv1.ClusterContents{},
		"Commits":         &pawlv1.Commits{},
		"Deeds":           &pawlv1.Deeds{},
		"History":         &pawlv1.History{},
		"HistoryWant":     &pawlv1.HistoryRequest{},
		"Inventory":       &pawlv1.Inventory{},
		"InventoryIndex":  &pawlv1.InventoryIndex{},
		"InventoryPart":   &pawlv1.InventoryPart{},
		"Judgement":       &pawlv1.RoundDecisions{},
		"Ledger":          &pawlv1.HealthHistory{},
		"PinnedArchives":  &pawlv1.PinnedArchives{},
		"PreflightJob":    &pawlv1.PreflightJob{},
		"Proposals":       &pawlv1.Proposals{},
		"PullRequests":    &pawlv1.PullRequests{},
		"Upkeep":          &pawlv1.WriteBackTargets{},
	}
	for storedName, message := range messages {
		t.Run(storedName, func(t *testing.T) {
			sum := sha256.Sum256([]byte("pawl.v1." + storedName + "content"))
			if got := blobID(message, []byte("content")); got != hex.EncodeToString(sum[:]) {
				t.Errorf("the id of a %s does not hash the name %s", proto.MessageName(message), storedName)
			}
		})
	}
}

func TestAnOverwrittenBlobIsRefused(t *testing.T) {
	a, b := openTwoReplicas(t)
	id, err := a.PutBlob(t.Context(), &pawlv1.Store{Id: "first"})
	must(t, err)
	otherContent, err := encode(&pawlv1.Store{Id: "second"})
	must(t, err)
	must(t, a.putChunks(t.Context(), id, otherContent))
	if got, err := GetBlob[*pawlv1.Store](t.Context(), b, id); err == nil {
		t.Errorf("got %v", got)
	}
}
