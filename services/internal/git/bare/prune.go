package bare

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	// lockSuffix turns a clone's directory into the name of its lock file. The lock file's modification time
	// records when the clone was last used.
	lockSuffix = ".lock"
	// pruneInterval is how often opening a clone records its use and prunes other clones.
	pruneInterval = 24 * time.Hour
	// unusedLifetime is how long an unused clone is kept. Clones fall out of use when a repository leaves the
	// configuration, or was named only once on a command line.
	unusedLifetime = 14 * 24 * time.Hour
)

// markUsedAndPrune records that the clone in dir is in use, and deletes the unused clones beside it. It does so at
// most once in each pruneInterval. It uses the system clock, because the times that it compares are those of files.
func markUsedAndPrune(dir string) {
	lockFile := dir + lockSuffix
	info, err := os.Stat(lockFile)
	if err != nil {
		return
	}
	// A lock file is empty until its first use is recorded.
	if info.Size() > 0 && time.Since(info.ModTime()) < pruneInterval {
		return
	}
	if err := os.WriteFile(lockFile, []byte("\n"), 0o600); err != nil {
		return
	}
	pruneUnusedClones(filepath.Dir(dir))
}

// pruneUnusedClones deletes the unused clones in parent. It ignores failures, because clones are only a cache.
func pruneUnusedClones(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		lockFile := filepath.Join(parent, entry.Name())
		dir, isLockFile := strings.CutSuffix(lockFile, lockSuffix)
		if !isLockFile {
			continue
		}
		if info, err := entry.Info(); err != nil || time.Since(info.ModTime()) < unusedLifetime {
			continue
		}
		// The lock file stays, because another process may be waiting on it.
		lock := flock.New(lockFile)
		if isAcquired, _ := lock.TryLock(); isAcquired {
			_ = os.RemoveAll(dir)
			_ = lock.Unlock()
		}
	}
}
