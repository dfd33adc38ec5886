package journeys

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// The subjects of a fleet's first commit, and of the update that most tests expect.
const (
	initialSubject = "Add the fleet"
	updateSubject  = "Update shop chart to 1.4.9"
)

// syncKustomization returns a Flux Kustomization that applies a folder of the fleet's own repository.
func syncKustomization(folder string) string {
	return "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: apps}, " +
		"spec: {path: " + folder + ", sourceRef: {kind: GitRepository, name: flux-system}}}"
}

// sharedSource returns an OCIRepository named "shared" that pins shop 1.4.2.
func sharedSource(registry *world.Registry) string {
	const format = "{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: shared}, " +
		"spec: {url: %q, ref: {tag: 1.4.2}}}"
	return fmt.Sprintf(format, registry.Address+"/shop")
}

// sharedSourceRelease returns a HelmRelease whose version is pinned in sharedSource.
func sharedSourceRelease(name, annotation string) string {
	const format = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, " +
		"metadata: {name: %s, annotations: {%s}}, spec: {chartRef: {kind: OCIRepository, name: shared}}}"
	return fmt.Sprintf(format, name, annotation)
}

// dueShop marks the test as parallel, and returns a remote in which shop is due for 1.4.9.
func dueShop(t *testing.T) (*world.Remote, *world.Charts) {
	t.Helper()
	t.Parallel()
	charts := world.NewCharts(t)
	charts.Publish("shop", "1.4.2", "1.4.9")
	return world.NewRemote(t, world.Shop(charts.URL)), charts
}

// expectSubjects checks the subjects of main's commits, oldest first, and that the repository is intact.
func expectSubjects(t *testing.T, remote *world.Remote, want ...string) {
	t.Helper()
	if got := remote.Subjects(); !slices.Equal(got, want) {
		t.Errorf("commits = %q, want %q", got, want)
	}
	remote.Git("fsck", "--strict")
}

func TestLostRaceIsRedoneOnTheNewTip(t *testing.T) {
	remote, charts := dueShop(t)
	const races = 25 // more than the stale rounds that Pawl allows
	want := []string{initialSubject}
	for race := range races {
		want = append(want, fmt.Sprint("Unrelated ", race+1))
	}
	const settings = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {n: %q}\n"
	remote.BeforePush(func(push int) {
		if push <= races {
			remote.Commit(want[push], world.Files{"clusters/prod/settings.yaml": fmt.Sprintf(settings, want[push])})
		}
	})
	pawl(t, t.TempDir(), 0, "apply", remote.Address)
	expectSubjects(t, remote, append(want, updateSubject)...)
	if scans := charts.Count("/index.yaml"); scans != 1 {
		t.Errorf("%d scans, want 1", scans)
	}
}

func TestNoWriteOnStalePreconditions(t *testing.T) {
	const prod = "clusters/prod/shop.yaml"
	races := map[string]struct {
		files    world.Files
		wantProd string
	}{
		"a hold is added": {
			files:    world.Files{prod: world.HelmRelease("shop", "1.4.2", "chart=~1.4", "hold=no")},
			wantProd: "1.4.2",
		},
		"a person goes higher": {
			files:    world.Files{prod: world.HelmRelease("shop", "1.5.0", "chart=~1.4")},
			wantProd: "1.5.0",
		},
		"pawl.yaml appears": {
			files:    world.Files{"pawl.yaml": "rules: [{match: {cluster: prod}, skip: 1.4.9}]"},
			wantProd: "1.4.2",
		},
		"the pin's line moves": {
			files:    world.Files{prod: "# shop\n" + world.HelmRelease("shop", "1.4.2", "chart=~1.4")},
			wantProd: "1.4.9",
		},
	}
	for name, race := range races {
		t.Run(name, func(t *testing.T) {
			remote, _ := dueShop(t)
			remote.BeforePush(func(push int) {
				if push == 1 {
					remote.Commit("Race", race.files)
				}
			})
			pawl(t, t.TempDir(), 0, "apply", remote.Address)
			expectSubjects(t, remote, initialSubject, "Race", updateSubject)
			if got := remote.File(prod); !strings.Contains(got, "version: "+race.wantProd+"\n") {
				t.Errorf("prod has:\n%s", got)
			}
		})
	}
}

func TestReleaseAddedToASharedPinMakesTheChangeStale(t *testing.T) {
	t.Parallel()
	registry := world.NewRegistry(t)
	registry.Push("shop", "1.4.2")
	registry.Push("shop", "1.4.9")
	remote := world.NewRemote(t, world.Files{
		"source.yaml": sharedSource(registry),
		"a.yaml":      sharedSourceRelease("first", "pawl.dev/chart: patch"),
	})
	remote.BeforePush(func(int) {
		remote.Commit("Race", world.Files{"b.yaml": sharedSourceRelease("second", "pawl.dev/hold: not yet")})
	})
	pawl(t, t.TempDir(), 0, "apply", remote.Address)
	expectSubjects(t, remote, initialSubject, "Race")
}

