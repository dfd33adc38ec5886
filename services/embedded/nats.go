package embedded

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/pawl-dev/pawl/services/embedded/internal/storefiles"
	"github.com/pawl-dev/pawl/services/internal/diskspace"
)

// noStorageLimit leaves the disk as the only limit. NATS would otherwise go by the room that there is when it starts.
const noStorageLimit = 1 << 60

// prepareStore returns the directory for NATS, once its files have been checked.
func (r *run) prepareStore() (string, error) {
	if r.options.Once {
		// JetStream wants a directory even when all its streams are in memory.
		dir, err := os.MkdirTemp(r.options.DataDir, "run-")
		if err != nil {
			return "", err
		}
		r.onClose(func() { _ = os.RemoveAll(dir) })
		return dir, nil
	}
	store, err := storefiles.Open(r.options.DataDir, time.Now())
	if err != nil {
		return "", err
	}
	r.store = store
	r.onClose(store.WriteLog.Close)
	if store.KeptIn != "" {
		r.options.Logger.Error("damaged files of the store are set aside", "damage", store.Damage, "in", store.KeptIn)
	}
	return store.Dir, nil
}

// startNATS starts a server that listens on no port.
func (r *run) startNATS() (*server.Server, error) {
	storeDir, err := r.prepareStore()
	if err != nil {
		return nil, err
	}
	// SyncAlways, because first-seen times and history exist nowhere else.
	nats, err := server.NewServer(&server.Options{
		DontListen: true, NoSigs: true, JetStream: true, StoreDir: storeDir, SyncAlways: true,
		JetStreamMaxStore: noStorageLimit,
	})
	if err != nil {
		return nil, err
	}
	log := &natsLog{log: r.options.Logger.With("service", "nats"), onWriteError: func(err error) {
		r.interrupt(&diskspace.Error{Dir: storeDir, Err: err})
	}}
	nats.SetLogger(log, false, false)
	nats.Start()
	r.onClose(func() {
		if r.options.Once {
			// Or else the server sleeps 50 ms to tell consumers, which are gone by now.
			_ = nats.ShutdownJetStream()
		}
		nats.Shutdown()
		nats.WaitForShutdown()
	})
	if fatal := log.firstFatal.Load(); fatal != nil {
		return nil, fmt.Errorf("starting the embedded NATS server: %s", *fatal)
	}
	if !nats.ReadyForConnections(time.Minute) {
		return nil, errors.New("the embedded NATS server did not start")
	}
	return nats, nil
}

// natsLog passes the server's warnings and errors on to Pawl's log.
type natsLog struct {
	log *slog.Logger
	// onWriteError is called when the server fails to write. It then takes no more writes until it starts again,
	// and tells nobody but its logger.
	onWriteError func(error)
	// firstFatal is why the server gave up.
	firstFatal atomic.Pointer[string]
}

// routineWarnings are what the server says when it starts after a kill, and rebuilds its index from the records.
var routineWarnings = []string{"Stream state outdated", "from index errored: prior state"}

func (l *natsLog) Fatalf(format string, args ...any) {
	l.firstFatal.CompareAndSwap(nil, new(fmt.Sprintf(format, args...)))
	l.Errorf(format, args...)
}

func (l *natsLog) Errorf(format string, args ...any) {
	message := strings.TrimSpace(fmt.Sprintf(format, args...))
	l.log.Error("NATS reports an error", "error", message)
	l.findWriteError(message, args)
}

func (l *natsLog) Warnf(format string, args ...any) {
	message := strings.TrimSpace(fmt.Sprintf(format, args...))
	if slices.ContainsFunc(routineWarnings, func(routine string) bool { return strings.Contains(message, routine) }) {
		l.log.Debug("NATS rebuilds an index", "warning", message)
		return
	}
	l.log.Warn("NATS warns", "warning", message)
	l.findWriteError(message, args)
}

func (l *natsLog) findWriteError(message string, args []any) {
	isCritical := strings.Contains(strings.ToLower(message), "critical write error") ||
		strings.Contains(message, "disabling JetStream")
	for _, arg := range args {
		err, isError := arg.(error)
		if isError && (isCritical || diskspace.IsFull(err)) {
			l.onWriteError(err)
		}
	}
}

func (*natsLog) Noticef(string, ...any) {}
func (*natsLog) Debugf(string, ...any)  {}
func (*natsLog) Tracef(string, ...any)  {}
