package bare

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestUnusedClonesAreDeleted(t *testing.T) {
	root := t.TempDir()
	for name, days := range map[string]int{"opened": 20, "recent": 13, "unused": 15} {
		dir := filepath.Join(root, name)
		used := time.Now().AddDate(0, 0, -days)
		err := errors.Join(
			os.Mkdir(dir, 0o700),
			os.WriteFile(dir+lockSuffix, nil, 0o600),
			os.Chtimes(dir+lockSuffix, used, used),
		)
		if err != nil {
			t.Fatal(err)
		}
	}
	markUsedAndPrune(filepath.Join(root, "opened"))
	for name, isKept := range map[string]bool{"opened": true, "recent": true, "unused": false} {
		if _, err := os.Stat(filepath.Join(root, name)); (err == nil) != isKept {
			t.Errorf("%s: %v", name, err)
		}
	}
}
