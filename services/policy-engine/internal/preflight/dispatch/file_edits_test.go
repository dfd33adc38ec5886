package dispatch

import (
	"testing"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
)

func TestAnAnswerThatComesBetweenTwoPassesIsRead(t *testing.T) {
	r := startReplica(t, t.TempDir(), time.Minute)
	head := &pawlv1.InventoryHead{Repository: &pawlv1.Repository{Id: "fleet"}}
	runPass := func() *pawlv1.FileEditAnswer {
		r.Begin(head)
		answer := r.Place(&pawlv1.FileEditRequest{})
		must(t, r.Dispatch(t.Context(), head, Needs{}))
		return answer
	}
	if runPass() != nil || r.HasUnreadAnswer() {
		t.Fatal("there is an answer before the scanner has given one")
	}

	requestBlob := r.sent.GetFileEditBlobs()[0]
	answerBlob, err := r.bus.PutBlob(t.Context(), &pawlv1.FileEditAnswer{Diff: "a diff"})
	must(t, err)
	_, err = bus.FileEdits.Swap(t.Context(), r.bus, requestBlob, &pawlv1.FileEditHead{AnswerBlob: answerBlob}, 0)
	must(t, err)
	for changed := r.view.Changed(); bus.FileEditAnswerBlob(r.view, requestBlob) == ""; changed = r.view.Changed() {
		<-changed
	}

	if runPass() != nil || !r.HasUnreadAnswer() {
		t.Fatal("the next pass does not know that its answer is on the bus")
	}
	canProgress, err := r.Advance(t.Context())
	must(t, err)
	if !canProgress || runPass().GetDiff() != "a diff" || r.HasUnreadAnswer() {
		t.Error("the answer was not read")
	}
}
