package bare

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	lockSuffix = ".lock"
	// unusedLifetime ends the clones of repositories that are no longer configured, or were named once on a command line.
	unusedLifetime = 14 * 24 * time.Hour
)

// noteUse dates the clone in dir, and the first time each day deletes its unused neighbours. It goes by the file system's clock.
func noteUse(dir string) {
	info, err := os.Stat(dir + lockSuffix)
	if err != nil || time.Since(info.ModTime()) < 24*time.Hour && info.Size() > 0 || os.WriteFile(dir+lockSuffix, []byte("\n"), 0o600) != nil {
		return
	}
	neighbours, _ := os.ReadDir(filepath.Dir(dir))
	for _, entry := range neighbours {
		name := filepath.Join(filepath.Dir(dir), entry.Name())
		if info, err := entry.Info(); err != nil || !strings.HasSuffix(name, lockSuffix) || time.Since(info.ModTime()) < unusedLifetime {
			continue
		}
		// The lock's file stays, as another process may be waiting on it.
		lock := flock.New(name)
		if isFree, _ := lock.TryLock(); isFree {
			_ = os.RemoveAll(strings.TrimSuffix(name, lockSuffix))
			_ = lock.Unlock() // it is only a cache
		}
	}
}
