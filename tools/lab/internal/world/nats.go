package world

import (
	"bufio"
	"io"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// NewNATS starts a NATS server with JetStream, and returns its host and port.
func NewNATS(t T) string {
	t.Helper()
	nats, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true})
	Must(t, err)
	nats.Start()
	t.Cleanup(func() {
		nats.Shutdown()
		nats.WaitForShutdown()
	})
	if !nats.ReadyForConnections(time.Minute) {
		t.Fatalf("NATS did not start")
	}
	return nats.Addr().String()
}

// Doubler stands in front of a NATS server and delivers every job, event and state update twice.
type Doubler struct {
	// Address is its host and port.
	Address string
	// Jobs, Events and Updates count the messages that were doubled.
	Jobs, Events, Updates atomic.Int64
}

// NewDoubler returns a doubler for the server at that host and port.
func NewDoubler(t T, upstream string) *Doubler {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	d := &Doubler{Address: listener.Addr().String()}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go d.relay(client, upstream)
		}
	}()
	return d
}

func (d *Doubler) relay(client net.Conn, upstream string) {
	defer func() { _ = client.Close() }()
	nats, err := net.Dial("tcp", upstream)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(nats, client)
		_ = nats.Close()
	}()
	for frames := bufio.NewReader(nats); ; {
		frame, subject, err := readFrame(frames)
		if counter := d.counter(subject); counter != nil {
			counter.Add(1)
			frame = append(frame, frame...)
		}
		if _, writeErr := client.Write(frame); err != nil || writeErr != nil {
			return
		}
	}
}

func (d *Doubler) counter(subject string) *atomic.Int64 {
	switch {
	case strings.HasPrefix(subject, "pawl.jobs."):
		return &d.Jobs
	case strings.HasPrefix(subject, "pawl.events."):
		return &d.Events
	case strings.HasPrefix(subject, "$KV.pawl_state."):
		return &d.Updates
	}
	return nil
}

// readFrame reads one line of the NATS protocol, with its payload if it is a message.
func readFrame(frames *bufio.Reader) (frame []byte, subject string, err error) {
	line, err := frames.ReadBytes('\n')
	fields := strings.Fields(string(line))
	if err != nil || len(fields) < 4 || fields[0] != "MSG" && fields[0] != "HMSG" {
		return line, "", err
	}
	size, err := strconv.Atoi(fields[len(fields)-1])
	if err != nil {
		return nil, "", err
	}
	payload := make([]byte, size+len("\r\n"))
	_, err = io.ReadFull(frames, payload)
	return append(line, payload...), fields[1], err
}
