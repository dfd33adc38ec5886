package controller_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/runmode"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
)

// writeValues gives the release values, without a commit.
func (f *fixture) writeValues(values string) {
	f.t.Helper()
	content := fmt.Sprintf(manifests, f.charts.url, "1.0.0") + "  values: " + values + "\n"
	must(f.t, os.WriteFile(filepath.Join(f.gitDir, "shop.yaml"), []byte(content), 0o600))
}

// requestRename asks for the key old to be renamed in the present inventory, and returns the request's blob.
func (f *fixture) requestRename() string {
	f.t.Helper()
	edit := valueedit.Move(valueedit.Path{valueedit.Key("old")}, valueedit.Path{valueedit.Key("new")})
	blob, err := f.bus.PutBlob(f.t.Context(), &pawlv1.FileEditRequest{
		RepositoryId:  f.id,
		InventoryBlob: f.inventoryHead().GetInventoryBlob(),
		Revision:      f.inventoryHead().GetRevision(),
		Placement:     pawlv1.Placement_PLACEMENT_IN_PLACE,
		Releases: []*pawlv1.ReleaseEdits{
			{Cluster: f.release().GetCluster(), Namespace: "web", Name: "shop", Edits: []*pawlv1.ValueEdit{edit}},
		},
	})
	must(f.t, err)
	f.updateRequests(func(requests *pawlv1.FetchRequests) { requests.FileEditBlobs = []string{blob} })
	return blob
}

func (f *fixture) awaitFileEdits(requestBlob string) *pawlv1.FileEditAnswer {
	f.t.Helper()
	var answerBlob string
	f.await("edits of files", func() bool {
		answerBlob = bus.FileEditAnswerBlob(f.view, requestBlob)
		return answerBlob != ""
	})
	answer, err := bus.GetBlob[*pawlv1.FileEditAnswer](f.t.Context(), f.bus, answerBlob)
	must(f.t, err)
	return answer
}

func expectRename(t *testing.T, answer *pawlv1.FileEditAnswer) {
	t.Helper()
	if !strings.Contains(answer.GetDiff(), "+  values: {new: 1}") {
		t.Errorf("got the answer %v", answer)
	}
}

func TestFileEditsAreAnsweredAtTheirCommitAndThenDeleted(t *testing.T) {
	f := newFixture(t)
	f.writeValues("{old: 1}")
	f.git("commit", "--all", "--message", "Add values")
	f.start(installation)
	f.awaitGeneration(1)
	f.commitVersion("1.1.0")

	blob := f.requestRename()
	expectRename(t, f.awaitFileEdits(blob))

	f.updateRequests(func(requests *pawlv1.FetchRequests) { requests.FileEditBlobs = nil })
	f.await("the answer's deletion", func() bool {
		f.tick()
		return bus.FileEdits.FromView(f.view, blob) == nil
	})
}

func TestFileEditsOfUncommittedFilesAreRetried(t *testing.T) {
	f := newFixture(t)
	f.config.Repositories[0].Value = config.Repository{URL: f.gitDir}
	targets, err := f.config.Targets()
	must(t, err)
	f.id = targets[0].Repository.GetId()
	f.writeValues("{old: 1}")
	f.start(runmode.Mode{Once: true, DryRun: true})
	f.scan(&pawlv1.ScanRequest{})

	f.writeValues("{old: 2}")
	blob := f.requestRename()
	if answer := f.awaitFileEdits(blob); !strings.Contains(answer.GetError(), "shop.yaml has changed") {
		t.Fatalf("got the answer %v", answer)
	}

	f.writeValues("{old: 1}")
	f.scan(&pawlv1.ScanRequest{})
	expectRename(t, f.awaitFileEdits(blob))
}
