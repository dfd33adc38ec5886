package world

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// NATSCluster is a cluster of three nats-server processes that sync each write to disk.
type NATSCluster struct {
	// URL lists the three servers, separated by commas.
	URL string

	t         T
	dir       string
	processes [3]*Process
	// started holds every process that was ever started, killed ones included.
	started []*Process
}

// BuildNATS compiles nats-server into dir, at the version that Pawl embeds.
func BuildNATS(t T, dir string) {
	t.Helper()
	const server = "github.com/nats-io/nats-server/v2"
	build := exec.Command("go", "build", "-ldflags=-w", "-o", filepath.Join(dir, "nats-server"), server)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building nats-server: %v\n%s", err, output)
	}
}

const natsClusterConfig = `server_name: n%d
listen: %q
jetstream {store_dir: %q, sync_interval: always}
cluster {name: pawl, listen: %q, routes: ["nats://%s"]}
`

// NewNATSCluster compiles nats-server and starts the cluster.
func NewNATSCluster(t T) *NATSCluster {
	t.Helper()
	c := &NATSCluster{t: t, dir: t.TempDir()}
	BuildNATS(t, c.dir)
	addresses := FreeAddresses(t, 6)
	clients := addresses[:3]
	routes := addresses[3:]
	allRoutes := strings.Join(routes, `", "nats://`)
	for i := range c.processes {
		config := fmt.Sprintf(natsClusterConfig, i, clients[i], c.storeDir(i), routes[i], allRoutes)
		Files{natsConfigName(i): config}.Write(t, c.dir)
		c.Start(i)
	}
	c.URL = strings.Join(clients, ",")
	return c
}

func natsConfigName(i int) string { return fmt.Sprint("n", i, ".conf") }

func (c *NATSCluster) storeDir(i int) string { return filepath.Join(c.dir, fmt.Sprint("store", i)) }

// Start starts server i, which must not be running.
func (c *NATSCluster) Start(i int) {
	config := filepath.Join(c.dir, natsConfigName(i))
	c.processes[i] = Start(c.t, nil, filepath.Join(c.dir, "nats-server"), "-c", config)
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

// KillLeader waits until a stream's replicas are current, kills the stream's leader, and returns that server's index.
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
		isBehind := func(peer *jetstream.PeerInfo) bool { return !peer.Current }
		return err == nil && !slices.ContainsFunc(cluster.Replicas, isBehind)
	})
	c.processes[leader].Kill()
	return leader
}

// Wipe kills the three servers, deletes their stores, and starts them again.
func (c *NATSCluster) Wipe() {
	for i, process := range c.processes {
		process.Kill()
		Must(c.t, os.RemoveAll(c.storeDir(i)))
	}
	for i := range c.processes {
		c.Start(i)
	}
}

// LoseKeys purges the keys that match a subject pattern from a bucket, on all three servers. Like the loss of a file,
// it leaves no delete markers.
func (c *NATSCluster) LoseKeys(bucket, keys string) {
	conn, err := nats.Connect(c.URL)
	Must(c.t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	Must(c.t, err)
	Await(c.t, bucket+" has lost "+keys, func() bool {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		stream, err := js.Stream(ctx, "KV_"+bucket)
		return err == nil && stream.Purge(ctx, jetstream.WithPurgeSubject("$KV."+bucket+"."+keys)) == nil
	})
}
