// Package storefiles checks the files of the embedded NATS server before it starts, and sets damaged files aside.
package storefiles

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	// natsDir is the server's own folder in bus/.
	natsDir = "jetstream"
	// statusName is a file next to bus/. It is created when a store is first opened, so that a missing bus/ is noticed.
	// It is normally empty. From when damage is found until the store has recorded the damage, it describes the damage.
	statusName = "store-status"
)

// Store is a data directory's bus/ folder, checked and ready for NATS to open.
type Store struct {
	// Dir is the directory for NATS.
	Dir string
	// Damage says what was wrong with the files, and is empty if nothing was.
	Damage string
	// KeptIn is the folder to which Open moved damaged files. It is empty if Open moved none.
	KeptIn   string
	WriteLog *WriteLog

	statusFile string
}

// Open checks the store in a data directory. If records are lost, it leaves an empty store. If the only damaged
// files can be recreated, it removes just those files. The caller must close the store's WriteLog.
func Open(dataDir string, now time.Time) (*Store, error) {
	store := &Store{Dir: filepath.Join(dataDir, "bus"), statusFile: filepath.Join(dataDir, statusName)}
	status, err := os.ReadFile(store.statusFile)
	hadStore := err == nil
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	store.Damage = string(status)
	found, err := inspect(store.Dir, hadStore)
	if err != nil {
		return nil, fmt.Errorf("checking the store: %w", err)
	}
	if len(found.problems) > 0 {
		if err := store.setAside(found.problems, filepath.Join(dataDir, "damaged"), now); err != nil {
			return nil, fmt.Errorf("the store in %s is damaged (%s), and cannot be set aside: %w",
				store.Dir, store.Damage, err)
		}
		clear(found.acknowledged)
	}
	if err := os.MkdirAll(store.Dir, 0o700); err != nil {
		return nil, err
	}
	store.WriteLog, err = openWriteLog(store.Dir, found.acknowledged)
	return store, err
}

// Confirm marks the store as opened, and clears the description of any damage from the status file. Call it once the
// bus is open and has recorded the damage.
func (s *Store) Confirm() error { return replaceFile(s.statusFile, "") }

// setAside moves the damaged files to a new folder in parent.
func (s *Store) setAside(problems []problem, parent string, now time.Time) error {
	worst := problems[0]
	if i := slices.IndexFunc(problems, func(p problem) bool { return p.isLoss }); i >= 0 {
		worst = problems[i]
	}
	if s.Damage == "" {
		s.Damage = worst.description
	}
	// Record the damage before moving the files, because after a crash the next start could no longer detect it.
	if err := replaceFile(s.statusFile, s.Damage); err != nil {
		return err
	}
	var paths []string
	if worst.isLoss {
		paths = []string{natsDir, writeLogName}
	} else {
		for _, p := range problems {
			paths = append(paths, p.rebuildable...)
		}
	}
	keptIn := filepath.Join(parent, now.UTC().Format("20060102T150405.000Z"))
	for _, path := range paths {
		from := filepath.Join(s.Dir, path)
		if _, err := os.Lstat(from); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := move(from, filepath.Join(keptIn, path)); err != nil {
			return err
		}
		s.KeptIn = keptIn
	}
	return nil
}

func move(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	return os.Rename(from, to)
}

// replaceFile replaces a file's content atomically, and syncs the file.
func replaceFile(path, content string) error {
	temporary, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, writeErr := temporary.WriteString(content)
	syncErr := temporary.Sync()
	closeErr := temporary.Close()
	if err := errors.Join(writeErr, syncErr, closeErr); err != nil {
		return err
	}
	if err := os.Rename(temporary.Name(), path); err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_ = dir.Sync() // not every system can sync a directory
		return dir.Close()
	}
	return nil
}
