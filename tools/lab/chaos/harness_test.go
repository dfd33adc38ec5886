//go:build e2e

package chaos

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/pawl-dev/pawl/pkg/client"
	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

var services = []string{"scanner", "policy-engine", "git-committer", "notifier"}

var clusters = []string{"staging", "prod"}

// subjects are what the test updates: two charts and an image, each with a pin in both clusters.
var subjects = []string{"shop", "cart", "api"}

// harness runs two replicas of each service on a NATS cluster, and the servers that they talk to.
type harness struct {
	t        *testing.T
	bin      string
	nats     *world.NATSCluster
	charts   *world.Charts
	registry *world.Registry
	remote   *world.Remote
	slack    *world.Slack
	// disk holds every replica's data directory.
	disk *world.Disk
	api  *client.Client

	// mutex guards the replicas, because the servers' handlers kill replicas too.
	mutex    sync.Mutex
	replicas []*replica
	// newest holds the last published patch number of each chart and image.
	newest   map[string]int
	failures []string
}

type replica struct {
	// name is also the replica's git user name, which shows which replica has sent a push.
	name                   string
	service, address, home string
	process                *world.Process
	// isKilled is true if the test has told the process to end.
	isKilled bool
	// earlierLogs is the output of the replica's earlier processes.
	earlierLogs string
}

func newHarness(t *testing.T) *harness {
	t.Helper()
	h := &harness{
		t:        t,
		bin:      t.TempDir(),
		nats:     world.NewNATSCluster(t),
		charts:   world.NewCharts(t),
		registry: world.NewRegistry(t),
		slack:    world.NewSlack(t),
		disk:     world.NewDisk(t),
		newest:   map[string]int{},
	}
	var commands []string
	for _, service := range services {
		commands = append(commands, "services/"+service+"/cmd/pawl-"+service)
	}
	world.Must(t, world.Build(h.bin, commands...))
	h.remote = world.NewRemote(t, h.fleetFiles())
	for _, subject := range subjects {
		h.newest[subject] = -1
		h.publish(subject)
	}
	h.publishGuardedCharts()
	addresses := world.FreeAddresses(t, 2*len(services))
	h.addReplicas(0, addresses[:len(services)])
	h.addReplicas(1, addresses[len(services):])
	firstNotifier := h.replicas[slices.Index(services, "notifier")]
	h.api = world.Dial(t, firstNotifier.address)
	t.Cleanup(h.report)
	return h
}

// fleetFiles returns a fleet in which every chart and the image are at 1.0.0.
func (h *harness) fleetFiles() world.Files {
	deployment := "apiVersion: apps/v1\nkind: Deployment\n" +
		"metadata: {name: api, namespace: web, annotations: {pawl.dev/images: patch}}\n" +
		"spec:\n  template:\n    spec:\n      containers:\n      - name: api\n" +
		"        image: " + h.registry.Listener.Addr().String() + "/api:1.0.0\n"
	fleet := world.Files{}
	for _, cluster := range clusters {
		for _, chart := range []string{"shop", "cart", revertedChart, harmfulChart} {
			fleet[fileOf(cluster, chart)] = world.HelmRelease(chart, "1.0.0", "chart=patch")
		}
		fleet[fileOf(cluster, "charts")] = world.HelmRepository(h.charts.URL)
		fleet[fileOf(cluster, "api")] = deployment
	}
	return fleet
}

const replicaConfig = `repositories: [%q]
credentials: [{url: %[1]q, username: %q, password: any}]
interval: 1s
roundTimeout: 2s
network: {timeout: 1s}
bus: {url: %q, replicas: 3, leaseTTL: 2s}
slack: {webhook: %q}
services: {scanner: %q, policyEngine: %q, gitCommitter: %q}
`

// addReplicas configures one replica of each service, named SERVICE-NUMBER. addresses is in the order of services.
func (h *harness) addReplicas(number int, addresses []string) {
	for i, service := range services {
		r := &replica{
			name:    fmt.Sprint(service, "-", number),
			service: service,
			address: addresses[i],
			home:    h.t.TempDir(),
		}
		config := fmt.Sprintf(replicaConfig,
			h.remote.Address, r.name, h.nats.URL, h.slack.Webhook, addresses[0], addresses[1], addresses[2])
		world.Files{"config.yaml": config}.Write(h.t, r.home)
		h.replicas = append(h.replicas, r)
	}
}