func TestANewUserOfAPinMakesTheChangeStale(t *testing.T) {
	const held = "rules: [{match: {cluster: prod}, hold: Not yet, optional: true}]"
	races := map[string]world.Files{
		"a new overlay":            {"clusters/prod/kustomization.yaml": "resources: [../../base]"},
		"a new Flux Kustomization": {"clusters/prod/apps.yaml": syncKustomization("./base")},
		"a line that follows":      {"crds.sh": "echo 1.0.0 # pawl: follows shop"},
	}
	for name, race := range races {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			charts := world.NewCharts(t)
			charts.Publish("shop", "1.4.2", "1.4.9")
			base := world.HelmRelease("shop", "1.4.2", "chart=~1.4") + "---\n" + world.HelmRepository(charts.URL)
			remote := world.NewRemote(t, world.Files{
				"pawl.yaml":                           held,
				"base/all.yaml":                       base,
				"base/kustomization.yaml":             "resources: [all.yaml]",
				"clusters/staging/kustomization.yaml": "resources: [../../base]",
			})
			remote.BeforePush(func(int) { remote.Commit("Race", race) })
			pawl(t, t.TempDir(), 0, "apply", remote.Address)
			expectSubjects(t, remote, initialSubject, "Race")
		})
	}
}

func TestPushWhoseReplyIsLostIsNotRepeated(t *testing.T) {
	remote, _ := dueShop(t)
	remote.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, world.PushSuffix) {
			next.ServeHTTP(httptest.NewRecorder(), r)
			http.Error(w, "upstream went away", http.StatusBadGateway)
			return
		}
		next.ServeHTTP(w, r)
	})
	result := decodePlan(t, pawl(t, t.TempDir(), 0, "apply", remote.Address, "-o", "json"))
	expectSubjects(t, remote, initialSubject, updateSubject)
	if len(result.Commits) != 1 || result.Commits[0].Hash != remote.Git("rev-parse", "main") {
		t.Errorf("reported commits = %v, want the one that landed", result.Commits)
	}
}

func TestShallowCloneFollowsTheRemote(t *testing.T) {
	remote, charts := dueShop(t)
	remote.Commit("B", world.Files{"b": "b"})
	cache := t.TempDir()
	pawl(t, cache, 0, "plan", remote.Address, "--data-dir", cache)
	for _, name := range []string{"C", "D", "E"} {
		remote.Commit(name, world.Files{name: name})
	}
	pawl(t, cache, 0, "apply", remote.Address, "--data-dir", cache)
	expectSubjects(t, remote, initialSubject, "B", "C", "D", "E", updateSubject)

	// The branch is reset to before the shallow clone's first commit, twice. The second time, the clone's packs are
	// damaged too. Each reset bars the version that it removes, so a newer version is published.
	for i, damage := range []bool{false, true} {
		version := fmt.Sprint("1.4.", 10+i)
		charts.Publish("shop", version)
		remote.Git("update-ref", "refs/heads/main", remote.Git("rev-list", "--max-parents=0", "main"))
		packs, _ := filepath.Glob(filepath.Join(cache, "*", "clones", "*", "objects", "pack", "*.pack"))
		if len(packs) == 0 {
			t.Fatal("the clones are not where this test looks")
		}
		for _, pack := range packs {
			if damage {
				world.Must(t, os.Truncate(pack, 20))
			}
		}
		pawl(t, cache, 0, "apply", remote.Address, "--data-dir", cache)
		expectSubjects(t, remote, initialSubject, "Update shop chart to "+version)
	}
}

func TestForcePushDuringThePushIsNotUndone(t *testing.T) {
	remote, _ := dueShop(t)
	remote.Commit("B", world.Files{"b": "b"})
	remote.Commit("C", world.Files{"c": "c"})
	remote.BeforePush(func(push int) {
		if push == 1 {
			remote.Git("update-ref", "refs/heads/main", "main~2")
		}
	})
	pawl(t, t.TempDir(), 0, "apply", remote.Address)
	expectSubjects(t, remote, initialSubject, updateSubject)
}

func TestProtectedBranch(t *testing.T) {
	remote, _ := dueShop(t)
	remote.Protect("changes need a review")
	for _, address := range []string{remote.Address, remote.Dir} {
		result := pawl(t, t.TempDir(), 1, "apply", address)
		if !strings.Contains(result.Stderr, "changes need a review") || strings.Contains(result.Stdout, "Pushed") {
			t.Errorf("%s: %+v", address, result)
		}
	}
	if pushes := remote.Count(world.PushSuffix); pushes != 1 {
		t.Errorf("%d pushes, want 1", pushes)
	}
}

