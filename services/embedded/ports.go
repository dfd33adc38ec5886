package embedded

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"
)

// port keeps an address open while the servers behind it are replaced. It accepts connections itself, and hands each
// connection to whichever server is running.
type port struct {
	listener net.Listener
	accepted chan net.Conn
	// lifetime is cancelled when the port is closed.
	lifetime context.Context
	cancel   context.CancelFunc
}

func newPort(listener net.Listener) *port {
	lifetime, cancel := context.WithCancel(context.Background())
	p := &port{listener: listener, accepted: make(chan net.Conn), lifetime: lifetime, cancel: cancel}
	go p.acceptLoop()
	return p
}

func (p *port) acceptLoop() {
	const retryDelay = 100 * time.Millisecond
	for {
		conn, err := p.listener.Accept()
		if err != nil {
			if p.lifetime.Err() != nil || errors.Is(err, net.ErrClosed) {
				return
			}
			time.Sleep(retryDelay) // the error is transient, such as a lack of file descriptors
			continue
		}
		select {
		case p.accepted <- conn:
		case <-p.lifetime.Done():
			_ = conn.Close()
		}
	}
}

func (p *port) close() {
	p.cancel()
	_ = p.listener.Close()
}

// newListener returns a listener for one server. Closing the listener leaves the port open.
func (p *port) newListener() net.Listener {
	closed := make(chan struct{})
	return portListener{port: p, closed: closed, markClosed: sync.OnceFunc(func() { close(closed) })}
}

// portListener is a net.Listener that gets its connections from a port.
type portListener struct {
	port       *port
	closed     <-chan struct{}
	markClosed func()
}

func (l portListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.port.accepted:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l portListener) Close() error {
	l.markClosed()
	return nil
}

func (l portListener) Addr() net.Addr { return l.port.listener.Addr() }
