package cli

import (
	"os"
	"runtime/debug"
)

// paceCollector lets a single command's heap grow by half and 40 MiB between collections, and not double. That spares a small
// fleet a dozen collections, and a large one a fifth of its memory. The ballast is never touched, so it takes none.
func paceCollector() (ballast []byte) {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") != "" {
		return nil
	}
	debug.SetGCPercent(50)
	return make([]byte, 80<<20)
}
