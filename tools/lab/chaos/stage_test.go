//go:build e2e

package chaos

import (
	"fmt"
	"os/exec"
	"path/filepath"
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

// subjects are two charts and an image, each with a pin in both clusters.
var subjects = []string{"shop", "cart", "api"}

// stage is two replicas of each service on a NATS cluster, and the world around them.
type stage struct {
	t        *testing.T
	bin      string
	nats     *world.NATSCluster
	charts   *world.Charts
	registry *world.Registry
	remote   *world.Remote
	slack    *world.Slack
	// disk has every replica's data directory.
	disk *world.Disk
	api  *client.Client

	// mutex guards the replicas, which servers' handlers kill too.
	mutex    sync.Mutex
	replicas []*replica
	// newest has the last patch number that was published of each subject.
	newest   map[string]int
	failures []string
}

type replica struct {
	// name is also its user name for git, which tells whose push it is.
	name, service, address, home string
	process                      *world.Process
	isKilled                     bool
	// earlierLogs is what its ended processes wrote.
	earlierLogs string
}

func newStage(t *testing.T) *stage {
	t.Helper()
	s := &stage{t: t, bin: t.TempDir(), nats: world.NewNATSCluster(t), charts: world.NewCharts(t), registry: world.NewRegistry(t), slack: world.NewSlack(t), newest: map[string]int{}}
	s.disk = world.NewDisk(t)
	var commands []string
	for _, service := range services {
		commands = append(commands, "services/"+service+"/cmd/pawl-"+service)
	}
	world.Must(t, world.Build(s.bin, commands...))
	fleet := world.Files{}
	for _, cluster := range clusters {
		for _, chart := range []string{"shop", "cart", reverted, harmful} {
			fleet[fileOf(cluster, chart)] = world.HelmRelease(chart, "1.0.0", "chart=patch")
		}
		cluster = "clusters/" + cluster + "/"
		fleet[cluster+"charts.yaml"] = world.HelmRepository(s.charts.URL)
		fleet[cluster+"api.yaml"] = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: api, namespace: web, annotations: {pawl.dev/images: patch}}\n" +
			"spec:\n  template:\n    spec:\n      containers:\n      - name: api\n        image: " + s.registry.Listener.Addr().String() + "/api:1.0.0\n"
	}
	s.remote = world.NewRemote(t, fleet)
	for _, subject := range subjects {
		s.newest[subject] = -1
		s.publish(subject)
	}
	s.publishGuardedCharts()
	addresses := world.FreeAddresses(t, 2*len(services))
	for i, address := range addresses {
		r := &replica{name: fmt.Sprint(services[i%4], "-", i/4), service: services[i%4], address: address, home: t.TempDir()}
		siblings := addresses[i/4*4:]
		world.Files{"config.yaml": fmt.Sprintf(`repositories: [%q]
credentials: [{url: %[1]q, username: %q, password: any}]
interval: 1s
roundTimeout: 2s
network: {timeout: 1s}
bus: {url: %q, replicas: 3, leaseTTL: 2s}
slack: {webhook: %q}
services: {scanner: %q, policyEngine: %q, gitCommitter: %q}
`, s.remote.Address, r.name, s.nats.URL, s.slack.Webhook, siblings[0], siblings[1], siblings[2])}.Write(t, r.home)
		s.replicas = append(s.replicas, r)
	}
	s.api = world.Dial(t, s.replicas[3].address)
	t.Cleanup(s.report)
	return s
}

func fileOf(cluster, subject string) string { return "clusters/" + cluster + "/" + subject + ".yaml" }

// supervise starts what is not running, as Kubernetes would.
func (s *stage) supervise() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, r := range s.replicas {
		if r.process != nil && !r.process.HasEnded() {
			continue
		}
		if r.process != nil {
			s.checkLog(r)
			r.earlierLogs += r.process.Log()
		}
		r.isKilled = false
		r.process = s.disk.Start(world.Env(r.home), filepath.Join(s.bin, "pawl-"+r.service),
			"--config", filepath.Join(r.home, "config.yaml"), "--listen", r.address,
			"--data-dir", filepath.Join(s.disk.Dir, r.name))
	}
}

// signal sends one to a replica by name.
func (s *stage) signal(name string, signal syscall.Signal) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, r := range s.replicas {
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

func (s *stage) await(what string, condition func() bool) {
	s.t.Helper()
	poll := time.NewTicker(50 * time.Millisecond)
	defer poll.Stop()
	for giveUp := time.Now().Add(3 * time.Minute); ; <-poll.C {
		s.supervise()
		if condition() {
			return
		}
		if time.Now().After(giveUp) {
			s.fail("gave up waiting until %s", what)
			s.t.FailNow()
		}
	}
}

func (s *stage) publish(subject string) (version string) {
	s.newest[subject]++
	version = fmt.Sprint("1.0.", s.newest[subject])
	if subject == "api" {
		s.registry.PushImages(subject, version)
	} else {
		s.charts.Publish(subject, version)
	}
	return version
}

func (s *stage) hasLanded(subject, version string) bool {
	return s.clustersAt(subject, version) == len(clusters)
}

func (s *stage) clustersAt(subject, version string) (count int) {
	for _, cluster := range clusters {
		if strings.Contains(s.remote.File(fileOf(cluster, subject))+"\n", version+"\n") {
			count++
		}
	}
	return count
}

// people push to the same branch until they are stopped, and then say what they have pushed.
func (s *stage) people() (stop func() []string) {
	work := s.t.TempDir()
	done := make(chan struct{})
	pushed := make(chan []string)
	world.Git(s.t, work, "clone", "--quiet", s.remote.Dir, ".")
	go func() {
		var hashes []string
		for n, pace := 0, time.Tick(700*time.Millisecond); ; n++ {
			select {
			case <-done:
				pushed <- hashes
				return
			case <-pace:
			}
			// Every fourth is in a file that Pawl edits.
			file := map[bool]string{true: "clusters/prod/shop.yaml", false: "NOTES"}[n%4 == 0]
			script := fmt.Sprintf("git fetch -q && git reset -q --hard origin/main && echo '# note %d' >> %s && git add -A && "+
				"git -c user.name='Platform team' -c user.email=platform@example.org commit -qm 'Note %[1]d' && git push -q origin HEAD:main && git rev-parse HEAD", n, file)
			command := exec.Command("sh", "-c", script)
			command.Dir = work
			command.Env = world.Env(work)
			if hash, err := command.Output(); err == nil { // or else Pawl was first
				hashes = append(hashes, strings.TrimSpace(string(hash)))
			}
		}
	}()
	stop = sync.OnceValue(func() []string {
		close(done)
		return <-pushed
	})
	s.t.Cleanup(func() { stop() })
	return stop
}
