package embedded

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/cgi" //nolint:gosec // it serves only the test's own git, on loopback
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"code.gitea.io/sdk/gitea"
)

// standInForge imitates as much of Gitea as one pull request needs, and serves the installation's repository.
type standInForge struct {
	*mockServer
	installation *installation

	mutex sync.Mutex
	// pull is nil until a pull request is opened.
	pull *gitea.PullRequest
	// statuses has every status that was set, by commit.
	statuses map[string][]*gitea.Status
}

// addForge makes an installation that has not started reach its repository through a forge.
func (i *installation) addForge() *standInForge {
	f := &standInForge{installation: i, statuses: map[string][]*gitea.Status{}}
	git, err := exec.LookPath("git")
	must(i.t, err)
	i.git("config", "http.receivepack", "true")

	const api = "/api/v1/repos/acme/fleet"
	routes := http.NewServeMux()
	routes.Handle("/acme/fleet.git/", &cgi.Handler{
		Path: git,
		Args: []string{"http-backend"},
		Root: "/acme/fleet.git",
		Env:  []string{"GIT_PROJECT_ROOT=" + i.gitDir, "GIT_HTTP_EXPORT_ALL=1"},
	})
	routes.Handle("GET "+api+"/pulls", answer(f, f.list))
	routes.Handle("POST "+api+"/pulls", answer(f, f.open))
	routes.Handle("GET "+api+"/pulls/1", answer(f, f.get))
	routes.Handle("PATCH "+api+"/pulls/1", answer(f, f.edit))
	routes.Handle("POST "+api+"/issues/1/comments", answer(f, func(*http.Request) gitea.Comment {
		return gitea.Comment{}
	}))
	routes.Handle("GET "+api+"/commits/{commit}/statuses", answer(f, f.listStatuses))
	routes.Handle("POST "+api+"/statuses/{commit}", answer(f, f.addStatus))
	f.mockServer = newMockServer(i.t, routes.ServeHTTP)

	settings := fmt.Sprintf("forges: [{url: %q, kind: gitea, token: secret}]\n", f.URL)
	must(i.t, os.WriteFile(i.options.ConfigFile, []byte(settings), 0o600))
	i.options.Repositories = []string{f.URL + "/acme/fleet.git"}
	return f
}

// answer returns a handler that sends the result of respond as JSON. Every list has a single page.
func answer[T any](f *standInForge, respond func(*http.Request) T) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		f.mutex.Lock()
		defer f.mutex.Unlock()
		if page := r.URL.Query().Get("page"); page != "" && page != "1" {
			_, _ = w.Write([]byte("[]"))
			return
		}
		_ = json.NewEncoder(w).Encode(respond(r))
	}
}

func decodeBody[T any](r *http.Request) (decoded T) {
	_ = json.NewDecoder(r.Body).Decode(&decoded) // Gitea's own client has encoded it
	return decoded
}

func (f *standInForge) list(r *http.Request) []*gitea.PullRequest {
	if f.pull == nil || r.URL.Query().Get("state") != "open" {
		return nil
	}
	return []*gitea.PullRequest{f.get(r)}
}

func (f *standInForge) open(r *http.Request) *gitea.PullRequest {
	options := decodeBody[gitea.CreatePullRequestOption](r)
	f.pull = &gitea.PullRequest{
		Index: 1,
		State: gitea.StateOpen,
		Title: options.Title,
		Body:  options.Body,
		Base:  &gitea.PRBranchInfo{Name: options.Base},
		Head:  &gitea.PRBranchInfo{Name: options.Head},
	}
	return f.get(r)
}

func (f *standInForge) get(*http.Request) *gitea.PullRequest {
	f.pull.Head.Sha = f.headCommit()
	return f.pull
}

func (f *standInForge) headCommit() string {
	hash, _ := os.ReadFile(filepath.Join(f.installation.gitDir, "refs", "heads", f.pull.Head.Name))
	return strings.TrimSpace(string(hash))
}

func (f *standInForge) edit(r *http.Request) *gitea.PullRequest {
	options := decodeBody[gitea.EditPullRequestOption](r)
	f.pull.Title = options.Title
	f.pull.Body = *options.Body
	return f.get(r)
}

func (f *standInForge) listStatuses(r *http.Request) []*gitea.Status {
	return f.statuses[r.PathValue("commit")]
}

func (f *standInForge) addStatus(r *http.Request) *gitea.Status {
	options := decodeBody[gitea.CreateStatusOption](r)
	commit := r.PathValue("commit")
	status := &gitea.Status{
		ID:          int64(len(f.statuses[commit]) + 1),
		Context:     options.Context,
		State:       options.State,
		Description: options.Description,
	}
	f.statuses[commit] = append(f.statuses[commit], status)
	return status
}

// history returns the statuses of the pull request's head, oldest first, each as "STATE: DESCRIPTION".
func (f *standInForge) history() (statuses []string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.pull == nil {
		return nil
	}
	for _, status := range f.statuses[f.headCommit()] {
		statuses = append(statuses, fmt.Sprintf("%s: %s", status.State, status.Description))
	}
	return statuses
}

// hasStatus reports whether the latest status of the pull request's head starts with a text.
func (f *standInForge) hasStatus(start string) bool {
	statuses := f.history()
	return len(statuses) > 0 && strings.HasPrefix(statuses[len(statuses)-1], start)
}

func (f *standInForge) body() string {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.pull.Body
}

// push commits files to the pull request's branch, as a person would.
func (f *standInForge) push(files map[string]string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	i := f.installation
	ref := "refs/heads/" + f.pull.Head.Name
	i.git("read-tree", ref)
	for name, content := range files {
		must(i.t, os.WriteFile(filepath.Join(filepath.Dir(i.gitDir), name), []byte(content), 0o600))
		i.git("--work-tree=.", "add", name)
	}
	i.git("update-ref", ref, i.git("commit-tree", "-p", ref, "-m", "Mend it", i.git("write-tree")))
}
