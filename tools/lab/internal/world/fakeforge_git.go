package world

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"time"
)

func (s *FakeForge) git(args ...string) (string, error) { return tryGit("", s.Dir, args...) }

// syncWithGit reads the branches, and updates, closes or marks as merged the open pull requests that pushes affected.
func (s *FakeForge) syncWithGit() error {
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
		if p.State != Open || p.isUnrelated || p.isFork {
			continue
		}
		switch tip := tips[p.Head]; {
		case tip == "":
			p.State = Closed
			p.updated = s.nextSequence()
		case tip != p.Commit:
			p.Commit = tip
			p.updated = s.nextSequence()
			if err := s.updateHeadRef(p); err != nil {
				return err
			}
		case s.hasAncestor(tips[p.base], tip):
			p.State = Merged
			p.mergeCommit = tip
			p.mergedAt = s.Now()
			p.updated = s.nextSequence()
		}
	}
	return nil
}

func (s *FakeForge) hasAncestor(descendant, ancestor string) bool {
	_, err := s.git("merge-base", "--is-ancestor", ancestor, descendant)
	return err == nil
}

func (s *FakeForge) hasCommit(commit string) bool { return s.hasAncestor(commit, commit) }

func (s *FakeForge) conflicts(p *pull) bool {
	_, err := s.git("merge-tree", "--write-tree", s.tips[p.base], p.Commit)
	return err != nil
}

func (s *FakeForge) needsRebase(p *pull) bool {
	return s.protection.UpToDate && !s.hasAncestor(p.Commit, s.tips[p.base])
}

// mergeCommands returns the git commands that merge a pull request in a clone of its base branch, or nil for an
// unknown method. A squash keeps none of the branch's commit messages.
func mergeCommands(p *pull, method MergeMethod) [][]string {
	switch method {
	case ByMerge:
		subject := fmt.Sprintf("Merge pull request #%d from %s", p.Number, p.Head)
		return [][]string{{"merge", "--no-ff", "--message", subject, p.Commit}}
	case BySquash:
		subject := fmt.Sprintf("%s (#%d)", p.Title, p.Number)
		return [][]string{{"merge", "--squash", p.Commit}, {"commit", "--allow-empty", "--message", subject}}
	case ByRebase:
		return [][]string{{"rebase", p.base, p.Commit}}
	}
	return nil
}

// merge merges a pull request with real git. It does not delete the pull request's branch.
func (s *FakeForge) merge(p *pull, method MergeMethod) error {
	merge := mergeCommands(p, method)
	if merge == nil || p.State != Open {
		return fmt.Errorf("pull request %d is %s, and cannot be merged by %q", p.Number, p.State, method)
	}
	if p.IsDraft {
		return fmt.Errorf("pull request %d is a draft", p.Number)
	}
	work, err := os.MkdirTemp("", "merge")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()
	commands := [][]string{{"clone", "--shared", "--branch", p.base, s.Dir, "."}}
	commands = append(commands, merge...)
	commands = append(commands, []string{"push", "origin", "HEAD:refs/heads/" + p.base}, []string{"rev-parse", "HEAD"})
	now := s.Now()
	var output string // of the last command, which prints the new tip
	for _, args := range commands {
		output, err = tryGit(now.Format(time.RFC3339), work, args...)
		if err != nil {
			return err
		}
	}
	p.mergeCommit = output
	p.mergedAt = now
	p.method = method
	return s.transition(p, Open, Merged)
}
