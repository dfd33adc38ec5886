package embedded

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"
)

// port is a listener that outlasts the servers that take turns on it, so that its address stays open between them.
type port struct {
	listener net.Listener
	accepted chan net.Conn
	// closed ends when the port is closed.
	closed context.Context
	cancel context.CancelFunc
}

func newPort(listener net.Listener) *port {
	p := &port{listener: listener, accepted: make(chan net.Conn)}
	p.closed, p.cancel = context.WithCancel(context.Background())
	go p.accept()
	return p
}

func (p *port) accept() {
	const retryDelay = 100 * time.Millisecond
	for {
		conn, err := p.listener.Accept()
		if p.closed.Err() != nil && err != nil || errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(retryDelay) // such as for a lack of file descriptors
			continue
		}
		select {
		case p.accepted <- conn:
		case <-p.closed.Done():
			_ = conn.Close()
		}
	}
}

func (p *port) close() {
	p.cancel()
	_ = p.listener.Close()
}

// lend returns a listener for one server. Closing it leaves the port open.
func (p *port) lend() net.Listener {
	returned := make(chan struct{})
	return lentPort{port: p, returned: returned, giveBack: sync.OnceFunc(func() { close(returned) })}
}

type lentPort struct {
	port     *port
	returned <-chan struct{}
	giveBack func()
}

func (l lentPort) Accept() (net.Conn, error) {
	select {
	case conn := <-l.port.accepted:
		return conn, nil
	case <-l.returned:
		return nil, net.ErrClosed
	}
}

func (l lentPort) Close() error {
	l.giveBack()
	return nil
}

func (l lentPort) Addr() net.Addr { return l.port.listener.Addr() }
