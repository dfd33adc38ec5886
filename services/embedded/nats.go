package embedded

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// startNATS starts a server that listens on no port.
func (p *Pawl) startNATS(dataDir string, once bool) (*server.Server, error) {
	storeDir := filepath.Join(dataDir, "bus")
	if once {
		// JetStream wants a directory even when all its streams are in memory.
		var err error
		if storeDir, err = os.MkdirTemp(dataDir, "run-"); err != nil {
			return nil, err
		}
		p.onClose(func() { _ = os.RemoveAll(storeDir) })
	} else {
		unlock, err := lockDataDir(dataDir)
		if err != nil {
			return nil, err
		}
		p.onClose(unlock)
	}
	// SyncAlways, because first-seen times and history exist nowhere else.
	nats, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: storeDir, SyncAlways: true})
	if err != nil {
		return nil, err
	}
	log := &fatalLog{}
	nats.SetLogger(log, false, false)
	nats.Start()
	p.onClose(func() {
		if once {
			// Or else the server sleeps 50 ms to tell consumers, which are gone by now.
			_ = nats.ShutdownJetStream()
		}
		nats.Shutdown()
		nats.WaitForShutdown()
	})
	if fatal := log.first.Load(); fatal != nil {
		return nil, fmt.Errorf("starting the embedded NATS server: %s", *fatal)
	}
	if !nats.ReadyForConnections(time.Minute) {
		return nil, errors.New("the embedded NATS server did not start")
	}
	return nats, nil
}

// fatalLog keeps why the server gave up, which it tells only its logger.
type fatalLog struct{ first atomic.Pointer[string] }

func (l *fatalLog) Fatalf(format string, args ...any) {
	l.first.CompareAndSwap(nil, new(fmt.Sprintf(format, args...)))
}

func (*fatalLog) Noticef(string, ...any) {}
func (*fatalLog) Warnf(string, ...any)   {}
func (*fatalLog) Errorf(string, ...any)  {}
func (*fatalLog) Debugf(string, ...any)  {}
func (*fatalLog) Tracef(string, ...any)  {}
