package world

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"time"
)

func (s *StandIn) git(args ...string) (string, error) { return tryGit("", s.Dir, args...) }

// catchUp does to the open requests what the pushes since the last call mean for them.
func (s *StandIn) catchUp() error {
	listing, err := s.git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads")
	if err != nil {
		return err
	}
	tips := map[string]string{}
	for line := range strings.Lines(listing) {
		branch, commit, _ := strings.Cut(strings.TrimSpace(line), " ")
		tips[branch] = commit
	}
	if maps.Equal(tips, s.tips) {
		return nil
	}
	s.tips = tips
	for _, p := range s.pulls {
		switch tip := tips[p.Head]; {
		case p.State != Open || p.isFiller:
		case tip == "":
			p.State = Closed
			p.updated = s.next()
		case tip != p.Commit:
			p.Commit = tip
			p.updated = s.next()
		case s.holds(tips[p.base], tip):
			p.State = Merged
			p.mergeCommit = tip
			p.mergedAt = s.Now()
			p.updated = s.next()
		}
	}
	return nil
}

func (s *StandIn) holds(descendant, ancestor string) bool {
	_, err := s.git("merge-base", "--is-ancestor", ancestor, descendant)
	return err == nil
}

func (s *StandIn) hasCommit(commit string) bool { return s.holds(commit, commit) }

func (s *StandIn) conflicts(p *pull) bool {
	_, err := s.git("merge-tree", "--write-tree", s.tips[p.base], p.Commit)
	return err != nil
}

func (s *StandIn) isTooOld(p *pull) bool {
	return s.protection.UpToDate && !s.holds(p.Commit, s.tips[p.base])
}

// merge keeps the branch, and none of its commit messages in a squash.
func (s *StandIn) merge(p *pull, method MergeMethod) error {
	subject := fmt.Sprintf("%s (#%d)", p.Title, p.Number)
	steps := map[MergeMethod][][]string{
		ByMerge:  {{"merge", "--no-ff", "--message", fmt.Sprintf("Merge pull request #%d from %s", p.Number, p.Head), p.Commit}},
		BySquash: {{"merge", "--squash", p.Commit}, {"commit", "--allow-empty", "--message", subject}},
		ByRebase: {{"rebase", p.base, p.Commit}},
	}[method]
	if steps == nil || p.State != Open {
		return fmt.Errorf("request %d is %s, and cannot be merged by %q", p.Number, p.State, method)
	}
	work, err := os.MkdirTemp("", "merge")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()
	steps = append([][]string{{"clone", "--shared", "--branch", p.base, s.Dir, "."}}, steps...)
	now := s.Now()
	output := ""
	for _, step := range append(steps, []string{"push", "origin", "HEAD:refs/heads/" + p.base}, []string{"rev-parse", "HEAD"}) {
		output, err = tryGit(now.Format(time.RFC3339), work, step...)
		if err != nil {
			return err
		}
	}
	p.mergeCommit = output
	p.mergedAt = now
	p.method = method
	return s.move(p, Open, Merged)
}
