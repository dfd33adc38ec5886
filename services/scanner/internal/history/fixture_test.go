package history_test

import (
	"crypto/sha1" //nolint:gosec // git names objects by SHA-1
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/history"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

// branch is a git repository in memory, with one branch.
type branch struct {
	objects map[string][]byte
	tip     string
	files   git.Memory
	now     time.Time
}

func newBranch() *branch {
	return &branch{objects: map[string][]byte{}, now: time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC)}
}

// putObject stores a git object and returns its binary hash.
func (b *branch) putObject(kind string, content []byte) []byte {
	sum := sha1.Sum(fmt.Appendf(nil, "%s %d\x00%s", kind, len(content), content)) //nolint:gosec // as git does
	b.objects[hex.EncodeToString(sum[:])] = content
	return sum[:]
}

func (b *branch) putTree(files git.Memory) []byte {
	var tree []byte
	folders := map[string]git.Memory{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		folder, rest, isInside := strings.Cut(name, "/")
		if !isInside {
			tree = fmt.Appendf(tree, "100644 %s\x00%s", name, b.putObject("blob", files[name]))
			continue
		}
		if folders[folder] == nil {
			folders[folder] = git.Memory{}
		}
		folders[folder][rest] = files[name]
	}
	for _, name := range slices.Sorted(maps.Keys(folders)) {
		tree = fmt.Appendf(tree, "40000 %s\x00%s", name, b.putTree(folders[name]))
	}
	return b.putObject("tree", tree)
}

// putCommit stores a commit that is dated an hour after the previous commit. It does not move the tip.
func (b *branch) putCommit(files git.Memory, message string, parents ...string) string {
	b.now = b.now.Add(time.Hour)
	text := fmt.Sprintf("tree %x\n", b.putTree(files))
	for _, parent := range parents {
		if parent != "" {
			text += "parent " + parent + "\n"
		}
	}
	text += fmt.Sprintf("committer A <a@example.org> %d +0000\n\n%s\n", b.now.Unix(), message)
	return hex.EncodeToString(b.putObject("commit", []byte(text)))
}

// commit adds a commit with the files to the branch.
func (b *branch) commit(files git.Memory) string {
	b.tip = b.putCommit(files, "Change", b.tip)
	b.files = files
	return b.tip
}

func (b *branch) inventory(t *testing.T) *pawlv1.Inventory {
	t.Helper()
	tip, err := (&inventory.Reader{}).Read(t.Context(), b.files)
	if err != nil {
		t.Fatal(err)
	}
	return tip
}

func newReader(t *testing.T) *history.Reader {
	t.Helper()
	return &history.Reader{Fleet: &inventory.Reader{}, Cache: cache.Dir(t.TempDir()), Name: "fleet"}
}

// readMoves requests the history of some versions for every release and image at the tip, and returns all the moves.
func (b *branch) readMoves(
	t *testing.T, reader *history.Reader, log *pawlv1.BranchLog, versions ...string,
) []*pawlv1.Move {
	t.Helper()
	tip := b.inventory(t)
	releaseKeys := map[string]bool{}
	for _, release := range tip.GetReleases() {
		releaseKeys[release.GetLineage()] = true
	}
	for _, image := range tip.GetImages() {
		releaseKeys[image.GetLineage()] = true
	}
	request := &pawlv1.HistoryRequest{Revision: b.tip}
	for _, id := range slices.Sorted(maps.Keys(releaseKeys)) {
		request.Releases = append(request.Releases, &pawlv1.ReleaseHistory{Id: id, Versions: versions})
	}
	store := git.Store{Branch: "main", Object: func(hash string) ([]byte, error) { return b.objects[hash], nil }}
	query := history.Query{Request: request, Tip: tip, Log: log, Now: b.now}
	answer, err := reader.Read(t.Context(), store, query)
	if err != nil {
		t.Fatal(err)
	}
	var moves []*pawlv1.Move
	for _, release := range answer.GetAnswered().GetReleases() {
		moves = append(moves, release.GetMoves()...)
	}
	return moves
}
