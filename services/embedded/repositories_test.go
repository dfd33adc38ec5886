package embedded

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi" //nolint:gosec // it serves only the test's own git, on loopback
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// servedRepository is a repository behind a git server that takes only the repository's own password.
type servedRepository struct {
	*installation
	url string
	// beforePush is called once, just before the server takes the next push to the branch.
	beforePush atomic.Pointer[func()]
	// refusesPushes and isDown make the server answer pushes, or all requests, with an error.
	refusesPushes, isDown atomic.Bool
}

// serve puts a repository behind a server, and returns the URL with the password.
func (r *servedRepository) serve(name string) string {
	git, err := exec.LookPath("git")
	must(r.t, err)
	r.git("config", "http.receivepack", "true")
	backend := &cgi.Handler{
		Path: git,
		Args: []string{"http-backend"},
		Root: "/" + name + ".git",
		Env:  []string{"GIT_PROJECT_ROOT=" + r.gitDir, "GIT_HTTP_EXPORT_ALL=1"},
	}
	server := newMockServer(r.t, func(w http.ResponseWriter, request *http.Request) {
		_, password, hasLogin := request.BasicAuth()
		isPush := strings.HasSuffix(request.URL.Path, "git-receive-pack")
		switch {
		case hasLogin && password != name+"-secret":
			r.t.Errorf("%s was sent the password %s", name, password)
		case !hasLogin:
			w.WriteHeader(http.StatusUnauthorized)
		case r.isDown.Load():
			w.WriteHeader(http.StatusNotFound)
		case isPush && r.refusesPushes.Load():
			w.WriteHeader(http.StatusForbidden)
		default:
			body, _ := io.ReadAll(request.Body)
			request.Body = io.NopCloser(bytes.NewReader(body))
			movesBranch := isPush && bytes.Contains(body, []byte(" refs/heads/main"))
			if race := r.beforePush.Load(); movesBranch && race != nil && r.beforePush.CompareAndSwap(race, nil) {
				(*race)()
			}
			backend.ServeHTTP(w, request)
		}
	})
	r.url = server.URL + "/" + name + ".git"
	return strings.Replace(r.url, "://", "://pawl:"+name+"-secret@", 1)
}

// raceNextPush has a person's commit reach the branch just before Pawl's next push.
func (r *servedRepository) raceNextPush(subject string, files map[string]string) {
	race := func() { r.commit(subject, files) }
	r.beforePush.Store(&race)
}

// twoRepositories is an installation whose fleet has the clusters staging and prod. Staging's shop is pinned in the
// repository tenant, and prod's in the repository platform. Each repository also has a release of its own.
type twoRepositories struct {
	platform, tenant *servedRepository
	shop, cart, mesh *mockServer
}

const stagedPolicy = `waves:
  - {name: staging, match: {cluster: staging}, soak: 1h}
  - {name: prod, match: {cluster: prod}}
`

func clusterManifests(cluster, platformURL, tenantURL, appsSource, appsPath string) string {
	return fmt.Sprintf(`apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: flux-system, namespace: flux-system}
spec: {url: %[2]q, ref: {branch: main}}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: tenant, namespace: flux-system}
spec: {url: %[3]q, ref: {branch: main}}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: flux-system, namespace: flux-system}
spec: {path: ./clusters/%[1]s, sourceRef: {kind: GitRepository, name: flux-system}}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: apps, namespace: flux-system}
spec: {path: %[5]s, targetNamespace: web, sourceRef: {kind: GitRepository, name: %[4]s}}
`, cluster, platformURL, tenantURL, appsSource, appsPath)
}

