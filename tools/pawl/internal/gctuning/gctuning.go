package cli

import (
	"os"
	"runtime/debug"
)

// tuneGC sets the garbage collector up for a single command, unless the user has tuned it. The heap may then grow by
// 50% plus 40 MiB between collections, instead of by 100%. That saves a small fleet a dozen collections, and a large
// fleet a fifth of its memory.
//
// The 40 MiB come from the returned ballast, which the caller must keep alive. It is never touched, so it uses no RAM.
func tuneGC() (ballast []byte) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return nil
	}
	debug.SetGCPercent(50)
	return make([]byte, 80<<20)
}
