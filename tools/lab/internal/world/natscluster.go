package world

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// NATSCluster is three nats-server processes that sync each write.
type NATSCluster struct {
	// URL names all three.
	URL string

	t         T
	dir       string
	processes [3]*Process
	// started has the killed ones too.
	started []*Process
}

// BuildNATS puts nats-server in dir, at the version that Pawl embeds.
func BuildNATS(t T, dir string) {
	t.Helper()
	if output, err := exec.Command("go", "build", "-ldflags=-w", "-o", filepath.Join(dir, "nats-server"), "github.com/nats-io/nats-server/v2").CombinedOutput(); err != nil {
		t.Fatalf("building nats-server: %v\n%s", err, output)
	}
}

// NewNATSCluster builds the server and starts it.
func NewNATSCluster(t T) *NATSCluster {
	t.Helper()
	c := &NATSCluster{t: t, dir: t.TempDir()}
	BuildNATS(t, c.dir)
	addresses := FreeAddresses(t, 6)
	clients := addresses[:3]
	routes := addresses[3:]
	for i := range c.processes {
		Files{fmt.Sprint("n", i, ".conf"): fmt.Sprintf("server_name: n%d\nlisten: %q\njetstream {store_dir: %q, sync_interval: always}\ncluster {name: pawl, listen: %q, routes: [\"nats://%s\"]}\n",
			i, clients[i], c.store(i), routes[i], strings.Join(routes, `", "nats://`))}.Write(t, c.dir)
		c.Start(i)
	}
	c.URL = strings.Join(clients, ",")
	return c
}

// FreeAddresses returns some on loopback, for programs that must come back where they were.
// They are below the ports that the system hands out by itself.
func FreeAddresses(t T, count int) (addresses []string) {
	for port := 20_000 + os.Getpid()%10_000; len(addresses) < count; port++ {
		address := fmt.Sprint("127.0.0.1:", port)
		if _, isTaken := promised.LoadOrStore(address, true); isTaken {
			continue
		}
		if listener, err := net.Listen("tcp", address); err == nil {
			Must(t, listener.Close())
			addresses = append(addresses, address)
		}
	}
	return addresses
}

var promised sync.Map

func (c *NATSCluster) store(i int) string { return filepath.Join(c.dir, fmt.Sprint("store", i)) }

// Start starts a server that has been killed.
func (c *NATSCluster) Start(i int) {
	c.processes[i] = Start(c.t, nil, filepath.Join(c.dir, "nats-server"), "-c", filepath.Join(c.dir, fmt.Sprint("n", i, ".conf")))
	c.started = append(c.started, c.processes[i])
}

// Log returns the output of each server that has run.
func (c *NATSCluster) Log() string {
	var log strings.Builder
	for _, process := range c.started {
		log.WriteString(process.Log())
	}
	return log.String()
}

// KillLeader kills the server that leads a stream, and returns which it was.
func (c *NATSCluster) KillLeader(stream string) (leader int) {
	conn, err := nats.Connect(c.URL)
	Must(c.t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	Must(c.t, err)
	Await(c.t, stream+" has a leader and two current replicas", func() bool {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		found, err := js.Stream(ctx, stream)
		if err != nil {
			return false
		}
		cluster := found.CachedInfo().Cluster
		_, err = fmt.Sscanf(cluster.Leader, "n%d", &leader)
		return err == nil && !slices.ContainsFunc(cluster.Replicas, func(peer *jetstream.PeerInfo) bool { return !peer.Current })
	})
	c.processes[leader].Kill()
	return leader
}

// Wipe starts all three again with nothing stored.
func (c *NATSCluster) Wipe() {
	for i, process := range c.processes {
		process.Kill()
		Must(c.t, os.RemoveAll(c.store(i)))
	}
	for i := range c.processes {
		c.Start(i)
	}
}