func launchTwoRepositories(t *testing.T) *twoRepositories {
	t.Helper()
	f := &twoRepositories{
		shop: newMockServer(t, serveIndex("shop", "1.0.0")),
		cart: newMockServer(t, serveIndex("cart", "1.0.0")),
		mesh: newMockServer(t, serveIndex("mesh", "1.0.0")),
	}
	f.tenant = &servedRepository{installation: newInstallation(t, startTime, map[string]string{
		"apps/shop.yaml": releaseManifests("shop", f.shop),
		"apps/cart.yaml": releaseManifests("cart", f.cart),
	}, "")}
	f.platform = &servedRepository{installation: newInstallation(t, startTime, map[string]string{
		"pawl.yaml":      stagedPolicy,
		"prod/shop.yaml": releaseManifests("shop", f.shop),
		"prod/mesh.yaml": releaseManifests("mesh", f.mesh),
	}, "")}
	platform := f.platform
	f.tenant.clock = platform.clock
	platform.options.Repositories = []string{platform.serve("platform"), f.tenant.serve("tenant")}
	platform.commit("Add the clusters", map[string]string{
		"clusters/staging/sync.yaml": clusterManifests("staging", platform.url, f.tenant.url, "tenant", "./apps"),
		"clusters/prod/sync.yaml":    clusterManifests("prod", platform.url, f.tenant.url, "flux-system", "./prod"),
	})
	// Only their times order the commits of different repositories.
	platform.clock.Advance(time.Minute)
	platform.launch()
	f.tenant.Client = platform.Client
	f.tenant.repositoryID = platform.inventoryHead().GetMembers()[0].GetRepository().GetId()
	f.settle()
	return f
}

// scan has Pawl read both repositories and all sources, and returns the scan generation.
func (f *twoRepositories) scan() uint64 {
	response, err := f.platform.Scan(f.platform.t.Context(), &pawlv1.ScanRequest{})
	must(f.platform.t, err)
	return response.GetSweep()
}

// settle scans, and waits until nothing is left to write to either repository.
func (f *twoRepositories) settle() {
	generation := f.scan()
	for tips := ""; tips != f.platform.tip()+f.tenant.tip(); generation = f.scan() {
		tips = f.platform.tip() + f.tenant.tip()
		f.tenant.awaitIdle(generation)
		f.platform.awaitIdle(generation)
	}
}

// expectDecision checks the state of the only pin of a chart in a repository's round, and a part of its reason.
func (r *servedRepository) expectDecision(chart string, state pawlv1.State, reason string) {
	r.t.Helper()
	response, err := r.ListDecisions(r.t.Context(), &pawlv1.ListDecisionsRequest{RepositoryId: r.repositoryID})
	must(r.t, err)
	var found []*pawlv1.Decision
	for _, decision := range response.GetDecisions() {
		if decision.GetName() == chart {
			found = append(found, decision)
		}
	}
	if len(found) != 1 || found[0].GetState() != state || !strings.Contains(found[0].GetReason(), reason) {
		r.t.Fatalf("%s has %v, want one decision that is %s and says %q; the problems are %v",
			chart, found, state, reason, response.GetProblems())
	}
}

func (r *servedRepository) expectVersion(file, version string) {
	r.t.Helper()
	if content := r.git("show", "HEAD:"+file); !strings.Contains(content, "version: "+version+",") {
		r.t.Fatalf("%s lacks the version %s:\n%s\n%s", file, version, content, r.git("log", "--format=%s"))
	}
}

func (r *servedRepository) expectSubjects(count int, want ...string) {
	r.t.Helper()
	got := strings.Split(r.git("log", "--reverse", fmt.Sprint("-", count), "--format=%s"), "\n")
	for i := range want {
		if !strings.Contains(got[i], want[i]) {
			r.t.Fatalf("the last commits are %q, want %q", got, want)
		}
	}
}

func TestAWaveCrossesRepositoriesDespitePushRacesAndStopsAtARevert(t *testing.T) {
	t.Parallel()
	f := launchTwoRepositories(t)
	platform := f.platform
	tenant := f.tenant

	tenant.raceNextPush("Write the tenant's notes", map[string]string{"notes.md": "Notes\n"})
	f.shop.setHandler(serveIndex("shop", "1.1.0"))
	f.settle()
	tenant.expectVersion("apps/shop.yaml", "1.1.0")
	tenant.expectSubjects(3, "Add the fleet", "Write the tenant's notes", "1.1.0")
	if message := tenant.git("log", "-1", "--format=%B"); strings.Contains(message, "repo:") {
		t.Errorf("the tenant's commit has a path of the fleet:\n%s", message)
	}
	platform.expectDecision("shop", pawlv1.State_STATE_WAITING, "its soak in wave staging")

	platform.raceNextPush("Write the platform's notes", map[string]string{"notes.md": "Notes\n"})
	platform.clock.Advance(time.Hour + time.Minute)
	f.settle()
	platform.expectVersion("prod/shop.yaml", "1.1.0")
	platform.expectSubjects(3, "Add the clusters", "Write the platform's notes", "1.1.0")

	// The tenant reverts the next version after its soak, while Pawl's first push to the platform loses a race.
	good := tenant.git("show", "HEAD:apps/shop.yaml") + "\n"
	f.shop.setHandler(serveIndex("shop", "1.2.0"))
	f.settle()
	tenant.expectVersion("apps/shop.yaml", "1.2.0")
	revert := func() {
		tenant.commit("Revert shop", map[string]string{"apps/shop.yaml": good})
		platform.commit("Add to the notes", map[string]string{"notes.md": "More notes\n"})
	}
	platform.beforePush.Store(&revert)
	platform.clock.Advance(time.Hour + time.Minute)
	f.settle()
	platform.expectSubjects(1, "Add to the notes")
	platform.expectDecision("shop", pawlv1.State_STATE_BLOCKED, "quarantined")
	tenant.expectSubjects(1, "Revert shop")
	tenant.expectDecision("shop", pawlv1.State_STATE_BLOCKED, "quarantined")
}

