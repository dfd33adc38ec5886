//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"golang.org/x/crypto/bcrypt"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

var listening = regexp.MustCompile(`listening on (127\.0\.0\.1:\d+)`)

// startDistribution runs the reference registry with a login, and returns its address. settings adds to its configuration.
func startDistribution(t *testing.T, login authn.Basic, settings string) string {
	t.Helper()
	program, err := exec.LookPath("docker-registry")
	if err != nil {
		t.Skip("docker-registry is not installed")
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(login.Password), bcrypt.MinCost)
	world.Must(t, err)
	dir := t.TempDir()
	world.Files{
		"htpasswd": login.Username + ":" + string(hash) + "\n",
		"config.yml": fmt.Sprintf("version: 0.1\nstorage: {filesystem: {rootdirectory: %s/data}}\nhttp: {addr: '127.0.0.1:0'}\n"+
			"auth: {htpasswd: {realm: test, path: %[1]s/htpasswd}}\n", dir) + settings,
	}.Write(t, dir)
	process := world.Start(t, world.Env(dir), program, "serve", filepath.Join(dir, "config.yml"))
	world.Await(t, "the registry listens", func() bool { return listening.MatchString(process.Log()) })
	return listening.FindStringSubmatch(process.Log())[1]
}

// pushIndex pushes an image for two platforms, and returns the digest of their index.
func pushIndex(t *testing.T, login authn.Basic, reference string, day int) string {
	t.Helper()
	var index v1.ImageIndex = empty.Index
	for _, architecture := range []string{"arm64", "amd64"} {
		image, err := random.Image(64, 1)
		world.Must(t, err)
		image, err = mutate.CreatedAt(image, v1.Time{Time: time.Date(2026, 1, day, 0, 0, 0, 0, time.UTC)})
		world.Must(t, err)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}}})
	}
	tag, err := name.NewTag(reference, name.Insecure)
	world.Must(t, err)
	world.Must(t, remote.WriteIndex(tag, index, remote.WithAuth(&login), remote.WithContext(t.Context())))
	digest, err := index.Digest()
	world.Must(t, err)
	return digest.String()
}

func TestImagesInARealRegistry(t *testing.T) {
	t.Parallel()
	login := authn.Basic{Username: "reader", Password: "s3cret"}
	host := startDistribution(t, login, "")
	digests := map[string]string{}
	for day, image := range []string{"api:1.0.0", "api:1.1.0", "api:2.0.0", "job:main-c", "job:main-z", "job:main-a", "edge:stable"} {
		digests[image] = pushIndex(t, login, host+"/shop/"+image, day+1)
	}
	pod := func(images ...string) string {
		manifest := "apiVersion: v1\nkind: Pod\nmetadata:\n  name: shop\n  annotations: {pawl.dev/image.api: minor, pawl.dev/image.job: 'glob:main-*', pawl.dev/image.edge: digest}\nspec:\n  containers:\n"
		for i, image := range images {
			manifest += fmt.Sprintf("  - name: c%d\n    image: %s/shop/%s\n", i, host, image)
		}
		return manifest
	}
	fleet := world.NewRemote(t, world.Files{"shop.yaml": pod("api:1.0.0@"+digests["api:1.0.0"], "job:main-c", "edge:stable")})
	settings := t.TempDir()
	pawl := filepath.Join(bin, "pawl")
	if result := world.Run(t, settings, pawl, "apply", fleet.Address); result.Code != 1 || !strings.Contains(result.Stdout, "401 Unauthorized") {
		t.Errorf("without a login: %+v", result)
	}
	world.Must(t, os.WriteFile(filepath.Join(settings, "config.yaml"), fmt.Appendf(nil, "credentials: [{url: 'oci://%s', username: reader, password: s3cret}]", host), 0o600))
	for range 2 {
		result := world.Run(t, settings, pawl, "apply", fleet.Address, "--config", "config.yaml")
		want := pod("api:1.1.0@"+digests["api:1.1.0"], "job:main-a", "edge:stable@"+digests["edge:stable"])
		if got := fleet.File("shop.yaml"); result.Code != 0 || strings.TrimSpace(got) != strings.TrimSpace(want) || fleet.Git("rev-list", "--count", "main") != "4" {
			t.Fatalf("%+v\nshop.yaml is:\n%s\nwant:\n%s", result, got, want)
		}
	}
}

func TestARealRegistrysNotificationCausesACommit(t *testing.T) {
	t.Parallel()
	login := authn.Basic{Username: "reader", Password: "s3cret"}
	dir := t.TempDir()
	// Each must be told the other's address when it starts, so Pawl's is chosen beforehand.
	hooks := freeAddress(t)
	host := startDistribution(t, login, fmt.Sprintf(
		"notifications: {endpoints: [{name: pawl, url: 'http://%s/hooks/images', headers: {Authorization: [Bearer t0ken]}, timeout: 10s, threshold: 5, backoff: 100ms}]}", hooks))
	fleet := world.NewRemote(t, world.Files{"shop.yaml": "{apiVersion: v1, kind: Pod, metadata: {name: shop, annotations: {pawl.dev/images: minor}}, " +
		"spec: {containers: [{name: api, image: 'registry.example/api:1.0.0'}]}}"})
	world.Files{"config.yaml": fmt.Sprintf(`
mirrors: [{from: "oci://registry.example", to: "oci://%s/shop"}]
credentials: [{url: "oci://%[1]s", username: reader, password: s3cret}]
webhooks: [{name: images, kind: registry, secret: t0ken}]`, host)}.Write(t, dir)
	program := filepath.Join(bin, "pawl")
	pawl := world.Start(t, world.Env(dir), program, "up", fleet.Address, "--interval", "1h", "--listen", "127.0.0.1:0", "--http", hooks,
		"--config", filepath.Join(dir, "config.yaml"), "--data-dir", filepath.Join(dir, "data"))
	// The repository does not exist yet, so Pawl is backing off from it when the push comes.
	if result := world.Run(t, dir, program, "scan", "--wait", "--server", pawl.Address(t, "api")); result.Code != 1 {
		t.Fatalf("before the push: %+v", result)
	}
	for i, tag := range []string{"1.1.0", "1.2.0"} {
		pushIndex(t, login, host+"/shop/api:"+tag, i+1)
		world.Await(t, tag+" is committed", func() bool { return strings.Contains(fleet.File("shop.yaml"), "api:"+tag) })
	}
	// The registry told of every layer and every pull as well, in order.
	pawl.Stop()
	if strings.Count(pawl.Log(), "took a webhook") != 2 {
		t.Errorf("want two webhooks taken:\n%s", pawl.Log())
	}
}

func freeAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	world.Must(t, err)
	world.Must(t, listener.Close())
	return listener.Addr().String()
}
