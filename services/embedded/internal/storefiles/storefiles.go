// Package storefiles checks the files of the embedded NATS server before it starts, and sets damaged ones aside.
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
	// statusName is a file beside bus/. It exists once a store has been opened, so that a bus/ that is gone is noticed.
	// It is empty, except between finding damage and recording that in the store, when it describes the damage.
	statusName = "store-status"
)

// Store is a data directory whose bus/ NATS can open.
type Store struct {
	// Dir is the directory for NATS.
	Dir string
	// Damage says what was wrong with the files, and is empty if nothing was.
	Damage string
	// KeptIn is where damaged files were put just now, if any were.
	KeptIn   string
	WriteLog *WriteLog

	statusFile string
}

// Open checks the store in a data directory. If records are lost, it leaves an empty store. If only files that can
// be made anew are damaged, it takes just those away. The caller closes the WriteLog.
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
			return nil, fmt.Errorf("the store in %s is damaged (%s), and cannot be set aside: %w", store.Dir, store.Damage, err)
		}
		clear(found.acknowledged)
	}
	if err := os.MkdirAll(store.Dir, 0o700); err != nil {
		return nil, err
	}
	store.WriteLog, err = openWriteLog(store.Dir, found.acknowledged)
	return store, err
}

// Confirm is called once the store is open, and itself has a record of any damage.
func (s *Store) Confirm() error { return replaceFile(s.statusFile, "") }

// setAside moves the damaged files to a new folder in parent.
func (s *Store) setAside(problems []problem, parent string, now time.Time) error {
	worst := problems[max(slices.IndexFunc(problems, func(p problem) bool { return p.isLoss }), 0)]
	if s.Damage == "" {
		s.Damage = worst.description
	}
	// From here on the evidence goes, so a crash must not lose the finding.
	if err := replaceFile(s.statusFile, s.Damage); err != nil {
		return err
	}
	paths := []string{natsDir, writeLogName}
	if !worst.isLoss {
		paths = nil
		for _, p := range problems {
			paths = append(paths, p.rebuilt...)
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

// replaceFile gives a file new content in one step, and syncs it.
func replaceFile(path, content string) error {
	draft, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = draft.WriteString(content)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_ = dir.Sync() // not every system can sync a directory
		return dir.Close()
	}
	return nil
}