func TestOneRepositorysTroubleDoesNotStopTheOther(t *testing.T) {
	t.Parallel()
	f := launchTwoRepositories(t)
	platform := f.platform
	tenant := f.tenant

	platform.refusesPushes.Store(true)
	f.cart.setHandler(serveIndex("cart", "1.1.0"))
	f.mesh.setHandler(serveIndex("mesh", "1.1.0"))
	generation := f.scan()
	if result := platform.awaitRound(generation).GetOutcome().GetResult(); result != pawlv1.Result_RESULT_REFUSED {
		t.Fatalf("the platform's outcome is %s", result)
	}
	tenant.awaitIdle(generation)
	tenant.expectVersion("apps/cart.yaml", "1.1.0")

	platform.refusesPushes.Store(false)
	tenant.isDown.Store(true)
	generation = f.scan()
	if round := tenant.awaitRound(generation).GetRound(); round.GetError() == "" {
		t.Errorf("the tenant's round has no error: %v", round)
	}
	// Nothing shows that the unreadable repository has no mesh for the first wave.
	platform.awaitIdle(generation)
	platform.expectDecision("mesh", pawlv1.State_STATE_WAITING, "for the earlier waves to be known")
	platform.commit("Let mesh skip the waves", map[string]string{
		"pawl.yaml": stagedPolicy + "rules: [{match: {release: mesh}, waves: false}]\n",
	})
	f.shop.setHandler(serveIndex("shop", "1.1.0"))
	platform.awaitIdle(f.scan())
	platform.expectVersion("prod/mesh.yaml", "1.1.0")
	platform.expectDecision("shop", pawlv1.State_STATE_ERROR, "cannot read the repository tenant, where a revert")
}

func TestControlsCoverAFleetOrOneOfItsMembers(t *testing.T) {
	t.Parallel()
	f := launchTwoRepositories(t)
	platform := f.platform
	tenant := f.tenant
	author := &pawlv1.Author{Name: "Ada"}

	scope := &pawlv1.Scope{RepositoryId: tenant.repositoryID}
	_, err := platform.Suspend(t.Context(), &pawlv1.SuspendRequest{Scope: scope, Author: author})
	must(t, err)
	f.cart.setHandler(serveIndex("cart", "1.1.0"))
	f.mesh.setHandler(serveIndex("mesh", "1.1.0"))
	f.settle()
	platform.expectVersion("prod/mesh.yaml", "1.1.0")
	tenant.expectDecision("cart", pawlv1.State_STATE_HELD, "suspended by Ada")
	_, err = platform.Resume(t.Context(), &pawlv1.ResumeRequest{Scope: scope, Author: author})
	must(t, err)
	f.settle()
	tenant.expectVersion("apps/cart.yaml", "1.1.0")

	scope = &pawlv1.Scope{RepositoryId: platform.repositoryID}
	_, err = platform.Suspend(t.Context(), &pawlv1.SuspendRequest{Scope: scope, Author: author})
	must(t, err)
	rollback := &pawlv1.RollbackRequest{Scope: &pawlv1.Scope{Release: "cart"}, Author: author, Force: true}
	_, err = platform.Rollback(t.Context(), rollback)
	must(t, err)
	f.settle()
	tenant.expectVersion("apps/cart.yaml", "1.0.0")
	tenant.expectDecision("shop", pawlv1.State_STATE_HELD, "suspended by Ada")
}
