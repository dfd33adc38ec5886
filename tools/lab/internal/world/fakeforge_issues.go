package world

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
)

// firstIssueNumber keeps a fake forge's issues from taking numbers that tests expect pull requests to have.
const firstIssueNumber = 9001

// issue is an issue as a fake forge stores it.
type issue struct {
	Issue
	author account
	// updated is the sequence number of the last change.
	updated int
}

// Issues implements Forge.
func (s *FakeForge) Issues() (issues []Issue) {
	s.withLock(func() error {
		for _, i := range s.issues {
			issues = append(issues, i.Issue)
		}
		return nil
	})
	return issues
}

// OpenIssue implements Forge.
func (s *FakeForge) OpenIssue(title, body string) {
	s.withLock(func() error {
		s.addIssue(personAccount, title, body)
		return nil
	})
}

// CloseIssue implements Forge.
func (s *FakeForge) CloseIssue(number int) {
	s.withLock(func() error {
		i := s.findIssue(number)
		if i == nil {
			return fmt.Errorf("there is no issue %d", number)
		}
		i.IsClosed = true
		i.updated = s.nextSequence()
		return nil
	})
}

func (s *FakeForge) addIssue(author account, title, body string) *issue {
	added := &issue{author: author, updated: s.nextSequence()}
	added.Issue = Issue{Number: firstIssueNumber + len(s.issues), Title: title, Body: body}
	s.issues = append(s.issues, added)
	return added
}

func (s *FakeForge) findIssue(number int) *issue {
	index := number - firstIssueNumber
	if index < 0 || index >= len(s.issues) {
		return nil
	}
	return s.issues[index]
}

// issuesByUpdate returns the issues, the last updated first.
func (s *FakeForge) issuesByUpdate() []*issue {
	return slices.SortedFunc(slices.Values(s.issues), func(a, b *issue) int { return b.updated - a.updated })
}

// issueEndpoint looks up the issue whose number is in the path, and passes it to answer.
func (s *FakeForge) issueEndpoint(answer func(apiCall, *issue) reply) endpoint {
	return func(c apiCall) reply {
		number, _ := strconv.Atoi(c.PathValue("number"))
		i := s.findIssue(number)
		if i == nil {
			return notFound(c)
		}
		if c.Method != http.MethodGet {
			i.updated = s.nextSequence()
		}
		return answer(c, i)
	}
}
