package forge

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	ct "github.com/pawl-dev/pawl/services/git-committer/internal/committertest"
	"github.com/pawl-dev/pawl/services/internal/config"
)

func expectRateLimit(t *testing.T, err error) {
	t.Helper()
	if _, isLimited := errors.AsType[*RateLimitError](err); !isLimited {
		t.Errorf("got %v, want a rate limit", err)
	}
}

func TestARateLimitOfAnOptionalCallDelaysNoOtherCall(t *testing.T) {
	for _, kind := range allKinds {
		f := serve(t, kind, inTurn(reply(http.StatusTooManyRequests, "", "Retry-After", "30"), replyOK))
		expectRateLimit(t, f.getFirst(Optional(t.Context())))
		ct.Must(t, f.getFirst(t.Context()))
		expectRateLimit(t, f.getFirst(Optional(t.Context())))
		f.clock.Advance(30 * time.Second)
		ct.Must(t, f.getFirst(Optional(t.Context())))
		f.expectCalls(t, 0, 0, 30*time.Second)
	}
}

func TestOptionalCallsLeaveTheEndOfTheQuota(t *testing.T) {
	reset := strconv.FormatInt(start.Add(time.Minute).Unix(), 10)
	for kind, prefix := range map[config.ForgeKind]string{config.GitHub: "X-RateLimit-", config.GitLab: "RateLimit-"} {
		withRemaining := func(remaining string) http.HandlerFunc {
			headers := []string{prefix + "Limit", "1000", prefix + "Remaining", remaining, prefix + "Reset", reset}
			return reply(http.StatusOK, `{"id": 1}`, headers...)
		}
		f := serve(t, kind, inTurn(withRemaining("101"), withRemaining("100"), withRemaining("99"), replyOK))
		ct.Must(t, f.getFirst(t.Context()))
		ct.Must(t, f.getFirst(Optional(t.Context())))
		expectRateLimit(t, f.getFirst(Optional(t.Context())))
		ct.Must(t, f.getFirst(t.Context()))
		f.clock.Advance(time.Minute)
		ct.Must(t, f.getFirst(Optional(t.Context())))
		f.expectCalls(t, 0, 0, 0, time.Minute)
	}
}

// commentServer answers as any of the forges would, for the account with the id 7. It lists the given comments, which
// have the ids 1, 2 and so on, and records each write as "METHOD ID".
func commentServer(comments []postedComment, writes *[]string) http.HandlerFunc {
	encode := func(id int, c postedComment) string {
		body, _ := json.Marshal(c.body) // a string can always be encoded
		const format = `{"id": %d, "body": %s, "user": {"id": %[3]d}, "author": {"id": %[3]d}}`
		return fmt.Sprintf(format, id, body, c.authorID)
	}
	return func(w http.ResponseWriter, r *http.Request) {
		last := r.URL.Path[strings.LastIndex(r.URL.Path, "/")+1:]
		switch {
		case last == "user" || last == "graphql":
			reply(http.StatusOK, `{"id": 7, "data": {"viewer": {"databaseId": 7}}}`)(w, r)
		case r.Method == http.MethodGet:
			var encoded []string
			for i, c := range comments {
				encoded = append(encoded, encode(i+1, c))
			}
			reply(http.StatusOK, "["+strings.Join(encoded, ",")+"]")(w, r)
		default:
			*writes = append(*writes, r.Method+" "+last)
			reply(http.StatusOK, encode(99, postedComment{authorID: 7}))(w, r)
		}
	}
}

func describeWrites(writes []string) string {
	replacer := strings.NewReplacer("POST comments", "add", "POST notes", "add", "PUT", "edit", "PATCH", "edit")
	return strings.ToLower(replacer.Replace(strings.Join(writes, ", ")))
}

func TestKeepComment(t *testing.T) {
	wanted := KeptComment{Name: "check", Text: "New\n"}
	old := KeptComment{Name: "check", Text: "Old"}.body()
	own := func(body string) postedComment { return postedComment{authorID: 7, body: body} }
	stranger := postedComment{authorID: 8, body: wanted.body()}
	stored := strings.ReplaceAll(strings.TrimSpace(wanted.body()), "\n", "\r\n")
	for name, test := range map[string]struct {
		comments      []postedComment
		onlyIfPresent bool
		want          string
	}{
		"none yet":           {want: "add"},
		"none, and optional": {onlyIfPresent: true},
		"a stranger's copy":  {comments: []postedComment{stranger}, want: "add"},
		"another name":       {comments: []postedComment{own(KeptComment{Name: "check-2"}.body())}, want: "add"},
		"a quoted marker":    {comments: []postedComment{own("> " + old)}, want: "add"},
		"changed":            {comments: []postedComment{stranger, own(old)}, want: "edit 2"},
		"unchanged":          {comments: []postedComment{own(stored)}},
		"added twice":        {comments: []postedComment{own(old), own(old)}, want: "edit 1, delete 2"},
	} {
		for _, kind := range allKinds {
			var writes []string
			f := serve(t, kind, commentServer(test.comments, &writes))
			wanted.OnlyIfPresent = test.onlyIfPresent
			ct.Must(t, f.KeepComment(t.Context(), 1, wanted))
			ct.Equal(t, name+" on "+string(kind), describeWrites(writes), test.want)
		}
	}
}

func TestKeepCommentOnGiteaWithoutTheScopeForUsers(t *testing.T) {
	comments := []postedComment{{authorID: 7, body: KeptComment{Name: "check", Text: "Old"}.body()}}
	for ownIssues, want := range map[string]string{`[{"user": {"id": 7}}]`: "edit 1", `[]`: "add, edit 1, delete 99"} {
		var writes []string
		routes := http.NewServeMux()
		routes.Handle("/", commentServer(comments, &writes))
		routes.Handle("/api/v1/user", reply(http.StatusForbidden, ""))
		routes.Handle("/api/v1/repos/issues/search", reply(http.StatusOK, ownIssues))
		f := serve(t, config.Gitea, routes.ServeHTTP)
		ct.Must(t, f.KeepComment(t.Context(), 1, KeptComment{Name: "check", Text: "New"}))
		ct.Equal(t, "the writes", describeWrites(writes), want)
	}
}
