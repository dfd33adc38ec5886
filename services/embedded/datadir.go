package embedded

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// dataFormat is the version of the data directory's layout.
const dataFormat = "1"

// prepareDataDir creates the data directory and its format file. It rejects a directory that has another format.
func prepareDataDir(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("creating the data directory: %w", err)
	}
	formatFile := filepath.Join(dir, "format")
	content, err := os.ReadFile(formatFile)
	format := strings.TrimSpace(string(content))
	switch {
	case err != nil && !errors.Is(err, os.ErrNotExist):
		return err
	case format == "":
		return os.WriteFile(formatFile, []byte(dataFormat+"\n"), 0o600)
	case format != dataFormat:
		return fmt.Errorf("%s has format %s and this Pawl reads format %s; run a newer Pawl, "+
			"or, if no newer Pawl has used the directory, delete the damaged file %s",
			dir, format, dataFormat, formatFile)
	}
	return nil
}

// lockDataDir prevents two NATS servers from using the same files.
func lockDataDir(dir string) (unlock func(), err error) {
	lock := flock.New(filepath.Join(dir, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, fmt.Errorf("another Pawl is using %s; stop it, or choose another --data-dir", dir)
	}
	return func() { _ = lock.Unlock() }, nil
}
