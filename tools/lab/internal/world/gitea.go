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
	giteaAdmin, giteaBot = "person", "pawl"
	giteaRepo            = "repos/" + ForgeProject
	nobody               = 65534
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
; A channel is quicker, but can take a request for queued after its check has begun, and then never checks it again.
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

// Gitea is the real one, from PATH. It takes in a push some moments later, so await what follows from one.
type Gitea struct {
	// URL is that of its web pages.
	URL string
	// Token is that of Pawl's user, who may write to the repository and is no administrator.
	Token string

	t                    T
	password, adminToken string
}

var _ Forge = (*Gitea)(nil)

// NewGitea starts one whose repository has one commit.
func NewGitea(t T, files Files) *Gitea {
	t.Helper()
	address := freeAddress(t)
	g := &Gitea{t: t, URL: "http://" + address, password: rand.Text()}
	g.start(address)
	g.populate()
	g.CommitTo("main", "Add the fleet", files)
	Await(t, "Gitea has the first commit", func() bool {
		status, _ := g.send(giteaAdmin, http.MethodGet, giteaRepo+"/branches/main", nil)
		return status == http.StatusOK
	})
	return g
}

func (g *Gitea) start(address string) {
	// Not the test's own folder, which another user cannot enter.
	dir, err := os.MkdirTemp("", "gitea")
	Must(g.t, err)
	g.t.Cleanup(func() { _ = os.RemoveAll(dir) })
	_, port, _ := net.SplitHostPort(address)
	Files{"app.ini": fmt.Sprintf(giteaSettings, dir, port)}.Write(g.t, dir)
	settings := filepath.Join(dir, "app.ini")
	command := []string{"env", "HOME=" + dir, "gitea", "--config", settings}
	if os.Getuid() == 0 {
		// Gitea refuses to run as root.
		Must(g.t, os.Chown(dir, nobody, nobody))
		Must(g.t, os.Chown(settings, nobody, nobody))
		command = append([]string{"setpriv", "--reuid=" + strconv.Itoa(nobody), "--regid=" + strconv.Itoa(nobody), "--clear-groups"}, command...)
	}
	process := Start(g.t, Env(dir), command[0], append(command[1:], "web")...)
	process.LogOnFailure(g.t, "Gitea")
	Await(g.t, "Gitea has started", func() bool {
		process.expectRunning(g.t)
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	created := Run(g.t, dir, command[0], append(command[1:], "admin", "user", "create", "--admin", "--must-change-password=false",
		"--username", giteaAdmin, "--password", g.password, "--email", "platform@example.org")...)
	if created.Code != 0 {
		g.t.Fatalf("creating Gitea's administrator: %s%s", created.Stdout, created.Stderr)
	}
}

func (g *Gitea) populate() {
	g.adminToken = g.newToken(giteaAdmin, "all")
	owner := path.Dir(ForgeProject)
	g.do(http.MethodPost, "orgs", object{"username": owner})
	g.do(http.MethodPost, "orgs/"+owner+"/repos", object{"name": path.Base(ForgeProject), "private": true, "default_branch": "main"})
	team := decode[struct{ ID int }](g.t, g.do(http.MethodPost, "orgs/"+owner+"/teams", object{
		"name": path.Base(ForgeTeam), "permission": "write", "includes_all_repositories": true, "units": []string{"repo.code", "repo.issues", "repo.pulls"},
	}))
	for _, name := range []string{giteaBot, ForgeReviewer} {
		g.do(http.MethodPost, "admin/users", object{"username": name, "email": name + "@example.org", "password": g.password, "must_change_password": false})
		g.do(http.MethodPut, fmt.Sprintf("teams/%d/members/%s", team.ID, name), nil)
	}
	g.Token = g.newToken(giteaBot, "write:repository", "write:issue")
}

func (g *Gitea) newToken(user string, scopes ...string) string {
	status, body := g.send(user, http.MethodPost, "users/"+user+"/tokens", object{"name": "test", "scopes": scopes})
	if status != http.StatusCreated {
		g.t.Fatalf("making a token for %s: %d %s", user, status, body)
	}
	return decode[struct{ SHA1 string }](g.t, body).SHA1
}

func (g *Gitea) send(user, method, endpoint string, fields object) (int, []byte) {
	g.t.Helper()
	encoded, err := json.Marshal(fields)
	Must(g.t, err)
	request, err := http.NewRequest(method, g.URL+"/api/v1/"+endpoint, bytes.NewReader(encoded))
	Must(g.t, err)
	request.Header.Set("Content-Type", "application/json")
	request.SetBasicAuth(user, g.password)
	if user == giteaAdmin && g.adminToken != "" {
		// A password is slow to check.
		request.SetBasicAuth(user, g.adminToken)
	}
	response, err := http.DefaultClient.Do(request)
	Must(g.t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	Must(g.t, err)
	return response.StatusCode, body
}

// do calls the API as the administrator.
func (g *Gitea) do(method, endpoint string, fields object) []byte {
	g.t.Helper()
	status, body := g.send(giteaAdmin, method, endpoint, fields)
	if status >= http.StatusMultipleChoices {
		g.t.Fatalf("Gitea: %s %s: %d %s", method, endpoint, status, body)
	}
	return body
}

func decode[V any](t T, body []byte) (value V) {
	t.Helper()
	Must(t, json.Unmarshal(body, &value))
	return value
}

// GitURL implements Forge.
func (g *Gitea) GitURL() string { return g.URL + "/" + ForgeProject + ".git" }

// Entry implements Forge.
func (g *Gitea) Entry() string {
	return fmt.Sprintf("{url: %q, kind: gitea, token: %q}", g.URL, g.Token)
}

func (g *Gitea) origin() string {
	return strings.Replace(g.GitURL(), "://", "://"+giteaAdmin+":"+g.adminToken+"@", 1)
}

// mirror is a fresh copy, since git will not read a repository that another user owns.
func (g *Gitea) mirror() *Remote {
	g.t.Helper()
	copied := &Remote{t: g.t, Dir: g.t.TempDir()}
	copied.Git("clone", "--quiet", "--bare", g.origin(), ".")
	return copied
}

// Git implements Forge.
func (g *Gitea) Git(args ...string) string { return g.mirror().Git(args...) }

// File implements Forge.
func (g *Gitea) File(path string) string { return g.mirror().File(path) }

// Subjects implements Forge.
func (g *Gitea) Subjects() []string { return g.mirror().Subjects() }

// CommitTo implements Forge.
func (g *Gitea) CommitTo(branch, subject string, files Files) {
	g.t.Helper()
	pushCommit(g.t, g.origin(), branch, subject, files)
}

// ProtectMain implements Forge.
func (g *Gitea) ProtectMain(rules Protection) {
	g.do(http.MethodPost, giteaRepo+"/branch_protections", object{
		"rule_name": "main", "enable_push": true, "enable_push_whitelist": true, "push_whitelist_usernames": []string{giteaAdmin},
		"enable_status_check": len(rules.Checks) > 0, "status_check_contexts": rules.Checks, "block_on_outdated_branch": rules.UpToDate,
	})
}

// AddWebhook has pushes, pull requests and statuses reported to an address on loopback.
func (g *Gitea) AddWebhook(address, secret string) {
	g.do(http.MethodPost, giteaRepo+"/hooks", object{
		"type": "gitea", "active": true, "events": []string{"push", "pull_request", "status"},
		"config": object{"url": address, "content_type": "json", "secret": secret},
	})
}