func fileOf(cluster, subject string) string { return "clusters/" + cluster + "/" + subject + ".yaml" }

// supervise starts the replicas that are not running, as Kubernetes would.
func (h *harness) supervise() {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for _, r := range h.replicas {
		if r.process != nil && !r.process.HasEnded() {
			continue
		}
		if r.process != nil {
			h.checkLog(r)
			r.earlierLogs += r.process.Log()
		}
		r.isKilled = false
		r.process = h.disk.Start(world.Env(r.home), filepath.Join(h.bin, "pawl-"+r.service),
			"--config", filepath.Join(r.home, "config.yaml"), "--listen", r.address,
			"--data-dir", filepath.Join(h.disk.Dir, r.name))
	}
}

// signal sends a signal to the replica of that name.
func (h *harness) signal(name string, signal syscall.Signal) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for _, r := range h.replicas {
		if r.name != name {
			continue
		}
		r.isKilled = r.isKilled || signal == syscall.SIGKILL || signal == syscall.SIGTERM
		if signal == syscall.SIGKILL {
			r.process.Kill()
		} else {
			r.process.Signal(signal)
		}
	}
}

// await polls until condition holds, and restarts replicas meanwhile. It ends the test after three minutes.
func (h *harness) await(what string, condition func() bool) {
	h.t.Helper()
	poll := time.NewTicker(50 * time.Millisecond)
	defer poll.Stop()
	deadline := time.Now().Add(3 * time.Minute)
	for {
		h.supervise()
		if condition() {
			return
		}
		if time.Now().After(deadline) {
			h.fail("gave up waiting until %s", what)
			h.t.FailNow()
		}
		<-poll.C
	}
}

// publish publishes the next patch version of a chart or of the image.
func (h *harness) publish(subject string) (version string) {
	h.newest[subject]++
	version = fmt.Sprint("1.0.", h.newest[subject])
	if subject == "api" {
		h.registry.PushImages(subject, version)
	} else {
		h.charts.Publish(subject, version)
	}
	return version
}

// hasLanded reports whether git has that version in every cluster.
func (h *harness) hasLanded(subject, version string) bool {
	return h.clustersAt(subject, version) == len(clusters)
}

func (h *harness) clustersAt(subject, version string) (count int) {
	for _, cluster := range clusters {
		if strings.Contains(h.remote.File(fileOf(cluster, subject))+"\n", version+"\n") {
			count++
		}
	}
	return count
}

// startPeople keeps pushing commits to main, as people would, until stop is called. stop returns the commits' hashes.
func (h *harness) startPeople() (stop func() []string) {
	work := h.t.TempDir()
	done := make(chan struct{})
	pushed := make(chan []string)
	world.Git(h.t, work, "clone", "--quiet", h.remote.Dir, ".")
	go func() {
		var hashes []string
		pace := time.Tick(700 * time.Millisecond)
		for n := 0; ; n++ {
			select {
			case <-done:
				pushed <- hashes
				return
			case <-pace:
			}
			// The push fails if Pawl has pushed first.
			if hash, err := pushNote(work, n); err == nil {
				hashes = append(hashes, hash)
			}
		}
	}()
	stop = sync.OnceValue(func() []string {
		close(done)
		return <-pushed
	})
	h.t.Cleanup(func() { stop() })
	return stop
}

// pushNote commits a comment line in the checkout work, pushes it, and returns the commit's hash. Every fourth note
// goes into a file that Pawl edits.
func pushNote(work string, n int) (string, error) {
	file := "NOTES"
	if n%4 == 0 {
		file = "clusters/prod/shop.yaml"
	}
	const script = "git fetch -q && git reset -q --hard origin/main && echo '# note %d' >> %s && git add -A && " +
		"git -c user.name='Platform team' -c user.email=platform@example.org commit -qm 'Note %[1]d' && " +
		"git push -q origin HEAD:main && git rev-parse HEAD"
	command := exec.Command("sh", "-c", fmt.Sprintf(script, n, file))
	command.Dir = work
	command.Env = world.Env(work)
	hash, err := command.Output()
	return strings.TrimSpace(string(hash)), err
}
