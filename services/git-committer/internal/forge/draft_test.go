package forge

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	ct "github.com/pawl-dev/pawl/services/git-committer/internal/committertest"
	"github.com/pawl-dev/pawl/services/internal/config"
)

func TestDraftsInTitles(t *testing.T) {
	tests := []struct {
		forge       draftTitles
		title, want string
		isDraft     bool
	}{
		{gitLabDrafts, "Draft: Update shop", "Update shop", true},
		{gitLabDrafts, "[draft] (Draft)Update shop", "Update shop", true},
		{gitLabDrafts, "Update draft: chart", "Update draft: chart", false},
		{gitLabDrafts, "WIP: Update shop", "WIP: Update shop", false},
		{giteaDrafts, "wip:Update shop", "Update shop", true},
		{giteaDrafts, "[WIP] Update shop", "Update shop", true},
		{giteaDrafts, "Wipe shop", "Wipe shop", false},
	}
	for _, test := range tests {
		got := test.forge.content(test.title, "")
		ct.Equal(t, test.title, got, Content{Title: test.want, IsDraft: test.isDraft})
		ct.Equal(t, test.title+", written and read again", test.forge.content(test.forge.title(got), ""), got)
	}
}

func TestEditingADraftOnGitHub(t *testing.T) {
	const (
		unsupported = `{"errors": [{"message": "Draft pull requests are not supported in this repository."}]}`
		forbidden   = `{"errors": [{"message": "Resource not accessible by integration"}]}`
	)
	tests := []struct {
		name, state       string
		wasDraft, isDraft bool
		answer            string
		// want has the writes in order, and then any error.
		want string
	}{
		{"it stays a draft", "open", true, true, "", "PATCH"},
		{"it becomes ready", "open", true, false, "{}", "markPullRequestReadyForReview PATCH"},
		{"it becomes a draft", "open", false, true, "{}", "convertPullRequestToDraft PATCH"},
		{"it has been closed", "closed", false, true, "", "PATCH"},
		{"the plan has no drafts", "open", false, true, unsupported, "convertPullRequestToDraft PATCH"},
		{"the token may not", "open", true, false, forbidden, "markPullRequestReadyForReview " +
			"marking the pull request as ready: GitHub answered: Resource not accessible by integration"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var got []string
			f := serve(t, config.GitHub, func(w http.ResponseWriter, r *http.Request) {
				sent, _ := io.ReadAll(r.Body)
				if r.URL.Path == "/api/graphql" && strings.Contains(string(sent), `"id":"PR_1"`) {
					_, mutation, _ := strings.Cut(string(sent), "{ ")
					mutation, _, _ = strings.Cut(mutation, "(")
					got = append(got, mutation)
					reply(http.StatusOK, test.answer)(w, r)
					return
				}
				if r.Method != http.MethodGet {
					got = append(got, r.Method)
				}
				pull := fmt.Sprintf(`{"node_id": "PR_1", "state": %q, "draft": %t}`, test.state, test.wasDraft)
				reply(http.StatusOK, pull)(w, r)
			})
			if err := f.Edit(t.Context(), 1, Content{Title: "Update shop", IsDraft: test.isDraft}); err != nil {
				got = append(got, err.Error())
			}
			ct.Equal(t, "writes", strings.Join(got, " "), test.want)
		})
	}
}
