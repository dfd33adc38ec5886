package world

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	giteaAdmin = "person"
	giteaBot   = "pawl"
	giteaRepo  = "repos/" + ForgeProject
	// nobodyID is the user and group id of nobody.
	nobodyID = 65534
)

const giteaSettings = `RUN_MODE = prod
WORK_PATH = %[1]s
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[2]s
ROOT_URL = http://127.0.0.1:%[2]s/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
[webhook]
ALLOWED_HOST_LIST = loopback
[queue]
TYPE = channel
; A channel queue is quicker, but it can treat a pull request as still queued after its conflict check
; has begun, and then it never checks that pull request again.
[queue.pr_patch_checker]
TYPE = level
[indexer]
ISSUE_INDEXER_TYPE = db
[actions]
ENABLED = false
[oauth2]
ENABLED = false
[log]
LEVEL = warn
`

// Gitea is a real Gitea server, run from PATH. Gitea processes a push asynchronously, so await a push's effects.
type Gitea struct {
	// URL is the root of Gitea's web pages.
	URL string
	// Token belongs to Pawl's user, who may write to the repository but is not an administrator.
	Token string

	t                    T
	password, adminToken string
}

var _ Forge = (*Gitea)(nil)

// NewGitea starts a Gitea whose repository has files in one commit.
func NewGitea(t T, files Files) *Gitea {
	t.Helper()
	address := freeAddress(t)
	g := &Gitea{t: t, URL: "http://" + address, password: rand.Text()}
	g.start(address)
	g.populate()
	g.CommitTo("main", "Add the fleet", files)
	Await(t, "Gitea has the first commit", func() bool {
		status, _ := g.callAs(giteaAdmin, http.MethodGet, giteaRepo+"/branches/main", nil)
		return status == http.StatusOK
	})
	return g
}

// start runs the server at address, and creates its administrator.
func (g *Gitea) start(address string) {
	// Gitea may run as another user, who could not enter the test's own temporary directory.
	dir, err := os.MkdirTemp("", "gitea")
	Must(g.t, err)
	g.t.Cleanup(func() { _ = os.RemoveAll(dir) })
	_, port, _ := net.SplitHostPort(address)
	Files{"app.ini": fmt.Sprintf(giteaSettings, dir, port)}.Write(g.t, dir)
	settings := filepath.Join(dir, "app.ini")
	command := []string{"env", "HOME=" + dir, "gitea", "--config", settings}
	if os.Getuid() == 0 {
		// Gitea refuses to run as root.
		Must(g.t, os.Chown(dir, nobodyID, nobodyID))
		Must(g.t, os.Chown(settings, nobodyID, nobodyID))
		id := strconv.Itoa(nobodyID)
		command = append([]string{"setpriv", "--reuid=" + id, "--regid=" + id, "--clear-groups"}, command...)
	}
	process := Start(g.t, Env(dir), command[0], append(command[1:], "web")...)
	process.LogOnFailure(g.t, "Gitea")
	Await(g.t, "Gitea has started", func() bool {
		process.expectRunning(g.t)
		return acceptsConnections(address)
	})
	createAdmin := []string{
		"admin", "user", "create", "--admin", "--must-change-password=false",
		"--username", giteaAdmin, "--password", g.password, "--email", "platform@example.org",
	}
	created := Run(g.t, dir, command[0], append(command[1:], createAdmin...)...)
	if created.Code != 0 {
		g.t.Fatalf("creating Gitea's administrator: %s%s", created.Stdout, created.Stderr)
	}
}

// populate creates the organization, the repository, the team, the users and their tokens.
func (g *Gitea) populate() {
	g.adminToken = g.newToken(giteaAdmin, "all")
	owner := path.Dir(ForgeProject)
	g.mustCall(http.MethodPost, "orgs", object{"username": owner})
	g.mustCall(http.MethodPost, "orgs/"+owner+"/repos", object{
		"name":           path.Base(ForgeProject),
		"private":        true,
		"default_branch": "main",
	})
	team := decode[struct{ ID int }](g.t, g.mustCall(http.MethodPost, "orgs/"+owner+"/teams", object{
		"name":                      path.Base(ForgeTeam),
		"permission":                "write",
		"includes_all_repositories": true,
		"units":                     []string{"repo.code", "repo.issues", "repo.pulls"},
	}))
	for _, name := range []string{giteaBot, ForgeReviewer} {
		g.mustCall(http.MethodPost, "admin/users", object{
			"username":             name,
			"email":                name + "@example.org",
			"password":             g.password,
			"must_change_password": false,
		})
		g.mustCall(http.MethodPut, fmt.Sprintf("teams/%d/members/%s", team.ID, name), nil)
	}
	g.Token = g.newToken(giteaBot, "write:repository", "write:issue")
}

