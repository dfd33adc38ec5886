package world

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
)

// account is a user or a bot of a fake forge.
type account struct {
	id    int
	login string
}

var (
	personAccount = account{1, ForgeReviewer}
	pawlAccount   = account{7, "pawl"}
	appAccount    = account{8, "pawl-app[bot]"}
)

// discussions is a fake forge's comments and issues, and the calls that it refuses.
type discussions struct {
	// LacksIssues turns the repository's issues off. Set it before Pawl starts.
	LacksIssues bool

	issues   []*issue
	comments []*comment
	refusals []refusal
	// calls has the method and the path of each API call.
	calls []string
}

// comment is a comment on a pull request.
type comment struct {
	id, number int
	author     account
	body       string
}

type refusal struct {
	calls  *regexp.Regexp
	status int
}

// Refuse answers with a status to each API call whose "METHOD PATH" matches a regular expression. The status 429 comes
// with an hour's Retry-After.
func (s *FakeForge) Refuse(calls string, status int) {
	s.withLock(func() error {
		pattern, err := regexp.Compile(calls)
		s.refusals = append(s.refusals, refusal{pattern, status})
		return err
	})
}

// StopRefusing undoes every Refuse.
func (s *FakeForge) StopRefusing() {
	s.withLock(func() error {
		s.refusals = nil
		return nil
	})
}

// CountCalls returns how many API calls so far had a "METHOD PATH" that matches a regular expression.
func (s *FakeForge) CountCalls(calls string) (count int) {
	s.withLock(func() error {
		count = len(filter(s.calls, regexp.MustCompile(calls).MatchString))
		return nil
	})
	return count
}

func (s *FakeForge) answerUnlessRefused(c apiCall, answer endpoint) reply {
	call := c.Method + " " + c.URL.Path
	s.calls = append(s.calls, call)
	i := slices.IndexFunc(s.refusals, func(r refusal) bool { return r.calls.MatchString(call) })
	if i < 0 {
		return answer(c)
	}
	status := s.refusals[i].status
	if status == http.StatusTooManyRequests {
		c.replyHeader.Set("Retry-After", "3600")
	}
	return messageReply(status, "refused by the test")
}

// caller returns the account of a call that has been authorized.
func (s *FakeForge) caller(c apiCall) account {
	if c.token() == s.Token {
		return pawlAccount
	}
	return appAccount
}

func (s *FakeForge) recordComment(p *pull, author account, body string) *comment {
	added := &comment{id: s.nextSequence(), number: p.Number, author: author, body: body}
	s.comments = append(s.comments, added)
	return added
}

func (s *FakeForge) commentsOn(number int) []*comment {
	return filter(s.comments, func(posted *comment) bool { return posted.number == number })
}

func (s *FakeForge) commentTexts(number int) (texts []string) {
	for _, posted := range s.commentsOn(number) {
		texts = append(texts, posted.body)
	}
	return texts
}

// commentEndpoint looks up the comment whose id is in the path. Like the real forges, the fakes let an account that may
// write to the repository change anybody's comment.
func (s *FakeForge) commentEndpoint(answer func(apiCall, *comment) reply) endpoint {
	return func(c apiCall) reply {
		id, _ := strconv.Atoi(c.PathValue("id"))
		i := slices.IndexFunc(s.comments, func(posted *comment) bool { return posted.id == id })
		if i < 0 {
			return notFound(c)
		}
		return answer(c, s.comments[i])
	}
}

func (s *FakeForge) deleteComment(_ apiCall, posted *comment) reply {
	s.comments = filter(s.comments, func(other *comment) bool { return other != posted })
	return reply{status: http.StatusNoContent}
}
