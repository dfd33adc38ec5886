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

	natsserver "github.com/nats-io/nats-server/v2/server"

	"github.com/pawl-dev/pawl/services/embedded/internal/storefiles"
	"github.com/pawl-dev/pawl/services/internal/diskspace"
)

// noStorageLimit makes the disk the only limit. By default NATS would limit itself to the space that is free when it
// starts.
const noStorageLimit = 1 << 60

// prepareStore returns the directory for NATS. If the state is kept on disk, it first checks the files for damage.
func (in *instance) prepareStore() (string, error) {
	if !in.host.keepsStateOnDisk {
		// JetStream needs a directory even when all its streams are in memory.
		dir, err := os.MkdirTemp(in.host.dataDir, "run-")
		if err != nil {
			return "", err
		}
		in.cleanups.push(func() { _ = os.RemoveAll(dir) })
		return dir, nil
	}
	store, err := storefiles.Open(in.host.dataDir, time.Now())
	if err != nil {
		return "", err
	}
	in.store = store
	in.cleanups.push(store.WriteLog.Close)
	if store.KeptIn != "" {
		in.host.log.Error("damaged files of the store are set aside", "damage", store.Damage, "in", store.KeptIn)
	}
	return store.Dir, nil
}

// startNATS starts a NATS server that accepts only in-process connections.
func (in *instance) startNATS() (*natsserver.Server, error) {
	storeDir, err := in.prepareStore()
	if err != nil {
		return nil, err
	}
	natsServer, err := natsserver.NewServer(&natsserver.Options{
		DontListen:        true,
		NoSigs:            true,
		JetStream:         true,
		JetStreamMaxStore: noStorageLimit,
		StoreDir:          storeDir,
		SyncAlways:        true, // first-seen times and the history of events exist nowhere else
	})
	if err != nil {
		return nil, err
	}
	logger := &natsLogger{
		log:          in.host.log.With("service", "nats"),
		onWriteError: func(err error) { in.interrupt(&diskspace.Error{Dir: storeDir, Err: err}) },
	}
	const logsDebug, logsTrace = false, false
	natsServer.SetLogger(logger, logsDebug, logsTrace)
	natsServer.Start()
	in.cleanups.push(func() { in.stopNATS(natsServer) })
	if fatal := logger.firstFatal.Load(); fatal != nil {
		return nil, fmt.Errorf("starting the embedded NATS server: %s", *fatal)
	}
	if !natsServer.ReadyForConnections(time.Minute) {
		return nil, errors.New("the embedded NATS server did not start")
	}
	return natsServer, nil
}

func (in *instance) stopNATS(natsServer *natsserver.Server) {
	if !in.host.keepsStateOnDisk {
		// Without this call, Shutdown sleeps for 50 ms to notify consumers, although they have already stopped.
		_ = natsServer.ShutdownJetStream()
	}
	natsServer.Shutdown()
	natsServer.WaitForShutdown()
}

// natsLogger passes the NATS server's warnings and errors on to Pawl's log.
type natsLogger struct {
	log *slog.Logger
	// onWriteError is called when the server fails to write to its store. The server then accepts no more writes until
	// it is restarted, and reports the failure only to its logger.
	onWriteError func(error)
	// firstFatal is the first fatal message, which says why the server stopped.
	firstFatal atomic.Pointer[string]
}

// routineWarnings are parts of the warnings that the server logs when it rebuilds its index after it was killed.
var routineWarnings = []string{"Stream state outdated", "from index errored: prior state"}

func (l *natsLogger) Fatalf(format string, args ...any) {
	l.firstFatal.CompareAndSwap(nil, new(fmt.Sprintf(format, args...)))
	l.Errorf(format, args...)
}

func (l *natsLogger) Errorf(format string, args ...any) {
	message := strings.TrimSpace(fmt.Sprintf(format, args...))
	l.log.Error("NATS reports an error", "error", message)
	l.reportWriteErrors(message, args)
}

func (l *natsLogger) Warnf(format string, args ...any) {
	message := strings.TrimSpace(fmt.Sprintf(format, args...))
	if slices.ContainsFunc(routineWarnings, func(routine string) bool { return strings.Contains(message, routine) }) {
		l.log.Debug("NATS rebuilds an index", "warning", message)
		return
	}
	l.log.Warn("NATS warns", "warning", message)
	l.reportWriteErrors(message, args)
}

// reportWriteErrors calls onWriteError for each error among a log message's arguments that means a failed write.
func (l *natsLogger) reportWriteErrors(message string, args []any) {
	isCritical := strings.Contains(strings.ToLower(message), "critical write error") ||
		strings.Contains(message, "disabling JetStream")
	for _, arg := range args {
		err, isError := arg.(error)
		if isError && (isCritical || diskspace.IsFull(err)) {
			l.onWriteError(err)
		}
	}
}

func (*natsLogger) Noticef(string, ...any) {}
func (*natsLogger) Debugf(string, ...any)  {}
func (*natsLogger) Tracef(string, ...any)  {}
