package world

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// StandIn is what GitHub and GitLab have in common: a Remote, and pull requests that git really merges.
type StandIn struct {
	*Remote
	// Token is Pawl's, for the API and for git.
	Token string
	// Now dates merges, rate limits and App tokens. Set it before Pawl starts.
	Now func() time.Time

	kind string

	mutex      sync.Mutex
	pulls      []*pull
	statuses   []*status
	tips       map[string]string
	protection Protection
	limitEnd   time.Time
	// sequence orders updates and gives ids.
	sequence int
}

type pull struct {
	PullRequest
	base, mergeCommit string
	method            MergeMethod
	mergedAt          time.Time
	updated           int
	// isFiller marks one of the crowd, which has no branch.
	isFiller, isFork bool
}

type status struct {
	Check
	id           int
	commit, name string
	// isCI marks a check run or a job, and pipeline is GitLab's.
	isCI     bool
	pipeline int
}

func newStandIn(kind string) *StandIn { return &StandIn{kind: kind, Token: rand.Text(), Now: time.Now} }

// GitURL implements Forge.
func (s *StandIn) GitURL() string { return s.Address }

// Entry implements Forge.
func (s *StandIn) Entry() string {
	return fmt.Sprintf("{url: %q, kind: %s, token: %q}", s.URL, s.kind, s.Token)
}

// act runs with the lock held, and the requests up to date with git.
func (s *StandIn) act(do func() error) {
	s.t.Helper()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	Must(s.t, s.catchUp())
	Must(s.t, do())
}

func (s *StandIn) actOn(number int, do func(*pull) error) {
	s.t.Helper()
	s.act(func() error {
		if number < 1 || number > len(s.pulls) {
			return fmt.Errorf("there is no request %d", number)
		}
		return do(s.pulls[number-1])
	})
}

// Requests implements Forge. It leaves out the crowd.
func (s *StandIn) Requests() (requests []PullRequest) {
	s.act(func() error {
		for _, p := range s.pulls {
			if !p.isFiller {
				request := p.PullRequest
				request.Checks = s.checks(p)
				requests = append(requests, request)
			}
		}
		return nil
	})
	return requests
}

func (s *StandIn) checks(p *pull) map[string]Check {
	checks := map[string]Check{}
	for _, one := range s.statuses {
		if one.commit == p.Commit {
			checks[one.name] = one.Check
		}
	}
	return checks
}

// CommitTo implements Forge.
func (s *StandIn) CommitTo(branch, subject string, files Files) {
	s.t.Helper()
	pushCommit(s.t, s.Dir, branch, subject, files)
}

// Close implements Forge.
func (s *StandIn) Close(number int) {
	s.actOn(number, func(p *pull) error { return s.move(p, Open, Closed) })
}

// Reopen implements Forge. It needs the branch.
func (s *StandIn) Reopen(number int) {
	s.actOn(number, func(p *pull) error {
		if s.tips[p.Head] == "" || s.openFor(p.base, p.Head) != nil {
			return fmt.Errorf("request %d cannot be reopened: its branch is gone, or has an open request", number)
		}
		p.Commit = s.tips[p.Head]
		return s.move(p, Closed, Open)
	})
}

// Retarget points a request at another branch.
func (s *StandIn) Retarget(number int, base string) {
	s.actOn(number, func(p *pull) error { p.base = base; return nil })
}

// Merge implements Forge.
func (s *StandIn) Merge(number int, method MergeMethod) {
	s.actOn(number, func(p *pull) error { return s.merge(p, method) })
}

// ProtectMain implements Forge.
func (s *StandIn) ProtectMain(rules Protection) {
	// Only a push over HTTP has a user.
	const hook = `#!/bin/sh
if [ -n "$REMOTE_USER" ] && grep -q ' refs/heads/main$'; then
	echo 'main is protected: changes go through a pull request' >&2
	exit 1
fi
`
	s.act(func() error {
		s.protection = rules
		hooks := filepath.Join(s.Dir, "hooks")
		return errors.Join(os.MkdirAll(hooks, 0o750), os.WriteFile(filepath.Join(hooks, "pre-receive"), []byte(hook), 0o700)) //nolint:gosec // a hook must be executable
	})
}

// Crowd adds other people's requests into main, which have no commits.
func (s *StandIn) Crowd(count int, state RequestState) {
	s.act(func() error {
		for range count {
			p := s.add("main", fmt.Sprint("topic-", s.next()), "Something else", "")
			p.State = state
			p.isFiller = true
			p.mergedAt = s.Now()
		}
		return nil
	})
}

// Fork adds an open request into main from a stranger's fork, whose branch may be named like one of Pawl's.
func (s *StandIn) Fork(head, title, body string) {
	s.act(func() error {
		p := s.add("main", head, title, body)
		p.isFiller = true
		p.isFork = true
		return nil
	})
}

// LimitUntil makes the API answer that its rate limit is spent, until Now reaches end.
func (s *StandIn) LimitUntil(end time.Time) {
	s.act(func() error { s.limitEnd = end; return nil })
}

func (s *StandIn) next() int { s.sequence++; return s.sequence }

func (s *StandIn) add(base, head, title, body string) *pull {
	p := &pull{base: base, updated: s.next()}
	p.PullRequest = PullRequest{Number: len(s.pulls) + 1, State: Open, Title: title, Body: body, Head: head, Commit: s.tips[head]}
	s.pulls = append(s.pulls, p)
	return p
}

func (s *StandIn) move(p *pull, from, to RequestState) error {
	if p.State != from {
		return fmt.Errorf("request %d is %s", p.Number, p.State)
	}
	p.State = to
	p.updated = s.next()
	return nil
}

func (s *StandIn) openFor(base, head string) *pull {
	for _, p := range s.pulls {
		if p.State == Open && p.base == base && p.Head == head && !p.isFork {
			return p
		}
	}
	return nil
}

// matching returns the most recently updated first if asked to, and else the newest.
func (s *StandIn) matching(byUpdate bool, fits func(*pull) bool) []*pull {
	found := slices.DeleteFunc(slices.Clone(s.pulls), func(p *pull) bool { return !fits(p) })
	slices.Reverse(found)
	if byUpdate {
		slices.SortFunc(found, func(a, b *pull) int { return b.updated - a.updated })
	}
	return found
}

// report replaces the status of the same name and origin.
func (s *StandIn) report(fresh status) *status {
	s.statuses = slices.DeleteFunc(s.statuses, func(old *status) bool {
		return old.commit == fresh.commit && strings.EqualFold(old.name, fresh.name) && old.isCI == fresh.isCI && old.pipeline == fresh.pipeline
	})
	fresh.id = s.next()
	s.statuses = append(s.statuses, &fresh)
	return &fresh
}

func (s *StandIn) statusesWhere(fits func(*status) bool) []*status {
	return slices.DeleteFunc(slices.Clone(s.statuses), func(one *status) bool { return !fits(one) })
}

func addNew(have []string, more ...string) []string {
	for _, name := range more {
		if !slices.Contains(have, name) {
			have = append(slices.Clip(have), name)
		}
	}
	return have
}
