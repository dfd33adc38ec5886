package world

import (
	"fmt"
	"slices"
)

// queueEntry is a pull request in a merge queue or a merge train.
type queueEntry struct {
	pull *pull
	// trial is the commit that the queue tests. It has the pull request and all that are ahead of it.
	trial string
}

// QueuedPullRequest is a pull request in the merge queue, with the checks on the commit that the queue tests for it.
type QueuedPullRequest struct {
	Number int
	Checks map[string]Check
}

// Queue returns the merge queue, starting with the pull request that is merged first.
func (s *FakeForge) Queue() (queued []QueuedPullRequest) {
	s.withLock(func() error {
		for _, entry := range s.queue {
			queued = append(queued, QueuedPullRequest{Number: entry.pull.Number, Checks: s.checksOn(entry.trial)})
		}
		return nil
	})
	return queued
}

// MergeFirstInQueue merges the first pull request of the queue, as the forge does once its checks have passed.
func (s *FakeForge) MergeFirstInQueue() {
	s.withLock(func() error {
		if len(s.queue) == 0 {
			return fmt.Errorf("the merge queue of %s is empty", ForgeProject)
		}
		first := s.queue[0].pull
		s.queue = s.queue[1:]
		return s.merge(first, BySquash)
	})
}

func (s *FakeForge) isQueued(p *pull) bool {
	return slices.ContainsFunc(s.queue, func(entry *queueEntry) bool { return entry.pull == p })
}

// enqueue puts a pull request at the end of the queue, and makes its trial commit.
func (s *FakeForge) enqueue(p *pull) (err error) {
	ahead := s.tips[p.base]
	if len(s.queue) > 0 {
		ahead = s.queue[len(s.queue)-1].trial
	}
	entry := &queueEntry{pull: p}
	entry.trial, err = s.trialMerge(ahead, p.Commit)
	if err == nil {
		s.queue = append(s.queue, entry)
	}
	return err
}

// dequeue takes a pull request out of the queue. Those behind it get new trial commits.
func (s *FakeForge) dequeue(p *pull) error {
	i := slices.IndexFunc(s.queue, func(entry *queueEntry) bool { return entry.pull == p })
	if i < 0 {
		return fmt.Errorf("pull request %d is not in the queue", p.Number)
	}
	behind := slices.Clone(s.queue[i+1:])
	s.queue = s.queue[:i]
	for _, entry := range behind {
		if err := s.enqueue(entry.pull); err != nil {
			return err
		}
	}
	return nil
}

// trialMerge returns a new merge commit that is on no branch.
func (s *FakeForge) trialMerge(base, head string) (string, error) {
	tree, err := s.git("merge-tree", "--write-tree", base, head)
	if err != nil {
		return "", err
	}
	return s.git("commit-tree", tree, "-p", base, "-p", head, "-m", fmt.Sprint("Trial ", s.nextSequence()))
}
