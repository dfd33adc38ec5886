// Package natstest gives a test a NATS server of its own, with JetStream and no port.
package natstest

import (
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// Start returns a way to connect to a new server. Both end with the test.
func Start(t *testing.T) (connect func() *nats.Conn) {
	t.Helper()
	running, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	running.Start()
	t.Cleanup(running.WaitForShutdown)
	t.Cleanup(running.Shutdown)
	return func() *nats.Conn {
		conn, err := nats.Connect("", nats.InProcessServer(running))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(conn.Close)
		return conn
	}
}
