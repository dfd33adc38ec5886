package world

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// NewNATS starts a NATS server with JetStream, and returns its host and port.
func NewNATS(t T) string { return NewNATSWith(t, "") }

// NewNATSWith is like NewNATS, but reads a configuration file first, which may define users.
func NewNATSWith(t T, file string) string {
	t.Helper()
	options := &server.Options{}
	if file != "" {
		Must(t, options.ProcessConfigFile(file))
	}
	options.Host = "127.0.0.1"
	options.Port = server.RANDOM_PORT
	options.JetStream = true
	options.StoreDir = t.TempDir()
	options.NoSigs = true
	nats, err := server.NewServer(options)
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

// DuplicatingProxy is a proxy for a NATS server that makes every job, event and state update arrive twice.
type DuplicatingProxy struct {
	// Address is the proxy's host and port.
	Address string
	// Jobs, Events and Updates count the messages that were duplicated.
	Jobs, Events, Updates atomic.Int64
}

// NewDuplicatingProxy starts a proxy for the NATS server at upstream, which is a host and port.
func NewDuplicatingProxy(t T, upstream string) *DuplicatingProxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	d := &DuplicatingProxy{Address: listener.Addr().String()}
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

func (d *DuplicatingProxy) relay(client net.Conn, upstream string) {
	defer func() { _ = client.Close() }()
	nats, err := net.Dial("tcp", upstream)
	if err != nil {
		return
	}
	go func() {
		copyFrames(nats, client, d.nakFirstDelivery)
		_ = nats.Close()
	}()
	copyFrames(client, nats, d.repeatUpdate)
}

// nakFirstDelivery turns the acknowledgement of a message's first delivery into a request to redeliver the message.
func (d *DuplicatingProxy) nakFirstDelivery(frame []byte, subject string) []byte {
	// An acknowledgement's subject ends in the count of deliveries and four more numbers.
	tokens := strings.Split(subject, ".")
	unacknowledged, isAck := bytes.CutSuffix(frame, []byte("+ACK\r\n"))
	if !isAck || !strings.HasPrefix(subject, "$JS.ACK.") || tokens[len(tokens)-5] != "1" {
		return frame
	}
	if slices.Contains(tokens, "PAWL_JOBS") {
		d.Jobs.Add(1)
	} else {
		d.Events.Add(1)
	}
	return append(unacknowledged, "-NAK\r\n"...)
}

// repeatUpdate sends a state update twice. Watches acknowledge nothing, so redelivery cannot duplicate their messages.
func (d *DuplicatingProxy) repeatUpdate(frame []byte, subject string) []byte {
	if !strings.HasPrefix(subject, "$KV.pawl_state.") {
		return frame
	}
	d.Updates.Add(1)
	return append(frame, frame...)
}

// copyFrames copies NATS protocol frames, passing each through alter, until reading or writing fails.
func copyFrames(to io.Writer, from io.Reader, alter func(frame []byte, subject string) []byte) {
	frames := bufio.NewReader(from)
	for {
		frame, subject, readErr := readFrame(frames)
		_, writeErr := to.Write(alter(frame, subject))
		if readErr != nil || writeErr != nil {
			return
		}
	}
}

// readFrame reads one line of the NATS protocol, with its payload if it is a message.
func readFrame(frames *bufio.Reader) (frame []byte, subject string, err error) {
	line, err := frames.ReadBytes('\n')
	fields := strings.Fields(string(line))
	if err != nil || len(fields) < 3 || !slices.Contains([]string{"MSG", "HMSG", "PUB", "HPUB"}, fields[0]) {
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