func (g *Gitea) newToken(user string, scopes ...string) string {
	status, body := g.callAs(user, http.MethodPost, "users/"+user+"/tokens", object{"name": "test", "scopes": scopes})
	if status != http.StatusCreated {
		g.t.Fatalf("making a token for %s: %d %s", user, status, body)
	}
	return decode[struct{ SHA1 string }](g.t, body).SHA1
}

// callAs calls the API as a user, and returns the reply's status and body.
func (g *Gitea) callAs(user, method, endpoint string, fields object) (int, []byte) {
	g.t.Helper()
	encoded, err := json.Marshal(fields)
	Must(g.t, err)
	request, err := http.NewRequest(method, g.URL+"/api/v1/"+endpoint, bytes.NewReader(encoded))
	Must(g.t, err)
	request.Header.Set("Content-Type", "application/json")
	request.SetBasicAuth(user, g.password)
	if user == giteaAdmin && g.adminToken != "" {
		// Gitea checks a token much faster than a password.
		request.SetBasicAuth(user, g.adminToken)
	}
	response, err := http.DefaultClient.Do(request)
	Must(g.t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	Must(g.t, err)
	return response.StatusCode, body
}

// mustCall calls the API as the administrator, and ends the test unless the call succeeds.
func (g *Gitea) mustCall(method, endpoint string, fields object) []byte {
	g.t.Helper()
	status, body := g.callAs(giteaAdmin, method, endpoint, fields)
	if status >= http.StatusMultipleChoices {
		g.t.Fatalf("Gitea: %s %s: %d %s", method, endpoint, status, body)
	}
	return body
}

// getJSON reads an API endpoint as the administrator, and decodes the reply.
func getJSON[V any](g *Gitea, endpoint string) V {
	g.t.Helper()
	return decode[V](g.t, g.mustCall(http.MethodGet, endpoint, nil))
}

func decode[V any](t T, body []byte) (value V) {
	t.Helper()
	Must(t, json.Unmarshal(body, &value))
	return value
}

// GitURL implements Forge.
func (g *Gitea) GitURL() string { return g.URL + "/" + ForgeProject + ".git" }

// ConfigEntry implements Forge.
func (g *Gitea) ConfigEntry() string {
	return fmt.Sprintf("{url: %q, kind: gitea, token: %q}", g.URL, g.Token)
}

func (g *Gitea) adminGitURL() string {
	return strings.Replace(g.GitURL(), "://", "://"+giteaAdmin+":"+g.adminToken+"@", 1)
}

// mirror returns a fresh bare clone. Git would refuse to read Gitea's own copy, which another user may own.
func (g *Gitea) mirror() *Remote {
	g.t.Helper()
	copied := &Remote{t: g.t, Dir: g.t.TempDir()}
	copied.Git("clone", "--quiet", "--bare", g.adminGitURL(), ".")
	return copied
}

// Git implements Forge.
func (g *Gitea) Git(args ...string) string { return g.mirror().Git(args...) }

// File implements Forge.
func (g *Gitea) File(name string) string { return g.mirror().File(name) }

// Subjects implements Forge.
func (g *Gitea) Subjects() []string { return g.mirror().Subjects() }

// CommitTo implements Forge.
func (g *Gitea) CommitTo(branch, subject string, files Files) {
	g.t.Helper()
	pushCommit(g.t, g.adminGitURL(), branch, subject, files)
}

// ProtectMain implements Forge.
func (g *Gitea) ProtectMain(rules Protection) {
	g.mustCall(http.MethodPost, giteaRepo+"/branch_protections", object{
		"rule_name":                "main",
		"enable_push":              true,
		"enable_push_whitelist":    true,
		"push_whitelist_usernames": []string{giteaAdmin},
		"enable_status_check":      len(rules.Checks) > 0,
		"status_check_contexts":    rules.Checks,
		"block_on_outdated_branch": rules.UpToDate,
	})
}

// AddWebhook makes Gitea report pushes, pull requests and statuses to an address on loopback.
func (g *Gitea) AddWebhook(address, secret string) {
	g.mustCall(http.MethodPost, giteaRepo+"/hooks", object{
		"type":   "gitea",
		"active": true,
		"events": []string{"push", "pull_request", "status"},
		"config": object{"url": address, "content_type": "json", "secret": secret},
	})
}
