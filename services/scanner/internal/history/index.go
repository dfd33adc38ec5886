package history

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/internal/buildinfo"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/ident"
	"github.com/pawl-dev/pawl/services/internal/message"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/repo"
)

// load reads the index from disk once, and drops the moves that other rules gave.
func (r *Reader) load(rules *policy.File) {
	if r.index == nil {
		if r.index = (&pawlv1.HistoryIndex{}); proto.Unmarshal(r.Cache.Get(r.Name), r.index) != nil {
			r.index.Reset()
		}
	}
	parts := []string{buildinfo.Version(), fmt.Sprint(rules.Sources, r.Fleet.Siblings), r.Fleet.VariablesKey()}
	for _, c := range rules.Clusters {
		if len(c.Paths)+len(c.Assume) > 0 || c.Ignore || c.KubeConfig != "" || c.Name.IsLiteral() {
			parts = append(parts, fmt.Sprint(c.Name, c.Paths, c.Assume, c.Ignore, c.KubeConfig))
		}
	}
	if key := ident.Of(parts...); r.index.GetMovesKey() != key {
		r.index.MovesKey = key
		for _, commit := range r.index.GetCommits() {
			commit.Built, commit.Moves = false, nil
		}
	}
}

// Save keeps what has been learnt for the next process.
func (r *Reader) Save() error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if !r.isUnsaved {
		return nil
	}
	content, err := proto.Marshal(r.index)
	if r.isUnsaved = false; err != nil {
		return err
	}
	return r.Cache.Put(r.Name, content)
}

// walk lists the branch's own line, oldest first. It reports whether that is cut short by a shallow repository.
func (s *search) walk(ctx context.Context, tip string) (isShallow bool, _ error) {
	known := map[string]*pawlv1.IndexedCommit{}
	for _, commit := range s.index.GetCommits() {
		known[commit.GetHash()] = commit
	}
	for hash := tip; hash != "" && len(s.line) < repo.MaxHistory; hash = known[hash].GetParent() {
		if known[hash] == nil {
			commit, err := s.git.Commit(hash)
			if isShallow = errors.Is(err, repo.ErrShallow) && hash != tip; isShallow {
				break
			}
			if err = errors.Join(err, ctx.Err()); err != nil {
				return false, err
			}
			trailers, _ := message.ReadTrailers(commit.Message)
			known[hash], s.isUnsaved = &pawlv1.IndexedCommit{Hash: hash, Parent: commit.Parent, Tree: commit.Tree, Time: timestamppb.New(commit.Time), Store: trailers.Store}, true
		}
		s.line = append(s.line, known[hash])
	}
	slices.Reverse(s.line)
	s.index.Commits = slices.Clone(s.line)
	// Where the line is cut, its first commit stands for all before it. That is not remembered, as the cut moves.
	if first := s.line[0]; first.GetParent() != "" {
		s.line[0] = &pawlv1.IndexedCommit{Hash: first.GetHash(), Tree: first.GetTree(), Time: first.GetTime(), Store: first.GetStore()}
	}
	return isShallow, nil
}

func (s *search) treeBefore(i int) string {
	if i == 0 {
		return ""
	}
	return s.line[i-1].GetTree()
}

// compareAll finds what each commit changed.
func (s *search) compareAll(ctx context.Context) error {
	// Newest first, which is the order that git packs for.
	for i, commit := range slices.Backward(s.line) {
		if commit.GetCompared() {
			continue
		}
		changes, err := s.git.Diff(s.treeBefore(i), commit.GetTree())
		indexed := make([]*pawlv1.IndexedChange, len(changes))
		for j := 0; err == nil && j < len(changes); j++ {
			indexed[j], err = s.indexChange(changes[j])
		}
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		commit.Changes, commit.Compared, s.isUnsaved = indexed, true, true
	}
	return nil
}

func (s *search) indexChange(change repo.Change) (*pawlv1.IndexedChange, error) {
	indexed := &pawlv1.IndexedChange{Path: []byte(change.After.Path), Structural: true}
	var contents [2][]byte
	for side, entry := range []repo.Entry{change.Before, change.After} {
		if entry.Blob == "" || entry.Kind != repo.Regular || !entry.IsText() {
			continue
		}
		var err error
		if contents[side], err = s.git.Object(entry.Blob); err != nil && !errors.Is(err, repo.ErrTooLarge) {
			return nil, err
		}
		indexed.Blobs = append(indexed.Blobs, entry.Blob)
	}
	indexed.Keys, indexed.Structural = compare(contents[0], contents[1])
	return indexed, nil
}
