package world

import (
	"bytes"
	"io"
	"net/http"
	"net/http/cgi" //nolint:gosec // serves the real git http-backend, on loopback
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
)

// PushSuffix ends the path of the request that carries a push.
const PushSuffix = "/git-receive-pack"

// isClaimPush reports whether a request pushes only an installation's claim on its branch. A Server neither counts
// nor intercepts claim pushes, so every push that a test sees carries commits.
func isClaimPush(r *http.Request) bool {
	if !strings.HasSuffix(r.URL.Path, PushSuffix) {
		return false
	}
	body, _ := io.ReadAll(r.Body) // git refuses a push that is cut short
	r.Body = io.NopCloser(bytes.NewReader(body))
	firstCommand, _, _ := bytes.Cut(body, []byte{0})
	return bytes.Contains(firstCommand, []byte(" refs/pawl/"))
}

// Remote is a bare repository with a branch "main", served by git's own http-backend.
type Remote struct {
	*Server
	// Dir is the path of the bare repository, and Address is its URL.
	Dir, Address string

	t             T
	needsMultiACK atomic.Bool
}

// NewRemote starts a remote over HTTP. It has files in one commit, or no commits if files is nil.
func NewRemote(t T, files Files) *Remote {
	t.Helper()
	return newRemote(t, files, func(git http.Handler) *Server { return NewServer(t, git) })
}

// NewTLSRemote is NewRemote over HTTPS.
func NewTLSRemote(t T, files Files) *Remote {
	t.Helper()
	return newRemote(t, files, func(git http.Handler) *Server { return newTLSServer(t, git) })
}

// newRemote creates the repository, and calls serve to start a server around git's handler.
func newRemote(t T, files Files, serve func(git http.Handler) *Server) *Remote {
	t.Helper()
	root := t.TempDir()
	r := &Remote{t: t, Dir: filepath.Join(root, "fleet.git"), Server: serve(gitHandler(t, root))}
	r.Address = r.URL + "/fleet.git"
	Git(t, root, "init", "--quiet", "--bare", "--initial-branch=main", r.Dir)
	if files != nil {
		r.Commit("Add the fleet", files)
	}
	return r
}

// gitHandler serves the repositories below root with git http-backend.
func gitHandler(t T, root string) http.HandlerFunc {
	t.Helper()
	git, err := exec.LookPath("git")
	Must(t, err)
	backend := &cgi.Handler{
		Path:   git,
		Args:   []string{"http-backend"},
		Stderr: io.Discard,
		Env:    append(Env(os.DevNull), "GIT_PROJECT_ROOT="+root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=pusher"),
	}
	return func(w http.ResponseWriter, request *http.Request) {
		// CGI cannot pass on a chunked body.
		body, _ := io.ReadAll(request.Body)
		request.Body = io.NopCloser(bytes.NewReader(body))
		request.ContentLength = int64(len(body))
		request.TransferEncoding = nil
		backend.ServeHTTP(w, request)
	}
}

// Git runs git in the bare repository.
func (r *Remote) Git(args ...string) string {
	r.t.Helper()
	return Git(r.t, r.Dir, args...)
}

// Commit pushes a commit to main, as a person.
func (r *Remote) Commit(subject string, files Files) {
	r.t.Helper()
	pushCommit(r.t, r.Dir, "main", subject, files)
}

// pushCommit commits files to a branch of origin. A branch that does not exist yet starts from main.
func pushCommit(t T, origin, branch, subject string, files Files) {
	t.Helper()
	work := t.TempDir()
	Git(t, work, "clone", "--quiet", origin, ".")
	if branch != "main" && Git(t, work, "branch", "--remotes", "--list", "origin/"+branch) != "" {
		Git(t, work, "checkout", "--quiet", branch)
	}
	files.Write(t, work)
	Git(t, work, "add", "--all")
	Git(t, work, "commit", "--quiet", "--message", subject)
	Git(t, work, "push", "--quiet", "origin", "HEAD:refs/heads/"+branch)
}

// Subjects returns the subjects of main's commits, oldest first.
func (r *Remote) Subjects() []string {
	return strings.Split(r.Git("log", "--reverse", "--format=%s", "main"), "\n")
}

// File returns a file at the tip of main, without its last newline.
func (r *Remote) File(path string) string { return r.Git("show", "main:"+path) }

// Protect makes the remote refuse every push with that reason. An empty reason lifts the protection.
func (r *Remote) Protect(reason string) {
	if reason == "" {
		Must(r.t, os.Remove(r.preReceiveHookPath()))
		return
	}
	Must(r.t, r.setPreReceiveHook("#!/bin/sh\necho '"+reason+"' >&2\nexit 1\n"))
}

func (r *Remote) preReceiveHookPath() string { return filepath.Join(r.Dir, "hooks", "pre-receive") }

func (r *Remote) setPreReceiveHook(script string) error {
	hook := r.preReceiveHookPath()
	if err := os.MkdirAll(filepath.Dir(hook), 0o750); err != nil {
		return err
	}
	return os.WriteFile(hook, []byte(script), 0o700) //nolint:gosec // a hook must be executable
}

// multiACKRefusal is what Azure DevOps tells a client that does not offer multi_ack.
const multiACKRefusal = "TF401041: The Git protocol sent is not as expected (Clients must support multi-ack.)."

// RequireMultiACK makes the remote refuse a fetch that does not offer multi_ack, as Azure DevOps does. Over HTTP the
// status is 400, and over SSH the reply is empty.
func (r *Remote) RequireMultiACK() {
	r.needsMultiACK.Store(true)
	r.Intercept(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		body, _ := io.ReadAll(request.Body) // git refuses a request that is cut short
		if r.refusesFetch(body) {
			http.Error(w, multiACKRefusal, http.StatusBadRequest)
			return
		}
		request.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, request)
	})
}

// refusesFetch reports whether a client's message asks for objects without the multi_ack that the remote requires.
func (r *Remote) refusesFetch(message []byte) bool {
	firstLine, _, _ := bytes.Cut(message, []byte("\n"))
	isFetch := bytes.Contains(firstLine, []byte("want "))
	return r.needsMultiACK.Load() && isFetch && !bytes.Contains(firstLine, []byte("multi_ack"))
}

// BeforePush calls act after a client has seen the tip and before its push is processed. Pushes are numbered from 1.
func (r *Remote) BeforePush(act func(push int)) {
	r.Intercept(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		if strings.HasSuffix(request.URL.Path, PushSuffix) {
			act(r.Count(PushSuffix))
		}
		next.ServeHTTP(w, request)
	})
}
