package world

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// Root returns the top of Pawl's checkout.
var Root = sync.OnceValue(func() string {
	output, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", Module).Output()
	if err != nil {
		panic(fmt.Errorf("finding Pawl's checkout: %w", err))
	}
	return strings.TrimSpace(string(output))
})

// Corpus returns the path of name in the corpus of real fleets and indexes. The corpus is other people's work, so it
// is not in this repository. The test is skipped unless PAWL_CORPUS names its folder.
func Corpus(tb testing.TB, name string) string {
	tb.Helper()
	dir := os.Getenv("PAWL_CORPUS")
	if dir == "" {
		tb.Skip("PAWL_CORPUS does not name a folder of real fleets and indexes")
	}
	return filepath.Join(dir, name)
}