func TestEveryOtherTreeEntryStaysAsItWas(t *testing.T) {
	remote, _ := dueShop(t)
	work := t.TempDir()
	world.Git(t, work, "clone", "--quiet", remote.Dir, ".")
	world.Files{
		"clusters/prod.txt":              "sorts beside a folder",
		"clusters/prod/é \"quoted\".txt": "x",
		"run.sh":                         "#!/bin/sh",
	}.Write(t, work)
	world.Must(t, os.Symlink("../../../outside.yaml", filepath.Join(work, "clusters/prod/link.yaml")))
	world.Git(t, work, "add", "--all")
	world.Git(t, work, "update-index", "--chmod=+x", "run.sh", "clusters/prod/shop.yaml")
	submodule := "160000," + strings.Repeat("1", 40) + ",clusters/prod/vendor"
	world.Git(t, work, "update-index", "--add", "--cacheinfo", submodule)
	world.Git(t, work, "commit", "--quiet", "--message", "Odd entries")
	world.Git(t, work, "push", "--quiet", "origin", "HEAD:main", "HEAD:refs/heads/other")

	pawl(t, work, 0, "apply", remote.Dir)
	expectSubjects(t, remote, initialSubject, "Odd entries", updateSubject)
	var changes []string
	for line := range strings.SplitSeq(remote.Git("diff-tree", "-r", "other", "main"), "\n") {
		fields := strings.Fields(line)
		changes = append(changes, strings.Join([]string{fields[0], fields[1], fields[5]}, " "))
	}
	want := []string{":100755 100755 clusters/prod/shop.yaml", ":100644 100644 clusters/staging/shop.yaml"}
	if !slices.Equal(changes, want) {
		t.Errorf("changed %q, want %q", changes, want)
	}
}

func TestBranchFlag(t *testing.T) {
	remote, _ := dueShop(t)
	remote.Git("branch", "release", "main")
	expectStderr(t, pawl(t, t.TempDir(), 1, "apply", remote.Address, "--branch", "relase"), "there is main, release")
	pawl(t, t.TempDir(), 0, "apply", remote.Address, "--branch", "release")
	expectSubjects(t, remote, initialSubject)
	if subject := remote.Git("log", "-1", "--format=%s", "release"); subject != updateSubject {
		t.Errorf("release is at %q", subject)
	}
}

func TestHTTPSWithOwnCAAndPasswordInTheURL(t *testing.T) {
	_, charts := dueShop(t)
	remote := world.NewTLSRemote(t, world.Shop(charts.URL))
	dir := t.TempDir()
	remote.Intercept(world.RequireLogin("bot", "s3cret"))
	address := strings.Replace(remote.Address, "://", "://bot:s3cret@", 1)
	untrusted := pawl(t, dir, 1, "apply", address)
	expectStderr(t, untrusted, "unknown authority")
	world.Files{"ca.pem": remote.CA(), "config.yaml": "network: {caFile: ca.pem}"}.Write(t, dir)
	trusted := pawl(t, dir, 0, "apply", address, "--config", "config.yaml", "-o", "json", "-v")
	expectSubjects(t, remote, initialSubject, updateSubject)
	if said := fmt.Sprint(untrusted, trusted); strings.Contains(said, "s3cret") {
		t.Errorf("the password was printed:\n%s", said)
	}
}

func TestSSHChecksHostKeys(t *testing.T) {
	remote, charts := dueShop(t)
	host := remote.ServeSSH()
	dir := t.TempDir()
	apply := func(code int, knownHosts string) string {
		config := fmt.Sprintf("credentials: [{url: %q, sshKeyFile: key, knownHostsFile: known_hosts}]", host.Address)
		world.Files{"key": host.ClientKey, "known_hosts": knownHosts, "config.yaml": config}.Write(t, dir)
		return pawl(t, dir, code, "apply", host.Address, "--config", "config.yaml").Stderr
	}
	stranger, _ := world.NewEd25519(t)
	refusals := map[string]string{
		"":                                    "is not in known_hosts",
		host.KnownHosts(stranger.PublicKey()): "differs from the one at",
	}
	for knownHosts, want := range refusals {
		if stderr := apply(1, knownHosts); !strings.Contains(stderr, want) {
			t.Errorf("stderr = %q, want %q", stderr, want)
		}
	}
	expectSubjects(t, remote, initialSubject)
	// The host has two keys. Pawl must negotiate whichever key known_hosts lists.
	for i, key := range []ssh.PublicKey{host.RSA, host.Ed25519} {
		charts.Publish("shop", fmt.Sprint("1.4.1", i))
		apply(0, host.KnownHosts(key))
	}
	expectSubjects(t, remote, initialSubject, "Update shop chart to 1.4.10", "Update shop chart to 1.4.11")
}
