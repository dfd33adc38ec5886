package forge

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"code.gitea.io/sdk/gitea"
	gitlab "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/pawl-dev/pawl/internal/text"
)

// account is the user or bot that Pawl's token acts as. It is not cached, because a rotated token may belong to
// another account.
type account struct {
	id    int64
	login string
}

// errNoHistory means that the forge will not name the token's account, and that the account has opened no issue and no
// pull request from which to tell.
var errNoHistory = errors.New("the token may not read its own account")

// account asks GraphQL, because the REST API's /user refuses the tokens of Apps and of GitHub Actions.
func (g *gitHubForge) account(ctx context.Context) (account, error) {
	address := strings.TrimSuffix(g.apiRoot, "/v3") + "/graphql"
	query := map[string]string{"query": "query { viewer { login databaseId } }"}
	request, err := g.api.NewRequest(ctx, http.MethodPost, address, query)
	if err != nil {
		return account{}, err
	}
	var answer struct {
		Data struct {
			Viewer struct {
				Login      string
				DatabaseID int64
			}
		}
		Errors []struct{ Message string }
	}
	if _, err := g.api.Do(request, &answer); err != nil {
		return account{}, err
	}
	viewer := answer.Data.Viewer
	switch {
	case len(answer.Errors) > 0:
		message := text.Cut(text.Line(answer.Errors[0].Message), maxErrorMessageLength)
		return account{}, errors.New("GitHub answered: " + message)
	case viewer.DatabaseID == 0:
		return account{}, errors.New("GitHub's answer names no account")
	}
	return account{id: viewer.DatabaseID, login: viewer.Login}, nil
}

func (g *gitLabForge) account(ctx context.Context) (account, error) {
	user, _, err := g.api.Users.CurrentUser(gitlab.WithContext(ctx))
	if err != nil {
		return account{}, err
	}
	return account{id: user.ID, login: user.Username}, nil
}

// account needs the scope read:user to ask directly. Without that scope it takes the author of something that the
// account has opened.
func (g *giteaForge) account(ctx context.Context) (account, error) {
	user, _, err := g.api(ctx).GetMyUserInfo()
	if hasStatus(err, http.StatusForbidden) {
		user, err = g.authorOfOwnIssue(ctx)
	}
	if err != nil {
		return account{}, err
	}
	return account{id: user.ID, login: user.UserName}, nil
}

// authorOfOwnIssue makes its call without the library, which lacks the parameter "created".
func (g *giteaForge) authorOfOwnIssue(ctx context.Context) (*gitea.User, error) {
	address := g.apiRoot + "/repos/issues/search?created=true&state=all&limit=1"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	resp, err := g.httpClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	var issues []gitea.Issue
	if err := json.NewDecoder(resp.Body).Decode(&issues); err != nil {
		return nil, err
	}
	if len(issues) == 0 || issues[0].Poster == nil {
		return nil, errNoHistory
	}
	return issues[0].Poster, nil
}
