//go:build e2e

package e2e

import (
	"fmt"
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

var registryListeningLine = regexp.MustCompile(`listening on (127\.0\.0\.1:\d+)`)

// startDistribution runs Distribution, the reference OCI registry, with one login, and returns its address.
// settings is appended to the registry's configuration.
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
		"config.yml": fmt.Sprintf(`version: 0.1
storage: {filesystem: {rootdirectory: %s/data}}
http: {addr: '127.0.0.1:0'}
auth: {htpasswd: {realm: test, path: %[1]s/htpasswd}}
`, dir) + settings,
	}.Write(t, dir)
	process := world.Start(t, world.Env(dir), program, "serve", filepath.Join(dir, "config.yml"))
	world.Await(t, "the registry listens", func() bool { return registryListeningLine.MatchString(process.Log()) })
	return registryListeningLine.FindStringSubmatch(process.Log())[1]
}

// pushIndex pushes an image for two platforms, created on the given day of a month, and returns its index's digest.
func pushIndex(t *testing.T, login authn.Basic, reference string, day int) string {
	t.Helper()
	var index v1.ImageIndex = empty.Index
	for _, architecture := range []string{"arm64", "amd64"} {
		image, err := random.Image(64, 1)
		world.Must(t, err)
		image, err = mutate.CreatedAt(image, v1.Time{Time: time.Date(2026, 1, day, 0, 0, 0, 0, time.UTC)})
		world.Must(t, err)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add:        image,
			Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}},
		})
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
	oldestFirst := []string{
		"api:1.0.0", "api:1.1.0", "api:2.0.0", "job:main-c", "job:main-z", "job:main-a", "edge:stable",
	}
	for day, image := range oldestFirst {
		digests[image] = pushIndex(t, login, host+"/shop/"+image, day+1)
	}
	podManifest := func(images ...string) string {
		manifest := `apiVersion: v1
kind: Pod
metadata:
  name: shop
  annotations: {pawl.dev/image.api: minor, pawl.dev/image.job: 'glob:main-*', pawl.dev/image.edge: digest}
spec:
  containers:
`
		for i, image := range images {
			manifest += fmt.Sprintf("  - name: c%d\n    image: %s/shop/%s\n", i, host, image)
		}
		return manifest
	}
	fleet := world.NewRemote(t, world.Files{
		"shop.yaml": podManifest("api:1.0.0@"+digests["api:1.0.0"], "job:main-c", "edge:stable"),
	})
	dir := t.TempDir()
	anonymous := runPawl(t, dir, "apply", fleet.Address)
	if anonymous.Code != 1 || !strings.Contains(anonymous.Stdout, "401 Unauthorized") {
		t.Errorf("without a login: %+v", anonymous)
	}
	writeConfigFile(t, dir, fmt.Sprintf("credentials: [{url: 'oci://%s', username: reader, password: s3cret}]", host))
	want := podManifest("api:1.1.0@"+digests["api:1.1.0"], "job:main-a", "edge:stable@"+digests["edge:stable"])
	// The images of one application share a commit. The second run must change nothing.
	for range 2 {
		result := runPawl(t, dir, "apply", fleet.Address, "--config", "config.yaml")
		got := fleet.File("shop.yaml")
		commits := fleet.Git("rev-list", "--count", "main")
		if result.Code != 0 || strings.TrimSpace(got) != strings.TrimSpace(want) || commits != "2" {
			t.Fatalf("%+v\nshop.yaml is:\n%s\nwant:\n%s", result, got, want)
		}
	}
}

func TestARealRegistrysNotificationCausesACommit(t *testing.T) {
	t.Parallel()
	login := authn.Basic{Username: "reader", Password: "s3cret"}
	dir := t.TempDir()
	// The registry and Pawl each need the other's address when they start, so Pawl's address is chosen beforehand.
	hooks := freeAddress(t)
	notifications := fmt.Sprintf("notifications: {endpoints: [{name: pawl, url: 'http://%s/hooks/images', "+
		"headers: {Authorization: [Bearer t0ken]}, timeout: 10s, threshold: 5, backoff: 100ms}]}", hooks)
	host := startDistribution(t, login, notifications)
	fleet := world.NewRemote(t, world.Files{
		"shop.yaml": "{apiVersion: v1, kind: Pod, metadata: {name: shop, annotations: {pawl.dev/images: minor}}, " +
			"spec: {containers: [{name: api, image: 'registry.example/api:1.0.0'}]}}",
	})
	config := writeConfigFile(t, dir, fmt.Sprintf(`
mirrors: [{from: "oci://registry.example", to: "oci://%s/shop"}]
credentials: [{url: "oci://%[1]s", username: reader, password: s3cret}]
webhooks: [{name: images, kind: registry, secret: t0ken}]`, host))
	pawl := startPawlUp(t, dir, fleet.Address, "--interval", "1h", "--listen", anyPort, "--http", hooks,
		"--config", config, "--data-dir", filepath.Join(dir, "data"))
	// The image repository does not exist yet, so this scan fails and Pawl is backing off when the first push comes.
	if result := runPawl(t, dir, "scan", "--wait", "--server", pawl.Address(t, "api")); result.Code != 1 {
		t.Fatalf("before the push: %+v", result)
	}
	for i, tag := range []string{"1.1.0", "1.2.0"} {
		pushIndex(t, login, host+"/shop/api:"+tag, i+1)
		world.Await(t, tag+" is committed", func() bool {
			return strings.Contains(fleet.File("shop.yaml"), "api:"+tag)
		})
	}
	// The registry also sent a notification for every layer and every pull, in order. Pawl must have ignored those.
	pawl.Stop()
	if strings.Count(pawl.Log(), "accepted a webhook") != 2 {
		t.Errorf("want two webhooks taken:\n%s", pawl.Log())
	}
}
