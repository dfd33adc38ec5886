package world

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// FakeForge is the part that the fake GitHub and the fake GitLab share: a Remote, and pull requests that are merged by
// real git.
type FakeForge struct {
	*Remote
	// Token is Pawl's token, for the API and for git.
	Token string
	// Now is the clock for merges, rate limits and App tokens. Set it before Pawl starts.
	Now func() time.Time

	kind string
	discussions

	mutex    sync.Mutex
	pulls    []*pull
	statuses []*status
	// tips holds each branch's commit, as of the last syncWithGit.
	tips map[string]string
	// projects has the source repositories, by path.
	projects     map[string]*SourceProject
	protection   Protection
	queue        []*queueEntry
	rateLimitEnd time.Time
	// sequence is a counter that orders updates and supplies ids.
	sequence int
}

// pull is a pull request as a fake forge stores it.
type pull struct {
	PullRequest
	base, mergeCommit string
	method            MergeMethod
	mergedAt          time.Time
	// updated is the sequence number of the last change.
	updated int
	// isUnrelated marks somebody else's pull request, which has no branch in the repository.
	isUnrelated bool
	isFork      bool
}

// status is a check on a commit, as a fake forge stores it.
type status struct {
	Check
	id           int
	commit, name string
	// isCI marks a GitHub check run or a GitLab job, as opposed to a commit status.
	isCI bool
	// pipeline is the id of the GitLab pipeline that the status belongs to.
	pipeline int
}

func newFakeForge(kind string) *FakeForge {
	return &FakeForge{kind: kind, Token: rand.Text(), Now: time.Now}
}

// GitURL implements Forge.
func (s *FakeForge) GitURL() string { return s.Address }

// ConfigEntry implements Forge.
func (s *FakeForge) ConfigEntry() string {
	return fmt.Sprintf("{url: %q, kind: %s, token: %q}", s.URL, s.kind, s.Token)
}

// withLock calls do with the lock held and the pull requests up to date with git. An error ends the test.
func (s *FakeForge) withLock(do func() error) {
	s.t.Helper()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	Must(s.t, s.syncWithGit())
	Must(s.t, do())
}

// withPull is withLock for one pull request.
func (s *FakeForge) withPull(number int, do func(*pull) error) {
	s.t.Helper()
	s.withLock(func() error {
		if number < 1 || number > len(s.pulls) {
			return fmt.Errorf("there is no pull request %d", number)
		}
		return do(s.pulls[number-1])
	})
}

// PullRequests implements Forge. It leaves out unrelated pull requests and pull requests from forks.
func (s *FakeForge) PullRequests() (requests []PullRequest) {
	s.withLock(func() error {
		for _, p := range s.pulls {
			if !p.isUnrelated {
				request := p.PullRequest
				request.Checks = s.checks(p)
				request.Comments = append(slices.Clone(p.Comments), s.commentTexts(p.Number)...)
				requests = append(requests, request)
			}
		}
		return nil
	})
	return requests
}

func (s *FakeForge) checks(p *pull) map[string]Check { return s.checksOn(p.Commit) }

func (s *FakeForge) checksOn(commit string) map[string]Check {
	checks := map[string]Check{}
	for _, reported := range s.statuses {
		if reported.commit == commit {
			checks[reported.name] = reported.Check
		}
	}
	return checks
}

// CommitTo implements Forge.
func (s *FakeForge) CommitTo(branch, subject string, files Files) {
	s.t.Helper()
	pushCommit(s.t, s.Dir, branch, subject, files)
}

// Close implements Forge.
func (s *FakeForge) Close(number int) {
	s.withPull(number, func(p *pull) error { return s.transition(p, Open, Closed) })
}

// Reopen implements Forge. The pull request's branch must still exist.
func (s *FakeForge) Reopen(number int) {
	s.withPull(number, func(p *pull) error {
		if s.tips[p.Head] == "" || s.findOpenPull(p.base, p.Head) != nil {
			return fmt.Errorf("pull request %d cannot be reopened: its branch is gone, or has another one open", number)
		}
		p.Commit = s.tips[p.Head]
		return s.transition(p, Closed, Open)
	})
}

// MarkReady implements Forge.
func (s *FakeForge) MarkReady(number int) {
	s.withPull(number, func(p *pull) error {
		p.Title = gitLabDraftPrefix.ReplaceAllString(p.Title, "")
		p.IsDraft = false
		p.updated = s.nextSequence()
		return nil
	})
}

// Retarget changes a pull request's base branch.
func (s *FakeForge) Retarget(number int, base string) {
	s.withPull(number, func(p *pull) error {
		p.base = base
		return nil
	})
}

