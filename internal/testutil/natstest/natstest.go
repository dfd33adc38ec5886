// Package natstest gives a test a NATS server of its own, with JetStream and no port.
package natstest

import (
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// Start starts a server, and returns a function that connects to it. The server and its connections are closed when
// the test ends.
func Start(t *testing.T) (connect func() *nats.Conn) {
	t.Helper()
	options := &server.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: t.TempDir()}
	natsServer, err := server.NewServer(options)
	if err != nil {
		t.Fatal(err)
	}
	natsServer.Start()
	t.Cleanup(natsServer.WaitForShutdown)
	t.Cleanup(natsServer.Shutdown)
	return func() *nats.Conn {
		conn, err := nats.Connect("", nats.InProcessServer(natsServer))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(conn.Close)
		return conn
	}
}
