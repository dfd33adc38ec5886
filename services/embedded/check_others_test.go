package embedded

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"code.gitea.io/sdk/gitea"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// othersForge adds other people's pull requests, each with at most one comment, to a standInForge.
type othersForge struct {
	*standInForge
	pulls []*gitea.PullRequest
	// comments is keyed by the number of the pull request, which is also the comment's id.
	comments   map[int64]*gitea.Comment
	writes     int
	isRefusing bool
}

func (i *installation) addOthersForge(settings string) *othersForge {
	f := &othersForge{standInForge: i.addForge(), comments: map[int64]*gitea.Comment{}}
	pawl := &gitea.User{ID: 7}
	numberIn := func(r *http.Request) int64 {
		number, _ := strconv.ParseInt(r.PathValue("number"), 10, 64)
		return number
	}
	write := answer(f.standInForge, func(r *http.Request) *gitea.Comment {
		f.writes++
		body := decodeBody[gitea.CreateIssueCommentOption](r).Body
		f.comments[numberIn(r)] = &gitea.Comment{ID: numberIn(r), Poster: pawl, Body: body}
		return f.comments[numberIn(r)]
	})
	writeUnlessRefusing := func(w http.ResponseWriter, r *http.Request) {
		f.mutex.Lock()
		isRefusing := f.isRefusing
		f.mutex.Unlock()
		if isRefusing {
			http.Error(w, `{"message": "no comments"}`, http.StatusForbidden)
			return
		}
		write(w, r)
	}
	const api = "/api/v1/repos/acme/fleet"
	routes := http.NewServeMux()
	routes.Handle("/", *f.handler.Load())
	routes.Handle("GET /api/v1/user", answer(f.standInForge, func(*http.Request) *gitea.User { return pawl }))
	routes.Handle("GET "+api+"/pulls", answer(f.standInForge, func(*http.Request) []*gitea.PullRequest {
		return f.pulls
	}))
	listComments := func(r *http.Request) []*gitea.Comment {
		if comment := f.comments[numberIn(r)]; comment != nil {
			return []*gitea.Comment{comment}
		}
		return nil
	}
	routes.Handle("GET "+api+"/issues/{number}/comments", answer(f.standInForge, listComments))
	routes.HandleFunc("POST "+api+"/issues/{number}/comments", writeUnlessRefusing)
	routes.HandleFunc("PATCH "+api+"/issues/comments/{number}", writeUnlessRefusing)
	f.setHandler(routes.ServeHTTP)

	config, err := os.ReadFile(i.options.ConfigFile)
	must(i.t, err)
	must(i.t, os.WriteFile(i.options.ConfigFile, append(config, settings...), 0o600))
	return f
}

// propose makes a pull request's head one commit on top of main. A file whose content is "" is deleted.
func (f *othersForge) propose(number int, isFork bool, files map[string]string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	i := f.installation
	i.git("read-tree", "main")
	for name, content := range files {
		must(i.t, os.WriteFile(filepath.Join(filepath.Dir(i.gitDir), name), []byte(content), 0o600))
		i.git("--work-tree=.", "add", name)
		if content == "" {
			i.git("--work-tree=.", "rm", "--quiet", "--force", name)
		}
	}
	commit := i.git("commit-tree", "-p", "main", "-m", "Change it", i.git("write-tree"))
	i.git("update-ref", fmt.Sprintf("refs/pull/%d/head", number), commit)
	pull := &gitea.PullRequest{
		Index: int64(number),
		State: gitea.StateOpen,
		Base:  &gitea.PRBranchInfo{Name: "main"},
		Head:  &gitea.PRBranchInfo{Name: fmt.Sprint("change-", number), Sha: commit},
	}
	if isFork {
		pull.Head.RepoID = 2
	}
	if number > len(f.pulls) {
		f.pulls = append(f.pulls, pull)
	}
	f.pulls[number-1] = pull
}

func (f *othersForge) commentOn(number int64) (body string, writes int) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if comment := f.comments[number]; comment != nil {
		body = comment.Body
	}
	return body, f.writes
}

func (f *othersForge) awaitComment(number int64, parts ...string) {
	f.installation.t.Helper()
	for _, part := range parts {
		f.installation.await(fmt.Sprintf("the comment on #%d has %q", number, part), func() bool {
			body, _ := f.commentOn(number)
			return strings.Contains(body, part)
		})
	}
}

func (f *othersForge) setRefusing(isRefusing bool) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.isRefusing = isRefusing
}

// unmanagedShop returns a release that has no policy.
func unmanagedShop(source *mockServer, version, values string) map[string]string {
	const policy = "pawl.dev/chart: minor, pawl.dev/delivery: pull-request"
	return map[string]string{"shop.yaml": strings.Replace(shopManifests(source, version, "", values), policy, "", 1)}
}

func TestAnInstallationWithNoPolicyCommentsOnOtherPullRequests(t *testing.T) {
	t.Parallel()
	source := newShopSource(t, true)
	unknown := newMockServer(t, serveOK)
	i := newInstallation(t, startTime, unmanagedShop(source, "1.0.0", "color: red"), "")
	forge := i.addOthersForge("pullRequests: {checkOthers: true, checkForks: true}\n")
	i.git("config", "http.receivepack", "false") // trying Pawl needs no right to push
	forge.propose(1, false, unmanagedShop(source, "1.1.0", "color: red"))
	forge.propose(2, false, map[string]string{"shop.yaml": ""})
	forge.propose(3, true, unmanagedShop(unknown, "1.0.0", "color: red"))
	forge.propose(4, false, map[string]string{"README.md": "Hello"})
	i.launch()
	forge.awaitComment(1, "Pawl check: fails", "data-loss", "+      version: 1.1.0")
	forge.awaitComment(2, "Pawl check: may lose data", "Helm would delete PersistentVolumeClaim")
	forge.awaitComment(3, "Pawl does not contact")

	// A commit to the base branch changes no comment's text, so only the pull request that has moved gets a write.
	i.commit("Add a note", map[string]string{"NOTES": "The base has moved on."})
	forge.propose(1, false, unmanagedShop(source, "1.0.0", "color: blue"))
	i.startNextScan()
	forge.awaitComment(1, "Pawl check: passes", "+  color: blue")
	if body, writes := forge.commentOn(4); body != "" || writes != 4 {
		t.Errorf("there were %d writes, and the comment on a README is %q", writes, body)
	}

	forge.setRefusing(true)
	i.commit("Change the color", unmanagedShop(source, "1.0.0", "color: green"))
	i.startNextScan()
	i.await("the refusal is reported", func() bool {
		request := &pawlv1.ListPullRequestsRequest{RepositoryId: i.repositoryID}
		response, err := i.ListPullRequests(t.Context(), request)
		must(t, err)
		return strings.Contains(response.String(), "comment on #1")
	})
	forge.setRefusing(false)
	i.startNextScan()
	forge.awaitComment(1, "both branches have changed shop.yaml", "+  color: blue")

	i.expectCommits("Add a note", "Change the color")
	if unknown.requests.Load() > 0 {
		t.Error("Pawl has contacted a source that only a fork names")
	}
}