// Merge implements Forge.
func (s *FakeForge) Merge(number int, method MergeMethod) {
	s.withPull(number, func(p *pull) error { return s.merge(p, method) })
}

// ProtectMain implements Forge.
func (s *FakeForge) ProtectMain(rules Protection) {
	// Only a push over HTTP sets REMOTE_USER, so the test's own pushes to the directory still pass.
	const hook = `#!/bin/sh
if [ -n "$REMOTE_USER" ] && grep -q ' refs/heads/main$'; then
	echo 'main is protected: changes go through a pull request' >&2
	exit 1
fi
`
	s.withLock(func() error {
		s.protection = rules
		return s.setPreReceiveHook(hook)
	})
}

// AddUnrelatedPullRequests adds other people's pull requests into main. They have no commits.
func (s *FakeForge) AddUnrelatedPullRequests(count int, state PullRequestState) {
	s.withLock(func() error {
		for range count {
			p := s.addPull("main", fmt.Sprint("topic-", s.nextSequence()), "Something else", "")
			p.State = state
			p.isUnrelated = true
			p.mergedAt = s.Now()
		}
		return nil
	})
}

// AddForkPullRequest adds an open pull request into main from a stranger's fork.
// Its branch may be named like a branch of Pawl's.
func (s *FakeForge) AddForkPullRequest(head, title, body string) {
	s.withLock(func() error {
		p := s.addPull("main", head, title, body)
		p.isUnrelated = true
		p.isFork = true
		return nil
	})
}

// RateLimitUntil makes the API answer that the rate limit is exceeded, until Now reaches end.
func (s *FakeForge) RateLimitUntil(end time.Time) {
	s.withLock(func() error {
		s.rateLimitEnd = end
		return nil
	})
}

// Restore fills a forge that was created with no files. The branches come from a git bundle. The pull requests are
// those that another forge listed, oldest first.
func (s *FakeForge) Restore(bundle string, requests []PullRequest) {
	s.t.Helper()
	s.Git("fetch", "--quiet", bundle, "refs/heads/*:refs/heads/*")
	s.withLock(func() error {
		for _, request := range requests {
			s.pulls = append(s.pulls, &pull{PullRequest: request, base: "main", updated: s.nextSequence()})
		}
		return nil
	})
}

func (s *FakeForge) nextSequence() int {
	s.sequence++
	return s.sequence
}

func (s *FakeForge) addPull(base, head, title, body string) *pull {
	p := &pull{base: base, updated: s.nextSequence()}
	p.PullRequest = PullRequest{
		Number: len(s.pulls) + 1,
		State:  Open,
		Title:  title,
		Body:   body,
		Head:   head,
		Commit: s.tips[head],
	}
	s.pulls = append(s.pulls, p)
	return p
}

func (s *FakeForge) transition(p *pull, from, to PullRequestState) error {
	if p.State != from {
		return fmt.Errorf("pull request %d is %s", p.Number, p.State)
	}
	p.State = to
	p.updated = s.nextSequence()
	return nil
}

func (s *FakeForge) findOpenPull(base, head string) *pull {
	for _, p := range s.pulls {
		if p.State == Open && p.base == base && p.Head == head && !p.isFork {
			return p
		}
	}
	return nil
}

// filterPulls returns the pull requests that match, newest first. With byUpdate, the last updated comes first.
func (s *FakeForge) filterPulls(byUpdate bool, matches func(*pull) bool) []*pull {
	found := filter(s.pulls, matches)
	slices.Reverse(found)
	if byUpdate {
		slices.SortFunc(found, func(a, b *pull) int { return b.updated - a.updated })
	}
	return found
}

// recordStatus stores a status. It replaces any earlier status of the same commit, name, kind and pipeline.
func (s *FakeForge) recordStatus(fresh status) *status {
	s.statuses = slices.DeleteFunc(s.statuses, func(old *status) bool {
		isSameCheck := old.commit == fresh.commit && strings.EqualFold(old.name, fresh.name)
		isSameReporter := old.isCI == fresh.isCI && old.pipeline == fresh.pipeline
		return isSameCheck && isSameReporter
	})
	fresh.id = s.nextSequence()
	s.statuses = append(s.statuses, &fresh)
	return &fresh
}

// filter returns a new slice with the elements that match.
func filter[E any](elements []E, matches func(E) bool) []E {
	return slices.DeleteFunc(slices.Clone(elements), func(element E) bool { return !matches(element) })
}

func appendMissing(have []string, more ...string) []string {
	for _, name := range more {
		if !slices.Contains(have, name) {
			have = append(slices.Clip(have), name)
		}
	}
	return have
}
