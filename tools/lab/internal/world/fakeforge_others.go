package world

import (
	"fmt"
)

// OpenPullRequest implements Forge.
func (s *FakeForge) OpenPullRequest(branch, title string) (number int) {
	s.withLock(func() error {
		if s.tips[branch] == "" {
			return fmt.Errorf("there is no branch %s", branch)
		}
		p := s.addPull("main", branch, title, "")
		number = p.Number
		return s.updateHeadRef(p)
	})
	return number
}

// updateHeadRef points the ref that the forge keeps for a pull request at its commit.
func (s *FakeForge) updateHeadRef(p *pull) error {
	ref := fmt.Sprintf("refs/pull/%d/head", p.Number)
	if s.kind == "gitlab" {
		ref = mergeRequestRef(p)
	}
	_, err := s.git("update-ref", ref, p.Commit)
	return err
}
